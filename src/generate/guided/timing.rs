//! Calls in flight together: groups to compare with their serial orders, and calls that are disturbed.

use arbitrary::Unstructured;
use serde_json::json;

use super::chain::{Chain, is_reader};
use super::knowledge::Knowledge;
use super::known_tool::KnownTool;
use super::marks::{MARK, marked, new_number, remarked};
use super::places::places;
use super::sequences::writer;
use crate::case::{Action, Step};
use crate::generate::choices::Choose;
use crate::protocol::revision::Revision;

/// From the same read of the pipe to well into the handler, in milliseconds.
const DELAYS: [f64; 10] = [0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.8, 1.5, 4.0, 12.0];

fn pause(milliseconds: f64) -> Option<Step> {
    (milliseconds > 0.0).then(|| Action::Pause { milliseconds }.into())
}

/// The tools to race against themselves first, by their index: those that work and may write.
pub fn racers(knowledge: &Knowledge) -> impl Iterator<Item = (usize, &str)> {
    let all = knowledge.tools.iter().enumerate();
    // What a wrapper writes is the API's to keep in order.
    let writers = all.filter(|(_, it)| !is_reader(it) && !it.chains.is_empty() && it.works_locally);
    writers.map(|(index, known)| (index, known.tool.name.as_str()))
}

/// `steps` with other numbers in their marks: the same ones for one `shift`, and new ones for each.
pub fn renumbered(steps: &[Step], shift: usize) -> Vec<Step> {
    let shifted = |digits: &str| match digits.parse::<usize>() {
        Ok(number) if digits.len() == 6 => {
            (100_000 + (number + shift * 7919) % 900_000).to_string()
        }
        _ => digits.into(),
    };
    let mut steps = steps.to_vec();
    for step in steps.iter_mut().flat_map(Step::members_mut) {
        *step = remarked(step, &shifted);
    }
    steps
}

/// Two calls of `tool` together, or with none given any two or three, and then reads of what they did.
pub fn race(knowledge: &Knowledge, tool: Option<&str>, u: &mut Unstructured) -> Option<Vec<Step>> {
    let known = tool.map_or_else(|| writer(knowledge, u), |tool| knowledge.of(tool))?;
    let mut chain = Chain::new(knowledge, u);
    // A call with nothing to store, such as an empty list, has nothing to lose.
    let stores = |steps: &&Vec<Step>| {
        steps
            .last()
            .is_some_and(|call| call.to_line().contains(MARK))
    };
    let fullest = known.chains.iter().find(stores).or(known.chains.first());
    let first = match fullest.and_then(|steps| steps.split_last()) {
        Some((call, before)) if tool.is_some() => {
            chain.extend(before);
            chain.mark(call)
        }
        _ => chain.prepare(known, u),
    };
    let is_on_same_object = !chain.steps.is_empty() || (tool.is_none() && u.percent(30));
    let mut members = vec![first.clone(), twin(&chain, &first, is_on_same_object, u)];
    if tool.is_none() && u.percent(60) {
        let before = chain.steps.len();
        chain.push(first);
        let other = chain.next_tool(u).map(|other| chain.call(other, u));
        members.truncate(1 + u.below(2));
        // It cannot refer to a reply that it does not wait for, so then the first call goes ahead.
        let refers = |step: &Step| {
            step.payload()
                .is_some_and(|params| params.to_string().contains("$reply"))
        };
        if other.as_ref().is_none_or(|other| !refers(other)) {
            chain.steps.truncate(before);
        }
        members.extend(other);
    }
    let before = chain.steps.len();
    members.iter_mut().for_each(|member| member.name = None);
    members.iter().for_each(|member| chain.push(member.clone()));
    let members = chain.steps.split_off(before);
    let reads = chain.observers(5, u);
    chain.steps.push(Action::Together(members).into());
    chain.steps.extend(reads);
    Some(chain.steps)
}

/// A call like `first` with other values: all of them, or one that leaves it on the same object.
fn twin(chain: &Chain, first: &Step, is_on_same_object: bool, u: &mut Unstructured) -> Step {
    let number = new_number(u);
    let other = marked(first, &number);
    let mut differing = places(first);
    differing.retain(|place| place.get(first) != place.get(&other));
    // What names the object tends to come first.
    let last = differing.last().filter(|_| is_on_same_object);
    let twin = match last.and_then(|place| Some((place, place.get(&other)?))) {
        Some((place, value)) => place.with(first, value.clone()),
        None if differing.is_empty() => {
            let text = places(first)
                .into_iter()
                .rfind(|place| place.get(first).is_some_and(|old| old.is_string()));
            text.map_or(other, |place| {
                place.with(first, json!(format!("{MARK}{number}")))
            })
        }
        None => other,
    };
    if chain.allows(&twin) {
        twin
    } else {
        first.clone()
    }
}

/// A call that stays in flight for a while, if the tool has one.
fn lasting(chain: &mut Chain, known: &KnownTool, u: &mut Unstructured) -> Step {
    match &known.slow_call {
        Some((_, call)) if u.percent(70) => chain.mark(call),
        _ if u.percent(25) => known.tool.call(known.tool.arguments.valid(u)),
        _ => chain.prepare(known, u),
    }
}

/// Of a few tools, the slowest.
fn slow_tool<'a>(knowledge: &'a Knowledge, u: &mut Unstructured) -> Option<&'a KnownTool> {
    let few = (0..1 + u.below(6)).filter_map(|_| u.pick(&knowledge.tools));
    few.max_by_key(|known| known.slow_call.as_ref().map(|(time, _)| *time))
}

/// Two calls of one tool that overlap and whose replies may tell them apart: perhaps under one id,
/// and if the server `has_sessions` perhaps in two.
pub fn overlap(
    knowledge: &Knowledge,
    has_sessions: bool,
    u: &mut Unstructured,
) -> Option<Vec<Step>> {
    let known = slow_tool(knowledge, u)?;
    let mut chain = Chain::new(knowledge, u);
    let mut first = lasting(&mut chain, known, u);
    // Optional texts are the likeliest to be echoed.
    let fullest = known
        .plausible()
        .iter()
        .filter_map(|one| one.as_object())
        .max_by_key(|one| one.len());
    let mut fuller = first.clone();
    let arguments = fuller.payload_mut()?["arguments"].as_object_mut()?;
    for (name, value) in fullest
        .into_iter()
        .flatten()
        .filter(|(_, value)| value.is_string())
    {
        arguments.entry(name).or_insert_with(|| value.clone());
    }
    first = if chain.allows(&fuller) { fuller } else { first };
    let [first, second] = [(); 2].map(|()| {
        let (mut call, text) = (first.clone(), json!(format!("{MARK}{}", new_number(u))));
        let is_free = |place: &super::places::PayloadLeaf| {
            place.get(&first).is_some_and(|old| old.is_string())
                && crate::generate::value::is_harmless_as(MARK, &place.name)
        };
        let changed = places(&first)
            .into_iter()
            .rfind(is_free)
            .map(|place| place.with(&first, text));
        call = changed
            .filter(|changed| chain.allows(changed))
            .unwrap_or(call);
        call.name = None;
        call
    });
    let (first, second) = match u.percent(50) {
        true => (
            first.named("first"),
            second.with_id(json!({"$id-of": "first"})),
        ),
        false => (first, second),
    };
    // Our answers to what a tool asks would go to the wrong session.
    let is_apart = has_sessions && !known.asks_client && u.percent(30);
    chain
        .steps
        .extend(is_apart.then(|| Action::Reconnect.into()));
    let second = second.delivered(|how| how.in_previous_session = is_apart);
    let members = [
        Some(first),
        pause(u.one_of([0.0, 0.0, 1.5, 4.0])),
        Some(second),
    ];
    chain
        .steps
        .push(Action::Together(members.into_iter().flatten().collect()).into());
    Some(chain.steps)
}

/// A call that is cancelled, crowded or cut off while it runs.
pub fn disturbance(
    knowledge: &Knowledge,
    revision: Revision,
    u: &mut Unstructured,
) -> Option<Vec<Step>> {
    let known = slow_tool(knowledge, u)?;
    let mut chain = Chain::new(knowledge, u);
    let call = lasting(&mut chain, known, u).named("running");
    let plain = Step {
        name: None,
        ..call.clone()
    };
    let id = json!({"$id-of": "running"});
    let cancel = Step::notify("notifications/cancelled", json!({"requestId": id}));
    let fence = Step::request(revision.cheapest_method(), None);
    let mut members = vec![call];
    members.extend(pause(u.one_of(DELAYS)));
    let mut after = Vec::new();
    match u.below(64) {
        0..=35 => {
            members.push(cancel.clone());
            members.extend(u.percent(15).then(|| cancel.clone()));
            after.extend(u.percent(15).then_some(cancel));
            // What the cancelled call held has to be free again.
            after.push(if u.percent(50) { plain } else { fence });
        }
        36..=44 => members.extend(vec![plain; u.one_of([1, 2, 7, 31])]),
        45..=57 => {
            for _ in 0..1 + u.below(4) {
                members.extend(chain.next_tool(u).map(|other| chain.call(other, u)));
            }
        }
        58..=62 => members.push(if u.percent(50) { plain } else { fence }.with_id(id)),
        _ => {
            let unfinished = Step::raw("{\"jsonrpc\"").delivered(|how| how.without_newline = true);
            members.extend(u.percent(50).then_some(unfinished));
            members.push(Action::Close.into());
        }
    }
    chain.steps.push(Action::Together(members).into());
    chain.steps.extend(after);
    Some(chain.steps)
}
