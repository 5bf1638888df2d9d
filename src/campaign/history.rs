//! The cases that the running process has seen, for when the last alone does not explain a failure.

use crate::case::{Case, Step};
use crate::protocol::json::depth;

/// A process is replaced before its history gets too long to replay.
const LONGEST: usize = 20_000;
const HEAVIEST: usize = 8 << 20;
/// At least so many of the last cases are at hand. Older ones wait as text, in a tenth of the memory.
const AT_HAND: usize = 2048;
const PACKED_AT_ONCE: usize = 128;
/// Well within what the parser reads back.
const DEEPEST_PACKED: usize = 64;
/// The server takes memory for such a case, and that says nothing about leaks.
const HEAVY: usize = 32 << 10;

#[derive(Default)]
pub struct History {
    old: Vec<Old>,
    recent: Vec<Case>,
    weight: usize,
    /// How many cases there were after the last heavy one.
    heavy_until: usize,
}

enum Old {
    /// The steps of a case that has the revision of the recent ones, and a session.
    Packed(Box<str>),
    Whole(Box<Case>),
}

impl Old {
    fn of(case: Case) -> Self {
        let is_shallow = |step: &Step| step.payload().is_none_or(|one| depth(one) < DEEPEST_PACKED);
        let is_ordinary = case.open && case.flat_steps().all(is_shallow);
        match is_ordinary.then(|| serde_json::to_string(&case.steps)) {
            Some(Ok(text)) => Self::Packed(text.as_str().into()),
            _ => Self::Whole(case.into()),
        }
    }
}

impl FromIterator<Case> for History {
    fn from_iter<I: IntoIterator<Item = Case>>(cases: I) -> Self {
        Self {
            recent: cases.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl History {
    pub fn push(&mut self, case: Case) {
        let weight = case.size().1;
        self.weight += weight.min(64 << 10);
        self.recent.push(case);
        if weight >= HEAVY {
            self.heavy_until = self.len();
        }
        if self.recent.len() >= AT_HAND + PACKED_AT_ONCE {
            let oldest = self.recent.drain(..PACKED_AT_ONCE);
            self.old.extend(oldest.map(Old::of));
        }
    }

    pub fn len(&self) -> usize {
        self.old.len() + self.recent.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= LONGEST || self.weight > HEAVIEST
    }

    pub fn last(&self) -> Option<&Case> {
        self.recent.last()
    }

    pub fn was_light_since(&self, index: usize) -> bool {
        self.heavy_until <= index
    }

    /// The cases from this index on, as far as they are at hand.
    pub fn since(&self, index: usize) -> &[Case] {
        let start = index.saturating_sub(self.old.len());
        self.recent.get(start..).unwrap_or_default()
    }

    pub fn all(&self) -> Vec<Case> {
        let unpack = |old: &Old| match old {
            Old::Whole(case) => Some(Case::clone(case)),
            Old::Packed(text) => {
                let steps: Vec<Step> = serde_json::from_str(text).ok()?;
                Some(Case::new(self.recent.first()?.revision, steps))
            }
        };
        let old = self.old.iter().filter_map(unpack);
        old.chain(self.recent.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::case::recipe;
    use crate::protocol::revision::Revision;

    #[test]
    fn a_long_history_comes_back_whole_and_in_order() {
        let deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
        let step = |number: usize| match number % 4 {
            0 => Step::call("add", json!({"a": number, "b": 0.1, "c": "\0é"})),
            1 => Step::raw(recipe::repeat("a", number)),
            2 => Step::request("ping", None).with_id(Value::Null),
            _ if number == 3 => Step::call("add", deep.clone()),
            _ => Step::request("ping", Some(Value::Null)),
        };
        let case = |number| Case::new(Revision::Jul2026, [step(number)]);
        let cases: Vec<_> = (0..2 * AT_HAND).map(case).collect();
        let mut history = History::default();
        cases.iter().for_each(|case| history.push(case.clone()));
        assert!(history.all() == cases);
        assert!(history.since(cases.len() - 5) == &cases[cases.len() - 5..]);
        assert!((AT_HAND..cases.len()).contains(&history.since(0).len()));
    }
}
