//! Crashes, hangs and the memory cap.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::review::{Breach, Review};
use super::stack::{self, Trace};
use super::subject;
use crate::case::transcript::{Ending, Exchange, Exit, Purpose, Received, Tie, Transcript};
use crate::finding::Cause;
use crate::finding::Label;
use crate::protocol::rules;
use crate::text;

/// The TypeScript SDK ends the process on purpose at some size above this.
const HUGE_FRAME: usize = 4 << 20;
const STDERR_LINES: usize = 12;

pub fn check(review: &mut Review) {
    let transcript = review.transcript;
    if transcript.failed_to_open() {
        return;
    }
    for rule in [
        &rules::SERVER_EXITS,
        &rules::SERVER_STOPS_ANSWERING,
        &rules::MEMORY_CAP_REACHED,
    ] {
        review.pass(rule);
    }
    let steps = || {
        transcript
            .exchanges
            .iter()
            .filter(|exchange| exchange.step().is_some())
    };
    let unanswered = steps().find(|exchange| exchange.overdue && exchange.reply.is_none());
    let last_step = steps().next_back().and_then(Exchange::step);
    let pending = steps().find(|exchange| exchange.step() == last_step && exchange.reply.is_none());
    let is_reopening = transcript
        .exchanges
        .last()
        .is_some_and(|last| last.purpose == Purpose::Opening);
    let culprit = pending.or(steps().next_back());
    if !transcript.transport.is_http() && steps().any(|sent| sent.tool().is_some()) {
        review.pass(&rules::STDIN_NOT_INHERITED);
    }
    if let Some(program) = &transcript.stdin_reader {
        let culprit = unanswered.or(culprit);
        let who = subject::of(culprit);
        let breach = Breach::new(format!(
            "A child process reads the protocol's stdin after {who}"
        ))
        .subject(who)
        .sent(culprit)
        .line(
            "then",
            format!("no reply came, and {program} was waiting for our next message"),
        );
        return review.fail(&rules::STDIN_NOT_INHERITED, breach);
    }
    match &transcript.ending {
        Some(Ending::Exited(exit)) => crashed(review, culprit, Some(*exit)),
        Some(Ending::WentMute) => crashed(review, culprit, None),
        Some(Ending::OutOfMemory(bytes)) => {
            let title = format!(
                "The server reaches the memory cap on {}",
                subject::of(culprit)
            );
            let breach = Breach::new(title)
                .subject(subject::of(culprit))
                .sent(culprit);
            review.fail(
                &rules::MEMORY_CAP_REACHED,
                breach.line("resident", format!("{} MiB", bytes >> 20)),
            );
        }
        Some(Ending::Wedged { .. }) if is_reopening && unanswered.is_none() => {
            refuses_sessions(review, culprit)
        }
        Some(Ending::Wedged { unread }) => wedged(review, unanswered, culprit, *unread),
        Some(Ending::Closed(Some(exit)))
            if *exit != Exit::Status(0)
                && (matches!(exit, Exit::Signal(_))
                    || stack::find(&transcript.stderr, &review.sources).is_some()) =>
        {
            crashed(review, culprit, Some(*exit))
        }
        Some(Ending::Closed(exit)) => {
            let breach = || Breach::new("The server goes on running after stdin closes");
            review.expect(&rules::STDIO_EXIT_ON_EOF, exit.is_some(), || {
                breach().line("then", "stdin was closed")
            });
        }
        Some(Ending::Refused) | None => {}
    }
    if matches!(transcript.ending, None | Some(Ending::Closed(_))) {
        steps()
            .filter(|exchange| exchange.is_owed())
            .for_each(|exchange| check_answered(review, exchange));
    }
}

fn crashed(review: &mut Review, culprit: Option<&Exchange>, exit: Option<Exit>) {
    let transcript = review.transcript;
    let trace = stack::find(&transcript.stderr, &review.sources);
    let closed = if transcript.transport.is_http() {
        "port closed"
    } else {
        "stdout closed"
    };
    let how = exit.map_or(closed.into(), |exit| exit.to_string());
    let what = trace
        .as_ref()
        .map(|trace| &trace.exception)
        .filter(|line| !line.is_empty())
        .unwrap_or(&how);
    // A server that ends with status 0 has only logged the trace.
    let is_orderly = (trace.is_none() || exit == Some(Exit::Status(0)))
        && !transcript.transport.is_http()
        && !matches!(exit, Some(Exit::Signal(_)));
    let is_size_cap = is_orderly
        && transcript
            .exchanges
            .iter()
            .any(|exchange| exchange.size > HUGE_FRAME);
    let title = format!("The server ends on {}: {what}", subject::of(culprit));
    let breach = Breach::new(title)
        .low_if(is_size_cap)
        .sent(culprit)
        .line(Label::Ended, &how);
    let stopper = culprit
        .and_then(Exchange::tool)
        .filter(|_| trace.is_none() && !is_size_cap && exit == Some(Exit::Status(0)));
    let breach = match stopper {
        Some(tool) => breach.line(
            "hint",
            format!(
                "if the tool is meant to stop the server, leave it out with --skip-tools {}",
                text::clip(tool, 80)
            ),
        ),
        None => breach,
    };
    review.fail(
        &rules::SERVER_EXITS,
        explained(breach, transcript, trace, &how, culprit),
    );
}

fn wedged(
    review: &mut Review,
    unanswered: Option<&Exchange>,
    culprit: Option<&Exchange>,
    unread: usize,
) {
    if let Some(exchange) = unanswered.filter(|exchange| asks_to_wait(review, exchange)) {
        return note_long_wait(review, exchange);
    }
    let (transcript, culprit) = (review.transcript, unanswered.or(culprit));
    let backlog = if unread > 0 {
        format!(", and {unread} bytes of input were never read")
    } else {
        String::new()
    };
    let breach = Breach::new(format!(
        "The server stops answering after {}",
        subject::of(culprit)
    ))
    .sent(culprit)
    .line(
        "then",
        format!(
            "two requests in a row got no reply (timeout {:?}){backlog}",
            transcript.timeout
        ),
    );
    let rule = if unanswered.is_some() {
        &rules::RPC_REQUEST_ANSWERED
    } else {
        &rules::SERVER_STOPS_ANSWERING
    };
    review.fail(
        rule,
        explained(
            breach,
            transcript,
            stack::find(&transcript.stderr, &review.sources),
            "wedged",
            culprit,
        ),
    );
}

fn refuses_sessions(review: &mut Review, culprit: Option<&Exchange>) {
    let transcript = review.transcript;
    let got = transcript
        .calls
        .last()
        .map(|call| call.response_line())
        .unwrap_or_default();
    let breach = Breach::new(format!(
        "The server opens no new session after {}",
        subject::of(culprit)
    ))
    .sent(culprit)
    .line(
        "then",
        format!("initialize got {got} (timeout {:?})", transcript.timeout),
    );
    review.fail(
        &rules::SERVER_STOPS_ANSWERING,
        explained(breach, transcript, None, "", culprit).caused_by(Cause::NoNewSession),
    );
}

fn check_answered(review: &mut Review, exchange: &Exchange) {
    let transcript = review.transcript;
    let is_lost = exchange.overdue && exchange.reply.is_none();
    if exchange.in_batch {
        let breach = || Breach::new("A request in a batch gets no reply").sent(exchange);
        return review.expect(&rules::RPC_BATCH_RECEIVED, !is_lost, breach);
    }
    review.pass(&rules::RPC_REQUEST_ANSWERED);
    if !is_lost {
        let title = || {
            format!(
                "A reply to {} took longer than the timeout",
                subject::of(Some(exchange))
            )
        };
        let breach = || {
            Breach::new(title())
                .cause(subject::of(Some(exchange)))
                .sent(exchange)
        };
        review.expect(&rules::SILENT_TIMING, !exchange.overdue, || {
            breach().line("took", format!("{:.1?}", exchange.waited))
        });
    } else if let Some(stray) = stray_after(transcript, exchange) {
        review.fail(
            &rules::RPC_ID_ECHO,
            super::envelope::wrong_id(exchange, stray).needing_proof(),
        );
    } else if asks_to_wait(review, exchange) {
        note_long_wait(review, exchange);
    } else {
        let breach = Breach::new(format!(
            "No reply to {}, though the server is alive",
            subject::of(Some(exchange))
        ))
        .sent(exchange)
        .line(
            "then",
            format!(
                "no reply in {:.1?} (timeout {:?}); a later request was answered",
                exchange.waited, transcript.timeout
            ),
        );
        // A connection can also be lost by chance.
        let breach = match transcript
            .call_of(exchange)
            .filter(|call| call.end.is_some())
        {
            Some(call) => breach
                .line(Label::Got, call.response_line())
                .needing_proof(),
            None => breach,
        };
        let trace = stack::find(&transcript.stderr, &review.sources);
        review.fail(
            &rules::RPC_REQUEST_ANSWERED,
            explained(breach, transcript, trace, "unanswered", Some(exchange)),
        );
    }
}

fn stray_after<'a>(transcript: &'a Transcript, exchange: &Exchange) -> Option<&'a Received> {
    let follows = |received: &Received| {
        transcript
            .cause_of(received)
            .is_some_and(|cause| std::ptr::eq(cause, exchange))
    };
    transcript
        .received
        .iter()
        .find(|received| matches!(received.tie, Tie::Stray { .. }) && follows(received))
}

/// A trace names the fault. Without one, only the manner of failing and what was sent can.
fn explained(
    breach: Breach,
    transcript: &Transcript,
    trace: Option<Trace>,
    manner: &str,
    culprit: Option<&Exchange>,
) -> Breach {
    let breach = match trace {
        Some(trace) => (trace.unguarded_call().into_iter())
            .fold(breach, Breach::located)
            .traced_to(&trace)
            .line("exception", trace.exception)
            .line(Label::Frame, trace.frame),
        None => breach.cause(manner).subject(subject::of(culprit)),
    };
    breach.line(
        Label::Stderr,
        text::last_lines(&transcript.stderr, STDERR_LINES),
    )
}

/// A tool that sleeps for as long as an argument or its default says is slow on request, not hung.
pub(super) fn asks_to_wait(review: &Review, exchange: &Exchange) -> bool {
    static DURATION: LazyLock<Regex> = LazyLock::new(|| {
        let words =
            "duration|delay|sleep|wait|timeout|interval|seconds|secs?|millis(econds)?|ms|minutes";
        Regex::new(&format!("(?i)(^|[_-])({words})($|[_-])")).unwrap()
    });
    static CAMEL_HUMP: LazyLock<Regex> = LazyLock::new(|| Regex::new("([a-z])([A-Z])").unwrap());
    let is_long = |(name, value): (&String, &Value)| {
        let name = CAMEL_HUMP.replace_all(name, "${1}_$2");
        // As seconds, which is the longest that the number is likely to mean.
        DURATION.is_match(&name)
            && value
                .as_f64()
                .is_some_and(|seconds| seconds >= exchange.waited.as_secs_f64() / 2.0)
    };
    let arguments = &exchange.params()["arguments"];
    let schemas = exchange
        .tool()
        .and_then(|tool| review.oracle.schemas.get(tool));
    let properties =
        schemas.and_then(|schemas| schemas.listing["inputSchema"]["properties"].as_object());
    let mut left_out = properties
        .into_iter()
        .flatten()
        .filter(|(name, _)| arguments.get(name).is_none());
    let mut asks = left_out.any(|(name, schema)| is_long((name, &schema["default"])));
    crate::protocol::json::walk(arguments, &mut |part| {
        asks |= part
            .as_object()
            .is_some_and(|members| members.iter().any(is_long));
    });
    asks
}

fn note_long_wait(review: &mut Review, exchange: &Exchange) {
    let subject = subject::of(Some(exchange));
    let breach = Breach::new(format!(
        "An argument of {subject} can ask for a longer wait than the timeout"
    ));
    review.fail(
        &rules::SILENT_TIMING,
        breach.cause(format!("{subject} waits")).sent(exchange),
    );
}
