//! Our responses to what the server asks: helpful ones, unless the step has others.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::case::shell_guard::ShellGuard;
use crate::case::{Delivery, Follow, shorthand};
use crate::generate::answers::Helper;
use crate::protocol::code;
use crate::protocol::offer::ClientCapabilities;

/// After so many requests in one step, a server gets only refusals; after twice as many, nothing.
pub(super) const MOST_ANSWERS: usize = 128;

#[derive(Clone, Default)]
pub struct Answering {
    roots: Arc<[String]>,
    /// For the texts that are known only once a case is played.
    pub shell_guard: Option<ShellGuard>,
    script: Option<Box<Map<String, Value>>>,
    follow: Follow,
    pub(super) given: usize,
}

impl Answering {
    pub fn new(roots: Arc<[String]>, shell_guard: Option<ShellGuard>) -> Self {
        Self {
            roots,
            shell_guard,
            ..Self::default()
        }
    }

    /// Answers from now on as this step wants.
    pub fn obey(&mut self, delivery: &Delivery) {
        (self.script, self.follow, self.given) = (delivery.answers.clone(), delivery.follow, 0);
    }

    /// `{"result": ...}` or `{"error": ...}`, which may hold shorthands.
    pub fn outcome(&mut self, method: &str, params: &Value, offer: ClientCapabilities) -> Value {
        self.given += 1;
        let refusal = |code, words| json!({"error": {"code": code, "message": words}});
        let helper = Helper {
            roots: &self.roots,
            always_uses_tools: self.follow == Follow::EndlessToolUse,
        };
        match self.script.as_ref().and_then(|script| script.get(method)) {
            _ if self.given > MOST_ANSWERS => refusal(code::INTERNAL, "too many requests"),
            Some(scripted) => scripted.clone(),
            None => match helper
                .answer(method, params)
                .filter(|_| offer.covers(method))
            {
                Some(result) => {
                    let mut result = shorthand::literal(result);
                    // The roots are the user's own folders.
                    let guard = self.shell_guard.iter().filter(|_| method != "roots/list");
                    guard.for_each(|guard| guard.defuse(&mut result));
                    json!({"result": result})
                }
                None => refusal(code::METHOD_NOT_FOUND, "not offered"),
            },
        }
    }
}
