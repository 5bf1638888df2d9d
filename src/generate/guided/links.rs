//! Calls that are about the thing which an earlier call has made.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::chain::Chain;
use super::facts::{Fact, outputs_of, stems};
use super::knowledge::Knowledge;
use super::known_tool::KnownTool;
use super::marks::{MARK, marked};
use super::places::{PayloadLeaf, places};
use crate::case::Step;
use crate::case::property::PropertyDefinition;
use crate::case::shorthand::{self, Shorthand};
use crate::generate::choices::Choose;
use crate::generate::is_on_real_host;

/// Of the weights of [`Fact::fits`], the least that rests on a name.
const LINKED: usize = 20;

impl Knowledge {
    pub fn tools(&self) -> &[KnownTool] {
        &self.tools
    }

    /// What a tool is about: the words of its name, less these verbs and the prefix that most tools have.
    pub fn nouns_of<'k>(&self, known: &'k KnownTool, verbs: &[&str]) -> Vec<&'k str> {
        let words = known.words.iter().map(String::as_str);
        Vec::from_iter(words.filter(|it| !verbs.contains(it) && !self.is_in_most_names(it)))
    }

    /// Whether `call` fits its schema, with what `before` are known to give.
    pub fn allows_after(&self, before: &[Step], call: &Step) -> bool {
        Chain::of(self, before).allows(call)
    }

    /// A likely call of `known` that has `number` in its marks, and takes what it can from `source`, a named step of `steps`.
    pub fn linked_call(
        &self,
        (steps, source): (&[Step], usize),
        known: &KnownTool,
        number: &str,
    ) -> Option<Step> {
        let call = likely_call(known)?;
        let (mut call, all) = (marked(&call, number), Chain::of(self, &steps[..=source]));
        let facts = Chain::of(self, &steps[source..=source]).facts;
        let is_reference = |one: &Shorthand| matches!(one, Shorthand::Reply { .. });
        let mut links = Vec::new();
        for place in places(&call) {
            let old = place.get(&call)?;
            let refers = shorthand::holds(old, &is_reference);
            let spellings = best_facts(&facts, &place, &known.tool.name).flat_map(|fact| {
                let as_text = shorthand::join([fact.value.clone()]);
                [fact.value.clone()]
                    .into_iter()
                    .chain(fact.sample.is_number().then_some(as_text))
            });
            let spellings = Vec::from_iter(spellings);
            // It would name a step of the recipe, which is not among these.
            if refers {
                place.set(&mut call, spellings.first()?.clone());
            }
            links.push((place, spellings));
        }
        for (place, spellings) in links {
            let mut changed = spellings.into_iter().map(|value| place.with(&call, value));
            call = changed.find(|it| all.allows(it)).unwrap_or(call);
        }
        Some(call)
    }

    /// Reads the resource that `source` has made, if `template` has one variable and `source` a value for it.
    pub fn linked_read(&self, source: &Step, template: &str) -> Option<Step> {
        let (start, rest) = template.split_once('{')?;
        let (variable, end) = rest.split_once('}').filter(|cut| !cut.1.contains('{'))?;
        let place = PayloadLeaf {
            pointer: String::new(),
            name: variable.into(),
            is_text: true,
        };
        let facts = Chain::of(self, std::slice::from_ref(source)).facts;
        let value = best_facts(&facts, &place, start).next()?.value.clone();
        let value = if value.is_number() {
            value.to_string().into()
        } else {
            value
        };
        let uri = shorthand::join([start.into(), value, end.into()]);
        let is_local = !is_on_real_host(&format!("{start}example.com{end}"));
        is_local.then(|| Step::request("resources/read", json!({"uri": uri})))
    }

    /// The steps of one case of `property`. Nothing if it names a tool that is not called.
    pub fn steps_of(
        &self,
        property: &PropertyDefinition,
        u: &mut Unstructured,
    ) -> Option<Vec<Step>> {
        let mut chain = Chain::new(self, u);
        let mut calls = Vec::new();
        for (step, name) in property.steps.iter().zip(property.step_names()) {
            let known = self.of(&step.call)?;
            let likely = u.pick(known.plausible()).cloned();
            let mut call = match (u.below(10), likely) {
                // Only the first step can have a set-up, since the others must follow each other.
                (0..=2, _) if calls.is_empty() => chain.prepare(known, u),
                (0..=4, Some(likely)) => chain.mark(&known.tool.call(likely)),
                (5..=6, Some(likely)) => known.tool.call(known.tool.arguments.mutate(&likely, u)),
                _ => known.tool.call(known.tool.arguments.valid(u)),
            };
            step.complete(&mut call);
            calls.push(call.named(&name));
        }
        chain.steps.extend(calls);
        chain.steps.push(property.expectation());
        Some(chain.steps)
    }
}

/// One that has worked, with a plausible text in the place of each that only its set-up had made.
fn likely_call(known: &KnownTool) -> Option<Step> {
    let plausible = known.tool.call(known.plausible().first()?.clone());
    let Some((call, set_up)) = known.recipe.as_ref().and_then(|recipe| recipe.split_last()) else {
        return Some(plausible);
    };
    let is_of_set_up = |value: &Value| {
        set_up
            .iter()
            .any(|step| places(step).iter().any(|it| it.get(step) == Some(value)))
    };
    let freshened = |call: Step, place: &PayloadLeaf| match place.get(&plausible) {
        Some(text) if *text == MARK && place.get(&call).is_some_and(is_of_set_up) => {
            place.with(&call, text.clone())
        }
        _ => call,
    };
    Some(places(call).iter().fold(call.clone(), freshened))
}

/// The best first. Of two alike, `id` is more likely the thing's own than `parent_id` is.
fn best_facts<'f>(
    facts: &'f [Fact],
    place: &PayloadLeaf,
    tool: &str,
) -> impl Iterator<Item = &'f Fact> + use<'f> {
    let weighed = facts.iter().zip(Fact::fits(facts, place, tool));
    let mut all = Vec::from_iter(weighed.filter(|(_, weight)| *weight >= LINKED));
    // A time has the dots of a file's name, and the digits of an id.
    all.retain(|(fact, _)| {
        fact.name
            .last()
            .is_none_or(|it| !["at", "time", "date"].contains(&&**it))
            || fact.name == stems(&place.name)
    });
    all.sort_by_key(|(fact, weight)| (std::cmp::Reverse(*weight), fact.name.len()));
    all.into_iter().map(|(fact, _)| fact)
}

/// Where `reply`, that of the step `name`, says that the next page starts. `argument` takes that.
pub fn next_page_in(reply: &Value, name: &str, argument: &str) -> Option<Value> {
    let wanted = stems(argument);
    let outputs = outputs_of(reply, "").into_iter();
    let rank = |words: Vec<String>| {
        let (is_next, is_alike) = (
            words.iter().any(|it| it == "next"),
            words.last() == wanted.last(),
        );
        (is_next || is_alike).then_some((is_next, is_alike))
    };
    let ranked = outputs.filter_map(|output| Some((rank(stems(&output.name))?, output)));
    Some(ranked.max_by_key(|it| it.0)?.1.of_step(name, "").value)
}
