//! Our responses to what the server asks: helpful ones, unless the step has others.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Connection, Record};
use crate::case::recipe::write_json;
use crate::case::{Delivery, Follow, recipe};
use crate::generate::answers::Helper;
use crate::protocol::messages::{Method, SERVER_REQUESTS};
use crate::protocol::offer::Offer;
use crate::protocol::{code, rules};

/// We stop answering a server that asks without reading.
const MAX_BACKLOG: usize = 1 << 20;
/// After so many requests in one step, a server gets only refusals; after twice as many, nothing.
const MOST_ANSWERS: usize = 128;

#[derive(Clone, Default)]
pub struct Answering {
    roots: Arc<[String]>,
    script: Option<Box<Map<String, Value>>>,
    follow: Follow,
    given: usize,
}

impl Answering {
    pub fn new(roots: Arc<[String]>) -> Self {
        Self {
            roots,
            ..Self::default()
        }
    }

    /// Answers from now on as this step wants.
    pub fn obey(&mut self, delivery: &Delivery) {
        (self.script, self.follow, self.given) = (delivery.answers.clone(), delivery.follow, 0);
    }

    /// `{"result": ...}` or `{"error": ...}`, which may hold recipes.
    pub fn outcome(&mut self, method: &str, params: &Value, offer: Offer) -> Value {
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
                Some(result) => json!({"result": recipe::literal(result)}),
                None => refusal(code::METHOD_NOT_FOUND, "not offered"),
            },
        }
    }
}

impl Connection {
    /// Responds to `message` if it is a request, and gives the response.
    pub(super) fn answer(&mut self, message: &Value, record: &mut Record) -> Option<Value> {
        let (method, id) = (message["method"].as_str()?, message.get("id")?);
        let revision = self.ledger.revision;
        let is_flood = self.link.unwritten() + self.held_answers.len() > MAX_BACKLOG
            || self.answering.given > 2 * MOST_ANSWERS;
        if message["jsonrpc"] != "2.0" || revision.is_stateless() || is_flood {
            return None;
        }
        let outcome = self
            .answering
            .outcome(method, &message["params"], self.ledger.offer);
        let mut answer = json!({"jsonrpc": "2.0", "id": recipe::literal(id.clone())});
        answer.as_object_mut()?.extend(outcome.as_object()?.clone());
        let mut frame = Vec::new();
        write_json(&answer, &(), &mut frame);
        let is_readable = match (
            answer.get("result"),
            Method::find(SERVER_REQUESTS, method, revision),
        ) {
            (Some(result), Some(method)) => {
                recipe::is_plain(result) && method.result.fits(result, revision)
            }
            (Some(_), None) => true,
            (None, _) => answer["error"]["code"].is_i64() && answer["error"]["message"].is_string(),
        };
        // A server may go on waiting: for an answer that it can read, or for the user to visit its URL.
        if !is_readable
            || (message["params"]["mode"] == "url" && answer["result"]["action"] == "accept")
        {
            self.excuse_pending(&rules::SILENT_TIMING, record);
        }
        if self.is_http() {
            self.post_answer(frame, is_readable, record);
        } else {
            self.held_answers.extend(frame.into_iter().chain([b'\n']));
        }
        Some(answer)
    }
}
