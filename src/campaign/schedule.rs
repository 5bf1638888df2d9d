//! Shares the effort among the sources of cases.
//!
//! The source that has cost the least for its share goes next. So a slow tool, or one that keeps
//! crashing the server, gets its part of the time and no more.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::board::Part;
use crate::case::Case;
use crate::generate::Source;
use crate::generate::choices::{Choose, Entropy};

/// A source that still has boundaries to try is charged this much less, so they come first.
const BOUNDARY_DISCOUNT: f64 = 40.0;
const KEPT_SUCCESSES: usize = 32;
const MUTATION_PERCENT: u8 = 25;

struct Arm {
    source: Box<dyn Source>,
    /// Made at the first turn: a server may list thousands of tools.
    boundaries: Option<std::vec::IntoIter<Case>>,
    successes: Vec<Case>,
    next_success: usize,
}

impl Arm {
    fn has_boundaries(&self) -> bool {
        self.boundaries
            .as_ref()
            .is_none_or(|boundaries| boundaries.len() > 0)
    }
}

/// The right to play one case. It is handed back with what the case cost.
pub struct Turn {
    pub case: Case,
    arm: usize,
    spent: u64,
    is_boundary: bool,
}

pub struct Schedule {
    arms: Vec<Arm>,
    /// What each arm has cost for its share, and its index.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    entropy: Entropy,
    with_boundaries: usize,
    /// How often a turn is random although boundaries are left.
    early_random_percent: u8,
    part: Part,
}

impl Schedule {
    pub fn new(sources: Vec<Box<dyn Source>>, seed: u64) -> Self {
        let arm = |source| Arm {
            source,
            boundaries: None,
            successes: Vec::new(),
            next_success: 0,
        };
        let arms: Vec<_> = sources.into_iter().map(arm).collect();
        let queue = (0..arms.len()).map(|index| Reverse((0, index))).collect();
        Self {
            with_boundaries: arms.len(),
            arms,
            queue,
            entropy: Entropy::new(seed),
            early_random_percent: 0,
            part: Part::default(),
        }
    }

    /// Gives half of the turns to random cases from the start, if `is_brief`.
    pub fn brief_if(mut self, is_brief: bool) -> Self {
        self.early_random_percent = if is_brief { 50 } else { 0 };
        self
    }

    /// Leaves the other parts' boundaries to other jobs.
    pub fn taking(self, part: Part) -> Self {
        Self { part, ..self }
    }

    pub fn has_boundaries(&self) -> bool {
        self.with_boundaries > 0
    }

    pub fn next(&mut self) -> Option<Turn> {
        let Reverse((spent, index)) = self.queue.pop()?;
        let arm = &mut self.arms[index];
        let had_boundaries = arm.has_boundaries();
        let boundaries = arm
            .boundaries
            .get_or_insert_with(|| self.part.boundaries(arm.source.boundaries()).into_iter());
        let percent = self.early_random_percent;
        let is_random = percent > 0 && self.entropy.draw(|u| u.percent(percent));
        let boundary = if is_random { None } else { boundaries.next() };
        self.with_boundaries -= usize::from(had_boundaries && !arm.has_boundaries());
        let is_boundary = boundary.is_some();
        let case = boundary.unwrap_or_else(|| {
            self.entropy.draw(|u| {
                match u
                    .pick(&arm.successes)
                    .filter(|_| u.percent(MUTATION_PERCENT))
                {
                    Some(succeeded) => arm.source.mutate(succeeded, u),
                    None => arm.source.random(u),
                }
            })
        });
        Some(Turn {
            case,
            arm: index,
            spent,
            is_boundary,
        })
    }

    /// Ends a turn that cost so many microseconds. A case that succeeded is kept for mutation.
    pub fn settle(&mut self, turn: Turn, cost: f64, has_succeeded: bool) {
        let arm = &mut self.arms[turn.arm];
        let discount = if turn.is_boundary && self.early_random_percent == 0 {
            BOUNDARY_DISCOUNT
        } else {
            1.0
        };
        let charge = (cost * 100.0 / arm.source.share() / discount).ceil() as u64;
        self.queue.push(Reverse((
            turn.spent.saturating_add(charge.max(1)),
            turn.arm,
        )));
        if has_succeeded && turn.case.size().1 < 4096 {
            if arm.successes.len() < KEPT_SUCCESSES {
                arm.successes.push(turn.case);
            } else {
                arm.successes[arm.next_success % KEPT_SUCCESSES] = turn.case;
            }
            arm.next_success += 1;
        }
    }
}
