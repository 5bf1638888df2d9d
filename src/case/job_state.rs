//! How an API says what has become of a job that a tool polls.

use serde_json::Value;

use crate::protocol::json::child_pointer;

const DONE: &str = "done completed complete succeeded successful success finished ready";
const FAILED: &str = "failed failure error errored aborted cancelled canceled";

/// The pointer to the state, in `body` or in one of its members.
pub fn place_in(body: &Value) -> Option<String> {
    let members = body.as_object()?.keys().map(|name| child_pointer("", name));
    let holders = [String::new()].into_iter().chain(members);
    let mut places =
        holders.flat_map(|holder| ["status", "state"].map(|name| child_pointer(&holder, name)));
    places.find(|place| body.pointer(place).is_some_and(Value::is_string))
}

fn is_among(state: &str, words: &str) -> bool {
    words
        .split(' ')
        .any(|word| word.eq_ignore_ascii_case(state))
}

pub fn is_done(state: &str) -> bool {
    is_among(state, DONE)
}

pub fn has_failed(body: &Value) -> bool {
    let state = place_in(body).and_then(|place| body.pointer(&place)?.as_str());
    state.is_some_and(|state| is_among(state, FAILED))
}
