//! What a rule and a stack say about whose code has to change.

use crate::finding::{Origin, SourceLine, Violation};
use crate::oracle::stack::Trace;
use crate::protocol::revision::Revision;
use crate::protocol::rules::{self, Kind, Severity, Trait};
use crate::source::{Frame, Owner};

/// Whether only the server's own code can do such a thing.
pub fn is_always_own(violation: &Violation) -> bool {
    matches!(violation.kind, Kind::Escape | Kind::State) || violation.rule.is(Trait::AlwaysOwn)
}

/// For a server on an SDK, given whether its own code ran for the case.
pub fn by_activity(violation: &Violation, has_own_code_run: bool) -> Origin {
    match has_own_code_run {
        true if violation.rule.is(Trait::BeforeHandlers) => Origin::Sdk,
        // An SDK that validates lets no such argument through, so this one leaves it to the server.
        true if *violation.rule == rules::TOOL_INPUT_VALIDATED
            && violation.severity > Some(Severity::Low) =>
        {
            Origin::Own
        }
        true if violation.rule.is(Trait::AroundHandlers) && violation.kind != Kind::Hang => {
            Origin::Unknown
        }
        true => Origin::Own,
        false if violation.rule.is(Trait::Declared) => Origin::Unknown,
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
pub fn by_stack(trace: &Trace, is_before_handlers: bool) -> Option<(Origin, Option<SourceLine>)> {
    let own = trace
        .frames
        .iter()
        .position(|frame| frame.owner == Owner::Own);
    let (inner, outer) = trace.frames.split_at(own.unwrap_or(trace.frames.len()));
    let has_sdk = |frames: &[Frame]| frames.iter().any(|frame| frame.owner == Owner::Sdk);
    match outer.first() {
        // The line that starts the SDK is below all that the SDK does.
        _ if has_sdk(inner) && (is_before_handlers || !has_sdk(outer)) => Some((Origin::Sdk, None)),
        Some(frame) => Some((
            Origin::Own,
            Some(SourceLine::from(frame)).filter(|place| place.line > 0),
        )),
        None => None,
    }
}

/// Makes a harmless fault of the SDK's low, unless the user has given its rule a severity.
pub fn soften(violation: &mut Violation, revision: Revision) {
    if violation.origin == Origin::Sdk
        && matches!(violation.kind, Kind::Protocol | Kind::Contract)
        && !violation.rule.is(Trait::NeverHarmless)
        && violation.severity == violation.rule.severity(revision)
    {
        violation.severity = Some(Severity::Low);
    }
}
