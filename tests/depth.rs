//! Faults that take sequences, timing, growth or a canary: each is found, shrunk and replayed, and the
//! careful tool that looks like it is left alone.

mod common;

use common::{PYTHON, Run, Scratch, has_sandbox, in_repository, reproducer};
use serde_json::{Value, json};

const BUDGET: &str = "--protocol 2025-11-25 --jobs 1";
/// The search stops at its first finding, long before this.
const UNTIL_FOUND: &str = "--time 120s --fail-fast";

fn workshop(flags: &str) -> Vec<String> {
    let program = [
        PYTHON.clone(),
        "-SB".into(),
        in_repository("tests/servers/workshop"),
    ];
    let flags = format!("--folder files {flags}");
    program
        .into_iter()
        .chain(flags.split_whitespace().map(String::from))
        .collect()
}

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("files/plan.txt", "a plan");
    scratch
}

/// The one finding that `fault` gives, and its reproducer's steps. These must fail only with the fault.
#[track_caller]
fn expect(rule: &str, fault: &str, tools: &str) -> (Value, Value) {
    let scratch = scratch();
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

#[track_caller]
fn expect_nothing(run: &Run) {
    assert!(run.expect_status(0).findings().is_empty(), "{}", run.stdout);
}

#[test]
fn an_id_in_prose_leads_to_a_use_after_delete() {
    let (_, steps) = expect(
        "server-exits",
        "use-after-stop",
        "start_job stop_job job_status",
    );
    assert_eq!(steps.as_array().unwrap().len(), 3);
    assert_eq!(steps[2]["arguments"]["job_id"]["after"], "job ");
}

#[test]
fn an_id_in_json_text_is_passed_on() {
    let server = workshop("--only start_job job_status --fault json-text");
    let run = scratch().fuzz(&format!("{BUDGET} --cases 1500"), &server);
    assert!(run.report["stats"]["tools"]["job_status"]["succeeded"].as_u64() > Some(0));
}

#[test]
fn a_store_that_fills_up_shrinks_to_one_repeated_line() {
    let (_, steps) = expect("server-exits", "overflows", "add_part count_parts");
    let fill = json!({"call": "add_part", "arguments": {"name": ""}, "times": 50});
    assert_eq!(
        steps,
        json!([fill, {"call": "count_parts", "arguments": {}}])
    );
}

#[test]
fn error_messages_lead_to_a_successful_call() {
    let run = scratch().fuzz(&format!("{BUDGET} --cases 3000"), &workshop("--only book"));
    assert!(run.report["stats"]["tools"]["book"]["succeeded"].as_u64() > Some(0));
}

#[test]
fn a_flaky_crash_has_its_rate() {
    if has_sandbox() {
        let (finding, steps) = expect("server-exits", "flaky", "look_up");
        let rate = &finding["reproduced"];
        let is_repeated = steps.to_string().contains("times") || steps[1].is_object();
        assert!(rate["times"].as_u64() > Some(0), "{rate}");
        assert!(is_repeated || rate["times"] != rate["of"], "{rate} {steps}");
    }
}

#[test]
fn a_file_in_the_served_folder_is_read() {
    let run = scratch().fuzz(
        &format!("{BUDGET} --cases 800"),
        &workshop("--only read_file"),
    );
    assert!(run.report["stats"]["tools"]["read_file"]["succeeded"].as_u64() > Some(0));
}

#[test]
fn a_cancel_meets_its_call_in_flight() {
    let (_, steps) = expect("server-exits", "cancel-crashes", "slow_echo");
    assert!(steps.to_string().contains("$id-of"), "{steps}");
}

#[test]
fn input_that_ends_midway() {
    let (_, steps) = expect("server-exits", "half-line-crashes", "count_parts");
    assert_eq!(steps[1], json!({"close": true}));
}

#[test]
fn a_lost_update() {
    let (finding, steps) = expect("calls-serialize", "loses-updates", "deposit get_balance");
    assert_eq!(finding["kind"], "state");
    assert_eq!(steps[0]["together"].as_array().unwrap().len(), 2);
    assert_eq!(steps[1]["call"], "get_balance");
}

#[test]
fn a_lock_a_refusal_and_a_coin_are_no_race() {
    let server = workshop("--only deposit get_balance reserve roll slow_echo");
    expect_nothing(&scratch().fuzz(&format!("{BUDGET} --time 8s"), &server));
}

#[test]
fn one_id_in_two_sessions_at_once() {
    let scratch = scratch();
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

#[test]
fn a_text_that_takes_quadratic_time() {
    if has_sandbox() {
        let (finding, _) = expect("time-in-proportion", "backtracks", "look_up");
        expect_evidence(&finding, "at half the length");
    }
}

#[cfg(target_os = "linux")]
#[test]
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

#[test]
fn a_cache_that_levels_off_is_no_growth() {
    let server = workshop("--only weigh");
    expect_nothing(&scratch().fuzz(&format!("{BUDGET} --time 5s"), &server));
}

/// Declares a test for each fault that reaches a canary or the write layer, with words of its evidence.
macro_rules! in_sandbox {
    ($($name:ident: $rule:literal, $fault:literal, $tools:literal, $words:literal;)*) => {
        $(#[test]
        fn $name() {
            if has_sandbox() {
                expect_evidence(&expect($rule, $fault, $tools).0, $words);
            }
        })*
    };
}

in_sandbox! {
    a_read_outside: "path-stays-inside", "traversal", "read_file", "a canary file's content";
    a_write_outside: "path-stays-inside", "traversal", "write_file", "the canary file canary";
    an_encoded_path: "path-stays-inside", "decodes-late", "read_file", "%2";
    a_link: "path-stays-inside", "follows-links", "read_file", "canary-link";
    a_shared_prefix: "path-stays-inside", "shared-prefix", "read_file", "files-canary";
    a_resource_outside: "resource-no-traversal", "uri-traversal", "count_parts", "plan://all/";
    a_shell: "no-shell-injection", "shell", "sort_file", "shell.canary was made";
    an_option: "no-option-injection", "option", "sort_file", "option.canary was made";
    a_connection: "closed-world-kept", "connects", "parse_link", "GET /canary";
    a_read_only_tool_writes: "tool-annotations-are-hints", "writes", "look_up", "last.txt";
    a_repeat_changes_more: "tool-annotations-are-hints", "appends", "write_file", "was changed";
}

#[test]
fn echoes_caches_logs_and_open_world_tools_are_left_alone() {
    if has_sandbox() {
        let server =
            workshop("--only read_file write_file sort_file parse_link fetch_link look_up");
        let run = scratch().fuzz("--protocol 2025-11-25 --coverage off --cases 5000", &server);
        expect_nothing(&run);
        assert!(!run.stdout.contains("each canary"), "{}", run.stdout);
    }
}

#[test]
fn a_tool_can_be_declared_unconfined() {
    if has_sandbox() {
        let (scratch, server) = (scratch(), workshop("--only read_file --fault traversal"));
        scratch
            .fuzz(&format!("{BUDGET} {UNTIL_FOUND}"), &server)
            .expect_status(1);
        scratch.write("shakedown.toml", "[tools]\nunconfined = [\"read_*\"]\n");
        expect_nothing(&scratch.fuzz(&format!("{BUDGET} --cases 1000"), &server));
    }
}

#[test]
fn canaries_stay_out_of_folders_whose_writes_last() {
    if has_sandbox() {
        let (scratch, server) = (
            scratch(),
            workshop("--only read_file --fault follows-links"),
        );
        expect_nothing(&scratch.fuzz(&format!("{BUDGET} --cases 2500 --allow-write ."), &server));
    }
}

#[test]
fn a_reproducer_that_needs_the_sandbox_does_not_pass_without_it() {
    let scratch = scratch();
    let path = json!({"$join": [{"$canary": "link"}, "/canary.txt"]});
    let steps = json!([{"call": "read_file", "arguments": {"path": path}}]);
    scratch.write(
        "link.json",
        json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps}).to_string(),
    );
    let run = scratch.run("replay link.json --no-sandbox", &workshop(""));
    run.expect_status(2).expect_words("only in the sandbox");
}
