//! The cases that the running process has seen, for when the last alone does not explain a failure.

use std::ops::Range;

use crate::case::{Action, Case, Delivery, Step};
use crate::protocol::json::depth;
use crate::protocol::revision::Revision;

/// A process is replaced before its history gets too long to replay.
const LONGEST: usize = 20_000;
const HEAVIEST: usize = 8 << 20;
/// The server takes memory for such a case, and that says nothing about leaks.
const HEAVY: usize = 32 << 10;
/// Well within what the parser reads back.
const DEEPEST_PACKED: usize = 64;
const CALL: &str = "tools/call";

#[derive(Default)]
pub struct History {
    entries: Vec<Entry>,
    /// The params of plain tool calls, which are most cases. As text they take a tenth of the memory.
    packed: Vec<u8>,
    weight: usize,
    /// How many cases there were after the last heavy one.
    heavy_until: usize,
}

enum Entry {
    Call(Revision, Range<usize>),
    Whole(Case),
}

impl History {
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Self {
        let mut history = Self::default();
        cases.into_iter().for_each(|case| history.push(case));
        history
    }

    pub fn push(&mut self, case: &Case) {
        let weight = case.size().1;
        let entry = self
            .pack(case)
            .unwrap_or_else(|| Entry::Whole(case.clone()));
        self.entries.push(entry);
        if weight < HEAVY {
            self.weight += weight;
        } else {
            // A recipe sends much and holds little.
            self.weight += case.footprint().max(HEAVY);
            self.heavy_until = self.len();
        }
    }

    fn pack(&mut self, case: &Case) -> Option<Entry> {
        let [step] = &case.steps[..] else { return None };
        let Action::Request {
            method,
            params: Some(params),
            id: None,
        } = &step.action
        else {
            return None;
        };
        let is_plain = step.name.is_none() && step.delivery == Delivery::default();
        if !(case.open && is_plain && method == CALL && depth(params) < DEEPEST_PACKED) {
            return None;
        }
        let start = self.packed.len();
        serde_json::to_writer(&mut self.packed, params).ok()?;
        Some(Entry::Call(case.revision, start..self.packed.len()))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= LONGEST || self.weight > HEAVIEST
    }

    pub fn was_light_since(&self, index: usize) -> bool {
        self.heavy_until <= index
    }

    /// The cases from this index on.
    pub fn since(&self, index: usize) -> impl DoubleEndedIterator<Item = Case> {
        let entries = self.entries.get(index..).unwrap_or_default();
        entries.iter().filter_map(|entry| match entry {
            Entry::Whole(case) => Some(case.clone()),
            Entry::Call(revision, place) => {
                let params = serde_json::from_slice(&self.packed[place.clone()]).ok()?;
                Some(Case::new(*revision, [Step::request(CALL, Some(params))]))
            }
        })
    }

    pub fn last(&self) -> Option<Case> {
        self.since(0).next_back()
    }

    pub fn all(&self) -> Vec<Case> {
        self.since(0).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::case::recipe;

    #[test]
    fn cases_come_back_whole_and_in_order() {
        let deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
        let steps = [
            Step::call("add", json!({"b": 0.1, "a": u64::MAX, "c": "\0é"})),
            Step::raw(recipe::repeat("a", 9)),
            Step::call("add", json!({})).with_id(Value::Null),
            Step::call("add", deep),
            Step::request(CALL, Some(Value::Null)),
        ];
        let cases = steps.map(|step| Case::new(Revision::Jul2026, [step]));
        let history = History::of(&cases);
        assert_eq!(history.all(), cases);
        assert_eq!(history.since(3).collect::<Vec<_>>(), cases[3..]);
    }

    #[test]
    fn what_a_case_holds_fills_it_and_not_what_it_sends() {
        let call = |text| {
            Case::new(
                Revision::Jul2026,
                [Step::call("say", json!({"text": text}))],
            )
        };
        let (recipe, text) = (
            call(recipe::repeat("a", 1 << 20)),
            call("a".repeat(1 << 20).into()),
        );
        assert!(!History::of([&recipe; 9]).is_full());
        assert!(History::of([&text; 9]).is_full());
    }
}
