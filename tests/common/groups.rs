//! The specimen's faults, in groups that can be planted at once. Each is named after the rule that it breaks.
//!
//! This table drives the tests of both suites. A rule's saved case is `tests/cases/specimen/RULE.json`.

use super::cases::{PLAY_CORPUS, ids_of, rule_of, saved};
use super::{Run, Scratch, specimen};

const HANDSHAKE: &str = "--speaks 2024-11-05 2025-11-25";
const STATELESS: &str = "--speaks 2026-07-28";
pub const WEB: &str = "--port {port} --with utilities";
pub const ON_WEB: &str = "--url http://127.0.0.1:{port}/mcp";
pub const WITH_TOKENS: &str = "--url http://127.0.0.1:{port}/mcp --bearer-env GOOD --foreign-token-env FOREIGN --weak-token-env WEAK";

/// What comes of a reused id or a stray response depends on timing, and on the transport.
pub const NOTED_BY_CHANCE: &[&str] = &["silent-bad-request-id", "silent-unsolicited-response"];

pub struct Group {
    pub name: &'static str,
    server: &'static [&'static str],
    /// Those of Shakedown.
    pub flags: &'static str,
    rules: &'static str,
}

impl Group {
    pub fn rules(&self) -> Vec<&'static str> {
        self.rules.split_whitespace().collect()
    }

    /// The flags of the specimen, with the faults of these rules planted.
    pub fn breaking(&self, rules: &[&str]) -> String {
        let breaks = rules.iter().map(|rule| format!(" --break {rule}"));
        self.server.join(" ") + &breaks.collect::<String>()
    }

    /// Those of its flags that `replay` takes too.
    pub fn target_flags(&self) -> &'static str {
        let is_of_search = ["--shrink-time", "--frame-limit"]
            .iter()
            .any(|flag| self.flags.starts_with(flag));
        if is_of_search { "" } else { self.flags }
    }

    /// Those of its rules that give a finding, and those that give a note.
    pub fn rules_by_outcome(&self) -> (Vec<&'static str>, Vec<&'static str>) {
        let has_finding = |rule: &&str| rule_of(&saved(&case_of(rule))).is_some();
        self.rules().into_iter().partition(has_finding)
    }

    /// Has the saved findings found anew. Baselines name the ids that the released version gave them.
    pub fn expect_released_ids(&self) {
        let (scratch, (rules, _)) = (Scratch::new(), self.rules_by_outcome());
        rules
            .iter()
            .for_each(|rule| scratch.suggest(&case_of(rule)));
        let flags = self.flags;
        let arguments = format!("{PLAY_CORPUS} --timeout 1s --start-timeout 10s {flags}");
        let run = scratch.run_on_specimen(&arguments, &self.breaking(&rules));
        let found = Vec::from_iter(run.findings().iter().flat_map(ids_of));
        for rule in rules {
            let id = &saved(&case_of(rule))["finding"]["id"];
            assert!(found.contains(&id), "no {id} for {rule}:\n{}", run.stdout);
        }
    }
}

pub fn case_of(rule: &str) -> String {
    format!("specimen/{rule}")
}

impl Scratch {
    /// Runs on the specimen with these flags, and with the tokens that `WITH_TOKENS` names.
    pub fn run_on_specimen(&self, arguments: &str, server: &str) -> Run {
        let mut command = self.command(arguments, &specimen(server));
        command.envs([
            ("GOOD", "good-token"),
            ("FOREIGN", "foreign-token"),
            ("WEAK", "weak-token"),
        ]);
        self.finish(command.output().unwrap())
    }
}

macro_rules! groups {
    ($($name:ident: $server:expr, $flags:expr, $rules:literal;)*) => {
        pub const GROUPS: &[Group] = &[
            $(Group { name: stringify!($name), server: &$server, flags: $flags, rules: $rules }),*
        ];
    };
}

groups! {
    crashes_and_leaks: [HANDSHAKE], "", "server-exits secret-leaked";
    stack_trace: [HANDSHAKE], "", "stack-trace-leaked";
    lost_reply: [HANDSHAKE], "", "rpc-request-answered";
    wedge: [HANDSHAKE], "--shrink-time 1s", "server-stops-answering";
    memory: [HANDSHAKE], "--memory 200MiB", "memory-cap-reached";
    frame_limit: [HANDSHAKE], "--frame-limit 100000", "frame-limit-kept";
    envelopes: [HANDSHAKE], "", "rpc-envelope-valid rpc-error-shape rpc-id-echo rpc-no-batch-sent rpc-no-stray-response \
        rpc-unknown-method rpc-invalid-params rpc-message-schema meta-key-format";
    unprompted_messages: [HANDSHAKE], "", "rpc-notification-unanswered rpc-notification-no-id rpc-server-request-id \
        cap-only-negotiated stdio-stdout-clean wire-utf8";
    batches: ["--speaks 2025-03-26"], "--shrink-time 1s", "rpc-batch-received";
    handshake: [HANDSHAKE], "", "init-result init-fallback-latest init-version-echo init-no-early-requests \
        ping-empty-result cap-served-declared list-changed-sent";
    invented_version: [HANDSHAKE], "", "init-version-fallback cap-declared-served page-walk-ends";
    stateless_requests: [STATELESS], "", "meta-required-keys version-unsupported stateless-no-carry-over \
        initialize-names-versions error-code-reserved no-server-requests";
    stateless_results: [STATELESS], "--shrink-time 1s", "discover-implemented result-type-valid result-server-info \
        stateless-list-stable extension-id-format cache-hints-present meta-client-info-optional error-code-legacy-range stdio-exit-on-eof";
    lists_and_prompts: [HANDSHAKE], "", "page-invalid-cursor page-cursor-stable annotations-range icon-shape \
        resource-contents-shape prompt-unknown-name prompt-missing-argument prompt-message-shape";
    tools: [HANDSHAKE], "", "tool-input-schema-object tool-output-schema-root tool-result-content tool-output-conforms \
        tool-unknown-name tool-input-validated";
    tool_schemas: [HANDSHAKE], "", "tool-schema-valid tool-failure-in-result";
    silence: [HANDSHAKE], "", "silent-malformed-json silent-invalid-envelope silent-bad-request-id silent-batch \
        silent-before-initialize silent-repeat-initialize silent-size-limits silent-json-corners silent-stderr \
        silent-catalogue silent-unsolicited-response";
    slowness: [HANDSHAKE], "", "silent-timing rpc-unreadable-id";
    listings: [STATELESS], "", "tool-name-format tool-name-unique tool-order-stable tool-schema-remote-ref \
        tool-header-mark-valid tool-header-mark-secret cache-scope-uniform resource-uri-valid icon-usable";
    results: [HANDSHAKE], "", "tool-output-text-copy tool-input-error-channel resource-not-found resource-uri-checked \
        task-undeclared-ignored";
    embedding: [HANDSHAKE], "", "tool-embedded-needs-resources";
    utilities: [HANDSHAKE, "--with utilities"], "", "log-threshold log-no-secrets progress-increases \
        progress-token-known cancel-by-server resource-subscribe completion-max-100 completion-errors";
    undeclared_logs: [HANDSHAKE, "--with utilities"], "", "log-capability progress-stops";
    log_levels: [HANDSHAKE, "--with utilities"], "", "log-set-level";
    listens: [STATELESS, "--with utilities"], "", "log-opt-in log-invalid-level listen-filter listen-ack-first";
    listen_tags: [STATELESS, "--with utilities"], "", "listen-id-tag";
    listen_grants: [STATELESS, "--with asks"], "", "listen-ack-subset mrtr-allowed-methods mrtr-capability-gate \
        mrtr-state-integrity mrtr-missing-input mrtr-extra-input mrtr-malformed-input";
    input_requests: [STATELESS, "--with asks"], "", "mrtr-result-shape elicit-mode-gate elicit-url-safe \
        elicit-answer-validated sampling-tools-gate sampling-context-gate";
    asking: [HANDSHAKE, "--with asks"], "", "client-capability-gate sampling-tool-results-alone \
        sampling-tool-use-balanced elicit-schema-flat elicit-enum-forms elicit-default-type elicit-no-secrets \
        elicit-url-shape elicit-complete-id";
    asking_for_ever: [HANDSHAKE, "--with asks"], "", "sampling-loop-bounded elicit-required-error";
    tasks: [HANDSHAKE, "--with tasks"], "", "task-forbidden-tool task-required-tool task-transitions \
        task-related-meta task-tool-error-failed task-unknown-id task-listed task-isolated";
    task_results: [HANDSHAKE, "--with tasks"], "", "task-result-blocks task-cancel";
    task_extension: [STATELESS, "--with tasks"], "", "taskx-gate taskx-tool-error-completed taskx-ack \
        taskx-unknown-id taskx-input-keys taskx-old-surface-gone";
    task_shapes: [STATELESS, "--with tasks"], "", "taskx-get-shape";
    lost_tasks: [STATELESS, "--with tasks"], "", "taskx-durable";
    new_tasks: [HANDSHAKE, "--with tasks"], "", "task-created-shape";
    statuses: [HANDSHAKE, WEB], ON_WEB, "http-request-content-type \
        http-notification-202 http-origin-checked http-host-checked http-server-error silent-http-negotiation \
        http-session-id-charset http-session-missing-400 http-session-ended-404 http-version-header-400 \
        http-stream-has-response http-no-broadcast sse-event-id-unique sse-retry-before-close";
    sessions: [HANDSHAKE, WEB], ON_WEB, "http-session-id-strong \
        http-delete-status http-get-no-response sse-replay-own-stream sse-disconnect-not-cancel";
    channels: [HANDSHAKE, WEB], ON_WEB, "http-get-stream-or-405 sse-priming-event";
    version_header: [HANDSHAKE, WEB], ON_WEB, "http-version-header-absent";
    mirrored_headers: [STATELESS, WEB], ON_WEB, "http-header-required \
        http-header-matches-body http-header-bad-encoding http-unknown-method-404 http-old-mechanisms-off \
        http-stream-related-only sse-no-buffering-header listen-graceful-end";
    header_forms: [STATELESS, WEB], ON_WEB, "http-header-forms-accepted";
    old_transport: [HANDSHAKE, WEB], "--url http://127.0.0.1:{port}/sse", "sse-endpoint-event";
    tokens: ["--speaks 2025-06-18", WEB, "--with oauth"], WITH_TOKENS, "auth-missing-401 auth-invalid-401 \
        auth-audience auth-challenge-metadata auth-insufficient-scope auth-metadata-content auth-server-metadata";
    challenges: [STATELESS, WEB, "--with oauth"], WITH_TOKENS, "auth-challenge-scope auth-client-id-documents";
    lost_metadata: [STATELESS, WEB, "--with oauth"], WITH_TOKENS, "auth-metadata-discoverable auth-no-offline-access";
}
