//! Reads any lawful JSON, also what `serde_json::Value` cannot hold.
//!
//! A lone surrogate, nesting past 128 and a number past `f64` are all JSON, and servers do send
//! them. Calling such a reply broken would be a false alarm, so it is read with those parts replaced.

use serde::de::IgnoredAny;
use serde_json::Value;

const MAX_DEPTH: usize = 100;
/// A `Value` takes about 100 bytes a node, so this keeps one message under about 50 MiB.
const MAX_NODES: usize = 500_000;
const NODE_BYTES: usize = 100;
/// An array or an object starts with room for several members.
const NODES_PER_CONTAINER: usize = 4;

/// A parsed document.
#[derive(Debug, PartialEq)]
pub struct Parsed {
    pub value: Value,
    /// Parts were replaced or dropped, so the value must not be held against a schema.
    pub lossy: bool,
}

/// Parses one JSON document.
pub fn parse(text: &str) -> Result<Parsed, serde_json::Error> {
    let marks = || memchr::memchr3_iter(b'[', b'{', b',', text.as_bytes()).count();
    if (text.len() <= MAX_NODES / NODES_PER_CONTAINER || marks() <= MAX_NODES / NODES_PER_CONTAINER)
        && let Ok(value) = serde_json::from_str(text)
    {
        return Ok(Parsed {
            value,
            lossy: false,
        });
    }
    serde_json::from_str::<IgnoredAny>(text)?;
    let tamed = tame(text);
    Ok(Parsed {
        value: serde_json::from_str(&tamed)?,
        lossy: tamed != text,
    })
}

/// Copies well-formed JSON, replacing what `Value` cannot hold.
fn tame(text: &str) -> String {
    let mut out = String::new();
    let (mut depth, mut nodes, mut rest) = (0, 0, text);
    while let Some(&first) = rest.as_bytes().first() {
        let mut length = token_length(rest);
        let token = &rest[..length];
        match first {
            b'[' | b'{' if depth >= MAX_DEPTH || (depth > 0 && nodes > MAX_NODES) => {
                length = 2 + until_close(&rest[1..]);
                out.push_str("null");
            }
            // The top level keeps its members: the id may come last.
            b',' if nodes > MAX_NODES && (depth > 1 || nodes > MAX_NODES + 16) => {
                length = until_close(rest);
            }
            b'"' if token.contains("\\u") && serde_json::from_str::<String>(token).is_err() => {
                out.push_str(&without_surrogates(token));
            }
            b'-' | b'0'..=b'9' if token.parse().is_ok_and(f64::is_infinite) => {
                out.push_str(if first == b'-' { "-1e308" } else { "1e308" });
            }
            _ => {
                depth += usize::from(matches!(first, b'[' | b'{'));
                depth -= usize::from(matches!(first, b']' | b'}'));
                nodes += usize::from(first == b',');
                nodes += usize::from(matches!(first, b'[' | b'{')) * NODES_PER_CONTAINER;
                out.push_str(token);
            }
        }
        rest = &rest[length..];
    }
    out
}

fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    match bytes[0] {
        b'"' => {
            let mut at = 1;
            while bytes[at] != b'"' {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            at + 1
        }
        b'-' | b'0'..=b'9' => bytes
            .iter()
            .take_while(|byte| b"+-.eE0123456789".contains(byte))
            .count(),
        _ => 1,
    }
}

/// The offset of the bracket that closes the container that `text` starts inside.
fn until_close(text: &str) -> usize {
    let (mut at, mut depth) = (0, 0usize);
    loop {
        match text.as_bytes()[at] {
            b']' | b'}' if depth == 0 => return at,
            b']' | b'}' => depth -= 1,
            b'[' | b'{' => depth += 1,
            _ => {}
        }
        at += token_length(&text[at..]);
    }
}

fn without_surrogates(token: &str) -> String {
    let mut out = String::with_capacity(token.len());
    let mut rest = token;
    while let Some(at) = rest.find('\\') {
        out.push_str(&rest[..at]);
        let length = if rest[at..].starts_with("\\u") { 6 } else { 2 };
        let escape = &rest[at..at + length];
        let unit = u16::from_str_radix(&escape[2..], 16);
        let is_surrogate = matches!(unit, Ok(0xd800..=0xdfff));
        out.push_str(if is_surrogate { "\\ufffd" } else { escape });
        rest = &rest[at + length..];
    }
    out + rest
}

/// As `value.get(name)`. In an envelope's few members, looking at each is quicker than hashing the name.
pub fn find<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    match value.as_object()? {
        members if members.len() <= 8 => members
            .iter()
            .find(|(key, _)| *key == name)
            .map(|(_, member)| member),
        members => members.get(name),
    }
}

/// As `value[name]`, and as quick as [`find`].
pub fn member<'a>(value: &'a Value, name: &str) -> &'a Value {
    find(value, name).unwrap_or(&Value::Null)
}

/// How many containers deep `value` goes.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Whether `value` is a number with no fraction, as JSON Schema counts integers.
pub fn is_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

/// Calls `visit` on `value` and on everything inside it.
pub fn walk<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    visit(value);
    match value {
        Value::Array(items) => items.iter().for_each(|item| walk(item, visit)),
        Value::Object(members) => members.values().for_each(|member| walk(member, visit)),
        _ => {}
    }
}

/// About how many bytes `value` takes in memory.
pub fn footprint(value: &Value) -> usize {
    let mut bytes = 0;
    walk(value, &mut |part| {
        bytes += match part {
            Value::String(text) => NODE_BYTES + text.len(),
            Value::Array(_) => NODE_BYTES * NODES_PER_CONTAINER,
            Value::Object(members) => {
                NODE_BYTES * NODES_PER_CONTAINER + members.keys().map(String::len).sum::<usize>()
            }
            _ => NODE_BYTES,
        }
    });
    bytes
}

/// The JSON pointer to member `name` of what `pointer` names.
pub fn child_pointer(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lawful_corners_are_read_and_marked() {
        let parsed = parse(r#"{"a":"x\ud800\\ud800","n":-1e999,"id":3}"#).unwrap();
        assert_eq!(
            parsed.value,
            json!({"a": "x\u{fffd}\\ud800", "n": -1e308, "id": 3})
        );
        assert!(parsed.lossy);
    }

    #[test]
    fn deep_and_wide_replies_keep_their_id() {
        let deep = format!(
            r#"{{"result":{}{},"id":3}}"#,
            "[".repeat(100_000),
            "]".repeat(100_000)
        );
        let wide = format!(r#"{{"result":[{}0],"id":3}}"#, "0,".repeat(2 * MAX_NODES));
        for text in [deep, wide] {
            let parsed = parse(&text).unwrap();
            assert!(parsed.lossy && parsed.value["id"] == 3);
        }
    }

    #[test]
    fn a_long_string_is_read_whole() {
        let text = format!("\"{}\"", "é".repeat(2 * MAX_NODES));
        assert!(!parse(&text).unwrap().lossy);
    }

    #[test]
    fn what_is_not_json_is_refused() {
        for text in [
            "{",
            "NaN",
            r#"{"a":NaN}"#,
            "{} {}",
            "\u{feff}{}",
            r#""\ud8""#,
            "",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
