//! Unexpected exceptions, as far as a server's replies and its stderr show them.

use super::handler_calls::{is_valid_call, was_sent};
use super::nature::{Nature, Thrown};
use super::review::{Breach, Review};
use super::runtime_errors::{self, RuntimeError};
use super::stack::{self, Trace};
use super::{Judgement, Oracle, subject};
use crate::case::transcript::{Exchange, Received, Transcript};
use crate::finding::{Cause, Label, Origin};
use crate::protocol::{code, rules};
use crate::source::{Owner, Sources};
use crate::text;

/// A longer text is the output of something that the tool ran or read.
const LONGEST_MESSAGE: usize = 1000;

type FailedCall<'a> = (&'a Exchange, &'a Received);

fn failures<'a>(review: &Review<'a>) -> impl Iterator<Item = FailedCall<'a>> + use<'a> {
    review
        .ordinary()
        .filter(|(_, reply)| reply.success().is_none() && !reply.is_interim())
}

/// No probe sees this, since the handler has returned by then.
pub fn check_results(review: &mut Review) {
    for pair @ (exchange, reply) in failures(review) {
        let Some(words) = runtime_errors::invalid_result(reply.gist()) else {
            continue;
        };
        if is_valid_call(review, exchange) && !is_echo(review, words) {
            let who = subject::of_request(exchange);
            review.expect_of(&rules::HANDLER_RESULT_VALID, pair, false, || {
                Breach::new(format!("The SDK refuses the result of {who} as invalid"))
                    .cause(who)
                    .origin(Origin::Own)
            });
        }
    }
    if review.calls_of("tools/call").next().is_some() {
        review.pass(&rules::HANDLER_RESULT_VALID);
    }
}

/// Adds to `judgement` the exceptions of a process that no probe watches.
pub fn judge(oracle: &Oracle, transcript: &Transcript, judgement: &mut Judgement) {
    let mut review = Review::new(oracle, transcript);
    if review.calls_of("tools/call").next().is_some() {
        review.pass(&rules::EXCEPTION_EXPECTED);
    }
    let has = |rule| judgement.violations.iter().any(|one| one.rule == rule);
    let has_leak = has(&rules::STACK_TRACE_LEAKED);
    let (mut unexplained, mut is_log_explained) = (Vec::new(), transcript.ending.is_some());
    let mut blamed = Vec::new();
    for pair @ (exchange, reply) in failures(&review) {
        let message = reply.gist();
        let is_reported = (has_leak && stack::may_hold_trace(&reply.text))
            || runtime_errors::invalid_result(message).is_some();
        let is_mistake =
            message.len() <= LONGEST_MESSAGE && Thrown::worded(message).nature() == Nature::Mistake;
        let error = is_mistake.then(|| runtime_errors::find(message)).flatten();
        is_log_explained |= is_reported || error.is_some();
        match error {
            _ if is_reported => {}
            Some(error) if is_accountable(&review, exchange) && !is_echo(&review, error.words) => {
                review.fail(&rules::EXCEPTION_EXPECTED, worded(pair, &error));
                blamed.push(exchange);
            }
            Some(_) => {}
            None => unexplained.push(pair),
        }
    }
    let has_log = !unexplained.is_empty() && stack::may_hold_trace(&transcript.stderr);
    let trace = (has_log && !is_log_explained)
        .then(|| logged_error(&transcript.stderr, &review.sources))
        .flatten();
    unexplained.retain(|(exchange, reply)| {
        // A blank -32603 with a trace beside it is whatever the trace says.
        let is_suspect = trace.is_some() || (!has_log && is_blank_internal_error(exchange, reply));
        is_suspect && is_accountable(&review, exchange)
    });
    let is_one_handler = unexplained
        .is_sorted_by(|(one, _), (next, _)| subject::of_request(one) == subject::of_request(next));
    for pair in unexplained
        .into_iter()
        .filter(|_| trace.is_none() || is_one_handler)
    {
        review.fail(&rules::EXCEPTION_EXPECTED, hidden(pair, trace.as_ref()));
        blamed.push(pair.0);
    }
    judgement.violations.retain(|note| {
        let is_about = |call: &&Exchange| note.step == call.step();
        *note.rule != rules::TOOL_FAILURE_IN_RESULT || !blamed.iter().any(is_about)
    });
    judgement.put_last(review.close());
}

fn worded((exchange, reply): FailedCall, error: &RuntimeError) -> Breach {
    let who = subject::of_request(exchange);
    let title = format!(
        "Unexpected {} exception in {who}: {}",
        error.runtime, error.message
    );
    Breach::new(title)
        .caused_by(Cause::Reported(format!("{who}: {}", error.gist())))
        .sent(exchange)
        .got(reply)
        .line("exception", text::clip(error.message, 200))
}

/// Stderr is not in step with the replies, so only a fresh server proves that the two belong together.
fn hidden((exchange, reply): FailedCall, trace: Option<&Trace>) -> Breach {
    let who = subject::of_request(exchange);
    let title = match trace {
        Some(trace) => format!("Unexpected exception in {who}: {}", trace.exception),
        None => format!("A valid call of {who} ends in an internal error"),
    };
    let breach = Breach::new(title)
        .caused_by(Cause::Reported(who))
        .needing_proof()
        .sent(exchange)
        .got(reply);
    match trace {
        Some(trace) => breach
            .line("exception", &trace.exception)
            .line(Label::Frame, &trace.frame),
        None => breach.low_if(true),
    }
}

/// A programming error in a log that the code neither raised on purpose nor caught by name.
fn logged_error(stderr: &str, sources: &Sources) -> Option<Trace> {
    stack::chained(stderr, sources).find(|trace| {
        let (class, message) = trace
            .exception
            .split_once(": ")
            .unwrap_or((&trace.exception, ""));
        let Some(innermost) = trace.frames.first() else {
            return false;
        };
        if trace.language != "Python" {
            return Thrown::worded(&trace.exception).nature() == Nature::Mistake;
        }
        let source = &innermost.text;
        let thrown = Thrown {
            classes: &[format!("builtins.{class}")],
            is_made_here: source.is_empty()
                || source.starts_with("raise ")
                || source.contains(": raise "),
            ..Thrown::worded(message)
        };
        // A Python trace begins where the exception was caught.
        thrown.nature() == Nature::Mistake
            && innermost.owner == Owner::Own
            && trace
                .frames
                .last()
                .is_some_and(|outermost| outermost.owner == Owner::Sdk)
    })
}

/// With any other message, the code chose to fail, or at least chose its words.
fn is_blank_internal_error(exchange: &Exchange, reply: &Received) -> bool {
    let is_blank = || {
        let message = reply.gist().trim_end_matches('.').to_lowercase();
        matches!(&*message, "" | "internal error" | "internal server error")
    };
    // Many SDKs answer so for a resource that does not exist.
    reply.error_code() == Some(code::INTERNAL)
        && exchange.method() != "resources/read"
        && is_blank()
}

/// The errors of a program that we supplied are not the server's.
fn is_accountable(review: &Review, exchange: &Exchange) -> bool {
    let mut tools = review.catalog.tools.iter();
    let tool = tools.find(|tool| Some(&*tool.name) == exchange.tool());
    is_valid_call(review, exchange) && !tool.is_some_and(|tool| tool.takes_programs())
}

fn is_echo(review: &Review, words: &str) -> bool {
    was_sent(review.transcript, |text| text.contains(words))
}
