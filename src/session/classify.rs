//! Says what a frame of ours is, from its bytes alone.
//!
//! Labels from the generator would be wrong for a case that was shrunk or edited by hand.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::case::transcript::Form;
use crate::protocol::json::{depth, find, is_integer, member, parse};
use crate::protocol::revision::Revision;
use crate::protocol::rules::{self, Rule};

/// No size is promised to pass. These are below the limits of the SDKs that have one.
const ORDINARY_SIZE: usize = 64 << 10;
const ORDINARY_DEPTH: usize = 32;
/// Past this, a JavaScript server rounds an id.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// One message of a frame.
pub struct Classified {
    pub message: Value,
    pub form: Form,
    pub excuse: Option<&'static Rule>,
    pub in_batch: bool,
}

/// The messages of a frame: one, or the members of a lawful batch.
pub fn classify(frame: &[u8], revision: Revision, is_handmade: bool) -> Vec<Classified> {
    let single = |message, (form, excuse)| {
        vec![Classified {
            message,
            form,
            excuse,
            in_batch: false,
        }]
    };
    let Ok(message) = serde_json::from_slice::<Value>(frame) else {
        // The server's parser may get further than ours, and answer under the id that it finds.
        let text = String::from_utf8_lossy(frame);
        return match parse(&text) {
            Ok(parsed) if text.as_bytes() == frame => {
                let form = form_of(&parsed.value).0;
                single(parsed.value, (form, Some(&rules::SILENT_JSON_CORNERS)))
            }
            _ => {
                let found = ids_in(&text)
                    .next()
                    .map_or(Value::Null, |id| json!({"id": id}));
                single(found, (Form::Garbage, Some(&rules::SILENT_MALFORMED_JSON)))
            }
        };
    };
    let whole_frame_excuse = if frame.len() > ORDINARY_SIZE || depth(&message) > ORDINARY_DEPTH {
        Some(&rules::SILENT_SIZE_LIMITS)
    } else {
        (is_handmade && !reads_back(frame, &message)).then_some(&rules::SILENT_JSON_CORNERS)
    };
    let is_regular =
        |member: &Value| matches!(form_of(member), (Form::Request | Form::Notification, None));
    match message {
        Value::Array(members)
            if revision == Revision::Mar2025
                && whole_frame_excuse.is_none()
                && !members.is_empty()
                && members
                    .iter()
                    .all(|member| is_regular(member) && member["method"] != "initialize") =>
        {
            let each = |message| Classified {
                form: form_of(&message).0,
                message,
                excuse: None,
                in_batch: true,
            };
            members.into_iter().map(each).collect()
        }
        Value::Array(_) => single(message, (Form::Garbage, Some(&rules::SILENT_BATCH))),
        _ => {
            let (form, excuse) = form_of(&message);
            single(message, (form, excuse.or(whole_frame_excuse)))
        }
    }
}

/// The ids that can be made out in a text that is not JSON.
pub fn ids_in(text: &str) -> impl Iterator<Item = Value> {
    static ID: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""id" *: *(-?[0-9]+|"(?:[^"\\]|\\.)*")"#).unwrap());
    ID.captures_iter(text)
        .filter_map(|found| found[1].parse().ok())
}

/// False if parsing lost something, as it does with duplicate keys and overlong numbers.
fn reads_back(frame: &[u8], message: &Value) -> bool {
    let is_ink = |byte: &&u8| !byte.is_ascii_whitespace();
    frame
        .iter()
        .filter(is_ink)
        .eq(message.to_string().as_bytes().iter().filter(is_ink))
}

fn form_of(message: &Value) -> (Form, Option<&'static Rule>) {
    let garbage = |rule| (Form::Garbage, Some(rule));
    let Some(members) = message.as_object() else {
        return garbage(&rules::SILENT_INVALID_ENVELOPE);
    };
    if find(message, "method").is_none()
        && (members.contains_key("result") || members.contains_key("error"))
    {
        return (Form::Response, Some(&rules::SILENT_UNSOLICITED_RESPONSE));
    }
    if member(message, "jsonrpc") != "2.0"
        || !member(message, "method").is_string()
        || !find(message, "params").is_none_or(are_params)
    {
        return garbage(&rules::SILENT_INVALID_ENVELOPE);
    }
    let form = match find(message, "id") {
        None => Form::Notification,
        Some(Value::String(_)) => Form::Request,
        Some(id)
            if id
                .as_i64()
                .is_some_and(|id| id.unsigned_abs() <= MAX_SAFE_INTEGER) =>
        {
            Form::Request
        }
        Some(_) => return garbage(&rules::SILENT_BAD_REQUEST_ID),
    };
    let is_known = |name: &String| matches!(name.as_str(), "jsonrpc" | "id" | "method" | "params");
    (
        form,
        (!members.keys().all(is_known)).then_some(&rules::SILENT_JSON_CORNERS),
    )
}

/// The envelope's own definition covers `_meta` and its progress token.
fn are_params(params: &Value) -> bool {
    let is_token = |token: &Value| token.is_string() || is_integer(token);
    let is_meta = |meta: &Value| meta.is_object() && meta.get("progressToken").is_none_or(is_token);
    params.is_object() && find(params, "_meta").is_none_or(is_meta)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_regular_requests_are_owed_a_reply() {
        for (frame, excuse) in [
            (r#"{"jsonrpc":"2.0", "id":0, "method":"x"}"#, None),
            (
                r#"{"jsonrpc":"2.0","id":"","method":"x","params":{}}"#,
                None,
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"id":2,"method":"x"}"#,
                Some("silent-json-corners"),
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"\ud800"}"#,
                Some("silent-json-corners"),
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"x","more":1}"#,
                Some("silent-json-corners"),
            ),
            (
                r#"{"jsonrpc":"2.0","id":1.0,"method":"x"}"#,
                Some("silent-bad-request-id"),
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"method":"x","params":[]}"#,
                Some("silent-invalid-envelope"),
            ),
            (
                r#"[{"jsonrpc":"2.0","id":1,"method":"x"}]"#,
                Some("silent-batch"),
            ),
            ("{", Some("silent-malformed-json")),
        ] {
            let classified = classify(frame.as_bytes(), Revision::Nov2025, true);
            assert_eq!(classified[0].excuse.map(|rule| rule.id), excuse, "{frame}");
        }
    }
}
