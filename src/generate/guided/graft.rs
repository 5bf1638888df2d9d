//! Puts a tool's boundaries and random arguments into the call that works, after its set-up.

use arbitrary::Unstructured;
use serde_json::{Map, Value};

use super::knowledge::Knowledge;
use super::marks::new_number;
use crate::case::Step;
use crate::case::shorthand::{self, Shorthand};
use crate::generate::choices::Choose;

/// So many changed calls share one set-up.
const CALLS_PER_SETUP: usize = 4;
const NEAR_MISS_PERCENT: u8 = 15;

/// The recipe of `call`'s tool, with what sets `call` apart from the tool's likeliest call.
pub fn grafted(knowledge: &Knowledge, call: &Step, u: &mut Unstructured) -> Option<Vec<Step>> {
    let (tool, arguments) = call.tool_call()?;
    let likeliest = knowledge.of(tool)?.plausible().first()?;
    let mut steps = marked_recipe(knowledge, tool, u)?;
    let working = steps.pop()?;
    let arguments = merged(likeliest, arguments, working.tool_call()?.1);
    steps.push(Step::call(tool, arguments));
    Some(steps)
}

/// The recipe of `tool`, ending in a few calls that each have one random argument.
pub fn varied(knowledge: &Knowledge, tool: &str, u: &mut Unstructured) -> Option<Vec<Step>> {
    let generator = &knowledge.of(tool)?.tool.arguments;
    let mut steps = marked_recipe(knowledge, tool, u)?;
    let working = steps.pop()?;
    for _ in 0..CALLS_PER_SETUP {
        let miss = u.percent(NEAR_MISS_PERCENT).then(|| generator.near_miss(u));
        let random = miss.flatten().map(|miss| miss.value);
        let random = random.unwrap_or_else(|| generator.valid(u));
        steps.push(with_one_of(&working, &random, u));
    }
    Some(steps)
}

/// `call` with one member of `random`. Of an object, half the time, it takes only one member.
pub fn with_one_of(call: &Step, random: &Value, u: &mut Unstructured) -> Step {
    fn change(own: &mut Value, random: &Value, u: &mut Unstructured) {
        let members = random.as_object().filter(|_| is_plain_object(own));
        let member = members.and_then(|all| all.iter().nth(u.below(all.len())));
        match member {
            Some((name, inner)) if inner.is_object() && u.percent(50) => {
                change(&mut own[name], inner, u)
            }
            Some((name, inner)) => own[name] = inner.clone(),
            None if own.is_null() => *own = random.clone(),
            None => {}
        }
    }
    let mut call = call.clone();
    if let Some(params) = call.payload_mut().filter(|_| shorthand::is_plain(random)) {
        change(&mut params["arguments"], random, u);
    }
    call
}

fn marked_recipe(knowledge: &Knowledge, tool: &str, u: &mut Unstructured) -> Option<Vec<Step>> {
    Some(knowledge.marked(knowledge.learned_recipe(tool)?, &new_number(u)))
}

fn is_plain_object(value: &Value) -> bool {
    value.is_object() && Shorthand::of(value).is_none()
}

/// `working`, with the changes that lead from `base` to `changed`.
fn merged(base: &Value, changed: &Value, working: &Value) -> Value {
    match (base, changed, working) {
        _ if base == changed => working.clone(),
        (Value::Object(base), Value::Object(members), Value::Object(own))
            if is_plain_object(changed) && is_plain_object(working) =>
        {
            let is_removed = |name: &str| base.contains_key(name) && !members.contains_key(name);
            let kept = own.iter().filter(|(name, _)| !is_removed(name));
            let mut all: Map<_, _> = kept.map(|(a, b)| (a.clone(), b.clone())).collect();
            for (name, member) in members {
                match (base.get(name), own.get(name)) {
                    (Some(base), None) if base == member => None,
                    (Some(base), Some(own)) => all.insert(name.clone(), merged(base, member, own)),
                    _ => all.insert(name.clone(), member.clone()),
                };
            }
            all.into()
        }
        (Value::Array(base), Value::Array(items), Value::Array(own))
            if base.len() == items.len() && items.len() == own.len() =>
        {
            let each = base.iter().zip(items).zip(own);
            each.map(|((base, item), own)| merged(base, item, own))
                .collect()
        }
        _ => changed.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_a_boundary_changes_reaches_the_working_call() {
        let base = json!({"path": "a", "rule": {"kind": "x", "size": 1}});
        let working = json!({"path": "/w/a.x", "rule": {"kind": "y", "size": 1}, "more": true});
        for (changed, expected) in [
            (
                json!({"path": "a", "rule": {"kind": "x", "size": 0}}),
                json!({"path": "/w/a.x", "rule": {"kind": "y", "size": 0}, "more": true}),
            ),
            (
                json!({"path": "a", "new": 1}),
                json!({"path": "/w/a.x", "more": true, "new": 1}),
            ),
        ] {
            assert_eq!(merged(&base, &changed, &working), expected);
        }
    }
}
