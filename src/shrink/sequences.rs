//! Passes for long cases: whole tools at a time, runs of one step, and values that several steps share.

use std::collections::BTreeMap;

use serde_json::Value;

use super::search::least;
use super::shrinker::Shrinker;
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Action, Case, Step};
use crate::generate::value::{is_harmless_as, names_real_host};
use crate::protocol::json::walk;

/// Fewer steps than this are quicker to drop one by one.
const LONG: usize = 8;
/// One at a time, more steps than this would make each try slow.
const MOST_UNWRAPPED: usize = 2048;

/// A history holds its calls in batches, which hide them from the other passes.
pub fn unwrap_groups(shrinker: &mut Shrinker) {
    let count = shrinker.best.flat_steps().count();
    if (LONG..=MOST_UNWRAPPED).contains(&count) {
        shrinker.attempt(|case| case.steps = case.flat_steps().cloned().collect());
    }
}

fn topic(step: &Step) -> String {
    let tool = step.tool_call().map(|(tool, _)| tool);
    tool.or(step.method()).unwrap_or_default().into()
}

/// Most of a process's history has nothing to do with a fault, and what has is a few tools.
pub fn drop_topics(shrinker: &mut Shrinker) {
    if shrinker.best.steps.len() < LONG {
        return;
    }
    let mut topics: Vec<_> = shrinker.best.steps.iter().map(topic).collect();
    topics.sort();
    topics.dedup();
    super::search::thin_out(topics.len(), |range| {
        let gone = &topics[range.clone()];
        shrinker.attempt(|case| case.steps.retain(|step| !gone.contains(&topic(step))))
            && topics.drain(range).count() > 0
    });
    for name in topics {
        let of_topic = |step: &&Step| topic(step) == name;
        let all: Vec<_> = shrinker
            .best
            .steps
            .iter()
            .filter(of_topic)
            .cloned()
            .collect();
        if all.len() >= LONG / 2 {
            collapse(shrinker, &name, &all);
        }
    }
}

/// Makes one run of the plainest step out of `all` the steps of one topic, and cuts it to what is needed.
fn collapse(shrinker: &mut Shrinker, name: &str, all: &[Step]) {
    let tool = all[0]
        .tool_call()
        .and_then(|(tool, _)| Some((tool, (shrinker.generators)(tool)?)));
    let simplest =
        tool.map(|(tool, generator)| Step::call(tool, shorthand::literal(generator.simplest())));
    let lightest = all.iter().min_by_key(|step| step.weight()).cloned();
    let with_run = |case: &mut Case, step: &Step, length: usize| {
        let at = case
            .steps
            .iter()
            .rposition(|step| topic(step) == name)
            .unwrap_or(0);
        let after = case.steps.split_off(at + 1);
        case.steps.retain(|step| topic(step) != name);
        case.steps
            .extend(std::iter::repeat_n(step.clone(), length).chain(after));
    };
    let last = all.last().cloned();
    if let Some(last) = &last
        && shrinker.attempt(|case| with_run(case, last, 1))
    {
        return;
    }
    for step in [simplest, lightest, last].into_iter().flatten() {
        let is_run = all.iter().all(|one| *one == step);
        if shrinker.attempt(|case| with_run(case, &step, all.len())) || is_run {
            return least(all.len() as u128, |length| {
                length > 0 && shrinker.attempt(|case| with_run(case, &step, length as usize))
            });
        }
    }
    // Each call may have to differ, and then only their number can be cut.
    least(all.len() as u128, |length| {
        let mut kept = 0;
        shrinker.attempt(|case| {
            case.steps.retain(|step| {
                kept += usize::from(topic(step) == name);
                topic(step) != name || kept <= length as usize
            })
        })
    });
}

/// A name that one step writes and another reads can only change in both at once.
pub fn shorten_shared_texts(shrinker: &mut Shrinker) {
    let mut counts = BTreeMap::<String, usize>::new();
    for (_, arguments) in shrinker.best.flat_steps().filter_map(Step::tool_call) {
        walk(arguments, &mut |part| {
            let is_word = |text: &&str| text.len() > 1 && text.chars().all(char::is_alphanumeric);
            if let Some(text) = part.as_str().filter(is_word) {
                *counts.entry(text.into()).or_default() += 1;
            }
        });
    }
    let shared = counts.into_iter().filter(|(_, count)| *count > 1);
    for ((text, _), letter) in shared.take(LONG).zip('a'..) {
        let mut changed = shrinker.best.clone();
        for step in changed
            .flat_steps_mut()
            .filter(|step| step.tool_call().is_some())
        {
            if let Some(arguments) = step
                .payload_mut()
                .and_then(|params| params.get_mut("arguments"))
            {
                replace(arguments, "", &text, &letter.to_string());
            }
        }
        let mut pairs = shrinker.best.flat_steps().zip(changed.flat_steps());
        if pairs.all(|(old, new)| shrinker.keeps_label(old, new)) {
            drop(pairs);
            shrinker.attempt(|case| *case = changed);
        }
    }
}

fn replace(value: &mut Value, name: &str, old: &str, new: &str) {
    match value {
        Value::String(text)
            if text == old && is_harmless_as(new, name) && !names_real_host(new) =>
        {
            *text = new.into()
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| replace(item, name, old, new)),
        Value::Object(members) if !members.keys().any(|name| name.starts_with('$')) => members
            .iter_mut()
            .for_each(|(name, member)| replace(member, name, old, new)),
        _ => {}
    }
}

/// Takes away the names that no step refers to. The bytes stay the same.
pub fn drop_unused_names(case: &mut Case) {
    if case.has_expectation() || case.holds(&|it| matches!(it, Shorthand::From(_))) {
        return;
    }
    let mut used = Vec::new();
    for step in case.flat_steps() {
        let id = match &step.action {
            Action::Request { id, .. } => id.as_ref(),
            _ => None,
        };
        for value in step.payload().into_iter().chain(id) {
            walk(value, &mut |part| {
                if let Some(Shorthand::Reply { step, .. } | Shorthand::Id(step)) =
                    Shorthand::of(part)
                {
                    used.push(step.to_owned());
                }
            });
        }
    }
    for step in case.flat_steps_mut() {
        step.name.take_if(|name| !used.contains(name));
    }
}
