//! Calls in a row, and calls that are disturbed while they run.

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::case::Step;
use crate::exec::{Halt, Placement};
use crate::generate::guided::{sequences, timing};

/// For each tool, so many cases count as early.
const EARLY_CASES: usize = 100;
const EARLY_DISTURBANCES: usize = 40;

/// The life of an object, a write and its reads, or a store filled up.
pub struct Sequences {
    pub tools: usize,
    pub played: usize,
}

/// Calls that are cancelled, crowded or cut off.
#[derive(Default)]
pub struct Disturbances {
    played: usize,
}

fn play(search: &mut Search, steps: Option<Vec<Step>>, played: &mut usize) -> Result<Turn, Halt> {
    let Some(steps) = steps else {
        return Ok(Turn::Idle);
    };
    *played += 1;
    search
        .evaluate(search.case(steps), Placement::Search)
        .map(|_| Turn::Worked)
}

impl Stage for Sequences {
    fn work(&self) -> Work {
        Work::Sequences {
            is_early: self.played < EARLY_CASES * self.tools,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let steps = search
            .entropy
            .draw(|u| search.feedback.draw_steps(u, sequences::random));
        play(search, steps, &mut self.played)
    }
}

impl Stage for Disturbances {
    fn work(&self) -> Work {
        Work::Disturbances {
            is_early: self.played < EARLY_DISTURBANCES,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let (feedback, revision) = (&search.feedback, search.era().revision());
        let steps = search.entropy.draw(|u| {
            feedback.draw_steps(u, |knowledge, u| {
                timing::disturbance(knowledge, revision, u)
            })
        });
        play(search, steps, &mut self.played)
    }
}
