//! What a rule and a stack say about whose code has to change.

use crate::finding::{Origin, SourceLine, Violation};
use crate::oracle::stack::{StackFrame, Trace};
use crate::protocol::revision::Revision;
use crate::protocol::rules::{self, Kind, Rule, Severity};

/// Rules on what the server's code sets up at its start, and the SDK only passes on. By the start of the id.
const ON_DECLARATIONS: &str = "tool-input-schema tool-schema tool-output-schema tool-name tool-header-mark \
    tool-embedded icon- annotations- resource-uri-valid extension-id cap-served stdio- frame-limit auth-metadata \
    auth-server-metadata auth-no-offline rpc-message-schema";
/// Rules on what an SDK does around a handler, so that a handler's running does not put it at fault.
const AROUND_HANDLERS: &str = "rpc- http- sse- init meta- version- discover- result- stateless- error-code \
    cache- ping- cancel- task listen- mrtr- tool-input- tool-unknown growth-";
/// Those among them that an SDK settles before any handler is called.
const BEFORE_HANDLERS: &str = "task-undeclared task-forbidden meta-required meta-client version- rpc-id-echo \
    rpc-batch rpc-notification-unanswered http-header- http-version-header";
/// Rules whose breach lets someone in, or mixes up replies.
const NEVER_HARMLESS: &str = "auth- http-origin http-session-id-strong http-header-matches-body task-isolated \
    cache-scope rpc-id-echo http-no-broadcast http-get-no-response sse-replay-own-stream stateless-no-carry-over";

fn is_among(rule: &Rule, starts: &str) -> bool {
    starts.split(' ').any(|start| rule.id.starts_with(start))
}

/// Whether only the server's own code can do such a thing.
pub fn is_always_own(violation: &Violation) -> bool {
    let rules = [
        &rules::TOOL_ANNOTATIONS_ARE_HINTS,
        &rules::SECRET_LEAKED,
        &rules::LOG_NO_SECRETS,
    ];
    matches!(violation.kind, Kind::Escape | Kind::State) || rules.contains(&violation.rule)
}

/// For a server on an SDK, given whether its own code ran for the case.
pub fn by_activity(violation: &Violation, has_own_code_run: bool) -> Origin {
    match has_own_code_run {
        true if is_among(violation.rule, BEFORE_HANDLERS) => Origin::Sdk,
        true if is_among(violation.rule, AROUND_HANDLERS) && violation.kind != Kind::Hang => {
            Origin::Unknown
        }
        true => Origin::Own,
        false if is_among(violation.rule, ON_DECLARATIONS) => Origin::Unknown,
        false => Origin::Sdk,
    }
}

/// Whether a high-level Python SDK leaves the author no say in it: coerced arguments, and logging
/// that the SDK offers and never declares.
pub fn is_beyond_high_level_author(violation: &Violation) -> bool {
    (*violation.rule == rules::TOOL_INPUT_VALIDATED && violation.severity == Some(Severity::Low))
        || *violation.rule == rules::LOG_CAPABILITY
}

/// Nothing if the stack has no frame of either.
pub fn by_stack(
    trace: &Trace,
    is_own: impl Fn(&StackFrame) -> bool,
    is_before_handlers: bool,
) -> Option<(Origin, Option<SourceLine>)> {
    let own = trace.frames.iter().position(is_own);
    let (inner, outer) = trace.frames.split_at(own.unwrap_or(trace.frames.len()));
    let has_sdk = |frames: &[StackFrame]| frames.iter().any(StackFrame::is_of_sdk);
    match outer.first() {
        // The line that starts the SDK is below all that the SDK does.
        _ if has_sdk(inner) && (is_before_handlers || !has_sdk(outer)) => Some((Origin::Sdk, None)),
        Some(frame) => Some((
            Origin::Own,
            Some(frame.place.clone()).filter(|place| place.line > 0),
        )),
        None => None,
    }
}

/// Makes a harmless fault of the SDK's low, unless the user has given its rule a severity.
pub fn soften(violation: &mut Violation, revision: Revision) {
    if violation.origin == Origin::Sdk
        && matches!(violation.kind, Kind::Protocol | Kind::Contract)
        && !is_among(violation.rule, NEVER_HARMLESS)
        && violation.severity == violation.rule.severity(revision)
    {
        violation.severity = Some(Severity::Low);
    }
}
