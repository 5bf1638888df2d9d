//! Prompts against their listed arguments.

use super::review::{Breach, Review, outcome};
use crate::protocol::code;
use crate::protocol::messages::INVENTED;
use crate::protocol::rules::{self, Kind, Severity};

pub fn check(review: &mut Review) {
    for pair @ (exchange, reply) in review.calls_of("prompts/get") {
        let Some(name) = exchange.params()["name"]
            .as_str()
            .filter(|_| review.catalog.declares("prompts"))
        else {
            continue;
        };
        let is_refused = reply.error_code() == Some(code::INVALID_PARAMS);
        if name.contains(INVENTED) {
            review.expect_of(&rules::PROMPT_UNKNOWN_NAME, pair, is_refused, || {
                Breach::new(format!(
                    "An unknown prompt gets {}, not -32602",
                    outcome(reply)
                ))
                .cause(outcome(reply))
            });
        }
        let arguments = exchange.params().get("arguments");
        let mut required = review
            .catalog
            .prompt(name)
            .into_iter()
            .flat_map(|prompt| &prompt.required);
        let missing = required.find(|argument| {
            arguments.is_none_or(|given| given.is_object() && given.get(argument).is_none())
        });
        // A server may ask for what is missing instead of failing.
        let asks = reply.result().is_some() && reply.success().is_none();
        if let Some(missing) = missing.filter(|_| !asks) {
            review.expect_of(&rules::PROMPT_MISSING_ARGUMENT, pair, is_refused, || {
                let breach = Breach::new(format!(
                    "Prompt {name} without its required {missing} gets {}, not -32602",
                    outcome(reply)
                ));
                match reply.result() {
                    Some(_) => breach
                        .cause(format!("prompt {name}"))
                        .severity(Severity::Medium),
                    None => breach.cause(outcome(reply)).kind(Kind::Protocol),
                }
            });
        }
    }
}
