//! What was stored comes back as it was, and so does what an update or an edit has put in.

use serde_json::Value;

use super::changes::bare_update;
use super::prover::{Prover, mark, tool_of, with_argument};
use super::record::{NEW, Record, Store, local_tools};
use super::roles::{self, ends_in, has_word, is_content, wording};
use crate::case::Step;
use crate::case::property::quoted;
use crate::exec::Halt;
use crate::generate::claim::Claim;
use crate::generate::guided::{KnownTool, PayloadLeaf, is_reader, places};
use crate::protocol::rules;

/// None has a capital or white space at an end, so trimming and lower-casing change nothing.
const PLAIN: &str = "some plain words, and more.";
const AWKWARD: [&str; 7] = [
    "$&",
    "$$",
    r"c:\new",
    r"a\\b",
    "100% %41 %s",
    r#"it's "so""#,
    "привет 日本語 🙂",
];
pub const LONG_NUMBER: u64 = 1_234_567_890_123_456_789;
/// Those of its digits that are left when it has been a float, however that is written.
pub const KEPT_DIGITS: &str = "234567890123456";
const MOST_EDITORS: usize = 3;

wording!(
    may_transform,
    r"saniti[sz]\w*|escap\w*|slug\w*|strip\w*|normali[sz]\w*|render\w*|expand\w*|ascii|template"
);
wording!(
    takes_pattern,
    r"regexp?|regular expressions?|back-?references?|capture groups?"
);
wording!(takes_plain_text, r"plain text|literal\w*|exact\w*|verbatim");

/// One way to put a text into a record.
struct Entry {
    record: Record,
    /// Nothing if that is the call that makes the record.
    call: Option<Step>,
    place: PayloadLeaf,
}

impl Entry {
    fn tool(&self) -> &str {
        tool_of(self.call.as_ref().unwrap_or(self.record.call()))
    }

    fn case(&self, prover: &Prover, store: &Store, value: Value) -> Option<(Vec<Step>, Claim)> {
        let (knowledge, expected) = (prover.knowledge(), quoted(value.clone()));
        let call = self
            .place
            .with(self.call.as_ref().unwrap_or(self.record.call()), value);
        knowledge
            .allows_after(&self.record.steps, &call)
            .then_some(())?;
        let (record, edit) = match self.call {
            Some(_) => (self.record.clone(), Some(call.named("edit"))),
            None => (self.record.with_call(call), None),
        };
        let read = record.read(knowledge, &store.readers[0].way, "read")?;
        let deed = format!("does not store {} as it was sent", self.place.name);
        let holds = format!("shows(read, {expected})");
        let claim = Claim::new(&rules::STORED_COMES_BACK, self.tool(), &deed, holds);
        let (claim, got) = match expected.contains(KEPT_DIGITS) {
            true => (
                claim.given(format!("shows(read, '{KEPT_DIGITS}')")),
                format!("record(read, '{KEPT_DIGITS}') or read.text"),
            ),
            false => {
                let got = format!("between(read, '{}', '{}')", mark(NEW), mark(NEW + 1));
                (claim.given(format!("{got} is not none")), got)
            }
        };
        let claim = claim.about(&self.place.name).evidence(expected, got);
        Some((record.and(edit.into_iter().chain([read])), claim))
    }

    fn try_text(
        &self,
        prover: &mut Prover,
        store: &Store,
        text: &str,
        is_reported: bool,
    ) -> Result<Option<bool>, Halt> {
        let value = format!("{} {text} {}", mark(NEW), mark(NEW + 1));
        match self.case(prover, store, value.into()) {
            Some((steps, claim)) if is_reported => prover.test(steps, claim),
            Some((steps, claim)) => prover.ask(steps, claim),
            None => Ok(None),
        }
    }

    /// Whether every text came back. Nothing if not even a plain one does, or the tool says that it changes texts.
    fn examine(&self, prover: &mut Prover, store: &Store) -> Result<Option<bool>, Halt> {
        let known = prover.knowledge().of(self.tool());
        let says = |it: &KnownTool| {
            may_transform(it.description()) || may_transform(it.description_of(&self.place.name))
        };
        if known.is_none_or(says) || self.try_text(prover, store, PLAIN, false)? != Some(true) {
            return Ok(None);
        } else if self.try_text(prover, store, &AWKWARD.join(" "), false)? != Some(true) {
            for text in AWKWARD {
                if self.try_text(prover, store, text, true)? == Some(false) {
                    return Ok(Some(false));
                }
            }
        }
        match self.case(prover, store, LONG_NUMBER.to_string().into()) {
            Some((steps, claim)) => Ok(Some(prover.test(steps, claim)? != Some(false))),
            None => Ok(Some(true)),
        }
    }
}

pub fn examine(prover: &mut Prover, store: &Store) -> Result<(), Halt> {
    let shown = store.readers[0].shown.iter();
    for text in shown.filter(|text| is_content(&text.place.name)) {
        let entry = |call, place| Entry {
            record: store.record.clone(),
            call,
            place,
        };
        // If the record is mangled as it is made or read, no later call is to blame.
        if entry(None, text.place.clone()).examine(prover, store)? != Some(true) {
            continue;
        }
        for (call, place) in later_writes(prover, store, &text.place.name, text.index) {
            entry(Some(call), place).examine(prover, store)?;
        }
    }
    long_numbers(prover, store)
}

/// JavaScript rounds such a number as it reads the request, so only its schema could have said no.
fn long_numbers(prover: &mut Prover, store: &Store) -> Result<(), Halt> {
    let known = prover.knowledge().of(&store.tool);
    let numbers = known.into_iter().flat_map(KnownTool::arguments);
    let numbers =
        numbers.filter(|(name, schema)| schema["type"] == "integer" && ends_in(name, &["id"]));
    for name in Vec::from_iter(numbers.map(|it| it.0.clone())) {
        let call = with_argument(store.record.call(), &name, Value::from(1));
        let place = places(&call).into_iter().find(|place| place.name == name);
        let entry = place.map(|place| Entry {
            record: store.record.with_call(call),
            call: None,
            place,
        });
        if let Some((steps, claim)) =
            entry.and_then(|it| it.case(prover, store, LONG_NUMBER.into()))
        {
            prover.test(steps, claim.certain_if(false))?;
        }
    }
    Ok(())
}

/// The calls that put a new text in the place of the one with this name and mark, and where each takes it.
fn later_writes(
    prover: &Prover,
    store: &Store,
    name: &str,
    index: usize,
) -> Vec<(Step, PayloadLeaf)> {
    let knowledge = prover.knowledge();
    let Some(creator) = knowledge.of(&store.tool) else {
        return Vec::new();
    };
    let write = |known: &KnownTool| {
        let call = store.record.linked(knowledge, &known.tool.name)?;
        let named = |cues: &[&str]| {
            let mut all = places(&call).into_iter().filter(|it| it.is_text);
            all.find(|it| has_word(&it.name, cues) && !ends_in(&it.name, &["name", "path", "id"]))
        };
        if let Some((old, new)) =
            named(&["old", "find", "search"]).zip(named(&["new", "replace", "replacement"]))
        {
            let words = [
                known.description(),
                known.description_of(&old.name),
                known.description_of(&new.name),
            ]
            .join(" ");
            let is_plain = takes_plain_text(&words) || !takes_pattern(&words);
            return is_plain.then(|| (old.with(&call, mark(index).into()), new));
        }
        let has_field = known.arguments().any(|it| it.0 == name);
        let is_update = has_field
            && roles::updates(known)
            && roles::are_about_one_thing(knowledge, creator, known);
        let call = with_argument(&bare_update(known, &call), name, Value::from(""));
        let place = places(&call).into_iter().find(|it| it.name == name);
        place.filter(|_| is_update).map(|place| (call, place))
    };
    let writers = local_tools(prover, creator).into_iter();
    let writers = writers.filter(|it| !is_reader(it) && it.tool.name != store.tool);
    writers.filter_map(write).take(MOST_EDITORS).collect()
}
