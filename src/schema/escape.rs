//! Repairs references such as `#/$defs/Page[int]`, which schema libraries write unescaped and most
//! validators accept.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

const NOT_IN_FRAGMENT: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Percent-encodes each local `$ref` in `schema`. Values to compare with are left as they are.
pub fn escape_references(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(escape_references),
        Value::Object(members) => {
            for (name, member) in members {
                match (name.as_str(), member) {
                    ("const" | "enum", _) => {}
                    ("$ref", Value::String(reference)) if reference.starts_with('#') => {
                        *reference = utf8_percent_encode(reference, NOT_IN_FRAGMENT).to_string();
                    }
                    (_, member) => escape_references(member),
                }
            }
        }
        _ => {}
    }
}
