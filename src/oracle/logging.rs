//! Log messages against what was declared and asked for.

use serde_json::Value;

use super::review::{Breach, Review, outcome};
use crate::case::transcript::{Exchange, Received};
use crate::protocol::messages::INVENTED;
use crate::protocol::parts::LOG_LEVELS;
use crate::protocol::{code, meta, rules};

fn rank(level: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|known| level == known)
}

/// The level that a request asks for, in either era.
fn wanted(exchange: &Exchange) -> Option<&Value> {
    match exchange.method() {
        "logging/setLevel" => exchange.params().get("level"),
        _ => exchange.params()["_meta"].get(meta::LOG_LEVEL),
    }
}

pub fn check(review: &mut Review) {
    let is_declared = review.catalog.declares("logging");
    for pair @ (exchange, reply) in review.ordinary().filter(|_| is_declared) {
        let is_of_era = (exchange.method() == "logging/setLevel") != review.revision.is_stateless();
        match wanted(exchange).filter(|_| is_of_era) {
            Some(level) if rank(level).is_some() && exchange.fits_its_method(review.revision) => {
                review.expect_of(
                    &rules::LOG_SET_LEVEL,
                    pair,
                    reply.result().is_some(),
                    || {
                        Breach::new(format!(
                            "logging/setLevel gets {}, though logging is declared",
                            outcome(reply)
                        ))
                    },
                );
            }
            Some(level)
                if level == INVENTED && reply.error_code() != Some(code::METHOD_NOT_FOUND) =>
            {
                // rpc-invalid-params has the same to say of a level in the params.
                let holds = reply.error_code() == Some(code::INVALID_PARAMS)
                    || review.has_reported(&rules::RPC_INVALID_PARAMS);
                review.expect_of(&rules::LOG_INVALID_LEVEL, pair, holds, || {
                    Breach::new(format!(
                        "An invented log level gets {}, not -32602",
                        outcome(reply)
                    ))
                });
            }
            _ => {}
        }
    }
    for (position, message) in review
        .unprompted()
        .filter(|(_, received)| received.method() == "notifications/message")
    {
        review.expect_in(&rules::LOG_CAPABILITY, message, is_declared, || {
            Breach::new("A log message is sent, though logging is not declared")
        });
        if is_declared {
            check_level(review, position, message);
        }
    }
}

fn check_level(review: &mut Review, position: usize, message: &Received) {
    let transcript = review.transcript;
    let earlier = &transcript.exchanges[..message.after];
    let lowest = if review.revision.is_stateless() {
        let in_flight = earlier
            .iter()
            .filter(|exchange| exchange.reply.is_none_or(|reply| reply > position));
        let asked: Vec<_> = in_flight.filter_map(wanted).collect();
        review.expect_in(&rules::LOG_OPT_IN, message, !asked.is_empty(), || {
            Breach::new("A log message is sent, though no request in flight has a logLevel")
                .needing_proof()
        });
        asked.into_iter().map(rank).min().flatten()
    } else {
        // Only where all work began after the one level was set: older work may log as it likes.
        let mut steps = earlier.iter().filter(|exchange| exchange.step().is_some());
        let first = steps.next().filter(|first| {
            transcript
                .reply_to(first)
                .is_some_and(|reply| reply.result().is_some())
        });
        let is_caused_later = transcript
            .cause_of(message)
            .is_some_and(|cause| cause.tool().is_some());
        first
            .and_then(wanted)
            .filter(|_| is_caused_later && steps.all(|later| wanted(later).is_none()))
            .and_then(rank)
    };
    if let Some((lowest, level)) = lowest.zip(rank(&message.params()["level"])) {
        review.expect_in(&rules::LOG_THRESHOLD, message, level >= lowest, || {
            Breach::new(format!(
                "A log message is below the level {}",
                LOG_LEVELS[lowest]
            ))
            .needing_proof()
        });
    }
}
