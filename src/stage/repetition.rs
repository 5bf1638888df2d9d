//! Repetitive texts, which make a pattern backtrack.

use std::collections::HashSet;

use super::canaries::spots_of;
use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::check::Rigour;
use crate::exec::{Halt, Placement};
use crate::generate::choices::Choose;
use crate::generate::guided::probes::Spot;
use crate::oracle::slowdown::{SLOW, slowest};
use crate::protocol::catalog::Tool;
use crate::protocol::rules::{self, Kind};
use crate::settings::Part;

pub struct RepetitiveTexts {
    /// The owners of the texts that are yet to be listed.
    unlisted: Vec<Option<Tool>>,
    spots: Vec<Spot>,
    part: Part,
    /// How far it has come among the pairs of a spot and a text. After the last it takes any.
    next: usize,
    /// One stall says enough of a tool, and each costs seconds.
    stalled: HashSet<String>,
}

impl RepetitiveTexts {
    pub fn new(owners: Vec<Option<Tool>>, part: Part) -> Self {
        Self {
            unlisted: owners,
            spots: Vec::new(),
            part,
            next: part.index,
            stalled: HashSet::new(),
        }
    }

    fn has_pairs_left(&self) -> bool {
        !self.unlisted.is_empty() || self.next < self.spots.len() * Spot::REPETITIVE_TEXTS
    }
}

impl Stage for RepetitiveTexts {
    fn work(&self) -> Work {
        Work::RepetitiveTexts {
            is_early: self.has_pairs_left(),
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        self.spots.extend(
            self.unlisted
                .drain(..)
                .flat_map(|tool| spots_of(tool.as_ref(), search)),
        );
        if self.spots.is_empty() {
            return Ok(Turn::Done);
        }
        let (knowledge, count) = (&search.feedback.knowledge, self.spots.len());
        let drawn = loop {
            let is_in_order = self.has_pairs_left();
            let drawn = search.entropy.draw(|u| {
                let pair = if is_in_order {
                    self.next
                } else {
                    u.below(count * Spot::REPETITIVE_TEXTS)
                };
                let spot = Some(&self.spots[pair % count])
                    .filter(|spot| !self.stalled.contains(spot.owner()))?;
                let text = spot.repetitive_text(knowledge, pair / count)?;
                Some((spot.owner().to_owned(), spot.probe(knowledge, &text, u)))
            });
            self.next = self.next.saturating_add(self.part.count);
            if drawn.is_some() || !is_in_order {
                break drawn;
            }
        };
        let Some((owner, steps)) = drawn else {
            return Ok(Turn::Idle);
        };
        let case = search.case(steps);
        let mut trial = search.evaluate(case.clone(), Placement::Search)?;
        let waited = trial
            .as_ref()
            .filter(|one| one.fatal_violation().is_none())
            .and_then(|one| slowest(one.transcript()));
        if waited.is_some_and(|sent| sent.waited >= SLOW * 2) {
            trial = search.experiment(&rules::TIME_IN_PROPORTION, &case, Rigour::Full)?;
        }
        let is_stall = |kind| matches!(kind, Kind::Hang | Kind::Crash | Kind::Resource);
        if trial.is_none_or(|trial| trial.judgement.faults().any(|fault| is_stall(fault.kind))) {
            self.stalled.insert(owner);
        }
        Ok(Turn::Worked)
    }
}
