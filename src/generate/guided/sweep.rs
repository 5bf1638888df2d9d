//! Mutates a case that reached new code, with the words and numbers of the server's own source.
//!
//! A sweep goes through the changes that get past a comparison, the likeliest first: each letter after
//! one that has just matched, the constants near the lines that the case reached, then the dictionary.

use std::collections::HashSet;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::chain::Chain;
use super::knowledge::Knowledge;
use super::places::{PayloadLeaf, is_plain, places};
use crate::case::Step;
use crate::generate::choices::Choose;
use crate::generate::value::is_harmless_as;

const MOST_WORDS: usize = 4000;
const MOST_NUMBERS: usize = 1000;
const MOST_NEARBY: usize = 32;
const EARLY_WORDS: usize = 64;
const MOST_PLACES: usize = 6;
const LETTERS: usize = (b'~' - b' ' + 1) as usize;
/// Without a hint, letters are tried at this many positions.
const POSITIONS: usize = 8;
const LAST_PHASE: usize = 7;
const LONGEST_TEXT: usize = 256;

/// Constants from the server's code.
#[derive(Default)]
pub struct Dictionary {
    words: Vec<Value>,
    numbers: Vec<Value>,
    known: HashSet<String>,
}

impl Dictionary {
    pub fn add(&mut self, constants: Vec<Value>) {
        for constant in constants {
            let (list, most) = match &constant {
                Value::String(word) if word.len() <= 64 && !word.contains("canary") => {
                    (&mut self.words, MOST_WORDS)
                }
                Value::Number(_) => (&mut self.numbers, MOST_NUMBERS),
                _ => continue,
            };
            if list.len() < most && self.known.insert(constant.to_string()) {
                list.push(constant);
            }
        }
    }
}

/// One change to one place.
#[derive(Clone, Copy)]
enum Edit<'a> {
    /// A constant, in one of [`FORMS`] ways.
    Insert(&'a Value, usize),
    Letter(usize, char),
    Length(usize),
}

const FORMS: usize = 5;

impl Edit<'_> {
    fn apply(self, old: &Value) -> Option<Value> {
        let Some(text) = old.as_str() else {
            let Self::Insert(Value::Number(number), form) = self else {
                return None;
            };
            let whole = number.as_i64().unwrap_or(0);
            let near = [
                whole.checked_add(1),
                whole.checked_sub(1),
                whole.checked_neg(),
            ];
            return match form {
                0 => Some(number.clone().into()),
                _ => near.get(form - 1)?.map(Value::from),
            };
        };
        let mut letters: Vec<char> = text.chars().take(LONGEST_TEXT).collect();
        Some(Value::String(match self {
            Self::Insert(Value::String(word), form) => match form {
                0 => word.clone(),
                1 => format!("{text} {word}"),
                2 => format!("{text}{word}"),
                3 => format!("{word}{text}"),
                _ => format!("{}{word}", &text[..=text.rfind([' ', ':', '/', ',', '='])?]),
            },
            // A number that a text is compared with is its value or its length.
            Self::Insert(number, 0) => number.to_string(),
            Self::Insert(number, form @ (1 | 2)) => {
                let length = number.as_u64().filter(|length| *length <= 1024)? as usize + form - 1;
                return Self::Length(length).apply(old);
            }
            Self::Insert(..) => return None,
            Self::Letter(at, letter) => {
                letters.extend((at == letters.len()).then_some(letter));
                *letters.get_mut(at)? = letter;
                String::from_iter(letters)
            }
            Self::Length(length) => {
                letters.resize(length, 'a');
                String::from_iter(letters)
            }
        }))
    }

    fn on(self, step: &Step, place: &PayloadLeaf, knowledge: &Knowledge) -> Option<Step> {
        let old = place.get(step)?;
        let new = self.apply(old).filter(|new| new != old)?;
        let is_harmless = new
            .as_str()
            .is_none_or(|text| is_harmless_as(text, &place.name));
        let changed = is_harmless.then(|| place.with(step, new))?;
        (!is_plain(&changed) || knowledge.allows(&changed, &|_| None)).then_some(changed)
    }
}

/// The place and the position of the one letter in which two calls differ.
fn lead(old: &Step, new: &Step, places: &[PayloadLeaf]) -> Option<(usize, usize)> {
    let is_kin = old.tool_call().map(|(tool, _)| tool) == new.tool_call().map(|(tool, _)| tool);
    let mut differing =
        (0..places.len()).filter(|at| is_kin && places[*at].get(old) != places[*at].get(new));
    let at = differing.next().filter(|_| differing.next().is_none())?;
    let [old, new] =
        [old, new].map(|step| Some(Vec::from_iter(places[at].get(step)?.as_str()?.chars())));
    let (old, new) = old.zip(new).filter(|(old, new)| old.len() <= new.len())?;
    let mut positions = (0..new.len()).filter(|position| old.get(*position) != new.get(*position));
    Some((at, positions.next().filter(|_| positions.next().is_none())?))
}

pub struct Sweep {
    /// The last is the one to change.
    steps: Vec<Step>,
    places: Vec<PayloadLeaf>,
    nearby: Vec<Value>,
    first_position: usize,
    /// Each phase counts its own turns, as the dictionary grows meanwhile.
    phase: usize,
    turn: usize,
}

impl Sweep {
    /// `nearby` are the constants on the lines that `steps` reached. If one letter made them out of
    /// `earlier` steps, the sweep goes on from that letter.
    pub fn new<'e>(
        steps: Vec<Step>,
        mut nearby: Vec<Value>,
        earlier: impl Iterator<Item = &'e [Step]>,
    ) -> Option<Self> {
        let last = steps.last()?;
        let mut places = places(last);
        let leads = earlier.filter_map(|earlier| lead(earlier.last()?, last, &places));
        let lead = leads.max_by_key(|(_, position)| *position);
        if let Some((at, _)) = lead {
            places.swap(0, at);
        }
        places.truncate(MOST_PLACES);
        let mut seen = HashSet::new();
        nearby.retain(|word| !word.to_string().contains("canary") && seen.insert(word.to_string()));
        // The last lines to be reached are the deepest.
        nearby.reverse();
        nearby.truncate(MOST_NEARBY);
        (!places.is_empty()).then_some(Self {
            first_position: lead.map_or(0, |(_, position)| position + 1),
            steps,
            places,
            nearby,
            phase: 0,
            turn: 0,
        })
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The edit of this index in the present phase; nothing past the phase's end.
    fn edit<'a>(&'a self, index: usize, dictionary: &'a Dictionary) -> Option<Edit<'a>> {
        let constant = |list: &'a [Value], forms: std::ops::Range<usize>| {
            let form = forms.clone().nth(index.checked_div(list.len())?)?;
            Some(Edit::Insert(&list[index % list.len()], form))
        };
        let letter = |positions: std::ops::Range<usize>| {
            let at = self.first_position + positions.clone().nth(index / LETTERS)?;
            Some(Edit::Letter(at, char::from(b' ' + (index % LETTERS) as u8)))
        };
        match self.phase {
            0 => letter(0..usize::from(self.first_position > 0)),
            // With nothing to go by, a word of the source is likelier than a letter.
            1 if self.nearby.is_empty() => {
                constant(&dictionary.words, 0..1).filter(|_| index < EARLY_WORDS)
            }
            1 => constant(&self.nearby, 0..FORMS),
            2 => letter(usize::from(self.first_position > 0)..2),
            3 => (index <= 16).then_some(Edit::Length(index)),
            4 => constant(&dictionary.numbers, 0..1),
            5 => constant(&dictionary.words, 0..1),
            6 => letter(2..POSITIONS),
            _ => constant(&dictionary.words, 1..2),
        }
    }

    /// The next case. Nothing once the sweep is over.
    pub fn next(&mut self, knowledge: &Knowledge, dictionary: &Dictionary) -> Option<Vec<Step>> {
        while self.phase <= LAST_PHASE {
            let (index, place) = (
                self.turn / self.places.len(),
                &self.places[self.turn % self.places.len()],
            );
            let Some(edit) = self.edit(index, dictionary) else {
                (self.phase, self.turn) = (self.phase + 1, 0);
                continue;
            };
            let (last, before) = self.steps.split_last()?;
            let changed = edit.on(last, place, knowledge);
            self.turn += 1;
            if let Some(changed) = changed {
                return Some([before, &[changed]].concat());
            }
        }
        None
    }
}

/// Whether the last call gets past its schema, as no change of one value would make it otherwise.
pub fn is_promising(steps: &[Step], knowledge: &Knowledge) -> bool {
    steps
        .last()
        .is_some_and(|last| !is_plain(last) || knowledge.allows(last, &|_| None))
}

/// For each tool, the plausible call with the most arguments: where sweeps start before anything is kept.
pub fn openings(knowledge: &Knowledge) -> impl Iterator<Item = Vec<Step>> {
    knowledge.tools.iter().filter_map(|known| {
        let calls = known
            .plausible()
            .iter()
            .map(|arguments| known.tool.call(arguments.clone()));
        Some(vec![calls.rev().max_by_key(|call| places(call).len())?])
    })
}

/// `steps` with a few random changes, or with another call after them.
pub fn mutate(
    steps: &[Step],
    knowledge: &Knowledge,
    dictionary: &Dictionary,
    u: &mut Unstructured,
) -> Vec<Step> {
    if u.percent(10) && steps.len() < 8 {
        let mut chain = Chain::new(knowledge, u);
        steps.iter().for_each(|step| chain.push(step.clone()));
        let next = chain.next_tool(u).map(|known| chain.call(known, u));
        chain.steps.extend(next);
        return chain.steps;
    }
    let mut steps = steps.to_vec();
    for _ in 0..1 + u.below(3) {
        let at = u.below(steps.len()).max(u.below(steps.len()));
        if let Some(changed) = steps
            .get(at)
            .and_then(|step| changed(step, knowledge, dictionary, u))
        {
            steps[at] = changed;
        }
    }
    steps
}

fn changed(
    step: &Step,
    knowledge: &Knowledge,
    dictionary: &Dictionary,
    u: &mut Unstructured,
) -> Option<Step> {
    if let Some((tool, arguments)) = step.tool_call().filter(|_| is_plain(step) && u.percent(50)) {
        let known = knowledge.of(tool)?;
        let call = known.tool.call(known.tool.arguments.mutate(arguments, u));
        return Some(Step {
            name: step.name.clone(),
            ..call
        });
    }
    let places = places(step);
    let place = u.pick(&places)?;
    let length = place
        .get(step)?
        .as_str()
        .map_or(0, |text| text.chars().count());
    let small = json!(u.below(256));
    let edit = match (
        place.is_text,
        u.pick(&dictionary.words),
        u.pick(&dictionary.numbers),
    ) {
        (false, _, number) => Edit::Insert(number.unwrap_or(&small), u.below(4)),
        (_, Some(word), _) if u.percent(60) => Edit::Insert(word, u.below(FORMS)),
        _ => Edit::Letter(
            u.below(length + 1),
            char::from(b' ' + u.below(LETTERS) as u8),
        ),
    };
    edit.on(step, place, knowledge)
}
