//! Every rule fires on a server that breaks it, and stays quiet on one that does not.
//!
//! Each test fuzzes the specimen server from scratch, so it also shows that the generator provokes
//! the rule, and that the finding survives confirming and shrinking.

mod common;

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use common::{Run, Scratch, reproducer, specimen};

const HANDSHAKE: &str = "--speaks 2024-11-05 2025-11-25";
const STATELESS: &str = "--speaks 2026-07-28";
const WEB: &str = "--port {port} --with utilities";
const WITH_TOKENS: &str = "--url http://127.0.0.1:{port}/mcp --bearer-env GOOD --foreign-token-env FOREIGN --weak-token-env WEAK";
const BUDGET: &str = "--cases 1200 --timeout 1s";

/// Declares a test for each group of rules that can be broken at once, and `GROUPS` as the list of all.
macro_rules! groups {
    ($($name:ident: $server:expr, $flags:expr, $rules:literal;)*) => {
        const GROUPS: &[&str] = &[$($rules),*];
        $(#[test] fn $name() { expect_fired(&$server, $flags, $rules) })*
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
    silence: HANDSHAKE, "", "silent-malformed-json silent-invalid-envelope silent-bad-request-id silent-batch \
        silent-before-initialize silent-repeat-initialize silent-size-limits silent-json-corners silent-stderr \
        silent-catalogue silent-unsolicited-response";
    slowness: HANDSHAKE, "", "silent-timing rpc-unreadable-id";
    listings: STATELESS, "", "tool-name-format tool-name-unique tool-order-stable tool-schema-remote-ref \
        tool-header-mark-valid tool-header-mark-secret cache-scope-uniform resource-uri-valid icon-usable";
    results: HANDSHAKE, "", "tool-output-text-copy tool-input-error-channel resource-not-found resource-uri-checked \
        task-undeclared-ignored";
    embedding: HANDSHAKE, "", "tool-embedded-needs-resources";
    utilities: format!("{HANDSHAKE} --with utilities"), "", "log-threshold log-no-secrets progress-increases \
        progress-token-known cancel-by-server resource-subscribe completion-max-100 completion-errors";
    undeclared_logs: format!("{HANDSHAKE} --with utilities"), "", "log-capability progress-stops";
    log_levels: format!("{HANDSHAKE} --with utilities"), "", "log-set-level";
    listens: format!("{STATELESS} --with utilities"), "", "log-opt-in log-invalid-level listen-filter listen-ack-first";
    listen_tags: format!("{STATELESS} --with utilities"), "", "listen-id-tag";
    listen_grants: format!("{STATELESS} --with asks"), "", "listen-ack-subset mrtr-allowed-methods mrtr-capability-gate \
        mrtr-state-integrity mrtr-missing-input mrtr-extra-input mrtr-malformed-input";
    input_requests: format!("{STATELESS} --with asks"), "", "mrtr-result-shape elicit-mode-gate elicit-url-safe \
        elicit-answer-validated sampling-tools-gate sampling-context-gate";
    asking: format!("{HANDSHAKE} --with asks"), "", "client-capability-gate sampling-tool-results-alone \
        sampling-tool-use-balanced elicit-schema-flat elicit-enum-forms elicit-default-type elicit-no-secrets \
        elicit-url-shape elicit-complete-id";
    asking_for_ever: format!("{HANDSHAKE} --with asks"), "", "sampling-loop-bounded elicit-required-error";
    tasks: format!("{HANDSHAKE} --with tasks"), "", "task-forbidden-tool task-required-tool task-transitions \
        task-related-meta task-tool-error-failed task-unknown-id task-listed task-isolated";
    task_results: format!("{HANDSHAKE} --with tasks"), "", "task-result-blocks task-cancel";
    task_extension: format!("{STATELESS} --with tasks"), "", "taskx-gate taskx-tool-error-completed taskx-ack \
        taskx-unknown-id taskx-input-keys taskx-old-surface-gone";
    task_shapes: format!("{STATELESS} --with tasks"), "", "taskx-get-shape";
    lost_tasks: format!("{STATELESS} --with tasks"), "", "taskx-durable";
    new_tasks: format!("{HANDSHAKE} --with tasks"), "", "task-created-shape";
    statuses: format!("{HANDSHAKE} {WEB}"), "--url http://127.0.0.1:{port}/mcp", "http-request-content-type \
        http-notification-202 http-origin-checked http-host-checked http-server-error silent-http-negotiation \
        http-session-id-charset http-session-missing-400 http-session-ended-404 http-version-header-400 \
        http-stream-has-response http-no-broadcast sse-event-id-unique sse-retry-before-close";
    sessions: format!("{HANDSHAKE} {WEB}"), "--url http://127.0.0.1:{port}/mcp", "http-session-id-strong \
        http-delete-status http-get-no-response sse-replay-own-stream sse-disconnect-not-cancel";
    channels: format!("{HANDSHAKE} {WEB}"), "--url http://127.0.0.1:{port}/mcp", "http-get-stream-or-405 sse-priming-event";
    version_header: format!("{HANDSHAKE} {WEB}"), "--url http://127.0.0.1:{port}/mcp", "http-version-header-absent";
    mirrored_headers: format!("{STATELESS} {WEB}"), "--url http://127.0.0.1:{port}/mcp", "http-header-required \
        http-header-matches-body http-header-bad-encoding http-unknown-method-404 http-old-mechanisms-off \
        http-stream-related-only sse-no-buffering-header listen-graceful-end";
    header_forms: format!("{STATELESS} {WEB}"), "--url http://127.0.0.1:{port}/mcp", "http-header-forms-accepted";
    old_transport: format!("{HANDSHAKE} {WEB}"), "--url http://127.0.0.1:{port}/sse", "sse-endpoint-event";
    tokens: format!("--speaks 2025-06-18 {WEB} --with oauth"), WITH_TOKENS, "auth-missing-401 auth-invalid-401 \
        auth-audience auth-challenge-metadata auth-insufficient-scope auth-metadata-content auth-server-metadata";
    challenges: format!("{STATELESS} {WEB} --with oauth"), WITH_TOKENS, "auth-challenge-scope auth-client-id-documents";
    lost_metadata: format!("{STATELESS} {WEB} --with oauth"), WITH_TOKENS, "auth-metadata-discoverable auth-no-offline-access";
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

/// The scratch folder lives as long as the run, whose findings point into it.
struct Fuzzed(Run, #[allow(dead_code)] Scratch);

impl std::ops::Deref for Fuzzed {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.0
    }
}

fn fuzz(server: &str, flags: &str) -> Fuzzed {
    let scratch = Scratch::new();
    let mut command = scratch.command(
        &format!("fuzz --seed 1 --tools * --max-frame 128KiB --coverage off {BUDGET} {flags}"),
        &specimen(server),
    );
    command.envs([
        ("GOOD", "good-token"),
        ("FOREIGN", "foreign-token"),
        ("WEAK", "weak-token"),
    ]);
    Fuzzed(scratch.finish(command.output().unwrap()), scratch)
}

fn expect_fired(server: &str, flags: &str, rules: &str) {
    let planted: BTreeSet<_> = rules.split_whitespace().map(String::from).collect();
    let breaks: String = planted
        .iter()
        .map(|rule| format!(" --break {rule}"))
        .collect();
    let run = fuzz(&format!("{server}{breaks}"), flags);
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
        // A message that is sent on two streams races with itself.
        let may_race = planted.contains("http-no-broadcast");
        let rate = &finding["reproduced"];
        assert!(
            rate["times"] == rate["of"] || (may_race && rate["times"] != 0),
            "{finding}"
        );
    }
}

fn grouped() -> BTreeSet<&'static str> {
    GROUPS
        .iter()
        .flat_map(|rules| rules.split_whitespace())
        .collect()
}

/// The release check's rules and the deep ones need other servers, and are named in the tests of those.
#[test]
fn every_registered_rule_has_a_test_that_fires_it() {
    let files = fs::read_dir(common::in_repository("tests"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let others: String = files
        .filter(|file| !file.ends_with("oracles.rs"))
        .filter_map(|file| fs::read_to_string(file).ok())
        .collect();
    let listed = Scratch::new().run("rules", &[]).stdout;
    let registered: BTreeSet<_> = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .collect();
    let grouped = grouped();
    let untested: Vec<_> = registered
        .difference(&grouped)
        .filter(|rule| !others.contains(*rule))
        .collect();
    assert!(
        untested.is_empty() && registered.is_superset(&grouped),
        "{untested:?}"
    );
}

#[test]
fn lawful_servers_pass_every_rule_with_neither_finding_nor_note() {
    const ALL: &str = "--with utilities --with asks --with tasks";
    let on_web = |path: &str| format!("--url http://127.0.0.1:{{port}}/{path}");
    let mut passed = BTreeSet::new();
    for (revision, server, flags) in [
        ("2024-11-05", WEB.to_owned(), on_web("sse")),
        ("2025-03-26", String::new(), String::new()),
        (
            "2025-06-18",
            format!("{WEB} --with oauth --with asks"),
            WITH_TOKENS.into(),
        ),
        ("2025-11-25", String::new(), String::new()),
        ("2025-11-25", ALL.into(), String::new()),
        ("2025-11-25", format!("{WEB} --with asks"), on_web("mcp")),
        ("2025-11-25", "--with tasks".into(), String::new()),
        (
            "2025-11-25",
            "--with utilities --with asks --with rarities".into(),
            String::new(),
        ),
        ("2026-07-28", String::new(), String::new()),
        ("2026-07-28", ALL.into(), String::new()),
        (
            "2026-07-28",
            format!("{WEB} --with oauth --with asks"),
            WITH_TOKENS.into(),
        ),
    ] {
        let run = fuzz(
            &format!("--speaks {revision} {server}"),
            &format!("{flags} --frame-limit 100000"),
        );
        assert_eq!(
            run.expect_status(0).report["revisions"],
            serde_json::json!([revision])
        );
        // What comes of a reused id or a stray response depends on timing, and on the transport.
        let is_chance = |rule: &String| {
            ["silent-bad-request-id", "silent-unsolicited-response"].contains(&rule.as_str())
        };
        assert!(
            run.findings().is_empty() && noted(&run).iter().all(is_chance),
            "{revision} {server}\n{}\n{:#}",
            run.stdout,
            run.report["notes"]
        );
        let tools = run.report["stats"]["tools"].as_object().unwrap();
        let is_idle = |(name, tally): &(&String, &Value)| {
            tally["succeeded"] == 0 && (*name != "visit" || revision >= "2025-11-25")
        };
        assert_eq!(tools.iter().find(is_idle), None, "{revision} {server}");
        passed.extend(
            run.report["rules"]["passed"]
                .as_array()
                .unwrap()
                .iter()
                .map(|id| id.as_str().unwrap().to_owned()),
        );
    }
    let never_passed: Vec<_> = grouped()
        .into_iter()
        .filter(|rule| !passed.contains(*rule))
        .collect();
    assert!(never_passed.is_empty(), "{never_passed:?}");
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
    let page = fs::read_to_string(common::in_repository("docs/rules.md")).unwrap();
    assert!(
        page == Scratch::new().run("rules --markdown", &[]).stdout,
        "run: shakedown rules --markdown > docs/rules.md"
    );
}
