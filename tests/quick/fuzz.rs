//! `shakedown fuzz` from a user's side: what it finds, how it says so, and how it stops.

use crate::common::seeds::expect_same_bytes;
use crate::common::{PYTHON, Scratch, needs, reproducer, specimen};
use serde_json::json;

fn python(code: &str) -> Vec<String> {
    vec![PYTHON.clone(), "-c".into(), code.into()]
}

#[apply(trial)]
fn a_crash_that_never_comes_back_is_neither_a_finding_nor_a_pass() {
    let scratch = Scratch::new();
    let run = scratch.fuzz("--cases 300 --allow-write .", &specimen("--break once"));
    run.expect_status(2)
        .expect_words("not again on a fresh server");
    assert!(run.findings().is_empty());
    assert!(
        !run.report["rules"]["passed"]
            .to_string()
            .contains("server-exits")
    );
    scratch.run("triage", &[]).expect_words("unconfirmed");
    let finding = &run.report["unconfirmed"][0];
    assert_eq!(finding["reproduced"]["times"], 0);
    let history = reproducer(finding)["steps"].as_array().unwrap().clone();
    assert!(history.len() > 1 && history[history.len() - 1]["call"] == "store");
}

#[apply(trial)]
fn the_corpus_is_replayed_first_and_left_as_it_is() {
    let (scratch, server) = (Scratch::new(), specimen("--break server-exits"));
    let id = scratch.know("specimen/server-exits");
    let path = scratch
        .path(&format!("corpus/{id}.json"))
        .display()
        .to_string();
    let edited = format!("// Seen in production too.\n{}", scratch.read(&path));
    scratch.write(&path, &edited);
    assert_eq!(
        scratch
            .fuzz("--cases 1", &server)
            .expect_status(1)
            .only_finding()["reproducer"],
        path
    );
    assert_eq!(scratch.read(&path), edited);
    assert!(
        scratch
            .fuzz("--cases 100", &specimen(""))
            .expect_status(0)
            .expect_called("divide")
            .findings()
            .is_empty()
    );
}

#[apply(trial)]
fn servers_that_dislike_the_era_probe_are_still_fuzzed() {
    for dislike in ["exits-on-probe", "ignores-probe"] {
        let run = Scratch::new().fuzz(
            "--cases 20 --timeout 1s",
            &specimen(&format!("--speaks 2025-06-18 --break {dislike}")),
        );
        assert_eq!(run.report["revisions"], json!(["2025-06-18"]));
    }
}

#[apply(trial)]
fn a_pinned_revision_is_the_only_one_spoken() {
    let scratch = Scratch::new();
    let run = scratch.fuzz("--cases 50 --protocol 2024-11-05", &specimen(""));
    assert_eq!(
        run.expect_status(0).report["revisions"],
        json!(["2024-11-05"])
    );
    let run = scratch.fuzz("--protocol 2024-11-05", &specimen("--speaks 2025-11-25"));
    run.expect_status(2)
        .expect_words("was offered 2024-11-05 and answered with 2025-11-25");
}

#[apply(trial)]
fn a_server_that_does_not_start_fails_with_its_own_words() {
    let scratch = Scratch::new();
    let run = scratch.fuzz("", &python("import os; os.environ['WEATHER_API_KEY']"));
    run.expect_status(1)
        .expect_words("KeyError: 'WEATHER_API_KEY'")
        .expect_words("--env WEATHER_API_KEY");
    assert_eq!(run.report["verdict"], "FAIL");
    assert!(
        scratch
            .read("shakedown-out/report.md")
            .contains("KeyError: 'WEATHER_API_KEY'")
    );
}

#[apply(trial)]
fn mistakes_of_usage_name_the_next_step() {
    let scratch = Scratch::new();
    scratch
        .run("fuzz", &[])
        .expect_status(2)
        .expect_words("after `--`");
    scratch
        .run("fuzz", &["no-such-program".into()])
        .expect_status(2)
        .expect_words("cannot run \"no-such-program\"");
    scratch
        .run("fuzz --time 10", &specimen(""))
        .expect_status(2)
        .expect_words("10s");
    scratch
        .run("fuzz --env NOT_SET_HERE", &specimen(""))
        .expect_status(2)
        .expect_words("NOT_SET_HERE=VALUE");
    scratch
        .run("fuzz --allow-write nowhere", &specimen(""))
        .expect_status(2)
        .expect_words("create it first");
    scratch.write("taken", "");
    scratch
        .run("fuzz --out taken/out", &specimen(""))
        .expect_status(2)
        .expect_words("--out");
}

#[apply(trial)]
fn a_run_in_which_no_call_succeeds_is_no_pass() {
    let run = Scratch::new().fuzz("--cases 200", &specimen("--break refuses-everything"));
    run.expect_status(2)
        .expect_words("4 tools had no successful call");
    assert_eq!(run.report["verdict"], "FAIL");
}

#[apply(trial)]
fn the_report_has_the_standard_layout_and_server_text_stays_text() {
    let scratch = Scratch::new();
    scratch.suggest("faults/shouts");
    let run = scratch.fuzz("--cases 1", &specimen("--break shouts"));
    let report = scratch.read("shakedown-out/report.md");
    let headings: Vec<_> = report
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .collect();
    assert_eq!(
        headings,
        [
            "Commands and results",
            "Session transcript",
            "Parity",
            "Findings",
            "Missing evidence",
            "Throughput"
        ]
    );
    assert!(
        report.starts_with("# MCP Release QA\n\nCandidate: ")
            && report.contains("\nTransport: STDIO\nVerdict: FAIL\n")
    );
    let row = report
        .lines()
        .find(|line| line.starts_with("| high |"))
        .unwrap();
    assert_eq!(row.replace("\\|", "").matches('|').count(), 5, "{row}");
    assert!(row.contains("&lt;script&gt;"));
    for text in [&report, &run.stdout, &run.stderr] {
        assert!(!text.contains(['\x1b', '\r']), "{text}");
    }
}

#[apply(trial)]
fn values_of_env_reach_the_server_and_no_output() {
    let scratch = Scratch::new();
    scratch.suggest("faults/shows-token");
    let run = scratch.fuzz(
        "--cases 1 --env TOKEN=hunter2hunter2",
        &specimen("--break shows-token"),
    );
    run.expect_words("the token ${TOKEN} was refused");
    assert!(
        run.only_finding()["replay"]
            .to_string()
            .contains("--env TOKEN ")
    );
    let files = [
        "shakedown-out/report.md",
        "shakedown-out/report.json",
        run.only_finding()["reproducer"].as_str().unwrap(),
    ];
    for text in files
        .map(|file| scratch.read(file))
        .iter()
        .chain([&run.stdout, &run.stderr])
    {
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[apply(trial)]
fn a_wait_that_a_default_asks_for_is_no_hang() {
    let replay = |default: u32| {
        let scratch = Scratch::new();
        let steps = json!([{"call": "nap", "arguments": {}}]);
        let case = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps});
        scratch.write("nap.json", case.to_string());
        let schema = json!({"type": "object", "properties": {"seconds": {"default": default}}});
        let result = json!({
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
            "serverInfo": {"name": "napper", "version": "1"},
            "tools": [{"name": "nap", "inputSchema": schema}],
        });
        let server = python(&format!(
            "import json, sys\n\
             for asked in map(json.loads, sys.stdin):\n \
             if 'id' in asked and asked['method'] != 'tools/call':\n  \
             print(json.dumps(dict(jsonrpc='2.0', id=asked['id'], result={result})), flush=True)"
        ));
        scratch
            .run(
                "replay nap.json --tools * --timeout 300ms --start-timeout 8s",
                &server,
            )
            .status
    };
    assert_eq!([replay(60), replay(0)], [0, 1]);
}

#[cfg(target_os = "linux")]
fn expect_ended_by(signal: &str, flags: &str) {
    use crate::common::warehouse::{eventually, is_any_process_marked};

    let scratch = Scratch::new();
    let marker = scratch.path("marker").display().to_string();
    let script = format!(
        "'{}' -c 'import time; time.sleep(600)' {marker} >/dev/null 2>&1 & exec \"$@\"",
        *PYTHON
    );
    let server = [
        ["sh", "-c", &script, "sh"].map(String::from).to_vec(),
        specimen("--log sent"),
    ]
    .concat();
    let mut command = scratch.command(&format!("fuzz --time 10m --allow-write . {flags}"), &server);
    let child = command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the search has begun", || {
        std::fs::metadata(scratch.path("sent")).is_ok_and(|log| log.len() > 20_000)
    });
    std::process::Command::new("sh")
        .args(["-c", &format!("kill {signal} {}", child.id())])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    if signal == "-INT" {
        assert_eq!(scratch.finish(output).report["interrupted"], true);
    }
    eventually("no process is left", || !is_any_process_marked(&marker));
}

#[cfg(target_os = "linux")]
#[apply(trial)]
fn an_interrupt_ends_the_run_and_every_process_of_the_server() {
    needs::sandbox();
    expect_ended_by("-INT", "");
}

#[cfg(target_os = "linux")]
#[apply(trial)]
fn an_interrupt_ends_them_without_a_sandbox_too() {
    expect_ended_by("-INT", "--no-sandbox");
}

#[cfg(target_os = "linux")]
#[apply(trial)]
fn a_kill_ends_every_process_in_the_sandbox() {
    needs::sandbox();
    expect_ended_by("-KILL", "");
}

#[apply(trial)]
fn the_same_seed_and_cases_send_the_same_bytes() {
    expect_same_bytes(400);
}
