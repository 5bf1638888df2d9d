//! Every rule fires on a server that breaks it, and stays quiet on one that does not.
//!
//! Each test fuzzes the specimen server from scratch, so it also shows that the generator provokes
//! the rule, and that the finding survives confirming and shrinking.

mod common;

use std::collections::BTreeSet;

use common::{Run, Scratch, reproducer, specimen};

const HANDSHAKE: &str = "--speaks 2024-11-05 2025-11-25";
const STATELESS: &str = "--speaks 2026-07-28";
const BUDGET: &str = "--cases 900 --timeout 1s";

/// Declares a test for each group of rules that can be broken at once, and `GROUPS` as the list of all.
macro_rules! groups {
    ($($name:ident: $server:expr, $flags:literal, $rules:literal;)*) => {
        const GROUPS: &[&str] = &[$($rules),*];
        $(#[test] fn $name() { expect_fired($server, $flags, $rules) })*
    };
}

groups! {
    crashes_and_leaks: HANDSHAKE, "", "server-exits secret-leaked";
    stack_trace: HANDSHAKE, "", "stack-trace-leaked";
    lost_reply: HANDSHAKE, "", "rpc-request-answered";
    wedge: HANDSHAKE, "--shrink-time 1s", "server-stops-answering";
    memory: HANDSHAKE, "--memory 200MiB", "memory-cap-reached";
    frame_limit: HANDSHAKE, "--frame-limit 100000", "frame-limit-kept";
    envelopes: HANDSHAKE, "", "rpc-envelope-valid rpc-error-shape rpc-id-echo rpc-no-batch-sent rpc-no-stray-response \
        rpc-unknown-method rpc-invalid-params rpc-message-schema meta-key-format";
    unprompted_messages: HANDSHAKE, "", "rpc-notification-unanswered rpc-notification-no-id rpc-server-request-id \
        cap-only-negotiated stdio-stdout-clean wire-utf8";
    batches: "--speaks 2025-03-26", "--shrink-time 1s", "rpc-batch-received";
    handshake: HANDSHAKE, "", "init-result init-fallback-latest init-version-echo init-no-early-requests \
        ping-empty-result cap-served-declared list-changed-sent";
    invented_version: HANDSHAKE, "", "init-version-fallback cap-declared-served page-walk-ends";
    stateless_requests: STATELESS, "", "meta-required-keys version-unsupported stateless-no-carry-over \
        initialize-names-versions error-code-reserved no-server-requests";
    stateless_results: STATELESS, "--shrink-time 1s", "discover-implemented result-type-valid result-server-info \
        stateless-list-stable extension-id-format cache-hints-present meta-client-info-optional error-code-legacy-range stdio-exit-on-eof";
    lists_and_prompts: HANDSHAKE, "", "page-invalid-cursor page-cursor-stable annotations-range icon-shape \
        resource-contents-shape prompt-unknown-name prompt-missing-argument prompt-message-shape";
    tools: HANDSHAKE, "", "tool-input-schema-object tool-output-schema-root tool-result-content tool-output-conforms \
        tool-unknown-name tool-input-validated";
    tool_schemas: HANDSHAKE, "", "tool-schema-valid tool-failure-in-result";
    silence: HANDSHAKE, "--time 12s", "silent-malformed-json silent-invalid-envelope silent-bad-request-id silent-batch \
        silent-before-initialize silent-repeat-initialize silent-size-limits silent-json-corners silent-stderr \
        silent-catalogue silent-unsolicited-response";
    slowness: HANDSHAKE, "--time 5s", "silent-timing rpc-unreadable-id";
}

/// The rules behind the run's findings. A reproducer's symptom starts with its rule.
fn found(run: &Run) -> BTreeSet<String> {
    let rule = |finding| {
        reproducer(finding)["finding"]["symptom"]
            .as_str()
            .unwrap()
            .split(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    run.findings().iter().map(rule).collect()
}

fn noted(run: &Run) -> BTreeSet<String> {
    run.report["notes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|note| note["rule"].as_str().unwrap().to_owned())
        .collect()
}

fn expect_fired(server: &str, flags: &str, rules: &str) {
    let planted: BTreeSet<_> = rules.split_whitespace().map(String::from).collect();
    let breaks: String = planted
        .iter()
        .map(|rule| format!(" --break {rule}"))
        .collect();
    let scratch = Scratch::new();
    let run = scratch.fuzz(
        &format!("{BUDGET} {flags}"),
        &specimen(&format!("{server}{breaks}")),
    );
    let (found, noted) = (found(&run), noted(&run));
    let missed: Vec<_> = planted
        .iter()
        .filter(|rule| !found.contains(*rule) && !noted.contains(*rule))
        .collect();
    let false_alarms: Vec<_> = found
        .iter()
        .filter(|rule| !planted.contains(*rule) || rule.starts_with("silent-"))
        .collect();
    assert!(
        missed.is_empty() && false_alarms.is_empty(),
        "missed {missed:?}, false {false_alarms:?}\n{}",
        run.stdout
    );
    for finding in run.findings() {
        assert_eq!(
            finding["reproduced"]["times"], finding["reproduced"]["of"],
            "{finding}"
        );
    }
}

#[test]
fn every_registered_rule_is_in_a_group() {
    let listed = Scratch::new().run("rules", &[]).stdout;
    let registered = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|rule| !include_str!("depth.rs").contains(&format!("\"{rule}\"")));
    let grouped: BTreeSet<_> = GROUPS
        .iter()
        .flat_map(|rules| rules.split_whitespace())
        .collect();
    assert_eq!(registered.collect::<BTreeSet<_>>(), grouped);
}

#[test]
fn a_lawful_server_gets_neither_finding_nor_note_in_any_revision() {
    for revision in [
        "2024-11-05",
        "2025-03-26",
        "2025-06-18",
        "2025-11-25",
        "2026-07-28",
    ] {
        let run = Scratch::new().fuzz(
            &format!("{BUDGET} --frame-limit 100000"),
            &specimen(&format!("--speaks {revision}")),
        );
        assert_eq!(
            run.expect_status(0).report["revisions"],
            serde_json::json!([revision])
        );
        assert!(
            run.findings().is_empty() && noted(&run).is_empty(),
            "{}\n{}",
            run.stdout,
            run.report["notes"]
        );
    }
}

#[test]
fn a_breach_that_the_sdk_reports_is_a_finding() {
    let run = Scratch::new().fuzz(BUDGET, &specimen("--break sdk-reports-output"));
    assert_eq!(
        run.expect_status(1).only_finding()["rule"],
        "tool-output-conforms"
    );
}

#[test]
fn coercion_in_several_tools_is_one_caveat() {
    let run = Scratch::new().fuzz(BUDGET, &specimen("--break coerces"));
    assert_eq!(run.expect_status(0).report["verdict"], "PASS WITH CAVEATS");
    assert_eq!(run.only_finding()["severity"], "low");
}

#[test]
fn the_manual_lists_the_registry() {
    let page = std::fs::read_to_string(common::in_repository("docs/rules.md")).unwrap();
    assert!(
        page == Scratch::new().run("rules --markdown", &[]).stdout,
        "run: shakedown rules --markdown > docs/rules.md"
    );
}
