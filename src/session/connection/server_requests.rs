//! Sends our response to a request of the server's.

use serde_json::{Value, json};

use super::answering::MOST_ANSWERS;
use super::state::Connection;
use crate::case::shorthand::{self, write_json};
use crate::protocol::messages::{Method, SERVER_REQUESTS};
use crate::protocol::rules;
use crate::session::record::Record;

/// We stop answering a server that asks without reading.
const MAX_BACKLOG: usize = 1 << 20;

impl Connection {
    /// Responds to `message` if it is a request, and gives the response.
    pub(super) fn answer(&mut self, message: &Value, record: &mut Record) -> Option<Value> {
        let (method, id) = (message["method"].as_str()?, message.get("id")?);
        let revision = self.tracker.revision;
        let is_flood = self.link.unwritten() + self.held_answers.len() > MAX_BACKLOG
            || self.answering.given > 2 * MOST_ANSWERS;
        if message["jsonrpc"] != "2.0" || revision.is_stateless() || is_flood {
            return None;
        }
        let outcome = self
            .answering
            .outcome(method, &message["params"], self.tracker.offer);
        let mut answer = json!({"jsonrpc": "2.0", "id": shorthand::literal(id.clone())});
        answer.as_object_mut()?.extend(outcome.as_object()?.clone());
        let mut frame = Vec::new();
        write_json(&answer, &(), &mut frame);
        let is_readable = match (
            answer.get("result"),
            Method::find(SERVER_REQUESTS, method, revision),
        ) {
            (Some(result), Some(method)) => {
                shorthand::is_plain(result) && method.result.fits(result, revision)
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
