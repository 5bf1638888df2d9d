//! `shakedown triage`: statuses, what a finding depends on, and the baseline.

use crate::common::warehouse::{QUICK, warehouse};
use crate::common::{Run, Scratch, specimen};
use serde_json::{Value, json};

fn printed(run: &Run) -> Value {
    run.expect_status(0).stdout.parse().unwrap()
}

/// "tool status" for each finding, in the order of the list.
fn statuses(run: &Run) -> Vec<String> {
    let line = |finding: &Value| {
        let (_, rest) = finding["title"]
            .as_str()
            .unwrap()
            .split_once("tool ")
            .unwrap();
        let tool = rest.split([':', ',']).next().unwrap();
        format!("{tool} {}", finding["status"].as_str().unwrap())
    };
    printed(run).as_array().unwrap().iter().map(line).collect()
}

#[apply(trial)]
fn findings_move_from_new_to_known_accepted_fixed_and_stale() {
    let scratch = Scratch::new();
    scratch
        .run("triage", &[])
        .expect_status(2)
        .expect_words("run `shakedown fuzz` first");
    let night = |flags: &str| {
        scratch.run(
            &format!("fuzz --seed 1 --cases 40 {QUICK}"),
            &warehouse(flags),
        )
    };
    let list = || statuses(&scratch.run("triage --json", &[]));
    scratch.suggest("warehouse/split");
    let first = night("--fix label --fix locate --fix weigh");
    scratch.forget_suggestions();
    assert_eq!(list(), ["split new"]);
    scratch.suggest("warehouse/weigh");
    let second = night("--fix label --fix locate");
    scratch.forget_suggestions();
    assert_eq!(list(), ["weigh new", "split known"]);
    let weigh = second.id_in("weigh");
    scratch
        .run(&format!("triage accept {weigh} --reason later"), &[])
        .expect_status(0);
    assert_eq!(list(), ["split known", "weigh accepted"]);
    scratch
        .run("triage", &[])
        .expect_words("1 known, 1 accepted")
        .expect_words("(later)");
    assert_eq!(
        statuses(&scratch.run("triage list --status accepted --json", &[])),
        ["weigh accepted"]
    );

    let now = |flags: &str| statuses(&scratch.run("triage --json --tools *", &warehouse(flags)));
    assert_eq!(now("--fix split"), ["split fixed", "weigh accepted"]);
    assert_eq!(now("--drop weigh"), ["split known", "weigh stale"]);
    night("--fix label --fix locate --fix weigh --narrow").expect_status(0);
    assert_eq!(list(), ["split stale", "weigh fixed"]);
    let listed = scratch.run("triage", &[]);
    listed
        .expect_words("the schema of split changed")
        .expect_words("still in the baseline");

    std::fs::remove_dir_all(scratch.path("shakedown-out")).unwrap();
    scratch
        .run("triage", &[])
        .expect_words(first.id_in("split"))
        .expect_words("from the corpus alone");
}

#[apply(trial)]
fn a_fault_that_fails_only_sometimes_is_flaky() {
    let scratch = Scratch::new();
    let finding = json!({
        "id": "crash-00000001", "kind": "crash", "rule": null, "severity": "high", "title": "The server ends on tool store: a race",
        "symptom": r#"server-exits TimeoutError tools.py store raise TimeoutError("lost a race")"#,
        "reproduced": {"times": 1, "of": 10},
    });
    let steps = json!([{"call": "store", "arguments": {"slot": 9}}]);
    let file =
        json!({"shakedown": 1, "finding": finding, "protocol": "2025-11-25", "steps": steps});
    scratch.write("corpus/race.json", file.to_string());
    scratch.fuzz("--cases 1", &specimen("--break flaky"));
    assert_eq!(
        statuses(&scratch.run("triage --json", &[])),
        ["store flaky"]
    );
    scratch.run("triage", &[]).expect_words("(failed 2 of ");
}

#[apply(trial)]
fn showing_gives_the_exchange_the_frame_what_matters_and_thresholds() {
    let (scratch, server) = (Scratch::new(), warehouse(""));
    for tool in ["split", "label", "weigh", "locate"] {
        scratch.know(&format!("warehouse/{tool}"));
    }
    let run = scratch.run(&format!("fuzz --seed 1 --cases 1 {QUICK}"), &server);
    let offline = scratch.run(&format!("triage show {}", &run.id_in("split")[6..12]), &[]);
    for words in [
        r#"→ {"jsonrpc""#,
        "ended: exit status 1",
        "Failing frame",
        "see which steps and values it needs: shakedown triage show",
    ] {
        offline.expect_status(0).expect_words(words);
    }
    let parts = |tool: &str| {
        let arguments = format!(
            "triage show {} --json --timeout 500ms --start-timeout 8s --tools *",
            run.id_in(tool)
        );
        let shown = printed(&scratch.run(&arguments, &server));
        assert_eq!(
            shown["frame"]
                .as_str()
                .is_some_and(|frame| frame.contains("in run")),
            tool != "locate"
        );
        let part = |clue: &Value| {
            json!([
                clue["part"],
                clue["matters"],
                clue["threshold"]["fails"],
                clue["threshold"]["passes"]
            ])
        };
        shown["insight"]["parts"]
            .as_array()
            .unwrap()
            .iter()
            .map(part)
            .collect::<Value>()
    };
    assert_eq!(
        parts("split"),
        json!([["items = 0", false, null, null], ["boxes = 0", true, 0, 1]])
    );
    assert_eq!(
        parts("locate"),
        json!([[r#"aisle = "back""#, true, null, null]])
    );

    // The thresholds are measured, not read off a case that happens to be shrunk.
    for (tool, arguments, fails) in [
        ("weigh", json!({"grams": 90_001}), 65_536),
        ("label", json!({"text": "b".repeat(777)}), 300),
    ] {
        let name = format!("corpus/{}.json", run.id_in(tool));
        let mut file = scratch.json(&name);
        file["steps"][0]["arguments"] = arguments;
        scratch.write(&name, file.to_string());
        assert_eq!(
            parts(tool)[0].as_array().unwrap()[1..],
            [json!(true), json!(fails), json!(fails - 1)]
        );
    }
    scratch
        .run("triage show crash", &[])
        .expect_status(2)
        .expect_words("give more of the id");
    scratch
        .run("triage show nothing", &[])
        .expect_status(2)
        .expect_words("`shakedown triage` lists them");
}

#[apply(trial)]
fn needed_steps_are_told_from_idle_ones_and_server_text_stays_text() {
    let (scratch, server) = (Scratch::new(), specimen("--break remembers --break shouts"));
    scratch.know("faults/remembers");
    scratch.know("faults/shouts");
    let run = scratch.fuzz("--cases 1", &server);
    let name = format!("corpus/{}.json", run.id_in("count"));
    let mut file = scratch.json(&name);
    file["steps"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"list": "prompts/list"}));
    scratch.write(&name, file.to_string());
    let shown = scratch.run(&format!("triage show {name} --tools *"), &server);
    for words in [
        "step 1: does not matter",
        "step 2: matters",
        "step 2: slot = 7: matters; passes with 6 and with 8",
    ] {
        shown.expect_words(words);
    }
    let id = run.id_in("repeat");
    for verb in [
        "triage".into(),
        format!("triage show {id}"),
        format!("export {id} -f markdown"),
        "corpus".into(),
    ] {
        let said = scratch.run(&verb, &[]);
        assert!(
            said.stdout.contains("[2J") && !said.stdout.contains(['\x1b', '\r']),
            "{verb}"
        );
    }
}

#[apply(trial)]
fn accepting_keeps_the_baseline_as_the_user_wrote_it_and_opens_the_gate() {
    let (scratch, server) = (
        Scratch::new(),
        warehouse("--fix label --fix locate --fix weigh"),
    );
    scratch.know("warehouse/split");
    let night = || scratch.run(&format!("fuzz --seed 1 --cases 40 {QUICK}"), &server);
    let run = night();
    let id = run.expect_status(1).id_in("split");
    let accept = |reason: &str| {
        let mut command = scratch.command(&format!("triage accept {id} --reason"), &[]);
        scratch.finish(command.arg(reason).output().unwrap())
    };
    accept(" ")
        .expect_status(2)
        .expect_words("the reason is blank");
    scratch.write("shakedown-baseline.toml", "accepted = []");
    accept("why").expect_status(2).expect_words("[[accepted]]");
    assert_eq!(scratch.read("shakedown-baseline.toml"), "accepted = []");

    let before = "# Ours.\r\n[[accepted]]\r\nid = 'crash-1' # old\r\nreason = 'known'";
    scratch.write("shakedown-baseline.toml", format!("\u{feff}{before}"));
    let reason = "a \"quoted\" \\ reason\n[[accepted]]";
    accept(reason)
        .expect_status(0)
        .expect_words("accepted crash-");
    let after = scratch.read("shakedown-baseline.toml");
    assert!(after.starts_with(before));
    accept("again").expect_words("already");
    assert_eq!(scratch.read("shakedown-baseline.toml"), after);
    let gated = night();
    assert_eq!(
        gated.expect_verdict("FAIL", 0).only_finding()["accepted"],
        reason
    );
}
