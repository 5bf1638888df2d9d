//! Cases made from the inputs that reached something new, here or elsewhere.

use std::sync::Arc;
use std::time::Duration;

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::case::Case;
use crate::exec::{Halt, Placement};
use crate::generate::choices::Choose;

const CASES_PER_TURN: usize = 256;
const TURN: Duration = Duration::from_millis(60);

/// The changes that get past a comparison, in order.
#[derive(Default)]
pub struct Sweeps {
    sees_code: bool,
    untried: Vec<Arc<Case>>,
}

/// Random changes.
#[derive(Default)]
pub struct Mutations {
    sees_code: bool,
}

/// The inputs of other jobs, shards and runs, as they are.
pub struct SharedInputs;

impl Stage for Sweeps {
    fn work(&self) -> Work {
        Work::Sweeps {
            sees_code: self.sees_code,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        self.sees_code = search.feedback.sees_code();
        let (revision, feedback) = (search.era().revision(), &mut search.feedback);
        let Some(coverage) = &feedback.coverage else {
            return Ok(Turn::Done);
        };
        let new = std::iter::from_fn(|| {
            feedback
                .pool
                .sweep(&feedback.knowledge, &coverage.dictionary)
        });
        let steps = self
            .untried
            .drain(..)
            .map(|case| case.steps.clone())
            .chain(new);
        let cases: Vec<_> = steps
            .take(CASES_PER_TURN)
            .map(|steps| Arc::new(Case::new(revision, steps)))
            .collect();
        if cases.is_empty() {
            return Ok(Turn::Idle);
        }
        let mut cases = cases.into_iter();
        self.untried = search.evaluate_all(&mut cases, TURN)?.untried;
        self.untried.extend(cases);
        // Each change is tried once, so what it reaches has to be read before anything ends the process.
        search.read_coverage(true).map(|()| Turn::Worked)
    }
}

impl Stage for Mutations {
    fn work(&self) -> Work {
        Work::Mutations {
            sees_code: self.sees_code,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        self.sees_code = search.feedback.sees_code();
        let (revision, feedback) = (search.era().revision(), &search.feedback);
        let Some(coverage) = &feedback.coverage else {
            return Ok(Turn::Done);
        };
        let mutate = |_| {
            search.entropy.draw(|u| {
                feedback
                    .pool
                    .mutate(&feedback.knowledge, &coverage.dictionary, u)
            })
        };
        let mut cases: Vec<_> = (0..CASES_PER_TURN)
            .map_while(mutate)
            .map(|steps| Case::new(revision, steps))
            .collect();
        if cases.is_empty() {
            return Ok(Turn::Idle);
        }
        // Calls of one tool go out together. Starting anywhere is fair to all if the turn ends early.
        cases.sort_by(|a, b| {
            (a.is_plain_call(), a.last_tool()).cmp(&(b.is_plain_call(), b.last_tool()))
        });
        let first = search.entropy.draw(|u| u.below(cases.len()));
        cases.rotate_left(first);
        search
            .evaluate_all(&mut cases.into_iter().map(Arc::new), TURN)
            .map(|_| Turn::Worked)
    }
}

impl Stage for SharedInputs {
    fn work(&self) -> Work {
        Work::SharedInputs
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let Some(input) = search.sink.take_shared_input() else {
            return Ok(Turn::Idle);
        };
        let case = search.case(input.steps);
        if search.era().objection(&case).is_none() {
            search.evaluate(case, Placement::Search)?;
        }
        Ok(Turn::Worked)
    }
}
