//! The arguments that a case leaves out, each with the values that may have been its default in the base.

use serde_json::{Value, json};

use super::claims::ChangedDefault;
use crate::case::Case;
use crate::oracle::Oracle;
use crate::oracle::difference::Versions;
use crate::protocol::catalog::items;

/// A default of one of so many last steps may show in the last reply.
const MOST_STEPS: usize = 6;
const MOST_GUESSES: usize = 6;

/// `case`, with a value written out.
pub struct Variant {
    pub default: ChangedDefault,
    pub case: Case,
    /// Whether the schemas say that the default has changed.
    is_declared: bool,
}

fn arguments_of<'o>(oracle: &'o Oracle, tool: &str) -> Option<&'o serde_json::Map<String, Value>> {
    let mut tools = oracle.catalog.tools.iter();
    tools.find(|it| it.name == tool)?.listing["inputSchema"]["properties"].as_object()
}

/// Those that the schemas point to come first.
pub fn variants(versions: Versions, case: &Case) -> Vec<Variant> {
    let (mut declared, mut guessed) = (Vec::new(), Vec::new());
    for (index, step) in case.steps.iter().enumerate().rev().take(MOST_STEPS) {
        let Some((tool, given)) = step.tool_call().filter(|call| call.1.is_object()) else {
            continue;
        };
        let both = arguments_of(versions.old, tool).zip(arguments_of(versions.new, tool));
        let pairs = both.into_iter().flat_map(|(old, new)| {
            old.iter()
                .filter_map(|(name, schema)| Some((name, schema, new.get(name)?)))
        });
        for (name, old, new) in pairs.filter(|it| given.get(it.0).is_none()) {
            let variant = |value: Value, is_declared| {
                let mut case = case.clone();
                (case.steps[index].payload_mut().into_iter())
                    .for_each(|it| it["arguments"][name] = value.clone());
                let default = (tool.into(), name.clone());
                Variant {
                    default,
                    case,
                    is_declared,
                }
            };
            let is_declared = old["default"] != new["default"];
            match old.get("default") {
                Some(value) if is_declared => declared.push(variant(value.clone(), true)),
                Some(Value::Null) | None if is_declared => {
                    declared.extend(guesses(old).into_iter().map(|it| variant(it, true)))
                }
                Some(Value::Null) | None if index + 1 == case.steps.len() => {
                    guessed.extend(guesses(old).into_iter().map(|it| variant(it, false)))
                }
                _ => {}
            }
        }
    }
    declared
        .into_iter()
        .chain(guessed.into_iter().take(MOST_GUESSES))
        .collect()
}

/// Nothing if no default can be behind a changed value, and else whether a schema says that one has changed.
pub fn has_changed_default(versions: Versions, case: &Case) -> Option<bool> {
    variants(versions, case).first().map(|it| it.is_declared)
}

/// For a default that only the code has: the choices, and the numbers of the description.
fn guesses(schema: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    for part in [schema].into_iter().chain(items(&schema["anyOf"])) {
        all.extend(items(&part["enum"]).iter().cloned());
        match part["type"].as_str() {
            Some("boolean") => all.extend([json!(false), json!(true)]),
            Some("integer" | "number") => {
                let text = schema["description"].as_str().unwrap_or_default();
                let numbers = text.split(|letter: char| !letter.is_ascii_digit());
                all.extend(numbers.filter_map(|it| Some(json!(it.parse::<u32>().ok()?))));
            }
            _ => {}
        }
    }
    all.truncate(MOST_GUESSES);
    all
}
