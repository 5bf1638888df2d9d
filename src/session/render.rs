//! Turns a step into the bytes of its frame.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::case::shorthand::{self, Bindings, write_json, write_plain, write_text};
use crate::case::{Action, Step};
use crate::protocol::messages::ASKING_METHODS;
use crate::protocol::meta;
use crate::protocol::offer::ClientCapabilities;
use crate::protocol::revision::Revision;

const PADDING_KEY: &str = "shakedown/padding";

/// The frame of a step that sends one, without its newline. `id` is used if the step names none.
pub fn frame(step: &Step, revision: Revision, id: u64, bindings: &dyn Bindings) -> Vec<u8> {
    let Some(size) = step.delivery.pad_to else {
        return unpadded(step, revision, id, None, bindings);
    };
    let mut bytes = unpadded(step, revision, id, Some(0), bindings);
    bytes = match size.checked_sub(bytes.len()) {
        Some(room) => unpadded(step, revision, id, Some(room), bindings),
        None => unpadded(step, revision, id, None, bindings),
    };
    // Where no string could take the padding, white space does.
    bytes.resize(size.max(bytes.len()), b' ');
    bytes
}

/// The HTTP headers that a step sets, and with no value those that it leaves out.
pub fn headers<'a>(step: &'a Step, bindings: &dyn Bindings) -> Vec<(&'a str, Option<Vec<u8>>)> {
    let bytes = |value: &Value| {
        let mut out = Vec::new();
        write_text(value, bindings, &mut out);
        out
    };
    let given = step.delivery.http.iter().flat_map(|http| &http.headers);
    given
        .map(|(name, value)| (name.as_str(), (!value.is_null()).then(|| bytes(value))))
        .collect()
}

fn unpadded(
    step: &Step,
    revision: Revision,
    id: u64,
    padding: Option<usize>,
    bindings: &dyn Bindings,
) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    let (method, params, is_request) = match &step.action {
        Action::Request {
            method,
            params,
            id: chosen,
        } => {
            out.extend(br#"{"jsonrpc":"2.0","id":"#);
            write_json(chosen.as_ref().unwrap_or(&id.into()), bindings, &mut out);
            (method, params, true)
        }
        Action::Notify { method, params } => {
            out.extend(br#"{"jsonrpc":"2.0""#);
            (method, params, false)
        }
        Action::Message(message) => {
            write_json(message, bindings, &mut out);
            return out;
        }
        Action::Raw(bytes) => {
            write_text(bytes, bindings, &mut out);
            return out;
        }
        _ => return out,
    };
    out.extend(br#","method":"#);
    write_plain(method, &mut out);
    let describes_itself = is_request && revision.is_stateless() && !step.delivery.without_meta;
    let may_ask = ASKING_METHODS.contains(&method.as_str()) || method.starts_with("tasks/");
    let is_usual =
        describes_itself && may_ask && padding.is_none() && revision == Revision::Jul2026;
    if let Some(params) = params
        .as_ref()
        .filter(|params| is_usual && has_room_for_meta(params))
    {
        // As below, without building the same `_meta` anew for each call.
        static META: LazyLock<String> =
            LazyLock::new(|| own_meta(Revision::Jul2026, true).to_string());
        out.extend(br#","params":"#);
        write_json(params, bindings, &mut out);
        out.pop();
        out.extend(
            [r#","_meta":"#, &META, "}}"]
                .into_iter()
                .flat_map(str::bytes),
        );
        return out;
    }
    let mut meta = if describes_itself {
        own_meta(revision, may_ask)
    } else {
        Value::Null
    };
    if let Some(length) = padding {
        meta[PADDING_KEY] = shorthand::repeat("a", length);
    }
    let dressed = with_meta(params.as_ref(), meta);
    if let Some(params) = dressed.as_ref().or(params.as_ref()) {
        out.extend(br#","params":"#);
        write_json(params, bindings, &mut out);
    }
    out.push(b'}');
    out
}

fn own_meta(revision: Revision, may_ask: bool) -> Value {
    let mut meta = revision.request_meta();
    if may_ask {
        meta[meta::CAPABILITIES] = ClientCapabilities::full(revision);
    }
    meta
}

fn has_room_for_meta(params: &Value) -> bool {
    let members = params
        .as_object()
        .filter(|_| shorthand::Shorthand::of(params).is_none());
    members.is_some_and(|members| !members.is_empty() && !members.contains_key("_meta"))
}

/// `params` with the keys of `meta` that it lacks; nothing if there is no place or need for them.
fn with_meta(params: Option<&Value>, meta: Value) -> Option<Value> {
    let Value::Object(meta) = meta else {
        return None;
    };
    let mut params = params.cloned().unwrap_or_else(|| json!({}));
    if shorthand::Shorthand::of(&params).is_some() {
        return None;
    }
    let own = params
        .as_object_mut()?
        .entry("_meta")
        .or_insert_with(|| json!({}))
        .as_object_mut()?;
    for (key, value) in meta {
        own.entry(key).or_insert(value);
    }
    Some(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_gives_the_exact_size_and_keeps_json() {
        for revision in [Revision::Nov2025, Revision::Jul2026] {
            for size in (250..350).chain([70_000]) {
                let step = Step::request("ping", None).delivered(|how| how.pad_to = Some(size));
                let bytes = frame(&step, revision, 101, &());
                assert_eq!(bytes.len(), size);
                assert_eq!(
                    serde_json::from_slice::<Value>(&bytes).unwrap()["method"],
                    "ping"
                );
            }
        }
    }
}
