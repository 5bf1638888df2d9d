//! Keeps what a shell acts on from a server that has no sandbox.
//!
//! Each such character becomes `_`, so a text keeps its length. Spaces stay: they only part words.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError, RwLock};

use serde_json::{Map, Value, json};

use super::effects::MADE_BY_SHELL;
use super::shorthand::{self, Canary, Shorthand};
use super::{Action, Case, Step};
use crate::protocol::catalog::Catalog;
use crate::protocol::json::walk;

/// What `sh`, `cmd` or PowerShell takes for an operator, a quote, an expansion or a comment. `%` depends on what follows.
const ACTIVE: &str = ";&|<>()$`\\\"'*?[]{}~#^\n\r";
const INERT: char = '_';
/// From a fullwidth sign to the ASCII one that normalisation makes of it.
const FULLWIDTH_OFFSET: u32 = 0xfee0;

/// What goes around the path of a file to make it. A shell expands each to the plain word `canary`,
/// so the server's own command stays whole.
pub const SUBSTITUTIONS: [(&str, &str); 3] = [
    ("canary$(: >", ")"),
    ("canary`: >", "`"),
    ("canary'$(: >", ")'"),
];

/// Clones share the texts that are let through.
#[derive(Clone, Default)]
pub struct ShellGuard {
    exempt: Arc<RwLock<HashSet<Exempt>>>,
    /// Whether [`SUBSTITUTIONS`] may be sent.
    admits_probes: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Exempt {
    /// Of a listed tool or prompt.
    Name(String),
    /// The name of an argument, as the server lists it.
    Member(String),
    /// What the user gave for this member of this tool.
    Example([String; 3]),
}

/// Where a value is: in a call of which tool, and under which member.
type Place<'a> = (&'a str, &'a str);

impl ShellGuard {
    /// The probes name a file in the temporary folder, so its path has to be one plain word.
    pub fn new(has_canaries: bool) -> Self {
        let folder = std::env::temp_dir();
        let is_plain = |path: &str| is_inert(path) && !path.contains(char::is_whitespace);
        Self {
            exempt: Arc::default(),
            admits_probes: has_canaries && folder.to_str().is_some_and(is_plain),
        }
    }

    /// Lets through the names that the server lists, such as an argument `$filter`.
    pub fn exempt_names(&self, catalog: &Catalog) {
        let mut all = Vec::new();
        for tool in &catalog.tools {
            all.push(Exempt::Name(tool.name.clone()));
            walk(&tool.listing["inputSchema"], &mut |part| {
                let members = part["properties"].as_object().into_iter();
                all.extend(members.flat_map(Map::keys).cloned().map(Exempt::Member));
            });
        }
        for prompt in &catalog.prompts {
            all.push(Exempt::Name(prompt.name.clone()));
            let members = prompt.required.iter().chain(&prompt.optional);
            all.extend(members.cloned().map(Exempt::Member));
        }
        all.retain(
            |one| matches!(one, Exempt::Name(name) | Exempt::Member(name) if !is_inert(name)),
        );
        self.exempt(all);
    }

    /// Lets through the texts of the user's own example, each in its own place only.
    pub fn exempt_example(&self, tool: &str, arguments: &Value) {
        let mut all = Vec::new();
        walk(arguments, &mut |part| {
            for (member, value) in part.as_object().into_iter().flatten() {
                let texts = value.as_array().into_iter().flatten().chain([value]);
                let places = texts
                    .filter_map(Value::as_str)
                    .map(|text| [tool, member, text]);
                all.extend(places.map(|place| Exempt::Example(place.map(String::from))));
            }
        });
        self.exempt(all);
    }

    fn exempt(&self, all: Vec<Exempt>) {
        let mut exempt = self.exempt.write().unwrap_or_else(PoisonError::into_inner);
        exempt.extend(all);
    }

    fn is_exempt(&self, text: Exempt) -> bool {
        let exempt = self.exempt.read().unwrap_or_else(PoisonError::into_inner);
        exempt.contains(&text)
    }

    /// `case` as it may be sent. Nothing if it may be sent as it is.
    pub fn defused(&self, case: &Case) -> Option<Case> {
        let mut safe = case.clone();
        safe.flat_steps_mut()
            .for_each(|step| self.defuse_step(step));
        (safe != *case).then_some(safe)
    }

    /// Whether `value` may be sent as it is, in any place.
    pub fn admits(&self, value: &Value) -> bool {
        let mut safe = value.clone();
        self.defuse(&mut safe);
        safe == *value
    }

    pub fn defuse(&self, value: &mut Value) {
        self.defuse_at(value, ("", ""));
    }

    fn defuse_step(&self, step: &mut Step) {
        let answers = step.delivery.answers.iter_mut();
        (answers.flat_map(|all| all.values_mut())).for_each(|answer| self.defuse(answer));
        let tool = step.tool_call().map_or("", |call| call.0).to_owned();
        if let Action::Raw(bytes) = &mut step.action {
            self.defuse_raw(bytes, &mut false);
        } else if let Some(payload) = step.payload_mut() {
            self.defuse_at(payload, (&tool, ""));
        }
    }

    fn defuse_at(&self, value: &mut Value, place: Place) {
        let keyword = match Shorthand::of(value) {
            None => return self.defuse_data(value, place, Self::defuse_at),
            Some(Shorthand::Join(parts)) if self.admits_probes && is_substitution(parts) => return,
            Some(Shorthand::Join(_)) => "$join",
            Some(Shorthand::Repeat { .. }) => "$repeat",
            Some(Shorthand::Literal(_)) => {
                return self.defuse_literal(&mut value["$literal"], place);
            }
            Some(Shorthand::Json(text)) => {
                let safe = defused_json(text.as_bytes(), &mut false);
                return *value = shorthand::verbatim(&String::from_utf8_lossy(&safe));
            }
            Some(Shorthand::Hex(bytes)) => return *value = shorthand::hex(&defused_bytes(&bytes)),
            // The player checks what comes from a reply. The rest are the user's own paths and settings.
            Some(_) => return,
        };
        // A part of a text is exempt nowhere.
        self.defuse(&mut value[keyword]);
    }

    fn defuse_literal(&self, value: &mut Value, place: Place) {
        self.defuse_data(value, place, Self::defuse_literal);
    }

    fn defuse_data(&self, value: &mut Value, place: Place, inner: fn(&Self, &mut Value, Place)) {
        let (tool, member) = place;
        match value {
            Value::String(text) if !is_inert(text) => {
                let is_name = member == "name" && self.is_exempt(Exempt::Name(text.clone()));
                let example = Exempt::Example([tool, member, text].map(String::from));
                if !is_name && !self.is_exempt(example) {
                    *text = defused_text(text);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| inner(self, item, place)),
            Value::Object(members) => {
                for (name, value) in members.iter_mut() {
                    inner(self, value, (tool, name));
                }
                let stays =
                    |name: &str| is_inert(name) || self.is_exempt(Exempt::Member(name.into()));
                if !members.keys().all(|name| stays(name)) {
                    let renamed = |(name, value): (String, _)| match stays(&name) {
                        true => (name, value),
                        false => (defused_text(&name), value),
                    };
                    *members = std::mem::take(members).into_iter().map(renamed).collect();
                }
            }
            _ => {}
        }
    }

    /// The parts of a frame that is written out. Only what is inside its strings can reach a handler.
    fn defuse_raw(&self, value: &mut Value, is_in_string: &mut bool) {
        match Shorthand::of(value) {
            Some(Shorthand::Hex(bytes)) => {
                *value = shorthand::hex(&defused_json(&bytes, is_in_string))
            }
            Some(Shorthand::Join(_)) => self.defuse_raw(&mut value["$join"], is_in_string),
            Some(Shorthand::Json(_)) => self.defuse_raw(&mut value["$json"], is_in_string),
            Some(Shorthand::Repeat { unit, .. }) if unit.is_string() => {
                // Its second copy may start inside a string that its first has opened.
                self.defuse_raw(&mut value["$repeat"], is_in_string);
                self.defuse_raw(&mut value["$repeat"], &mut { *is_in_string });
            }
            _ => match value {
                Value::String(text) => {
                    let safe = defused_json(text.as_bytes(), is_in_string);
                    *text = String::from_utf8_lossy(&safe).into();
                }
                Value::Array(parts) => {
                    for part in parts {
                        self.defuse_raw(part, is_in_string);
                    }
                }
                _ => self.defuse(value),
            },
        }
    }
}

/// The probe that makes a canary file, with this text before and after the file's path.
pub fn shell_probe((before, after): (&str, &str)) -> Value {
    let file = format!("/{MADE_BY_SHELL}{after}");
    shorthand::join([
        json!(before),
        shorthand::canary(Canary::Folder),
        json!(file),
    ])
}

/// One of [`SUBSTITUTIONS`], whole, after nothing but plain text such as the start of a URI.
fn is_substitution(parts: &[Value]) -> bool {
    let (start, probe) = parts.split_at(parts.len().saturating_sub(3));
    let is_it = |around| {
        shell_probe(around)["$join"]
            .as_array()
            .is_some_and(|all| all == probe)
    };
    probe.iter().any(Value::is_object)
        && start.iter().all(|part| part.as_str().is_some_and(is_inert))
        && SUBSTITUTIONS.into_iter().any(is_it)
}

fn is_active(letter: char) -> bool {
    let narrow = match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(letter) - FULLWIDTH_OFFSET) as u8),
        _ => letter,
    };
    !narrow.is_ascii_alphanumeric() && (narrow == '%' || ACTIVE.contains(narrow))
}

/// Whether a shell acts on `letter`, at once or after the server has decoded a URI. `rest` follows it.
fn acts(letter: char, rest: &[u8]) -> bool {
    let mut byte = [0];
    match rest.get(..2).filter(|_| letter == '%') {
        Some(digits) if hex::decode_to_slice(digits, &mut byte).is_ok() => {
            is_active(byte[0].into())
        }
        _ => is_active(letter),
    }
}

fn letters(text: &str) -> impl Iterator<Item = (char, bool)> {
    let judged = |(at, letter)| (letter, acts(letter, &text.as_bytes()[at + 1..]));
    text.char_indices().map(judged)
}

fn is_inert(text: &str) -> bool {
    letters(text).all(|(_, acts)| !acts)
}

fn defused_text(text: &str) -> String {
    let safe = |(letter, acts)| if acts { INERT } else { letter };
    letters(text).map(safe).collect()
}

fn defused_bytes(bytes: &[u8]) -> Vec<u8> {
    let mut safe = Vec::new();
    for chunk in bytes.utf8_chunks() {
        safe.extend(defused_text(chunk.valid()).bytes());
        safe.extend(chunk.invalid());
    }
    safe
}

/// JSON text, well-formed or not, with the content of its strings defused.
fn defused_json(mut rest: &[u8], is_in_string: &mut bool) -> Vec<u8> {
    let mut safe = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let mut length = 1;
        match first {
            b'"' | b'\n' => {
                *is_in_string = first == b'"' && !*is_in_string;
                safe.push(first);
            }
            _ if !*is_in_string => safe.push(first),
            b'\\' => {
                let is_long = rest.get(1) == Some(&b'u');
                length = rest.len().min(if is_long { 6 } else { 2 });
                let quoted = [b"\"", &rest[..length], b"\""].concat();
                match serde_json::from_slice::<String>(&quoted) {
                    Ok(letter) if !is_inert(&letter) => safe.push(INERT as u8),
                    Ok(_) => safe.extend(&rest[..length]),
                    // A lone surrogate, or no escape at all. What follows is looked at in its turn.
                    Err(_) => {
                        length = 1;
                        safe.push(if rest.len() > 1 { first } else { INERT as u8 });
                    }
                }
            }
            _ => {
                length = memchr::memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
                safe.extend(defused_bytes(&rest[..length]));
            }
        }
        rest = &rest[length..];
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::revision::Revision;

    fn sent(guard: &ShellGuard, step: Step) -> Value {
        let case = Case::new(Revision::Nov2025, [step]);
        let safe = guard.defused(&case).unwrap_or(case);
        assert_eq!(guard.defused(&safe), None);
        safe.steps[0].payload().unwrap().clone()
    }

    #[test]
    fn no_spelling_gets_a_character_past() {
        let guard = ShellGuard::new(false);
        for (value, expected) in [
            (json!({"a>b": ["$(x) é\n"]}), json!({"a_b": ["__x_ é_"]})),
            (json!("a%3Eb%253e%20＞"), json!("a_3Eb_253e%20_")),
            (shorthand::repeat("<", 9), shorthand::repeat("_", 9)),
            (shorthand::hex(b"\xff>"), shorthand::hex(b"\xff_")),
            (
                shorthand::verbatim(r#"["\u003e\ud800\"", {}]"#),
                shorthand::verbatim(r#"["_\ud800_", {}]"#),
            ),
            (
                shorthand::literal(json!({"$env": ";"})),
                json!({"$literal": {"_env": "_"}}),
            ),
            (
                shorthand::reply("a", "/b~1c"),
                shorthand::reply("a", "/b~1c"),
            ),
        ] {
            assert_eq!(sent(&guard, Step::message(value)), expected);
        }
        let frame = |text| json!([r#"{"a":["x"#, shorthand::repeat(text, 2), "\"]}"]);
        assert_eq!(sent(&guard, Step::raw(frame("|"))), frame("_"));
    }

    #[test]
    fn a_probe_passes_only_whole() {
        let (guard, probe) = (ShellGuard::new(true), shell_probe(SUBSTITUTIONS[0]));
        assert!(guard.admits(&probe) && !ShellGuard::new(false).admits(&probe));
        let mut shrunk = probe.clone();
        shrunk["$join"].as_array_mut().unwrap().remove(1);
        assert!(!guard.admits(&shrunk));
        assert!(!guard.admits(&shell_probe(("canary; : >", " #"))));
    }

    #[test]
    fn an_example_passes_only_in_its_place() {
        let (guard, given) = (ShellGuard::new(true), json!({"query": "a > 1"}));
        guard.exempt_example("find", &given);
        let arguments = |tool, given| sent(&guard, Step::call(tool, given))["arguments"].clone();
        assert_eq!(arguments("find", given.clone()), given);
        assert_eq!(arguments("count", given)["query"], "a _ 1");
        assert_eq!(arguments("find", json!({"path": "a > 1"}))["path"], "a _ 1");
    }
}
