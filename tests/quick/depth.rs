//! The rules that take a canary, a measurement or calls in flight together, each on its saved case.

use serde_json::json;

use crate::common::cases::{PLAY_CORPUS, rule_of, saved};
use crate::common::needs;
use crate::common::workshop::{CONFINED_FAULTS, DeepFault, MEASURED_FAULTS, with_files, workshop};

for_each_row!(CONFINED_FAULTS, fires_only_with_its_fault);
for_each_row!(MEASURED_FAULTS, fires_only_with_its_fault);

fn fires_only_with_its_fault(fault: &DeepFault) {
    needs::sandbox();
    assert_eq!(rule_of(&saved(&fault.case())), Some(fault.rule));
    let (scratch, careful) = (with_files(), format!("--only {}", fault.tools));
    scratch.know(&fault.case());
    let faulty = workshop(&format!("{careful} --fault {}", fault.fault));
    scratch
        .run("replay corpus --tools *", &faulty)
        .expect_recorded_failures(1)
        .expect_words(fault.words);
    let careful = workshop(&careful);
    if ["growth-bounded", "time-in-proportion"].contains(&fault.rule) {
        // A measurement that shows nothing leaves no mark in the report. One that cannot be made gives status 2.
        scratch
            .run("replay corpus --tools *", &careful)
            .expect_status(0);
    } else {
        scratch
            .run(&format!("{PLAY_CORPUS} --protocol 2025-11-25"), &careful)
            .expect_passed(fault.rule);
    }
    assert_eq!(std::fs::read_dir(scratch.path("files")).unwrap().count(), 1);
}

#[apply(trial)]
fn a_race_with_no_file_is_not_placed_where_the_probe_wrote_its_log() {
    needs::sandbox();
    let scratch = with_files();
    scratch.know("workshop/a_lost_update");
    let mut server = workshop("--only deposit get_balance --fault loses-updates");
    // The probe is loaded by `site`, which the workshop usually goes without.
    server[1] = "-B".into();
    let run = scratch.run("fuzz --seed 1 --cases 1 --tools *", &server);
    let race = run.findings().iter().find(|one| one["kind"] == "state");
    let race = race.expect(&run.stdout);
    assert_eq!(race["location_is_registration"], true, "{race}");
}

#[apply(trial)]
fn a_saved_case_passes_on_an_id_from_prose() {
    let scratch = with_files();
    scratch.know("workshop/a_use_after_delete");
    let replay = |flags| scratch.run("replay corpus --tools *", &workshop(flags));
    replay("--fault use-after-stop").expect_recorded_failures(1);
    replay("").expect_status(0);
}

#[apply(trial)]
fn one_id_in_two_sessions_at_once() {
    let scratch = with_files();
    let steps = json!([
        {"reconnect": true},
        {"together": [
            {"call": "slow_echo", "arguments": {"text": "the first"}, "as": "first"},
            {"call": "slow_echo", "arguments": {"text": "the second"}, "id": {"$id-of": "first"}, "previous_session": true},
        ]},
    ]);
    let finding = json!({
        "id": "state-0", "kind": "state", "rule": null, "severity": "medium", "title": "",
        "symptom": "calls-serialize", "reproduced": {"times": 1, "of": 2},
    });
    let file =
        json!({"shakedown": 1, "finding": finding, "protocol": "2025-11-25", "steps": steps});
    scratch.write("two.json", file.to_string());
    let replay = |flags: &str| {
        let server = workshop(&format!("--port {{port}} {flags}"));
        scratch.run("replay two.json --url http://127.0.0.1:{port}/mcp", &server)
    };
    replay("--fault ids-are-global")
        .expect_status(1)
        .expect_words("gets the result of another");
    replay("").expect_status(0);
}

#[apply(trial)]
fn a_reproducer_that_needs_the_sandbox_does_not_pass_without_it() {
    let scratch = with_files();
    let path = json!({"$join": [{"$canary": "link"}, "/canary.txt"]});
    let steps = json!([{"call": "read_file", "arguments": {"path": path}}]);
    scratch.write(
        "link.json",
        json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps}).to_string(),
    );
    let run = scratch.run("replay link.json --no-sandbox", &workshop(""));
    run.expect_status(2).expect_words("only in the sandbox");
}
