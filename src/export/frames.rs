//! Spells a step's frames as parts that a runner puts together: text, runs, bytes, and values to look up.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Inexpressible;
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Action, Step};
use crate::protocol::revision::Revision;
use crate::session::render;

/// Stands around the number of a value that is looked up at run time. No generated case holds it.
const MARK: &str = "\u{f8fe}\u{e0ff}";
/// A run is folded if it is this long, and repeats within this many bytes.
const SHORTEST_RUN: usize = 128;
const LONGEST_UNIT: usize = 256;
/// Above this, not every language keeps an integer exact.
const LARGEST_EXACT: u64 = 1 << 53;

/// One frame, without its newline.
pub struct Frame {
    pub bytes: Vec<u8>,
    /// What each mark in it stands for.
    lookups: Vec<Value>,
}

/// `names` has the id of each named step so far.
pub fn frame(
    step: &Step,
    revision: Revision,
    id: u64,
    names: &HashMap<String, Value>,
) -> Result<Frame, Inexpressible> {
    let (mut step, mut lookups) = (step.clone(), Vec::new());
    let form = if matches!(step.action, Action::Raw(_)) {
        "text"
    } else {
        "json"
    };
    if let Action::Request { id: Some(id), .. } = &mut step.action {
        mark_references(id, form, names, &mut lookups)?;
    }
    if let Some(payload) = step.payload_mut() {
        mark_references(payload, form, names, &mut lookups)?;
    }
    let bytes = render::frame(&step, revision, id, &());
    Ok(Frame { bytes, lookups })
}

fn mark_references(
    value: &mut Value,
    form: &str,
    names: &HashMap<String, Value>,
    lookups: &mut Vec<Value>,
) -> Result<(), Inexpressible> {
    let id_of = |name: &str| names.get(name).cloned().unwrap_or_default();
    let mut lookup = match Shorthand::of(value) {
        Some(Shorthand::Env(name)) => json!({"env": name}),
        Some(Shorthand::Id(step)) => {
            *value = id_of(step);
            return Ok(());
        }
        Some(Shorthand::Canary(_) | Shorthand::Root(_) | Shorthand::Sample(_)) => {
            return Err(Inexpressible(
                "it names a canary, a served folder or a sample file, which takes Shakedown's sandbox".into(),
            ));
        }
        Some(Shorthand::From(_)) => {
            return Err(Inexpressible(
                "it has a `$from`, which takes Shakedown's own expressions".into(),
            ));
        }
        Some(Shorthand::Reply { step, at, .. }) => {
            let keys = at
                .split('/')
                .skip(1)
                .map(|key| key.replace("~1", "/").replace("~0", "~"));
            let mut lookup = json!({"reply": id_of(step), "at": keys.collect::<Value>()});
            if let Some(after) = value.get("after") {
                lookup["after"] = after.clone();
            }
            lookup
        }
        Some(
            Shorthand::Literal(_) | Shorthand::Nest { .. } | Shorthand::Json(_) | Shorthand::Hex(_),
        ) => {
            return Ok(());
        }
        inner @ (None | Some(Shorthand::Join(_) | Shorthand::Repeat { .. })) => {
            let is_quoted = form == "json" && matches!(inner, Some(Shorthand::Join(_)));
            let form = if is_quoted { "quoted" } else { form };
            let mut mark = |part: &mut Value| mark_references(part, form, names, lookups);
            return match value {
                Value::Array(items) => items.iter_mut().try_for_each(&mut mark),
                Value::Object(members) => members.values_mut().try_for_each(&mut mark),
                _ => Ok(()),
            };
        }
    };
    lookup["as"] = form.into();
    let mark = format!("{MARK}{}{MARK}", lookups.len());
    *value = if form == "json" {
        shorthand::verbatim(&mark)
    } else {
        mark.into()
    };
    lookups.push(lookup);
    Ok(())
}

impl Frame {
    pub fn has_lookups(&self) -> bool {
        !self.lookups.is_empty()
    }

    /// The frame as plain JSON, if every runner would write that back to the same meaning and size.
    pub fn as_message(&self) -> Option<Value> {
        let is_short = self.lookups.is_empty() && self.bytes.len() < 4 * SHORTEST_RUN;
        let message: Value =
            serde_json::from_slice(Some(&self.bytes).filter(|_| is_short)?).ok()?;
        let mut is_portable = message.to_string().as_bytes() == self.bytes;
        crate::protocol::json::walk(&message, &mut |part| {
            let is_exact = part
                .as_i64()
                .is_some_and(|whole| whole.unsigned_abs() < LARGEST_EXACT);
            is_portable &= (!part.is_number() || is_exact) && part.get("__proto__").is_none();
        });
        is_portable.then_some(message)
    }

    pub fn parts(&self) -> Vec<Value> {
        let (mut parts, mut start) = (Vec::new(), 0);
        let marks: Vec<_> = memchr::memmem::find_iter(&self.bytes, MARK).collect();
        for pair in marks.chunks_exact(2) {
            let number = str::from_utf8(&self.bytes[pair[0] + MARK.len()..pair[1]]).ok();
            if let Some(lookup) =
                number.and_then(|number| self.lookups.get(number.parse::<usize>().ok()?))
            {
                fold(&self.bytes[start..pair[0]], &mut parts);
                parts.push(lookup.clone());
                start = pair[1] + MARK.len();
            }
        }
        fold(&self.bytes[start..], &mut parts);
        parts
    }
}

/// Appends `bytes`, with each long run as a `repeat`.
fn fold(bytes: &[u8], parts: &mut Vec<Value>) {
    let (mut written, mut at) = (0, 0);
    while at + SHORTEST_RUN <= bytes.len() {
        let rest = &bytes[at..];
        let run = |period: usize| {
            let length = period
                + rest
                    .iter()
                    .zip(&rest[period..])
                    .take_while(|(one, next)| one == next)
                    .count();
            (length >= SHORTEST_RUN.max(period * 4)).then_some((period, length / period))
        };
        let Some((period, times)) = (1..=LONGEST_UNIT.min(rest.len() / 4)).find_map(run) else {
            at += 1;
            continue;
        };
        spell(&bytes[written..at], parts);
        let unit = str::from_utf8(&rest[..period]).map_or_else(
            |_| json!({"hex": hex::encode(&rest[..period])}),
            Value::from,
        );
        parts.push(json!({"repeat": unit, "times": times}));
        at += period * times;
        written = at;
    }
    spell(&bytes[written..], parts);
}

fn spell(bytes: &[u8], parts: &mut Vec<Value>) {
    for chunk in bytes.utf8_chunks() {
        parts.extend((!chunk.valid().is_empty()).then(|| chunk.valid().into()));
        parts.extend(
            (!chunk.invalid().is_empty()).then(|| json!({"hex": hex::encode(chunk.invalid())})),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(part: &Value) -> Vec<u8> {
        match (part.as_str(), part["hex"].as_str()) {
            (Some(text), _) => text.into(),
            (_, Some(digits)) => hex::decode(digits).unwrap(),
            _ => joined(&part["repeat"]).repeat(part["times"].as_u64().unwrap() as usize),
        }
    }

    #[test]
    fn huge_frames_become_a_few_parts_with_the_same_bytes() {
        let call = |value| Step::call("tool", json!({"value": value}));
        for step in [
            Step::request("ping", None).delivered(|how| how.pad_to = Some(1 << 20)),
            call(shorthand::nest(true, 50_000)),
            call(shorthand::repeat("é😀\"", 9_999)),
            call(shorthand::repeat(
                json!({"name": "item", "size": 1.5}),
                5_000,
            )),
            Step::raw(json!([
                shorthand::hex(b"\xff\xfe"),
                shorthand::repeat("ab", 500),
                shorthand::hex(b"\xc3")
            ])),
        ] {
            let frame = frame(&step, Revision::Jul2026, 102, &HashMap::new()).unwrap();
            let parts = frame.parts();
            assert!(
                parts
                    .iter()
                    .flat_map(joined)
                    .eq(frame.bytes.iter().copied())
            );
            assert!(Value::from(parts).to_string().len() < 700 && frame.as_message().is_none());
        }
    }
}
