//! Where the specification is silent: notes on what the server did, and the maintainer's own size limit.

use serde_json::Value;

use super::review::{Breach, Review, outcome};
use super::subject;
use crate::case::http::End;
use crate::case::transcript::{Exchange, Form, Phase, Tie, Transcript};
use crate::finding::Label;
use crate::protocol::json::is_integer;
use crate::protocol::messages::INVENTED;
use crate::protocol::rules::{self, Level};
use crate::protocol::transport::Transport;
use crate::text;

pub fn check(review: &mut Review) {
    let transcript = review.transcript;
    if transcript.ending.is_some() {
        return;
    }
    for exchange in transcript
        .exchanges
        .iter()
        .filter(|exchange| exchange.step().is_some())
    {
        note_irregular(review, exchange);
        if let Some(limit) = review.oracle.frame_limit {
            check_limit(review, exchange, limit);
        }
    }
    for pair @ (exchange, reply) in review.calls_of("resources/read") {
        if review
            .catalog
            .resources
            .iter()
            .any(|uri| exchange.params()["uri"] == **uri)
        {
            review.expect_of(
                &rules::SILENT_CATALOGUE,
                pair,
                reply.result().is_some(),
                || Breach::new("A listed resource cannot be read"),
            );
        }
    }
    let is_healthy = transcript
        .exchanges
        .iter()
        .all(|exchange| exchange.excuse.is_none() && !exchange.overdue)
        && transcript
            .answered()
            .all(|(_, reply)| reply.success().is_some());
    if is_healthy && transcript.starts > 0 {
        review.expect(
            &rules::SILENT_STDERR,
            transcript.stderr.trim().is_empty(),
            || {
                Breach::new("The server writes to stderr in a healthy session")
                    .line("stderr", text::last_lines(&transcript.stderr, 3))
            },
        );
    }
}

/// For a message that is wrong on purpose: what is wrong with it, and how the server met it.
pub fn negative_path(transcript: &Transcript, exchange: &Exchange) -> Option<(String, String)> {
    let is_invented = |part: &Value| part.as_str().is_some_and(|text| text.contains(INVENTED));
    let input = match exchange
        .params()
        .as_object()
        .into_iter()
        .flatten()
        .find(|(_, value)| is_invented(value))
    {
        Some((name, _)) if exchange.is_owed() => {
            format!("{} with an unknown {name}", exchange.method())
        }
        _ if exchange
            .excuse
            .is_some_and(|rule| *rule != rules::SILENT_TIMING)
            || (exchange.is_owed() && is_invented(&exchange.message["method"])) =>
        {
            subject::of(Some(exchange))
        }
        _ => return None,
    };
    let stray = || {
        transcript
            .received
            .iter()
            .find(|received| matches!(received.tie, Tie::Stray { .. }))
    };
    let fate = match transcript.reply_to(exchange).or_else(stray) {
        Some(reply) => outcome(reply),
        None if transcript.ending.is_some() => "the end of the session".into(),
        None => transcript
            .call_of(exchange)
            .and_then(|call| call.status)
            .map_or("silence".into(), |status| format!("HTTP {status}")),
    };
    Some((input, fate))
}

fn note_irregular(review: &mut Review, exchange: &Exchange) {
    let Some(rule) = exchange.excuse.filter(|rule| {
        rule.level == Level::May
            && **rule != rules::SILENT_TIMING
            && **rule != rules::SILENT_HTTP_NEGOTIATION
    }) else {
        return;
    };
    let transcript = review.transcript;
    let reply = transcript.reply_to(exchange);
    let has_stray = transcript
        .received
        .iter()
        .any(|received| matches!(received.tie, Tie::Stray { .. }));
    let wants_reply = exchange.form == Form::Request
        || (*rule == rules::SILENT_MALFORMED_JSON && !exchange.head.trim_ascii().is_empty())
        || *rule == rules::SILENT_BATCH;
    // An integer id is lawful at any size, and so is an early ping.
    let is_plainly_wrong = match exchange.form {
        Form::Garbage => {
            *rule != rules::SILENT_BAD_REQUEST_ID || !is_integer(&exchange.message["id"])
        }
        _ => {
            exchange.method() == "initialize"
                || (matches!(exchange.phase, Phase::Unopened | Phase::Agreed)
                    && exchange.method() != "ping")
        }
    };
    let was_hung_up_on = (transcript.call_of(exchange))
        .is_some_and(|it| it.end == Some(End::Dropped))
        || (transcript.transport == Transport::Sse && !transcript.has_channel);
    let fate = match reply {
        None if was_hung_up_on && !has_stray => return,
        None if *rule == rules::RPC_UNREADABLE_ID => "refused, without its id,",
        None if exchange.form == Form::Response
            && has_stray
            && transcript.exchanges[0].form == Form::Response =>
        {
            "answered"
        }
        None if wants_reply && !has_stray => "ignored",
        Some(reply)
            if reply.result().is_some()
                && is_plainly_wrong
                && *rule != rules::SILENT_JSON_CORNERS =>
        {
            "served"
        }
        _ => return review.pass(rule),
    };
    let what = subject::of_irregularity(exchange)
        .map_or_else(|| subject::of(Some(exchange)), String::from);
    let breach = Breach::new(format!("The server {fate} {what}"))
        .cause(fate)
        .sent(exchange);
    review.fail(
        rule,
        match reply {
            Some(reply) => breach.got(reply),
            None => breach,
        },
    );
}

/// Only the cheapest request is judged, since any other could be refused for its content.
fn check_limit(review: &mut Review, exchange: &Exchange, limit: usize) {
    if !(exchange.binds_reply() || exchange.excuse == Some(&rules::RPC_UNREADABLE_ID))
        || exchange.method() != review.revision.cheapest_method()
        || exchange.size < limit
    {
        return;
    }
    let reply = review.transcript.reply_to(exchange);
    let is_served = reply.is_some_and(|reply| reply.result().is_some());
    review.expect(
        &rules::FRAME_LIMIT_KEPT,
        is_served == (exchange.size == limit),
        || {
            let (title, cause) = match is_served {
                true => (
                    format!("A frame over the limit of {limit} bytes is served"),
                    "over",
                ),
                false => (
                    format!("A frame at the limit of {limit} bytes is not served"),
                    "at",
                ),
            };
            Breach::new(title)
                .cause(cause)
                .sent(exchange)
                .line(Label::Got, reply.map_or("no reply".into(), outcome))
                .needing_proof()
        },
    );
}
