//! Shorthands: small objects that stand for values too big, too odd or too changeable to write out.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::lookup::look_up;
use super::samples;

/// The most that one step may send.
pub const MAX_FRAME: usize = 256 << 20;

/// An object with one of these members is a shorthand.
const KEYWORDS: [&str; 13] = [
    "$repeat",
    "$nest",
    "$json",
    "$hex",
    "$join",
    "$reply",
    "$from",
    "$id-of",
    "$env",
    "$literal",
    "$canary",
    "$root",
    "$sample-file",
];

/// A harmless thing that the run makes, for a probe to point at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Canary {
    /// The path of a folder outside all that the server serves, with canary files in it.
    Folder,
    EncodedFolder,
    /// The name of a link to that folder, inside those that the server serves.
    Link,
    /// What makes the path of a served folder that of another beside it.
    Sibling,
    /// Our listener's host and port.
    Listener,
}

/// A shorthand, borrowed from the object that spells it.
#[derive(Debug, PartialEq)]
pub enum Shorthand<'a> {
    /// A string repeated, or an array of so many copies of any other value.
    Repeat {
        unit: &'a Value,
        times: usize,
    },
    Nest {
        objects: bool,
        depth: usize,
    },
    /// JSON text, spliced in unchecked.
    Json(&'a str),
    /// Bytes in a string, valid UTF-8 or not.
    Hex(Vec<u8>),
    /// Strings and shorthands for strings, end to end.
    Join(&'a [Value]),
    /// What a JSON pointer finds in the reply to a named step, or the word after some text there.
    Reply {
        step: &'a str,
        at: &'a str,
        after: Option<&'a str>,
    },
    /// An expression over the named steps so far.
    From(&'a str),
    /// The id that a named request was sent under.
    Id(&'a str),
    Canary(Canary),
    /// The path of a folder that the server was started with, by its index.
    Root(usize),
    /// The name of a sample file with this extension, which is put in each of the server's folders.
    Sample(&'a str),
    /// The value that `--env` gave this variable.
    Env(&'a str),
    /// A value in which nothing is a shorthand.
    Literal(&'a Value),
}

/// Supplies what shorthands refer to.
pub trait Bindings {
    fn reply(&self, step: &str) -> Option<&Value>;
    fn env(&self, name: &str) -> Option<String>;

    fn id(&self, _step: &str) -> Option<&Value> {
        None
    }

    fn computed(&self, _expression: &str) -> Option<Value> {
        None
    }

    /// Whether a value from a reply may be sent back.
    fn admits(&self, _found: &Value) -> bool {
        true
    }
}

/// Bindings in which nothing is found.
impl Bindings for () {
    fn reply(&self, _: &str) -> Option<&Value> {
        None
    }

    fn env(&self, _: &str) -> Option<String> {
        None
    }
}

pub fn repeat(unit: impl Into<Value>, times: usize) -> Value {
    json!({"$repeat": unit.into(), "times": times})
}

pub fn nest(objects: bool, depth: usize) -> Value {
    json!({"$nest": if objects { "object" } else { "array" }, "depth": depth})
}

pub fn verbatim(text: &str) -> Value {
    json!({"$json": text})
}

pub fn hex(bytes: &[u8]) -> Value {
    json!({"$hex": hex::encode(bytes)})
}

pub fn join(parts: impl Into<Vec<Value>>) -> Value {
    json!({"$join": parts.into()})
}

pub fn reply(step: &str, at: &str) -> Value {
    json!({"$reply": step, "at": at})
}

pub fn from(expression: &str) -> Value {
    json!({"$from": expression})
}

pub fn canary(canary: Canary) -> Value {
    json!({"$canary": canary})
}

pub fn root(index: usize) -> Value {
    json!({"$root": index})
}

pub fn sample(extension: &str) -> Value {
    json!({"$sample-file": extension})
}

/// Whether `value` holds, at any depth, a shorthand that `is_wanted`.
pub fn holds(value: &Value, is_wanted: &dyn Fn(&Shorthand) -> bool) -> bool {
    match (Shorthand::of(value), value) {
        (Some(shorthand), _) if is_wanted(&shorthand) => true,
        (Some(Shorthand::Literal(_)), _) => false,
        (_, Value::Array(items)) => items.iter().any(|item| holds(item, is_wanted)),
        (_, Value::Object(members)) => members.values().any(|inner| holds(inner, is_wanted)),
        _ => false,
    }
}

/// Puts a plain value in place of each shorthand that `value_of` has one for.
pub fn bind(value: &mut Value, value_of: &mut dyn FnMut(&Shorthand) -> Option<Value>) {
    let shorthand = Shorthand::of(value);
    if matches!(shorthand, Some(Shorthand::Literal(_))) {
        return;
    }
    match (shorthand.and_then(|shorthand| value_of(&shorthand)), value) {
        (Some(bound), value) => *value = literal(bound),
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| bind(item, value_of)),
        (_, Value::Object(members)) => members.values_mut().for_each(|one| bind(one, value_of)),
        _ => {}
    }
}

/// What a `$reply`, a `$from` or an `$id-of` stands for.
pub fn referred_to(shorthand: &Shorthand, bindings: &dyn Bindings) -> Option<Value> {
    match shorthand {
        Shorthand::Reply { step, at, after } => {
            look_up(bindings.reply(step)?, at, *after).filter(|found| bindings.admits(found))
        }
        Shorthand::From(expression) => {
            (bindings.computed(expression)).filter(|it| bindings.admits(it))
        }
        Shorthand::Id(step) => bindings.id(step).cloned(),
        _ => None,
    }
}

/// Any bytes, with the valid stretches kept readable.
pub fn bytes(bytes: &[u8]) -> Value {
    let mut parts = Vec::new();
    for chunk in bytes.utf8_chunks() {
        parts.extend((!chunk.valid().is_empty()).then(|| chunk.valid().into()));
        parts.extend((!chunk.invalid().is_empty()).then(|| hex(chunk.invalid())));
    }
    match parts.len() {
        0 => "".into(),
        1 => parts.remove(0),
        _ => parts.into(),
    }
}

/// Protects plain data that happens to look like a shorthand.
pub fn literal(value: Value) -> Value {
    if is_plain(&value) {
        value
    } else {
        json!({"$literal": value})
    }
}

/// Whether `value` holds no shorthand at any depth.
pub fn is_plain(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_plain),
        Value::Object(members) => keyword(members).is_none() && members.values().all(is_plain),
        _ => true,
    }
}

fn keyword(members: &Map<String, Value>) -> Option<&str> {
    members
        .keys()
        .map(String::as_str)
        .find(|key| key.starts_with('$') && KEYWORDS.contains(key))
}

impl<'a> Shorthand<'a> {
    /// Whether it stands for a value that any client might send.
    pub fn is_ordinary(&self) -> bool {
        matches!(
            self,
            Self::Reply { .. } | Self::Root(_) | Self::Join(_) | Self::Sample(_)
        )
    }

    /// The shorthand that `value` spells, if it spells one correctly.
    pub fn of(value: &'a Value) -> Option<Self> {
        let members = value.as_object()?;
        let keyword = keyword(members)?;
        let main = &value[keyword];
        let count = |name: &str| usize::try_from(value[name].as_u64()?).ok();
        Some(match (keyword, members.len()) {
            ("$repeat", 2) => Self::Repeat {
                unit: main,
                times: count("times")?,
            },
            ("$nest", 2) if main == "array" || main == "object" => Self::Nest {
                objects: main == "object",
                depth: count("depth")?,
            },
            ("$json", 1) => Self::Json(main.as_str()?),
            ("$hex", 1) => Self::Hex(hex::decode(main.as_str()?).ok()?),
            ("$join", 1) => Self::Join(main.as_array()?),
            ("$reply", size @ (2 | 3)) => Self::Reply {
                step: main.as_str()?,
                at: value["at"].as_str()?,
                after: if size == 3 {
                    Some(value["after"].as_str()?)
                } else {
                    None
                },
            },
            ("$from", 1) => Self::From(main.as_str()?),
            ("$id-of", 1) => Self::Id(main.as_str()?),
            ("$canary", 1) => Self::Canary(Canary::deserialize(main).ok()?),
            ("$root", 1) => Self::Root(count(keyword)?),
            ("$sample-file", 1) => Self::Sample(samples::extensions().find(|known| main == known)?),
            ("$env", 1) => Self::Env(main.as_str()?),
            ("$literal", 1) => Self::Literal(main),
            _ => return None,
        })
    }
}

/// Refuses a value with a misspelt shorthand in it.
pub fn check(value: &Value) -> Result<(), String> {
    match (Shorthand::of(value), value) {
        (Some(Shorthand::Repeat { unit, .. }), _) => check(unit),
        (Some(Shorthand::Join(parts)), _) => parts.iter().try_for_each(check_text),
        (Some(_), _) => Ok(()),
        (None, Value::Array(items)) => items.iter().try_for_each(check),
        (None, Value::Object(members)) => match keyword(members) {
            Some(keyword) => Err(format!(
                "this {keyword} shorthand is not in a known form; see docs/reference/reproducers.md, \
                 or wrap plain data in {{\"$literal\": ...}}"
            )),
            None => members.values().try_for_each(check),
        },
        _ => Ok(()),
    }
}

/// Refuses a value that does not stand for bytes.
pub fn check_text(value: &Value) -> Result<(), String> {
    match value {
        Value::String(_) => Ok(()),
        Value::Array(parts) => parts.iter().try_for_each(check_text),
        _ if is_plain(value) => {
            Err("raw and $join take strings and shorthands; use message for JSON".into())
        }
        _ => check(value),
    }
}

/// About how many bytes `value` stands for. Every number counts as one, whatever its digits.
pub fn weight(value: &Value) -> usize {
    let sum = |items: &[Value]| items.iter().map(weight).fold(0, usize::saturating_add);
    match (Shorthand::of(value), value) {
        (Some(Shorthand::Repeat { unit, times }), _) => {
            let each = unit
                .as_str()
                .map_or_else(|| weight(unit).saturating_add(1), str::len);
            each.max(1).saturating_mul(times).saturating_add(2)
        }
        (Some(Shorthand::Nest { objects, depth }), _) => {
            depth.saturating_mul(if objects { 6 } else { 2 })
        }
        (Some(Shorthand::Json(text)), _) => text.len(),
        (Some(Shorthand::Hex(bytes)), _) => bytes.len() + 2,
        (Some(Shorthand::Join(parts)), _) => sum(parts),
        (Some(Shorthand::Literal(inner)), _) => inner.to_string().len(),
        (Some(_), _) => 16,
        (None, Value::String(text)) => text.len() + 2,
        (None, Value::Array(items)) => sum(items).saturating_add(items.len() + 2),
        (None, Value::Object(members)) => {
            let each = members
                .iter()
                .map(|(name, inner)| weight(inner).saturating_add(name.len() + 4));
            each.fold(2, usize::saturating_add)
        }
        (None, _) => 1,
    }
}

/// Appends `value` as JSON text, with its shorthands worked out. What a reference misses is `null`.
pub fn write_json(value: &Value, bindings: &dyn Bindings, out: &mut Vec<u8>) {
    match (Shorthand::of(value), value) {
        (Some(Shorthand::Repeat { unit, times }), _) if !unit.is_string() => {
            write_items(std::iter::repeat_n(unit, times), bindings, out);
        }
        (Some(Shorthand::Nest { objects, depth }), _) => {
            let (open, core, close) = if objects {
                ("{\"a\":", "0", "}")
            } else {
                ("[", "", "]")
            };
            out.extend(
                [&open.repeat(depth), core, &close.repeat(depth)]
                    .concat()
                    .bytes(),
            );
        }
        (Some(Shorthand::Json(text)), _) => out.extend(text.bytes()),
        (
            Some(reference @ (Shorthand::Reply { .. } | Shorthand::From(_) | Shorthand::Id(_))),
            _,
        ) => {
            write_plain(&referred_to(&reference, bindings), out);
        }
        (Some(Shorthand::Literal(inner)), _) => write_plain(inner, out),
        (Some(_), _) => {
            let mut text = Vec::new();
            write_text(value, bindings, &mut text);
            write_quoted(&text, out);
        }
        (None, Value::Array(items)) => write_items(items.iter(), bindings, out),
        (None, Value::Object(members)) => {
            out.push(b'{');
            for (index, (name, inner)) in members.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                write_plain(name, out);
                out.push(b':');
                write_json(inner, bindings, out);
            }
            out.push(b'}');
        }
        (None, _) => write_plain(value, out),
    }
}

/// Appends the bytes that `value` stands for, unquoted.
pub fn write_text(value: &Value, bindings: &dyn Bindings, out: &mut Vec<u8>) {
    let mut write_all = |parts: &[Value]| {
        parts
            .iter()
            .for_each(|part| write_text(part, bindings, out))
    };
    match (Shorthand::of(value), value) {
        (Some(Shorthand::Join(parts)), _) => write_all(parts),
        (None, Value::Array(parts)) => write_all(parts),
        (
            Some(Shorthand::Repeat {
                unit: Value::String(unit),
                times,
            }),
            _,
        ) => {
            out.extend_from_slice(unit.repeat(times).as_bytes());
        }
        (Some(Shorthand::Hex(bytes)), _) => out.extend(bytes),
        (Some(Shorthand::Env(name)), _) => {
            out.extend(bindings.env(name).unwrap_or_default().bytes())
        }
        (Some(Shorthand::Sample(extension)), _) => {
            out.extend(samples::file_name(extension).bytes())
        }
        // Both are bound before a case is played. Unbound, they name nothing that exists.
        (Some(Shorthand::Canary(_) | Shorthand::Root(_)), _) => out.extend(b"/unbound-canary"),
        (
            Some(reference @ (Shorthand::Reply { .. } | Shorthand::From(_) | Shorthand::Id(_))),
            _,
        ) => match referred_to(&reference, bindings) {
            Some(Value::String(text)) => out.extend(text.bytes()),
            other => write_plain(&other, out),
        },
        (None, Value::String(text)) => out.extend(text.bytes()),
        _ => write_json(value, bindings, out),
    }
}

/// The plain value that `value` stands for with no bindings, if JSON can hold it.
pub fn expand(value: &Value) -> Option<Value> {
    let mut text = Vec::new();
    write_json(value, &(), &mut text);
    serde_json::from_slice(&text).ok()
}

fn write_items<'a>(
    items: impl Iterator<Item = &'a Value>,
    bindings: &dyn Bindings,
    out: &mut Vec<u8>,
) {
    out.push(b'[');
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        write_json(item, bindings, out);
    }
    out.push(b']');
}

/// Appends plain data as JSON text.
pub fn write_plain(value: &(impl serde::Serialize + ?Sized), out: &mut Vec<u8>) {
    // Writing JSON data into memory cannot fail.
    let _ = serde_json::to_writer(out, value);
}

/// Quotes `text`, and lets bytes that are not UTF-8 through as they are.
fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for chunk in text.utf8_chunks() {
        let mut quoted = Vec::new();
        write_plain(chunk.valid(), &mut quoted);
        out.extend_from_slice(&quoted[1..quoted.len() - 1]);
        out.extend_from_slice(chunk.invalid());
    }
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    struct OneReply(Value);

    impl Bindings for OneReply {
        fn reply(&self, step: &str) -> Option<&Value> {
            (step == "first").then_some(&self.0)
        }

        fn env(&self, _: &str) -> Option<String> {
            Some("secret".into())
        }
    }

    #[test]
    fn shorthands_are_worked_out() {
        let bindings = OneReply(json!({"result": {"id": 7}}));
        for (value, expected) in [
            (
                json!([repeat("a\"", 2), repeat(0, 2)]),
                &br#"["a\"a\"",[0,0]]"#[..],
            ),
            (json!([nest(false, 2), nest(true, 1)]), br#"[[[]],{"a":0}]"#),
            (
                join([json!("x"), hex(b"\xff"), json!({"$env": "KEY"})]),
                b"\"x\xffsecret\"",
            ),
            (
                json!([reply("first", "/result/id"), reply("other", "")]),
                b"[7,null]",
            ),
            (json!({"n": verbatim("1e999")}), br#"{"n":1e999}"#),
            (
                literal(json!({"a": {"$json": "1"}})),
                br#"{"a":{"$json":"1"}}"#,
            ),
        ] {
            let mut out = Vec::new();
            write_json(&value, &bindings, &mut out);
            assert_eq!(out, expected, "{value}");
        }
    }
}
