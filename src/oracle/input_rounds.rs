//! Multi round-trip requests: results that ask for input, and how retries are met.

use super::review::{Breach, Review, outcome};
use super::subject;
use crate::case::Follow;
use crate::case::transcript::{Exchange, Received};
use crate::protocol::messages::{ASKING_METHODS, INVENTED, Method, SERVER_REQUESTS};
use crate::protocol::{code, rules};

pub fn check(review: &mut Review) {
    if !review.revision.is_stateless() {
        return;
    }
    for pair @ (exchange, reply) in review.ordinary() {
        if reply.asks_for_input() {
            check_result(review, pair);
        }
        if reply.error_code() == Some(code::CAPABILITY_MISSING) {
            let has_status = !review.transcript.transport.is_http()
                || reply.status == Some(400)
                || review
                    .transcript
                    .call_of(exchange)
                    .is_some_and(|call| call.is_stream());
            let holds =
                has_status && reply.message["error"]["data"]["requiredCapabilities"].is_object();
            review.expect_of(&rules::MRTR_CAPABILITY_GATE, pair, holds, || {
                Breach::new(
                    "Error -32021 lacks an object in requiredCapabilities, or on HTTP its 400",
                )
                .cause("error")
            });
        }
        if let Some((_, follow)) = exchange.sequel_of {
            check_retry(review, follow, pair);
        }
    }
}

fn check_result(review: &mut Review, pair @ (exchange, reply): (&Exchange, &Received)) {
    let method = exchange.method();
    review.expect_of(
        &rules::MRTR_ALLOWED_METHODS,
        pair,
        ASKING_METHODS.contains(&method),
        || Breach::new(format!("{method} asks for input")).cause(method),
    );
    let (requests, state) = (
        reply.message["result"].get("inputRequests"),
        reply.message["result"].get("requestState"),
    );
    let is_request = |request: &serde_json::Value| {
        let method = request["method"]
            .as_str()
            .and_then(|name| Method::find(SERVER_REQUESTS, name, review.revision));
        method.is_some_and(|method| {
            request
                .get("params")
                .map_or(method.name == "roots/list", |params| {
                    method.params.fits(params, review.revision)
                })
        })
    };
    let holds = requests.or(state).is_some()
        && state.is_none_or(|state| state.is_string())
        && requests.is_none_or(|requests| {
            requests
                .as_object()
                .is_some_and(|requests| requests.values().all(is_request))
        });
    review.expect_of(&rules::MRTR_RESULT_SHAPE, pair, holds, || {
        Breach::new("A result that asks for input has no usable inputRequests or requestState")
    });
}

fn check_retry(
    review: &mut Review,
    follow: Follow,
    pair @ (exchange, reply): (&Exchange, &Received),
) {
    let (has_succeeded, is_error) = (reply.success().is_some(), reply.result().is_none());
    let (rule, holds, what) = match follow {
        Follow::TamperedState => (
            &rules::MRTR_STATE_INTEGRITY,
            !has_succeeded,
            "an altered requestState",
        ),
        Follow::MissingInput => (&rules::MRTR_MISSING_INPUT, !is_error, "an answer missing"),
        // Any other error may be the tool's own.
        Follow::ExtraInput => (
            &rules::MRTR_EXTRA_INPUT,
            has_succeeded || !reply.gist().contains(INVENTED),
            "an answer too many",
        ),
        Follow::MalformedInput => (
            &rules::MRTR_MALFORMED_INPUT,
            !has_succeeded,
            "a mistyped answer",
        ),
        _ => return,
    };
    review.expect_of(rule, pair, holds, || {
        Breach::new(format!(
            "A retry of {} with {what} gets {}",
            subject::of(Some(exchange)),
            outcome(reply)
        ))
    });
}
