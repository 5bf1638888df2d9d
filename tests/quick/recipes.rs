//! Tools that work only after other calls, or with values that have to be read somewhere.

use std::fs;

use serde_json::json;

use crate::common::warehouse::eventually;
use crate::common::{Run, Scratch, in_repository, needs, reproducer};

const SOLVABLE: [&str; 6] = [
    "add_page",
    "create_binder",
    "find_shelf",
    "remove_page",
    "set_columns",
    "set_cover",
];
const PATIENT: &str = "--timeout 20s --protocol 2025-11-25";

fn binders() -> (Scratch, Vec<String>) {
    needs::sandbox();
    let scratch = Scratch::new();
    let source = fs::read(in_repository("tests/servers/binders.py")).unwrap();
    scratch.write("binders.py", source);
    let server = vec![needs::python_sdk(), "-B".into(), "binders.py".into()];
    (scratch, server)
}

fn with_readme(scratch: &Scratch) {
    scratch.write("README.md", r#"Try `find_shelf(shelfCode="Q7-north")`."#);
}

fn working(run: &Run) -> Vec<&str> {
    let tools = run.report["stats"]["tools"].as_object().expect(&run.stderr);
    let working = tools.iter().filter(|(_, tally)| tally["succeeded"] != 0);
    working.map(|(name, _)| name.as_str()).collect()
}

#[apply(trial)]
fn tools_get_working_and_a_bug_behind_a_set_up_is_found() {
    let (scratch, server) = binders();
    with_readme(&scratch);
    let run = scratch.fuzz(&format!("--cases 900 {PATIENT}"), &server);
    assert_eq!(working(&run), SOLVABLE, "{}", run.stdout);

    let mut findings = run.findings().iter();
    let finding = findings.find(|one| one["kind"] == "exception");
    let steps = reproducer(finding.expect(&run.stdout))["steps"].take();
    let tools: Vec<_> = steps
        .as_array()
        .unwrap()
        .iter()
        .map(|one| &one["call"])
        .collect();
    assert_eq!(tools, ["create_binder", "set_columns"]);

    let report = scratch.read("shakedown-out/report.json");
    assert!(
        report.contains("It refused phrase: Wrong phrase."),
        "{}",
        run.stdout
    );
    let (_, line) = report.split_once("by correcting this line: ").unwrap();
    assert!(line.starts_with("unseal = [{ path = "), "{line}");
}

#[apply(trial)]
fn a_run_stores_recipes_that_can_be_replayed() {
    let (scratch, server) = binders();
    with_readme(&scratch);
    let started = scratch.start(&format!("fuzz --time 10m --jobs 1 {PATIENT}"), &server);
    eventually("every recipe is stored", || {
        scratch.stems("corpus/recipes").iter().eq(SOLVABLE)
    });
    started.kill();
    let cover = scratch.json("corpus/recipes/set_cover.json");
    assert_eq!(cover["shakedown"], 2);
    let replay = "replay corpus/recipes/set_cover.json --timeout 20s";
    scratch.run(replay, &server).expect_status(0);
}

#[apply(trial)]
fn the_release_check_uses_stored_recipes_and_finds_the_rest() {
    let (scratch, server) = binders();
    for tool in ["find_shelf", "set_cover"] {
        let golden = in_repository(&format!("tests/golden/recipes/{tool}.json"));
        scratch.write(
            &format!("corpus/recipes/{tool}.json"),
            fs::read(golden).unwrap(),
        );
    }
    let run = scratch.run(&format!("qa {PATIENT}"), &server);
    assert_eq!(working(&run), SOLVABLE, "{}", run.stdout);
}

#[apply(trial)]
fn a_stored_recipe_is_the_first_call_of_its_tool() {
    let (scratch, server) = binders();
    let golden = in_repository("tests/golden/recipes/find_shelf.json");
    scratch.write("corpus/recipes/find_shelf.json", fs::read(golden).unwrap());
    let fuzz = format!("fuzz --seed 1 --cases 2 --jobs 1 --tools find_shelf {PATIENT}");
    let run = scratch.run(&fuzz, &server);
    assert_eq!(working(&run), ["find_shelf"], "{}", run.stdout);
}

#[apply(trial)]
fn a_failure_with_is_error_unset_is_no_success() {
    let (scratch, server) = binders();
    let run = scratch.run(&format!("qa --tools find_shelf {PATIENT}"), &server);
    assert_eq!(json!(working(&run)), json!([]), "{}", run.stdout);
    let notes = run.report["notes"].as_array().unwrap().iter();
    let about_it = notes.filter(|note| note["check"] == "tool-failure-marked");
    assert_eq!(about_it.count(), 1);
}
