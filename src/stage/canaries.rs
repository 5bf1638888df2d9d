//! Canaries in each text of one tool, or of the prompts and resources: the most telling of each kind first.

use std::rc::Rc;

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::exec::{Halt, Placement};
use crate::generate::choices::Choose;
use crate::generate::guided::probes::{Payloads, Spot};
use crate::protocol::catalog::Tool;
use crate::settings::Part;

/// So many canaries of each kind belong to the first pass.
const FIRST_RANKS: usize = 2;

pub struct CanaryProbes {
    /// Nothing for the texts that belong to no tool.
    tool: Option<Tool>,
    payloads: Rc<Payloads>,
    part: Part,
    /// Listed at its first turn.
    spots: Option<Vec<Spot>>,
    /// The rank that is being sent, and how far that has come among the pairs of a spot and a kind.
    rank: usize,
    next: usize,
    has_working_call: bool,
}

/// The texts of `tool`, or with none those of the prompts and resources.
pub fn spots_of(tool: Option<&Tool>, search: &Search) -> Vec<Spot> {
    match tool {
        Some(tool) => {
            let is_unconfined = search.settings.unconfined.is_match(&tool.name);
            Spot::of_tool(&search.feedback.knowledge, tool, is_unconfined)
        }
        None => Spot::beside_tools(&search.eras[0].oracle.catalog),
    }
}

impl CanaryProbes {
    pub fn new(tool: Option<Tool>, payloads: Rc<Payloads>, part: Part) -> Self {
        Self {
            tool,
            payloads,
            part,
            spots: None,
            rank: 0,
            next: 0,
            has_working_call: false,
        }
    }

    /// The next spot and kind that have a canary of the present rank, or of a later one.
    fn advance(&mut self) -> Option<(usize, usize)> {
        let spots = self.spots.as_deref()?;
        while self.rank < self.payloads.ranks() {
            while self.next < spots.len() * Payloads::KINDS {
                let (spot, kind) = (self.next / Payloads::KINDS, self.next % Payloads::KINDS);
                self.next += 1;
                if self.part.has(spot + kind + self.rank)
                    && spots[spot]
                        .canary(&self.payloads, kind, self.rank)
                        .is_some()
                {
                    return Some((spot, kind));
                }
            }
            (self.rank, self.next) = (self.rank + 1, 0);
        }
        None
    }
}

impl Stage for CanaryProbes {
    fn work(&self) -> Work {
        match self.rank {
            ..FIRST_RANKS => Work::FirstCanaries,
            rank if rank < self.payloads.ranks() => Work::Canaries,
            _ => Work::RandomCanaries,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        if self
            .spots
            .get_or_insert_with(|| spots_of(self.tool.as_ref(), search))
            .is_empty()
        {
            return Ok(Turn::Done);
        }
        let knowledge = &search.feedback.knowledge;
        // The canaries so far went with calls that the tool refused anyway.
        let is_working = self
            .tool
            .as_ref()
            .is_some_and(|tool| knowledge.has_working_call(&tool.name));
        if is_working && !std::mem::replace(&mut self.has_working_call, true) {
            (self.rank, self.next) = (0, 0);
        }
        let (due, spots) = (self.advance(), self.spots.as_deref().unwrap_or_default());
        let steps = search.entropy.draw(|u| {
            let (spot, kind, rank) = match due {
                Some((spot, kind)) => (spot, kind, self.rank),
                None => (
                    u.below(spots.len()),
                    u.below(Payloads::KINDS),
                    u.below(self.payloads.ranks()),
                ),
            };
            let canary = spots[spot].canary(&self.payloads, kind, rank)?;
            Some(spots[spot].probe(knowledge, canary, u))
        });
        let Some(steps) = steps else {
            return Ok(Turn::Idle);
        };
        search.evaluate(search.case(steps), Placement::Search)?;
        Ok(Turn::Worked)
    }
}
