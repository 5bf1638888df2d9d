//! The handshake, and whether the server keeps to what was agreed in it.

use super::review::{Breach, Review, outcome};
use crate::case::transcript::{Phase, Received, Tie};
use crate::protocol::messages::{Method, SERVER_NOTIFICATIONS, SERVER_REQUESTS};
use crate::protocol::rules;

pub fn check(review: &mut Review) {
    if review.revision.is_stateless() {
        return;
    }
    check_versions(review);
    for pair @ (_, reply) in review
        .calls_of("ping")
        .filter(|(exchange, _)| exchange.params().is_null())
    {
        let is_empty = reply
            .result()
            .and_then(|result| result.as_object())
            .is_some_and(|members| members.keys().all(|name| name == "_meta"));
        review.expect_of(&rules::PING_EMPTY_RESULT, pair, is_empty, || {
            match reply.result() {
                Some(_) => Breach::new("The result of ping is not empty")
                    .cause("members")
                    .note_if(true),
                None => Breach::new(format!("ping gets {}, not an empty result", outcome(reply))),
            }
        });
    }
    if review
        .transcript
        .exchanges
        .iter()
        .any(|exchange| exchange.phase == Phase::Agreed)
    {
        review.pass(&rules::INIT_NO_EARLY_REQUESTS);
    }
    review.pass(&rules::CAP_ONLY_NEGOTIATED);
    for received in review
        .transcript
        .received
        .iter()
        .filter(|received| received.message["jsonrpc"] == "2.0" && received.tie != Tie::Repeat)
    {
        if let Some(method) = received.message["method"].as_str() {
            check_server_call(review, received, method);
        }
    }
}

fn check_versions(review: &mut Review) {
    let agreements: Vec<_> = review
        .calls_of("initialize")
        .filter_map(|pair @ (exchange, reply)| {
            Some((
                pair,
                exchange.params()["protocolVersion"].as_str()?,
                reply.message["result"]["protocolVersion"].as_str(),
            ))
        })
        .collect();
    for (index, &(pair, offered, named)) in agreements.iter().enumerate() {
        if agreements[..index]
            .iter()
            .any(|(_, _, earlier)| *earlier == Some(offered))
        {
            review.expect_of(&rules::INIT_VERSION_ECHO, pair, named == Some(offered), || {
                Breach::new(format!("The server names {offered} itself, but does not agree to it when it is offered"))
            });
        }
        if offered.starts_with("20") {
            continue;
        }
        review.expect_of(
            &rules::INIT_VERSION_FALLBACK,
            pair,
            named != Some(offered),
            || Breach::new("The server agrees to a version that does not exist"),
        );
        let accepted = agreements
            .iter()
            .filter(|(_, offered, named)| *named == Some(offered) && offered.starts_with("20"));
        if let (Some(named), Some(newest)) = (
            named.filter(|named| *named != offered),
            accepted.map(|(_, offered, _)| *offered).max(),
        ) {
            review.expect_of(&rules::INIT_FALLBACK_LATEST, pair, named >= newest, || {
                Breach::new(format!(
                    "An unknown version gets {named}, though the server also accepts {newest}"
                ))
            });
        }
    }
}

fn check_server_call(review: &mut Review, received: &Received, name: &str) {
    let cause = review.transcript.cause_of(received);
    let shown = |title: String| Breach::new(title).sent(cause).got(received);
    let is_request = received.message.get("id").is_some();
    if is_request && name != "ping" && matches!(received.phase, Phase::Unopened | Phase::Agreed) {
        // A request of ours that came too early may be what asked for it.
        let was_provoked = review
            .transcript
            .exchanges
            .iter()
            .any(|exchange| exchange.excuse.is_some());
        let breach = shown(format!(
            "The server sends {name} before notifications/initialized"
        ));
        review.fail(&rules::INIT_NO_EARLY_REQUESTS, breach.note_if(was_provoked));
    }
    let table = if is_request {
        SERVER_REQUESTS
    } else {
        SERVER_NOTIFICATIONS
    };
    let Some(method) =
        Method::find_anywhere(table, name).filter(|_| received.phase == Phase::Ready)
    else {
        return;
    };
    let flag = if name.ends_with("list_changed") {
        "listChanged"
    } else {
        "subscribe"
    };
    let title = match method.capability {
        _ if !method.span.contains(review.revision) => {
            format!("The server sends {name}, which {} lacks", review.revision)
        }
        Some(capability) if !review.catalog.declares_flag(capability, flag) => {
            format!("The server sends {name} without declaring {capability}.{flag}")
        }
        _ => return,
    };
    review.fail(&rules::CAP_ONLY_NEGOTIATED, shown(title).cause(name));
}
