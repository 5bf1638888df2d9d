//! The wrong answers of `tests/servers/notebook.py` and of its twin in TypeScript.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Run, Scratch};

/// Each inferred property, with the tool that breaks it.
pub const WRONG_ANSWERS: [(&str, &str); 12] = [
    ("stored-comes-back", "edit_note"),
    ("update-changes-named", "update_note"),
    ("update-keeps-rest", "update_note"),
    ("deleted-is-gone", "delete_note"),
    ("pages-hold-each-once", "list_notes"),
    ("limit-kept", "search_notes"),
    ("failure-changes-nothing", "move_star"),
    ("argument-has-effect", "find_parcels"),
    ("argument-encoded-once", "find_parcels"),
    ("argument-name-known", "find_parcels"),
    ("argument-not-rounded", "get_parcel"),
    ("refused-write-reported", "delete_parcel"),
];
pub const OWN: &str = "own-property-holds";
pub const USERS: &str = "users-kept-apart";
const READ_ONLY_SQL: &str = "read-only-sql-kept";
pub const BUDGET: &str = "--seed 1 --jobs 1 --protocol 2025-11-25 --max-frame 128KiB --timeout 20s";

fn search(scratch: &Scratch, server: &[String]) -> Run {
    let parameter = |name| json!({"name": name, "in": "query", "schema": {"type": "string"}});
    let answer =
        json!({"200": {"content": {"application/json": {"example": {"name": "example"}}}}});
    let parameters = ["town", "sender", "carrier"].map(parameter);
    let paths = json!({
        "/parcels": {"get": {"parameters": parameters, "responses": answer}},
        "/parcels/{id}": {"get": {"responses": answer}, "delete": {"responses": {"204": {}}}},
    });
    scratch.write(
        "api.json",
        json!({"openapi": "3.1.0", "paths": paths}).to_string(),
    );
    scratch.run(
        &format!("fuzz {BUDGET} --cases 2000 --upstream api.json"),
        server,
    )
}

/// The rule and the tool of each finding that is of one of these rules.
pub fn breaches<'r>(run: &'r Run, rules: &[&str]) -> BTreeSet<(&'r str, &'r str)> {
    let text = |finding: &'r Value, name| finding[name].as_str().unwrap_or_default();
    let all = run
        .findings()
        .iter()
        .map(|it| (text(it, "check"), text(it, "tool")));
    all.filter(|(rule, _)| rules.contains(rule)).collect()
}

fn all_rules() -> Vec<&'static str> {
    Vec::from_iter(WRONG_ANSWERS.iter().map(|it| it.0).chain([READ_ONLY_SQL]))
}

/// Each is found, and its reproducer passes on the lawful server.
pub fn expect_wrong_answers(scratch: &Scratch, server: impl Fn(&str) -> Vec<String>) {
    let run = search(scratch, &server("faulty"));
    let expected = BTreeSet::from_iter(
        WRONG_ANSWERS
            .into_iter()
            .chain([(READ_ONLY_SQL, "run_query")]),
    );
    assert_eq!(breaches(&run, &all_rules()), expected, "{}", run.stdout);
    // The SDK refuses some calls of a batch, which is no fault of the others' answers.
    assert_eq!(breaches(&run, &["upstream-answer-accepted"]), [].into());
    for finding in run
        .findings()
        .iter()
        .filter(|it| it["check"] == "stored-comes-back")
    {
        let evidence = finding["evidence"].as_str().unwrap();
        assert!(
            evidence.contains("\nexpected: ") && evidence.contains("\nbut got: "),
            "{evidence}"
        );
    }
    let write = run
        .findings()
        .iter()
        .find(|it| it["check"] == READ_ONLY_SQL)
        .unwrap();
    assert_ne!(write["location_is_registration"], true, "{write}");
    let is_ours = |it: &&Value| all_rules().iter().any(|rule| it["check"] == *rule);
    let files = run
        .findings()
        .iter()
        .filter(is_ours)
        .map(|it| it["reproducer"].as_str().unwrap());
    let replay = format!("replay {}", Vec::from_iter(files).join(" "));
    scratch.run(&replay, &server("lawful")).expect_status(0);
}

/// Each property is put to the test for its tool, and holds.
pub fn expect_right_answers(scratch: &Scratch, server: &[String]) {
    let run = search(scratch, server);
    assert_eq!(
        breaches(&run, &all_rules()),
        BTreeSet::new(),
        "{}",
        run.stdout
    );
    let listed = run.report["properties"].as_array().unwrap();
    assert!(
        listed.iter().all(|it| it["result"] == "held"),
        "{listed:#?}"
    );
    // That the arguments of a lawful wrapper have an effect shows at once, with no case of its own.
    for (rule, tool) in WRONG_ANSWERS
        .into_iter()
        .filter(|it| it.0 != "argument-has-effect")
    {
        let is_it = |it: &Value| it["name"] == rule && it["tool"] == tool;
        assert!(
            listed.iter().any(is_it),
            "{rule} of {tool} is not in {listed:#?}"
        );
    }
    assert!(run.passed().contains(READ_ONLY_SQL));
}

pub fn expect_users_kept_apart_only_if_lawful(
    scratch: &Scratch,
    server: impl Fn(&str) -> Vec<String>,
) {
    let flags =
        "--url http://127.0.0.1:{port}/mcp --bearer-env ONE --other-bearer-env TWO --tools *_note";
    let run = |verb: &str, flag| {
        let mut command = scratch.command(&format!("{verb} {flags}"), &server(flag));
        command
            .arg("{port}")
            .envs([("ONE", "token-of-user-1"), ("TWO", "token-of-user-2")]);
        scratch.finish(command.output().unwrap())
    };
    let fuzz = |corpus| format!("fuzz {BUDGET} --cases 500 --corpus {corpus}");
    let faulty = run(&fuzz("faulty"), "faulty");
    assert_eq!(
        breaches(&faulty, &[USERS]),
        [(USERS, "get_note")].into(),
        "{}",
        faulty.stdout
    );
    assert!(!faulty.report.to_string().contains("token-of-user-2"));
    let finding = faulty
        .findings()
        .iter()
        .find(|it| it["check"] == USERS)
        .unwrap();
    let replay = format!("replay {}", finding["reproducer"].as_str().unwrap());
    run(&replay, "faulty").expect_status(1);
    run(&replay, "lawful").expect_status(0);

    let lawful = run(&fuzz("lawful"), "lawful");
    let listed = lawful.report["properties"].as_array().unwrap().iter();
    let held = listed.filter(|it| it["name"] == USERS && it["result"] == "held");
    let tools = BTreeSet::from_iter(held.filter_map(|it| it["tool"].as_str()));
    assert!(
        tools.is_superset(&["get_note", "update_note", "delete_note"].into()),
        "{tools:?}"
    );
    assert_eq!(breaches(&lawful, &[USERS]), BTreeSet::new());
}
