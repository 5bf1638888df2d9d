//! The cases that one process has seen, for when the last alone does not explain a failure.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::case::answer::Answer;
use crate::case::{Case, Step};
use crate::protocol::revision::Revision;

/// A history is two stretches, and forgets the older when the newer has so many calls or bytes.
const LONGEST_STRETCH: usize = 48_000;
const HEAVIEST_STRETCH: usize = 6 << 20;
/// The server takes memory for such a case, and that says nothing about leaks.
const HEAVY: usize = 32 << 10;
/// Limits on the cases that share a text with another: their number, and the weight of each.
const MOST_RELATED: usize = 32;
const RELATED_OF_TOOL: usize = 2;
const HEAVIEST_RELATED: usize = 16 << 10;

/// A clone costs nothing, and stays as it is while the process goes on.
#[derive(Clone, Default)]
pub struct History {
    stretches: [Option<Arc<Node>>; 2],
    /// Of the newer stretch.
    length: usize,
    bytes: usize,
    position: usize,
    heavy_until: usize,
}

struct Node {
    entry: Entry,
    previous: Option<Arc<Node>>,
}

enum Entry {
    Whole(Arc<Case>),
    /// The params of each call. As text they take a tenth of the memory.
    Batch(Revision, Vec<u8>, Option<Arc<[Answer]>>),
}

impl History {
    pub fn push(&mut self, case: &Arc<Case>) {
        if self.is_stretch_full() {
            self.stretches = [None, self.stretches[0].take()];
            (self.length, self.bytes) = (0, 0);
        }
        let calls = case.batched_calls();
        let params = calls.map(|calls| Vec::from_iter(calls.iter().map(Step::payload)));
        let (entry, bytes) = match params.and_then(|params| serde_json::to_vec(&params).ok()) {
            Some(packed) => {
                let (bytes, answers) = (packed.len(), case.steps[0].delivery.upstream.clone());
                (Entry::Batch(case.revision, packed, answers), bytes)
            }
            None => (Entry::Whole(case.clone()), case.footprint()),
        };
        let count = calls.map_or(1, <[Step]>::len);
        self.position += count;
        self.length += count.max(case.steps.len());
        self.bytes += bytes;
        if calls.is_none() && case.size().1 >= HEAVY {
            // A shorthand holds little, and still takes long to send again.
            self.bytes += HEAVY;
            self.heavy_until = self.position;
        }
        let previous = self.stretches[0].take();
        self.stretches[0] = Some(Arc::new(Node { entry, previous }));
    }

    fn is_stretch_full(&self) -> bool {
        self.length >= LONGEST_STRETCH || self.bytes > HEAVIEST_STRETCH
    }

    /// Whether the next case makes it forget its oldest ones.
    pub fn is_full(&self) -> bool {
        self.stretches[1].is_some() && self.is_stretch_full()
    }

    /// How many cases the process has seen, with each call of a batch as one.
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn was_light_since(&self, position: usize) -> bool {
        self.heavy_until <= position
    }

    /// Of the cases before the newest, each tool's first that share a text with `case`, such as the name of a file.
    pub fn related_to(&self, case: &Case) -> Vec<Case> {
        let (texts, mut counts) = (case.texts(), HashMap::<_, usize>::new());
        let is_related = |other: &Case| {
            let mut own = other.texts().into_iter();
            other.size().1 < HEAVIEST_RELATED
                && own.any(|text| !text.is_empty() && texts.contains(&text))
        };
        let mut cases = Vec::from_iter(self.newest_first().skip(1).filter(is_related));
        cases.reverse();
        cases.retain(|case| {
            let count = counts
                .entry(case.last_tool().map(String::from))
                .or_default();
            *count += 1;
            *count <= RELATED_OF_TOOL
        });
        cases.truncate(MOST_RELATED);
        cases
    }

    /// As they were played, a batch as one case.
    pub fn newest_first(&self) -> impl Iterator<Item = Case> {
        let stretches = self.stretches.iter();
        let nodes = stretches.flat_map(|newest| {
            std::iter::successors(newest.as_deref(), |node| node.previous.as_deref())
        });
        nodes.filter_map(|node| match &node.entry {
            Entry::Whole(case) => Some(Case::clone(case)),
            Entry::Batch(revision, packed, answers) => {
                let all: Vec<Value> = serde_json::from_slice(packed).ok()?;
                let calls = all
                    .into_iter()
                    .map(|params| Step::request("tools/call", params));
                Some(Case::batch(*revision, calls.collect(), answers.clone()))
            }
        })
    }

    /// The last `most` of the cases from `position` on, in order, with batches taken apart.
    pub fn since(&self, position: usize, most: usize) -> Vec<Case> {
        let apart = |case: Case| match case.batched_calls() {
            Some(calls) => calls.iter().rev().map(|call| case.alone(call)).collect(),
            None => vec![case],
        };
        let count = self.position.saturating_sub(position).min(most);
        let mut cases: Vec<_> = self.newest_first().flat_map(apart).take(count).collect();
        cases.reverse();
        cases
    }
}

/// One node at a time: a long list would overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        while let Some(mut previous) = self.previous.take().and_then(Arc::into_inner) {
            self.previous = previous.previous.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::case::shorthand;

    fn history_of(cases: impl IntoIterator<Item = Case>) -> History {
        let mut history = History::default();
        cases
            .into_iter()
            .for_each(|case| history.push(&case.into()));
        history
    }

    fn alone(step: Step) -> Case {
        Case::new(Revision::Jul2026, [step])
    }

    #[test]
    fn cases_come_back_whole_and_in_order() {
        let deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
        let awkward = Step::call("add", json!({"b": 0.1, "a": u64::MAX, "c": "\0é"}));
        let calls = vec![awkward, Step::call("add", json!({}))];
        let cases = [
            alone(Step::raw(shorthand::repeat("a", 9))),
            alone(Step::call("add", json!({})).with_id(Value::Null)),
            Case::batch(Revision::Jul2026, vec![Step::call("add", deep); 2], None),
            Case::batch(Revision::Jul2026, calls.clone(), None),
            alone(Step::request("tools/call", Some(Value::Null))),
        ];
        let history = history_of(cases.clone());
        assert!(history.newest_first().eq(cases.iter().rev().cloned()));
        assert_eq!(
            history.since(4, 9),
            [alone(calls[1].clone()), cases[4].clone()]
        );
    }

    #[test]
    fn what_a_case_holds_fills_it_and_not_what_it_sends() {
        let call = |text| alone(Step::call("say", json!({"text": text})));
        assert!(!history_of(vec![call(shorthand::repeat("a", 1 << 20)); 12]).is_full());
        assert!(history_of(vec![call("a".repeat(1 << 20).into()); 12]).is_full());
    }

    #[test]
    fn a_long_one_forgets_its_oldest_cases() {
        let history =
            history_of((0..3 * LONGEST_STRETCH).map(|_| Case::new(Revision::Jul2026, [])));
        assert_eq!(history.newest_first().count(), 2 * LONGEST_STRETCH);
        assert_eq!(history.position(), 3 * LONGEST_STRETCH);
    }

    #[test]
    fn the_first_calls_with_a_shared_text_are_related_however_far_back() {
        let call = |tool, path: &str, count: u32| {
            let arguments = serde_json::json!({"path": path, "count": count});
            Case::new(Revision::Jul2026, [Step::call(tool, arguments)])
        };
        let writes = |path| (0..300).map(move |count| call("write", path, count));
        let suspect = call("read", "plan.txt", 0);
        let all = writes("other.txt").chain(writes("plan.txt"));
        let history = history_of(all.chain([suspect.clone()]));
        let expected = Vec::from_iter(writes("plan.txt").take(RELATED_OF_TOOL));
        assert_eq!(history.related_to(&suspect), expected);
    }
}
