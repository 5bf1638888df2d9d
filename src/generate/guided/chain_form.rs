//! The one form of a chain, in which equal chains compare equal and any two can be joined.

use serde_json::Value;

use super::marks::unmarked;
use super::places::{PayloadLeaf, places};
use crate::case::Step;
use crate::case::shorthand::{self, Shorthand};

const LONGEST_CHAIN: usize = 6;
const HEAVIEST_STEP: usize = 1024;

/// The steps in a form that can start other cases, if they are few, small and ordinary.
pub fn as_chain<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Option<Vec<Step>> {
    let is_fit = |step: &Step| {
        let Some((tool, arguments)) = step.tool_call() else {
            return false;
        };
        let plain = Step {
            name: step.name.clone(),
            ..Step::call(tool, arguments.clone())
        };
        step.weight() <= HEAVIEST_STEP
            && *step == plain
            && !shorthand::holds(arguments, &|shorthand| !shorthand.is_ordinary())
    };
    let steps = steps.into_iter().take(LONGEST_CHAIN + 1);
    let steps: Option<Vec<_>> = steps
        .map(|step| is_fit(step).then(|| unmarked(step)))
        .collect();
    steps
        .filter(|steps| steps.len() <= LONGEST_CHAIN)
        .and_then(with_usual_names)
}

/// A reply often just repeats an argument, so a reference to the step takes its argument of the same name.
pub fn without_step(chain: &[Step], index: usize) -> Option<Vec<Step>> {
    let mut rest = chain.to_vec();
    let gone = rest.remove(index);
    let theirs = places(&gone);
    for step in &mut rest[index..] {
        for place in places(step) {
            let Some(Shorthand::Reply { step: name, at, .. }) =
                place.get(step).and_then(Shorthand::of)
            else {
                continue;
            };
            let is_namesake = |one: &&PayloadLeaf| {
                one.name == place.name || at.rsplit('/').next() == Some(&one.name)
            };
            let value = theirs
                .iter()
                .find(is_namesake)
                .and_then(|one| one.get(&gone));
            if let Some(value) = value.filter(|_| gone.name.as_deref() == Some(name)) {
                place.set(step, value.clone());
            }
        }
    }
    as_chain(&rest)
}

/// What a step at this index goes by.
pub fn usual_name(tool: &str, index: usize) -> String {
    let short: String = tool.chars().take(40).collect();
    format!("{short}{}", index + 1)
}

/// Only the steps that are referred to keep a name. Nothing if a reference leads nowhere.
fn with_usual_names(mut steps: Vec<Step>) -> Option<Vec<Step>> {
    let old_names: Vec<_> = steps.iter_mut().map(|step| step.name.take()).collect();
    for index in 0..steps.len() {
        let (before, rest) = steps.split_at_mut(index);
        let mut is_whole = true;
        each_reference(&mut rest[0], &mut |name| {
            let is_meant = |old: &Option<String>| old.as_ref() == Some(name);
            let Some(at) = old_names[..index].iter().rposition(is_meant) else {
                return is_whole = false;
            };
            *name = usual_name(before[at].tool_call().map_or("", |call| call.0), at);
            before[at].name = Some(name.clone());
        });
        is_whole.then_some(())?;
    }
    Some(steps)
}

/// `first`, and then the steps of `second` that it lacks. The last of `second` is always last.
pub fn joined(first: &[Step], second: &[Step]) -> Vec<Step> {
    let (mut all, mut renamed) = (first.to_vec(), Vec::<(String, String)>::new());
    for (index, step) in second.iter().enumerate() {
        let mut step = step.clone();
        each_reference(&mut step, &mut |name| {
            if let Some((_, new)) = renamed.iter().rfind(|(old, _)| old == name) {
                name.clone_from(new);
            }
        });
        let known = all.iter().position(|known| known.action == step.action);
        let old_name = step.name.take();
        let at = known
            .filter(|_| index + 1 < second.len())
            .unwrap_or_else(|| {
                all.push(step);
                all.len() - 1
            });
        if let Some(old) = old_name {
            let tool = all[at].tool_call().map_or("", |call| call.0).to_owned();
            let new = all[at].name.get_or_insert_with(|| usual_name(&tool, at));
            renamed.push((old, new.clone()));
        }
    }
    all
}

fn each_reference(step: &mut Step, visit: &mut dyn FnMut(&mut String)) {
    fn walk(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
        let is_reference = matches!(Shorthand::of(value), Some(Shorthand::Reply { .. }));
        match value {
            Value::Object(members) if is_reference => {
                if let Some(Value::String(name)) = members.get_mut("$reply") {
                    visit(name);
                }
            }
            Value::Object(members) => members.values_mut().for_each(|one| walk(one, visit)),
            Value::Array(items) => items.iter_mut().for_each(|one| walk(one, visit)),
            _ => {}
        }
    }
    step.payload_mut()
        .into_iter()
        .for_each(|payload| walk(payload, visit));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn named(name: &str, tool: &str) -> Step {
        Step {
            name: Some(name.into()),
            ..Step::call(tool, json!({}))
        }
    }

    fn using(name: &str) -> Step {
        Step::call("use", json!({"id": shorthand::reply(name, "/id")}))
    }

    #[test]
    fn references_follow_their_step_through_a_join() {
        let first = [Step::call("open", json!({})), Step::call("make", json!({}))];
        let both = joined(&first, &[named("make1", "make"), using("make1")]);
        let expected = vec![first[0].clone(), named("make2", "make"), using("make2")];
        assert_eq!(as_chain(&both), Some(expected));
        assert_eq!(
            as_chain(&both[1..]),
            Some(vec![named("make1", "make"), using("make1")])
        );
        assert_eq!(as_chain(&both[2..]), None);
    }

    #[test]
    fn a_step_that_only_passes_a_value_on_can_be_left_out() {
        let chain = [named("a", "make"), using("a").named("b"), using("b")];
        let expected = vec![named("make1", "make"), using("make1")];
        assert_eq!(without_step(&chain, 1), Some(expected));
        assert_eq!(without_step(&chain, 0), None);
    }
}
