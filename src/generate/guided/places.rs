//! The places in a request where a value can be changed.

use serde_json::Value;

use crate::case::Step;
use crate::case::shorthand::{self, Shorthand};
use crate::generate::value::{is_among, words_of};
use crate::protocol::json::child_pointer;

const MOST_PLACES: usize = 24;
const MOST_ITEMS: usize = 2;

/// A string or a number in a step's payload.
#[derive(Clone, Debug)]
pub struct PayloadLeaf {
    pub pointer: String,
    /// That of the member that holds it, directly or in an array.
    pub name: String,
    pub is_text: bool,
}

impl PayloadLeaf {
    pub fn get<'a>(&self, step: &'a Step) -> Option<&'a Value> {
        step.payload()?.pointer(&self.pointer)
    }

    pub fn set(&self, step: &mut Step, value: Value) {
        let place = step
            .payload_mut()
            .and_then(|all| all.pointer_mut(&self.pointer));
        if let Some(place) = place {
            *place = value;
        }
    }

    pub fn with(&self, step: &Step, value: Value) -> Step {
        let mut changed = step.clone();
        self.set(&mut changed, value);
        changed
    }
}

/// The places among the arguments of a tool or a prompt, or a resource's URI.
pub fn places(step: &Step) -> Vec<PayloadLeaf> {
    let mut found = Vec::new();
    let name = match step.method() {
        Some("resources/read") => "uri",
        _ => "arguments",
    };
    if let Some(params) = step.payload() {
        collect(&params[name], format!("/{name}"), name, &mut found);
    }
    found
}

fn collect(value: &Value, pointer: String, name: &str, found: &mut Vec<PayloadLeaf>) {
    let is_text = match (Shorthand::of(value), value) {
        _ if found.len() >= MOST_PLACES => return,
        (Some(shorthand), _) if shorthand.is_ordinary() => true,
        (Some(_), _) => return,
        (_, Value::String(_)) => true,
        (_, Value::Number(_)) => false,
        (_, Value::Array(items)) => {
            for (index, item) in items.iter().enumerate().take(MOST_ITEMS) {
                collect(item, format!("{pointer}/{index}"), name, found);
            }
            return;
        }
        (_, Value::Object(members)) => {
            for (name, member) in members {
                collect(member, child_pointer(&pointer, name), name, found);
            }
            return;
        }
        _ => return,
    };
    let name = name.to_owned();
    found.push(PayloadLeaf {
        pointer,
        name,
        is_text,
    });
}

/// Whether a member of this name is likely to take a path.
pub fn is_path(name: &str) -> bool {
    let cues = [
        "path",
        "file",
        "filename",
        "filepath",
        "dir",
        "directory",
        "folder",
        "repo",
        "repository",
        "root",
        "cwd",
        "workspace",
        "source",
        "src",
        "destination",
        "dest",
    ];
    words_of(name).iter().any(|word| is_among(word, &cues))
}

/// Whether `step` has no part that is only known once it is played.
pub fn is_plain(step: &Step) -> bool {
    step.payload().is_none_or(shorthand::is_plain)
}
