//! The cases that showed a fault behind a guessed answer, which may be the guess's fault.

use std::collections::{HashMap, VecDeque};

use crate::case::{Case, Step};
use crate::finding::{Signature, Violation};

/// Another call may show the same fault for a better reason.
const MOST_TRIES: u32 = 3;
const MOST_SIGNATURES: usize = 2000;
const LONGEST_CASE: usize = 8;

#[derive(Default)]
pub struct Doubts {
    waiting: VecDeque<Vec<Step>>,
    tries: HashMap<Signature, u32>,
    /// Set while the stage that settles them plays its own cases.
    pub is_paused: bool,
}

impl Doubts {
    pub fn add(&mut self, case: &Case, doubted: &[Violation]) {
        for fault in doubted.iter().filter(|_| !self.is_paused) {
            let end = fault.step.map_or(case.steps.len(), |step| step + 1);
            let steps = case
                .steps
                .get(..end)
                .filter(|all| all.len() <= LONGEST_CASE);
            let Some(steps) = steps.filter(|_| self.tries.len() < MOST_SIGNATURES) else {
                continue;
            };
            let mut steps = steps.to_vec();
            // They get the guesses of the day when they are played again.
            for step in &mut steps {
                let own = step.upstream_answers().filter(|one| one.to.is_some());
                let own = Vec::from_iter(own.filter(|one| !one.is_success()).cloned());
                step.delivery.upstream = (!own.is_empty()).then(|| own.into());
            }
            let tries = self.tries.entry(fault.signature.clone()).or_default();
            if *tries < MOST_TRIES && !self.waiting.contains(&steps) {
                *tries += 1;
                self.waiting.push_back(steps);
            }
        }
    }

    pub fn take(&mut self) -> Option<Vec<Step>> {
        self.waiting.pop_front()
    }

    /// They have gone to triage.
    pub fn settle(&mut self, faults: &[Violation]) {
        let all = faults.iter().map(|one| (one.signature.clone(), u32::MAX));
        self.tries.extend(all);
    }

    pub fn is_settled(&self, fault: &Violation) -> bool {
        self.tries.get(&fault.signature) == Some(&u32::MAX)
    }
}
