//! With no sandbox, a server gets nothing that a shell acts on.
#![cfg(unix)]

use serde_json::json;

use crate::common::upstream::case_of;
use crate::common::{PYTHON, Run, Scratch, in_repository, reproducer};

fn shelling(flag: &str) -> Vec<String> {
    let script = in_repository("tests/servers/shelling.py");
    vec![PYTHON.clone(), "-SB".into(), script, flag.into()]
}

/// The run, and each tool and text that the server got.
fn search(scratch: &Scratch, flag: &str) -> (Run, Vec<[String; 2]>) {
    let run = scratch.fuzz("--no-sandbox --cases 900 --timeout 20s", &shelling(flag));
    let log = scratch.read("sent");
    let sent = log.lines().map(|line| serde_json::from_str(line).unwrap());
    (run, sent.collect())
}

fn is_probe(text: &str) -> bool {
    let starts = ["canary$(: >/", "canary`: >/", "canary'$(: >/"];
    starts.iter().any(|start| text.starts_with(start)) && text.contains("/shell.canary")
}

#[track_caller]
fn expect_only_inert_texts(sent: &[[String; 2]]) {
    assert!(sent.len() > 100);
    for [_, text] in sent.iter().filter(|[_, text]| !is_probe(text)) {
        assert!(
            !text.contains(|one| "<>|&;$`'\"\\*?(\n".contains(one)),
            "{text:?}"
        );
    }
}

#[apply(trial)]
fn an_injection_is_proved_and_its_tool_is_then_left_alone() {
    let scratch = Scratch::new();
    let (run, sent) = search(&scratch, "faulty");
    let finding = &run.expect_status(1).findings()[0];
    assert_eq!(finding["check"], "no-shell-injection");
    assert!(reproducer(finding)["steps"].to_string().contains("$(: >"));
    expect_only_inert_texts(&sent);
    let proved = sent
        .iter()
        .rposition(|[tool, text]| tool == "count" && is_probe(text));
    let later = &sent[proved.unwrap()..];
    let calls = |name| later.iter().filter(|[tool, _]| tool == name).count();
    // Triage varies the text a few times, to explain the finding.
    assert!(calls("count") < 20 && calls("repeat") > 50, "{later:?}");
    assert!(
        run.report["missing_evidence"]
            .to_string()
            .contains("stopped calling count")
    );
    let file = finding["reproducer"].as_str().unwrap();
    let replay = format!("replay {file} --no-sandbox --timeout 20s");
    let replay = |flag| scratch.run(&replay, &shelling(flag));
    replay("faulty").expect_recorded_failures(1);
    replay("lawful").expect_status(0);
}

#[apply(trial)]
fn a_tool_that_quotes_its_text_is_called_to_the_end() {
    let (run, sent) = search(&Scratch::new(), "lawful");
    assert!(run.expect_status(0).passed().contains("no-shell-injection"));
    assert!(!run.passed().contains("no-sql-injection"));
    expect_only_inert_texts(&sent);
    let gaps = run.report["missing_evidence"].to_string();
    assert!(gaps.contains("that a shell acts on") && !gaps.contains("stopped calling"));
}

#[apply(trial)]
fn a_saved_case_with_such_a_text_is_not_played_unless_the_user_gave_it() {
    let scratch = Scratch::new();
    let call = json!({"call": "repeat", "arguments": {"text": "a > b"}});
    scratch.write("case.json", case_of(json!([call])).to_string());
    let replay = || {
        scratch.run(
            "replay case.json --no-sandbox --timeout 20s",
            &shelling("lawful"),
        )
    };
    replay().expect_status(2).expect_words("a shell acts on");
    assert!(!scratch.path("sent").exists());
    scratch.write(
        "shakedown.toml",
        "[examples]\nrepeat = [{ text = 'a > b' }]",
    );
    replay().expect_status(0);
    assert!(scratch.read("sent").contains("a > b"));
}
