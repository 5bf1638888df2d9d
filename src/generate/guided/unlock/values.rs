//! Repairs that give one argument another value.

use base64::Engine;
use serde_json::{Value, json};

use super::attempt::{Repair, Situation};
use super::blame::{is_named, quoted_part};
use super::clues::{clues, falling};
use super::documented::Documented;
use super::paths::other_paths;
use crate::case::samples;
use crate::case::shorthand::{self, Shorthand};
use crate::generate::guided::chain::Chain;
use crate::generate::guided::facts::{Fact, stems};
use crate::generate::guided::marks::MARK;
use crate::generate::guided::places::{PayloadLeaf, places};
use crate::generate::value::is_harmless_as;

/// An argument whose value works in another tool is seldom the one at fault.
const PROVEN_VALUE: f64 = 0.3;
const PASSED_VALUE: f64 = 0.1;
const OF_NAMESAKE: f64 = 8.0;
const MOST_NAMESAKES: usize = 8;
const LONGEST_ASKED_TEXT: i64 = 512;

type Weighted = Vec<(Value, f64)>;

pub fn repairs(situation: &Situation, documented: &Documented) -> Vec<Repair> {
    let Situation {
        knowledge, attempt, ..
    } = situation;
    let chain = Chain::of(knowledge, &attempt.setup);
    let mut all = Vec::new();
    for (place, suspicion) in &attempt.blame.suspects {
        let working = working_values(situation, place);
        let is_proven = |(value, _): &(Value, f64)| Some(value) == place.get(&attempt.call);
        let suspicion = match working.iter().any(is_proven) {
            _ if attempt.has_passed(place) => suspicion * PASSED_VALUE,
            true => suspicion * PROVEN_VALUE,
            false => *suspicion,
        };
        let has_model = working.iter().any(|(_, weight)| *weight >= OF_NAMESAKE);
        let doubted = |(value, weight)| (value, weight * if has_model { 0.25 } else { 1.0 });
        let sent = place.pointer.strip_prefix("/arguments");
        let sent = sent.and_then(|pointer| attempt.sent.pointer(pointer));
        let sent = sent.unwrap_or(&Value::Null);
        let in_project = documented.values_of(&place.name).iter().cloned();
        let paths = sent.as_str().map(|old| other_paths(situation, place, old));
        let values = [
            from_message(&attempt.message, sent),
            from_descriptions(situation, place),
            in_project.zip(falling(7.0)).collect(),
            working,
            from_facts(&chain.facts, place, &situation.known.tool.name),
            from_generator(situation, place),
            paths.into_iter().flatten().map(doubted).collect(),
        ];
        for (value, weight) in values.into_iter().flatten() {
            let value = fitted(situation, place, value);
            all.extend(value.map(|value| {
                Repair::of_call(place.with(&attempt.call, value), weight * suspicion)
            }));
        }
    }
    all
}

/// `value` as a text or a number, whichever the place takes, if it is harmless there.
pub fn fitted(situation: &Situation, place: &PayloadLeaf, value: Value) -> Option<Value> {
    let value = match value {
        Value::String(text) if !place.is_text => Value::Number(text.parse().ok()?),
        Value::String(text) => match situation.knowledge.within_root(&text) {
            Some(inside) if !text.contains("..") => inside,
            _ => is_harmless_as(&text, &place.name).then(|| text.into())?,
        },
        Value::Number(number) if place.is_text => {
            return fitted(situation, place, number.to_string().into());
        }
        other => other,
    };
    // Not even a plain word is harmless as a command or a host.
    (!value.is_object() || is_harmless_as(MARK, &place.name)).then_some(value)
}

fn from_message(message: &str, old: &Value) -> Weighted {
    let lower = message.to_lowercase();
    let says = |cues: &[&str]| cues.iter().any(|cue| lower.contains(cue));
    let (mut all, old_text) = (Vec::new(), old.as_str().unwrap_or_default());
    let part = quoted_part(message, old_text);
    if let Some(rest) = part.and_then(|part| old_text.strip_prefix(part)?.get(1..)) {
        all.push((rest.into(), 12.0));
    }
    for (clue, weight) in clues(message) {
        let weight = 14.0 * weight;
        if let Some(part) = part.filter(|part| *part != clue) {
            all.push((old_text.replacen(part, &clue, 1).into(), weight * 1.1));
        }
        match (clue.parse::<i64>().ok(), old) {
            (Some(number), Value::Number(_)) => {
                let near = [0, 1, -1].map(|step| json!(number.saturating_add(step)));
                all.extend(near.into_iter().zip(falling(8.0)));
            }
            (Some(length @ 1..=LONGEST_ASKED_TEXT), _)
                if says(&["char", "length", "digit", "long", "letter"]) =>
            {
                let texts = ["a", "1", "A"].map(|unit| json!(unit.repeat(length as usize)));
                all.extend(texts.into_iter().zip(falling(8.0)));
            }
            _ if clue == old_text => continue,
            _ if says(&["start", "begin", "prefix"]) => {
                all.push((json!(format!("{clue}{old_text}")), weight * 1.2));
                all.push((json!(format!("{clue}1")), weight));
            }
            _ if says(&["end ", "ends ", "suffix"]) => {
                all.push((json!(format!("{old_text}{clue}")), weight * 1.2))
            }
            _ => {}
        }
        all.push((clue.into(), weight));
    }
    if says(&["already", "duplicate", "in use", "taken", "same", "differ"]) {
        all.push((json!(format!("{MARK}b")), 20.0));
        all.push((json!(format!("b{MARK}{old_text}")), 4.0));
    }
    if says(&["base64"]) {
        let contents = samples::extensions().filter_map(samples::content);
        let encoded = contents.map(|bytes| base64::prelude::BASE64_STANDARD.encode(bytes).into());
        all.extend(encoded.take(5).zip(falling(2.0)));
    }
    all
}

fn from_descriptions(situation: &Situation, place: &PayloadLeaf) -> Weighted {
    let Situation {
        knowledge, known, ..
    } = situation;
    let own = known.description_of(&place.name);
    let mut texts = vec![(own, 8.0)];
    let namesakes = knowledge.tools.iter();
    let namesakes = namesakes.map(|other| other.description_of(&place.name));
    let namesakes = namesakes.filter(|text| !text.is_empty() && *text != own);
    texts.extend(namesakes.take(MOST_NAMESAKES).map(|text| (text, 2.5)));
    // A description that is not the argument's own counts most where it speaks of the argument.
    let mut topic = stems(&place.name);
    topic.extend(stems(own).into_iter().take(4));
    topic.retain(|word| word.len() > 3);
    let general = [known.description(), &knowledge.instructions];
    for line in general.into_iter().flat_map(str::lines).take(60) {
        let is_about_it = is_named(&line.to_lowercase(), &place.name)
            || stems(line).iter().any(|word| topic.contains(word));
        texts.push((line, if is_about_it { 7.0 } else { 1.5 }));
    }
    let weighted = texts.into_iter().flat_map(|(text, weight)| {
        let all = clues(text).into_iter();
        all.map(move |(clue, share)| (clue.into(), weight * share))
    });
    weighted.collect()
}

/// What other tools' recipes give an argument of this name, or of one that ends alike.
fn working_values(situation: &Situation, place: &PayloadLeaf) -> Weighted {
    let (name, mut all) = (stems(&place.name), Weighted::new());
    let refers = |shorthand: &Shorthand| matches!(shorthand, Shorthand::Reply { .. });
    let recipes = situation.knowledge.recipes();
    for call in recipes.filter_map(|(_, steps)| steps.last()) {
        for other in places(call) {
            let weight = match () {
                () if other.name == place.name => OF_NAMESAKE,
                () if stems(&other.name).last() == name.last() => 4.0,
                () => continue,
            };
            let is_new = |value: &&Value| {
                !shorthand::holds(value, &refers) && all.iter().all(|(known, _)| known != *value)
            };
            let value = other.get(call).filter(is_new);
            let weight = weight * 0.9_f64.powi(all.len() as i32);
            all.extend(value.map(|value| (value.clone(), weight)));
        }
    }
    all
}

/// What the calls before it took and gave, the best fit first.
pub fn from_facts(facts: &[Fact], place: &PayloadLeaf, tool: &str) -> Weighted {
    let mut all = Weighted::new();
    for (fact, fit) in facts.iter().zip(Fact::fits(facts, place, tool)).rev() {
        let weight = (fit as f64).sqrt() * 0.9;
        all.push((fact.value.clone(), weight));
        if fact.sample.is_number() && fact.value.is_object() && place.is_text {
            all.push((shorthand::join([fact.value.clone()]), weight));
        }
    }
    all.retain(|(_, weight)| *weight > 0.0);
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    all
}

fn from_generator(situation: &Situation, place: &PayloadLeaf) -> Weighted {
    let known = situation.known;
    let pointer = place.pointer.strip_prefix("/arguments").unwrap_or_default();
    let plausible = known.plausible().iter();
    let plausible = plausible.filter_map(|arguments| arguments.pointer(pointer));
    let listed = known.choices_of(&place.name);
    let mut all: Weighted = listed.iter().cloned().zip(falling(6.0)).collect();
    all.extend(plausible.cloned().zip(falling(3.0)));
    all.push((json!(MARK), 1.0));
    all
}
