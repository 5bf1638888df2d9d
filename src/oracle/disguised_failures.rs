//! A tool that reports a failure in a result with `isError` unset.

use super::handler_calls::was_sent;
use super::review::{Breach, Review};
use crate::protocol::rules;

pub fn check(review: &mut Review) {
    for pair @ (exchange, reply) in review.ordinary() {
        let Some(tool) = exchange.tool().filter(|_| reply.success().is_some()) else {
            continue;
        };
        let is_ours = |text: &str| text.contains(' ') && reply.gist().contains(text);
        let is_echo = || was_sent(review.transcript, is_ours);
        let is_kept = !reply.disguises_failure(exchange) || is_echo();
        review.expect_of(&rules::TOOL_FAILURE_MARKED, pair, is_kept, || {
            Breach::new(format!("Tool {tool} reports a failure with isError unset")).cause(tool)
        });
    }
}
