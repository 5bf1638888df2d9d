//! libFuzzer's bytes as cases.
//!
//! The bytes are turns, with a mark between them. A turn is the choices that the generator makes,
//! and after another mark perhaps a word, which takes the place of one string in the arguments.
//! Marks, unlike lengths, keep the other turns whole when bytes are inserted or erased.

mod mutator;

use arbitrary::{Arbitrary, Unstructured};
use memchr::memmem;
use serde_json::Value;

use super::offer::Sendable;
use crate::case::{Action, Case, Step, shorthand};
use crate::generate::choices::Choose;
use crate::generate::value::is_harmless_as;

/// Neither mark can occur in UTF-8.
const NEXT_TURN: &[u8] = b"\xfe|";
const WORD: &[u8] = b"\xfe=";
const MOST_TURNS: usize = 8;
const TOOLLESS_PERCENT: u8 = 10;
const NEAR_MISS_PERCENT: u8 = 20;

/// Up to eight calls or other messages for whichever server they are played on, made from any bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    turns: Vec<ScriptStep>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ScriptStep {
    choices: Vec<u8>,
    /// Which of the strings to replace, and by what.
    word: Option<(u8, String)>,
}

impl<'a> Arbitrary<'a> for Script {
    fn arbitrary(u: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        u.arbitrary().map(Self::read)
    }

    fn arbitrary_take_rest(u: Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(Self::read(u.take_rest()))
    }
}

impl Script {
    /// There is always at least one turn.
    pub(crate) fn read(mut bytes: &[u8]) -> Self {
        let mut turns = Vec::new();
        while turns.len() < MOST_TURNS {
            let (turn, rest) = split_at_mark(bytes, NEXT_TURN);
            let (choices, word) = split_at_mark(turn, WORD);
            let word = word.and_then(<[u8]>::split_first);
            turns.push(ScriptStep {
                choices: choices.to_vec(),
                word: word.map(|(place, text)| (*place, String::from_utf8_lossy(text).into())),
            });
            let Some(rest) = rest else { break };
            bytes = rest;
        }
        Self { turns }
    }

    fn write(&self) -> Vec<u8> {
        let written = |turn: &ScriptStep| match &turn.word {
            Some((place, word)) => [&turn.choices, WORD, &[*place], word.as_bytes()].concat(),
            None => turn.choices.clone(),
        };
        let turns: Vec<_> = self.turns.iter().map(written).collect();
        turns.join(NEXT_TURN)
    }

    /// The same bytes give the same case whichever tools are allowed; an error says that one is not.
    pub(super) fn case(&self, offers: &[Sendable]) -> Result<Case, String> {
        let (mut cases, mut first_offer) = (Vec::new(), None);
        for turn in &self.turns {
            let mut u = Unstructured::new(&turn.choices);
            let picked = u.pick(offers).ok_or("the server speaks no revision")?;
            cases.push(turn.case(first_offer.get_or_insert(picked), &mut u)?);
        }
        // A case that opens its own session, or none, can only come first.
        let first = cases.remove(0);
        cases.retain(|case| first.open && case.open && case.revision == first.revision);
        cases.insert(0, first);
        let mut case = Case::joined(&cases).ok_or("the script is empty")?;
        // A millisecond of waiting is worth several inputs.
        (case.steps).retain(|step| !matches!(step.action, Action::Pause { .. }));
        (case.steps.iter_mut()).for_each(|step| step.delivery.split_at.clear());
        Ok(case)
    }
}

impl ScriptStep {
    fn case(&self, offer: &Sendable, u: &mut Unstructured) -> Result<Case, String> {
        if u.percent(TOOLLESS_PERCENT)
            && let Some(family) = u.pick(&offer.toolless)
        {
            return Ok(family.random(u));
        }
        let tool = u.pick(&offer.tools).ok_or("the server lists no tool")?;
        let Some(generator) = offer.era.generator(tool) else {
            let reason = offer.era.left_out.get(tool).map_or("", String::as_str);
            return Err(format!("tool {tool} is not called: {reason}"));
        };
        let miss = u.percent(NEAR_MISS_PERCENT).then(|| generator.near_miss(u));
        let mut arguments = (miss.flatten()).map_or_else(|| generator.valid(u), |miss| miss.value);
        if let Some((place, word)) = &self.word {
            let mut places = Vec::new();
            find_strings(&mut arguments, "", word, &mut places);
            if let Some(place) = usize::from(*place).checked_rem(places.len()) {
                places[place].clone_from(word);
            }
        }
        let call = Step::call(tool, shorthand::literal(arguments));
        Ok(Case::new(offer.era.oracle.catalog.revision, [call]))
    }
}

fn split_at_mark<'a>(bytes: &'a [u8], mark: &[u8]) -> (&'a [u8], Option<&'a [u8]>) {
    match memmem::find(bytes, mark) {
        Some(at) => (&bytes[..at], Some(&bytes[at + mark.len()..])),
        None => (bytes, None),
    }
}

/// Collects the strings in the member `name` for which `word` would be a harmless substitute.
fn find_strings<'a>(value: &'a mut Value, name: &str, word: &str, found: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) if is_harmless_as(word, name) => found.push(text),
        Value::Array(items) => {
            (items.iter_mut()).for_each(|item| find_strings(item, name, word, found))
        }
        Value::Object(members) => {
            (members.iter_mut()).for_each(|(name, member)| find_strings(member, name, word, found))
        }
        _ => {}
    }
}
