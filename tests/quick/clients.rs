//! What clients refuse: a note, unless the client is named.

use serde_json::{Value, json};

use crate::common::cases::PLAY_CORPUS;
use crate::common::restrictions::{REFUSED, Refused, scripted};
use crate::common::{Run, Scratch};

fn play(scratch: &Scratch, parts: &Value, flags: &str) -> (Run, Vec<String>) {
    let (tool, server) = scripted(scratch, parts);
    let case = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": [{"call": tool}]});
    scratch.write("corpus/case.json", case.to_string());
    let play = format!("{} --timeout 20s {flags}", PLAY_CORPUS.replace('*', &tool));
    (scratch.run(&play, &server), server)
}

fn of_compat(run: &Run, list: &str) -> Vec<String> {
    let checks = run.report[list].as_array().expect(&run.stderr).iter();
    let checks = checks.filter_map(|one| one["check"].as_str());
    checks
        .filter(|check| check.starts_with("compat-"))
        .map(String::from)
        .collect()
}

fn firing(name: &str) -> Value {
    (REFUSED.iter().find(|one| one.name == name).unwrap().firing)()
}

for_each_row!(REFUSED, fires);

fn fires(refused: &Refused) {
    let (run, _) = play(&Scratch::new(), &(refused.firing)(), "");
    assert_eq!(of_compat(&run, "notes"), [refused.rule()]);
    let mut losses = run.report["clients"]["losses"].as_array().unwrap().iter();
    assert!(losses.any(|loss| loss["client"] == refused.client && loss["check"] == refused.rule()));
}

for_each_row!(REFUSED, is_quiet);

fn is_quiet(refused: &Refused) {
    let (run, _) = play(&Scratch::new(), &(refused.near)(), "--client all");
    assert_eq!(run.report["clients"]["losses"], json!([]));
    run.expect_passed(&refused.rule());
}

#[apply(trial)]
fn a_named_client_makes_it_a_finding_like_any_other() {
    let (scratch, parts) = (Scratch::new(), firing("root_combinator"));
    // This one rewrites the schema, and so refuses nothing.
    let (run, server) = play(&scratch, &parts, "--client vscode");
    run.expect_status(0)
        .expect_words("4 clients that would lose something");
    let markdown = scratch.read("shakedown-out/report.md");
    assert!(
        markdown.contains("| Anthropic API | every tool (compat-root-combinator)"),
        "{markdown}"
    );
    assert!(
        run.report["notes"]
            .to_string()
            .contains("first inputSchema/anyOf")
    );

    scratch.write("shakedown.toml", "[gate]\nclient = [\"anthropic\"]");
    let (run, _) = play(&scratch, &parts, "");
    let finding = run.expect_status(1).only_finding();
    assert_eq!(
        [&finding["kind"], &finding["severity"]],
        ["compat", "medium"]
    );
    let id = finding["id"].as_str().unwrap();
    scratch
        .run(&format!("replay corpus/{id}.json --no-config"), &server)
        .expect_recorded_failures(1);

    let baseline = format!("[[accepted]]\nid = \"{id}\"\nreason = \"Nobody uses it there.\"");
    scratch.write("shakedown-baseline.toml", baseline);
    play(&scratch, &parts, "").0.expect_status(0);
    let (unnamed, _) = play(&scratch, &parts, "--no-config");
    assert!(of_compat(&unnamed, "findings").is_empty());
    scratch
        .run("fuzz --client emacs", &server)
        .expect_status(2)
        .expect_words("name one of claude-code");
}

#[apply(trial)]
fn the_release_check_has_the_table_too() {
    let scratch = Scratch::new();
    let (_, server) = scripted(&scratch, &firing("array_items"));
    let run = scratch.run("qa --tools * --timeout 20s --client openai", &server);
    assert_eq!(of_compat(&run, "findings"), ["compat-array-items"]);
    let report = scratch.read("shakedown-out/report.md");
    assert!(
        report.contains("| VS Code | every tool")
            && report.contains("costs a model about 15 tokens"),
        "{report}"
    );
}

#[apply(trial)]
fn a_large_result_that_we_asked_for_is_no_loss() {
    let scratch = Scratch::new();
    let (tool, server) = scripted(&scratch, &firing("result_size"));
    let steps = [
        json!({"limit": 5000}),
        json!({"text": "a".repeat(20_000)}),
        json!({}),
    ];
    let steps = steps.map(|arguments| json!({"call": tool, "arguments": arguments}));
    scratch.write(
        "case.json",
        json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps}).to_string(),
    );
    let run = scratch.run("replay case.json --tools * --timeout 20s", &server);
    assert!(
        !run.expect_status(0).stdout.contains("characters"),
        "{}",
        run.stdout
    );
}

#[apply(trial)]
fn vs_code_loses_nothing_where_its_check_does_not_look() {
    let bare = json!({"type": "array"});
    for (members, clients) in [
        (json!({"$defs": {"a": bare}}), json!(["openai"])),
        (
            json!({"properties": {"a": {"prefixItems": [bare]}}}),
            json!(["openai"]),
        ),
        (
            json!({"properties": {"prefixItems": bare}}),
            json!(["vscode", "openai"]),
        ),
    ] {
        let mut parts = json!({"inputSchema": members});
        parts["inputSchema"]["type"] = "object".into();
        let (run, _) = play(&Scratch::new(), &parts, "--client vscode");
        let losses = run.report["clients"]["losses"].as_array().unwrap().iter();
        assert_eq!(
            Value::from_iter(losses.map(|loss| loss["client"].clone())),
            clients
        );
        assert_eq!(
            of_compat(&run, "findings").is_empty(),
            clients[0] == "openai"
        );
    }
}

#[apply(trial)]
fn what_clients_accept_by_now_is_no_loss_and_may_still_be_named() {
    let scratch = Scratch::new();
    let parts = json!({
        "inputSchema": {"type": "object", "properties": {"a": {"type": "array", "items": {}}}},
        "outputSchema": {"type": "object", "$schema": "http://json-schema.org/draft-07/schema#"},
        "result": {"content": [{"type": "text", "text": "{}"}], "structuredContent": {}},
    });
    let settings = "[rules]\ncompat-output-draft7 = { severity = \"low\", reason = \"Known.\" }";
    scratch.write("shakedown.toml", settings);
    let (run, server) = play(&scratch, &parts, "--client all");
    assert_eq!(run.report["clients"]["losses"], json!([]), "{}", run.stderr);
    let finding = json!({
        "id": "compat-1", "kind": "compat", "rule": null, "severity": "medium", "title": "draft-07",
        "symptom": "compat-output-draft7", "reproduced": {"times": 3, "of": 3},
    });
    let stored = json!({"shakedown": 1, "finding": finding, "protocol": "2025-11-25", "steps": []});
    scratch.write("stored.json", stored.to_string());
    scratch.run("replay stored.json", &server).expect_status(0);
    scratch
        .run("rules compat-untyped-items", &[])
        .expect_words("no longer");
}
