//! Reads of what is not there, and subscriptions to resources in the handshake era.

use super::review::{Breach, Review, outcome};
use crate::protocol::messages::INVENTED;
use crate::protocol::{code, rules};

pub fn check(review: &mut Review) {
    if !review.catalog.declares("resources") {
        return;
    }
    check_reads(review);
    if review.catalog.declares_flag("resources", "subscribe") && !review.revision.is_stateless() {
        check_subscriptions(review);
    }
}

fn check_reads(review: &mut Review) {
    let catalog = review.catalog;
    for pair @ (exchange, reply) in review.calls_of("resources/read") {
        let Some(uri) = exchange.params()["uri"]
            .as_str()
            .filter(|_| !reply.is_interim())
        else {
            continue;
        };
        let may_match =
            |template: &String| uri.starts_with(template.split('{').next().unwrap_or_default());
        if catalog.resources.iter().any(|listed| listed == uri)
            || catalog.templates.iter().any(may_match)
        {
            continue;
        }
        let code = reply.error_code();
        if !uri.contains(':') {
            review.expect_of(
                &rules::RESOURCE_URI_CHECKED,
                pair,
                reply.result().is_none(),
                || Breach::new("A read of something that is no URI succeeds"),
            );
        } else if uri.starts_with(INVENTED) && code != Some(code::METHOD_NOT_FOUND) {
            let is_stateless = review.revision.is_stateless();
            let expected = if is_stateless {
                code::INVALID_PARAMS
            } else {
                code::RESOURCE_NOT_FOUND
            };
            // The old code in the new era is error-code-reserved.
            let holds = code == Some(expected) || code == Some(code::RESOURCE_NOT_FOUND);
            review.expect_of(&rules::RESOURCE_NOT_FOUND, pair, holds, || {
                Breach::new(format!(
                    "An unknown resource gets {}, not {expected}",
                    outcome(reply)
                ))
                .cause(outcome(reply))
                .note_if(code == Some(code::INVALID_PARAMS))
            });
        }
    }
}

fn check_subscriptions(review: &mut Review) {
    let transcript = review.transcript;
    let is_listed =
        |uri: &serde_json::Value| review.catalog.resources.iter().any(|listed| uri == listed);
    let first = review
        .calls_of("resources/subscribe")
        .next()
        .filter(|(exchange, _)| is_listed(&exchange.params()["uri"]));
    if let Some(pair @ (_, reply)) = first {
        // Some resources may well not take subscribers, but the method has to be there.
        review.expect_of(
            &rules::RESOURCE_SUBSCRIBE,
            pair,
            reply.error_code() != Some(code::METHOD_NOT_FOUND),
            || Breach::new("resources/subscribe gets error -32601, though subscribe is declared"),
        );
    }
    for (_, update) in review
        .unprompted()
        .filter(|(_, received)| received.method() == "notifications/resources/updated")
    {
        let was_asked_for = transcript.starts == 0
            || transcript
                .exchanges
                .iter()
                .any(|exchange| exchange.method() == "resources/subscribe");
        review.expect_in(&rules::RESOURCE_SUBSCRIBE, update, was_asked_for, || {
            Breach::new("A resource update is sent with no subscription")
                .cause("unasked")
                .needing_proof()
        });
    }
}
