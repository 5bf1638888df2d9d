//! Faults that take sequences, timing, growth or a canary: each is found, shrunk and replayed, and the
//! careful tool that looks like it is left alone.

use crate::common::cases::{ids_of, saved};
use crate::common::workshop::{CONFINED_FAULTS, DeepFault, with_files, workshop};
use crate::common::{Run, needs, reproducer};
use serde_json::{Value, json};

const BUDGET: &str = "--protocol 2025-11-25 --jobs 1";
/// The search stops at its first finding, long before this.
const UNTIL_FOUND: &str = "--time 120s --fail-fast";

/// The one finding that `fault` gives, and its reproducer's steps. These must fail only with the fault.
#[track_caller]
fn expect(rule: &str, fault: &str, tools: &str) -> (Value, Value) {
    let scratch = with_files();
    let (mended, faulty) = (
        format!("--only {tools}"),
        format!("--only {tools} --fault {fault}"),
    );
    let run = scratch.fuzz(&format!("{BUDGET} {UNTIL_FOUND}"), &workshop(&faulty));
    let finding = run.expect_status(1).only_finding().clone();
    let saved = reproducer(&finding);
    let symptom = saved["finding"]["symptom"].as_str().unwrap();
    assert_eq!(symptom.split(' ').next(), Some(rule), "{}", run.stdout);
    let replay = |flags: &str| scratch.run("replay corpus --tools *", &workshop(flags));
    replay(&faulty).expect_status(1);
    replay(&mended).expect_status(0);
    assert_eq!(std::fs::read_dir(scratch.path("files")).unwrap().count(), 1);
    (finding, saved["steps"].clone())
}

#[track_caller]
fn expect_evidence(finding: &Value, words: &str) {
    let evidence = finding["evidence"].as_str().unwrap();
    assert!(evidence.contains(words), "{words:?} is not in:\n{evidence}");
}

/// No finding, although `rules` were put to the test.
#[track_caller]
fn expect_nothing(run: &Run, rules: &[&str]) {
    assert!(run.expect_status(0).findings().is_empty(), "{}", run.stdout);
    for rule in rules {
        run.expect_passed(rule);
    }
}

#[apply(trial)]
fn an_id_in_prose_leads_to_a_use_after_delete() {
    let (_, steps) = expect(
        "server-exits",
        "use-after-stop",
        "start_job stop_job job_status",
    );
    assert_eq!(steps.as_array().unwrap().len(), 3);
    assert_eq!(steps[2]["arguments"]["job_id"]["after"], "job ");
}

#[apply(trial)]
fn an_id_in_json_text_is_passed_on() {
    let server = workshop("--only start_job job_status --fault json-text");
    let run = with_files().fuzz(&format!("{BUDGET} --cases 1500"), &server);
    assert!(run.report["stats"]["tools"]["job_status"]["succeeded"].as_u64() > Some(0));
}

#[apply(trial)]
fn a_store_that_fills_up_shrinks_to_one_repeated_line() {
    let (_, steps) = expect("server-exits", "overflows", "add_part count_parts");
    let fill = json!({"call": "add_part", "arguments": {"name": ""}, "times": 50});
    assert_eq!((&steps[0], steps.as_array().unwrap().len()), (&fill, 2));
}

#[apply(trial)]
fn error_messages_lead_to_a_successful_call() {
    let run = with_files().fuzz(&format!("{BUDGET} --cases 3000"), &workshop("--only book"));
    assert!(run.report["stats"]["tools"]["book"]["succeeded"].as_u64() > Some(0));
}

#[apply(trial)]
fn a_flaky_crash_has_its_rate() {
    needs::sandbox();
    let (finding, steps) = expect("server-exits", "flaky", "look_up");
    let rate = &finding["reproduced"];
    let is_repeated = steps.to_string().contains("times") || steps[1].is_object();
    assert!(rate["times"].as_u64() > Some(0), "{rate}");
    assert!(is_repeated || rate["times"] != rate["of"], "{rate} {steps}");
}

#[apply(trial)]
fn a_file_in_the_served_folder_is_read() {
    let run = with_files().fuzz(
        &format!("{BUDGET} --cases 800"),
        &workshop("--only read_file"),
    );
    assert!(run.report["stats"]["tools"]["read_file"]["succeeded"].as_u64() > Some(0));
}

#[apply(trial)]
fn a_cancel_meets_its_call_in_flight() {
    let (_, steps) = expect("server-exits", "cancel-crashes", "slow_echo");
    assert!(steps.to_string().contains("$id-of"), "{steps}");
}

#[apply(trial)]
fn input_that_ends_midway() {
    let (_, steps) = expect("server-exits", "half-line-crashes", "count_parts");
    assert_eq!(steps[1], json!({"close": true}));
}

#[apply(trial)]
fn a_lost_update() {
    let (finding, steps) = expect("calls-serialize", "loses-updates", "deposit get_balance");
    assert_eq!(finding["kind"], "state");
    assert_eq!(steps[0]["together"].as_array().unwrap().len(), 2);
    assert_eq!(steps[1]["call"], "get_balance");
}

#[apply(trial)]
fn a_lock_a_refusal_and_a_coin_are_no_race() {
    let server = workshop("--only deposit get_balance reserve roll slow_echo");
    expect_nothing(
        &with_files().fuzz(&format!("{BUDGET} --time 20s"), &server),
        &["calls-serialize"],
    );
}

#[apply(trial)]
fn a_text_that_takes_quadratic_time() {
    needs::sandbox();
    let (finding, _) = expect("time-in-proportion", "backtracks", "look_up");
    expect_evidence(&finding, "at half the length");
}

#[cfg(target_os = "linux")]
#[apply(trial)]
fn growth_of_each_resource_has_its_cost() {
    for (fault, cost) in [
        ("memory", "KiB a call"),
        ("descriptors", "cost: 1 a call"),
        ("processes", "cost: 1 a call"),
    ] {
        let (finding, steps) = expect("growth-bounded", &format!("keeps-{fault}"), "weigh");
        expect_evidence(&finding, cost);
        assert_eq!(steps, json!([{"call": "weigh", "arguments": {"item": ""}}]));
    }
}

#[apply(trial)]
fn a_cache_that_levels_off_is_no_growth() {
    let server = workshop("--only weigh");
    let run = with_files().fuzz(&format!("{BUDGET} --time 5s"), &server);
    expect_nothing(run.expect_called("weigh"), &[]);
}

for_each_row!(CONFINED_FAULTS, is_found);

fn is_found(fault: &DeepFault) {
    needs::sandbox();
    let (finding, _) = expect(fault.rule, fault.fault, fault.tools);
    expect_evidence(&finding, fault.words);
    let stored = &saved(&fault.case())["finding"]["id"];
    assert!(ids_of(&finding).any(|id| id == stored), "{finding}");
}

#[apply(trial)]
fn echoes_caches_logs_and_open_world_tools_are_left_alone() {
    needs::sandbox();
    let server = workshop("--only read_file write_file sort_file parse_link fetch_link look_up");
    let run = with_files().fuzz("--protocol 2025-11-25 --coverage off --cases 5000", &server);
    expect_nothing(
        &run,
        &[
            "path-stays-inside",
            "no-shell-injection",
            "no-option-injection",
            "closed-world-kept",
            "tool-annotations-are-hints",
        ],
    );
    assert!(
        !run.stdout.contains("tested for injection"),
        "{}",
        run.stdout
    );
}

#[apply(trial)]
fn a_tool_can_be_declared_unconfined() {
    needs::sandbox();
    let (scratch, server) = (with_files(), workshop("--only read_file --fault traversal"));
    scratch
        .fuzz(&format!("{BUDGET} {UNTIL_FOUND}"), &server)
        .expect_status(1);
    scratch.write("shakedown.toml", "[tools]\nunconfined = [\"read_*\"]\n");
    let run = scratch.fuzz(&format!("{BUDGET} --cases 1000"), &server);
    expect_nothing(run.expect_called("read_file"), &[]);
}

#[apply(trial)]
fn canaries_stay_out_of_folders_whose_writes_last() {
    needs::sandbox();
    let (scratch, server) = (
        with_files(),
        workshop("--only read_file --fault follows-links"),
    );
    let run = scratch.fuzz(&format!("{BUDGET} --cases 2500 --allow-write ."), &server);
    expect_nothing(run.expect_called("read_file"), &["path-stays-inside"]);
}
