//! The best case so far, and the one way in which a pass tries a change to it.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::case::{Case, Step, shorthand};
use crate::generate::value::Generator;

const LONGEST_UNFOLDED_RUN: usize = 3;

/// Says whether a case still fails, or nothing to end the search.
pub type Test<'a> = &'a mut dyn FnMut(&Case) -> Option<bool>;

/// Gives the generator of a tool's arguments, and with it their schema.
pub type GeneratorLookup<'a> = &'a dyn Fn(&str) -> Option<&'a Generator>;

pub struct Shrinker<'a> {
    pub best: Case,
    pub generators: GeneratorLookup<'a>,
    test: Test<'a>,
    tried: HashSet<u64>,
    pub gains: usize,
    pub is_stopped: bool,
}

impl<'a> Shrinker<'a> {
    pub fn new(case: Case, generators: GeneratorLookup<'a>, test: Test<'a>) -> Self {
        Self {
            tried: HashSet::from([fingerprint(&case)]),
            best: case,
            generators,
            test,
            gains: 0,
            is_stopped: false,
        }
    }

    /// Tries the best case with `change` made to it, and keeps the change if it still fails.
    pub fn attempt(&mut self, change: impl FnOnce(&mut Case)) -> bool {
        if self.is_stopped {
            return false;
        }
        let mut candidate = self.best.clone();
        change(&mut candidate);
        if candidate.size() > self.best.size()
            || !self.best.has_properties_of(&candidate)
            || !self.tried.insert(fingerprint(&candidate))
        {
            return false;
        }
        let verdict = (self.test)(&candidate);
        self.is_stopped = verdict.is_none();
        if verdict == Some(true) {
            self.best = candidate;
            self.gains += 1;
        }
        verdict == Some(true)
    }

    /// As `attempt`, for the step of this index among the flat steps.
    pub fn attempt_step(&mut self, index: usize, change: impl FnOnce(&mut Step)) -> bool {
        let Some(old) = self.step(index).filter(|_| !self.is_stopped) else {
            return false;
        };
        let mut new = old.clone();
        change(&mut new);
        if !self.keeps_label(old, &new) {
            return false;
        }
        // A long run of one step changes as a whole: one at a time, each would cost a restart.
        let old = old.clone();
        let is_in_run =
            self.best.flat_steps().filter(|step| **step == old).count() > LONGEST_UNFOLDED_RUN;
        self.attempt(|case| {
            for (at, step) in case.flat_steps_mut().enumerate() {
                if at == index || (is_in_run && *step == old) {
                    *step = new.clone();
                }
            }
        })
    }

    /// The indices of the flat steps, without those that only repeat the one before in a long run.
    pub fn distinct_steps(&self) -> Vec<usize> {
        let steps: Vec<_> = self.best.flat_steps().collect();
        let mut start = 0;
        let runs = steps.chunk_by(|a, b| a == b).map(|run| {
            start += run.len();
            let distinct = if run.len() > LONGEST_UNFOLDED_RUN {
                1
            } else {
                run.len()
            };
            start - run.len()..start - run.len() + distinct
        });
        runs.flatten().collect()
    }

    pub fn step(&self, index: usize) -> Option<&Step> {
        self.best.flat_steps().nth(index)
    }

    /// A case that shows a fault with valid arguments would show another with invalid ones.
    pub fn keeps_label(&self, old: &Step, new: &Step) -> bool {
        let (Some((tool, old)), Some((_, new))) = (old.tool_call(), new.tool_call()) else {
            return true;
        };
        let Some(generator) = (self.generators)(tool) else {
            return true;
        };
        let broken = |arguments| -> Option<Vec<_>> {
            let violations = generator
                .schema()
                .violations(&shorthand::expand(arguments)?);
            Some(
                violations
                    .into_iter()
                    .map(|violation| violation.keyword)
                    .collect(),
            )
        };
        match (broken(old), broken(new)) {
            (Some(old), Some(new)) => {
                new.len() <= old.len() && new.iter().all(|keyword| old.contains(keyword))
            }
            _ => true,
        }
    }
}

fn fingerprint(case: &Case) -> u64 {
    let mut hasher = DefaultHasher::new();
    (
        case.open,
        serde_json::to_vec(&case.steps).unwrap_or_default(),
    )
        .hash(&mut hasher);
    hasher.finish()
}
