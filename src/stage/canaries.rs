//! Canaries in each text of one tool, or of the prompts and resources: the most telling of each kind first.

use std::rc::Rc;

use super::search::Search;
use super::share::Share;
use super::work::{Stage, Turn, Work};
use crate::check::Trial;
use crate::exec::{Halt, Placement};
use crate::generate::choices::Choose;
use crate::generate::guided::probes::{Payloads, Spot};
use crate::protocol::catalog::Tool;
use crate::settings::Part;

/// So many canaries of each kind belong to the first pass, unless that is made in groups.
const FIRST_RANKS: usize = 2;

pub struct CanaryProbes {
    /// Nothing for the texts that belong to no tool.
    tool: Option<Tool>,
    payloads: Rc<Payloads>,
    part: Part,
    /// Listed at its first turn.
    spots: Option<Vec<Spot>>,
    /// On a large server the first pass has one canary of each kind, in several texts of a call at once.
    is_in_groups: bool,
    has_had_groups: bool,
    /// The indices of the spots that get a canary together.
    groups: Vec<Vec<usize>>,
    /// The rank that is being sent, and how far that has come among the pairs of a group and a kind.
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
    pub fn new(tool: Option<Tool>, payloads: Rc<Payloads>, share: &Share) -> Self {
        Self {
            part: tool.as_ref().map_or(share.of_server, |_| share.of_tool),
            tool,
            payloads,
            spots: None,
            is_in_groups: share.has_many_tools,
            has_had_groups: share.has_many_tools,
            groups: Vec::new(),
            rank: 0,
            next: 0,
            has_working_call: false,
        }
    }

    fn start_over(&mut self, search: &Search) {
        let spots = self.spots.as_deref().unwrap_or_default();
        (self.rank, self.next) = (0, 0);
        self.groups = match self.is_in_groups {
            true => Spot::groups(spots, &search.feedback.knowledge),
            false => (0..spots.len()).map(|spot| vec![spot]).collect(),
        };
    }

    /// The next group and kind that have a canary of the present rank, or of a later one.
    fn advance(&mut self, search: &Search) -> Option<(usize, usize)> {
        while self.rank < self.payloads.ranks() {
            while self.next < self.groups.len() * Payloads::KINDS {
                let (group, kind) = (self.next / Payloads::KINDS, self.next % Payloads::KINDS);
                self.next += 1;
                let first = &self.spots.as_deref()?[self.groups[group][0]];
                if self.part.has(group + kind + self.rank)
                    && first.canary(&self.payloads, kind, self.rank).is_some()
                {
                    return Some((group, kind));
                }
            }
            (self.rank, self.next) = (self.rank + 1, 0);
            if std::mem::take(&mut self.is_in_groups) {
                self.start_over(search);
            }
        }
        None
    }

    /// A text that the tool refuses keeps the others from being used, so the halves go apart from now on.
    fn split_if_refused(&mut self, group: usize, trial: &Trial) {
        let is_refused = !trial.has_succeeded() && trial.transcript().upstream.is_empty();
        let members = &mut self.groups[group];
        if is_refused && self.has_working_call && members.len() > 1 {
            let second = members.split_off(members.len() / 2);
            self.groups.push(second);
            self.next -= 1;
        }
    }
}

impl Stage for CanaryProbes {
    fn tool(&self) -> Option<&str> {
        self.tool.as_ref().map(|tool| &*tool.name)
    }

    fn work(&self) -> Work {
        match self.rank {
            ..FIRST_RANKS if self.is_in_groups || !self.has_had_groups => Work::FirstCanaries,
            rank if rank < self.payloads.ranks() => Work::Canaries {
                is_early: rank < FIRST_RANKS,
            },
            _ => Work::RandomCanaries,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let is_first = self.spots.is_none();
        let listed = || spots_of(self.tool.as_ref(), search);
        if self.spots.get_or_insert_with(listed).is_empty() {
            return Ok(Turn::Done);
        }
        let knowledge = &search.feedback.knowledge;
        // The canaries so far went with calls that the tool refused anyway.
        let is_working = (self.tool.iter()).any(|tool| knowledge.has_working_call(&tool.name));
        if (is_working && !std::mem::replace(&mut self.has_working_call, true)) || is_first {
            self.start_over(search);
        }
        let (due, spots) = (
            self.advance(search),
            self.spots.as_deref().unwrap_or_default(),
        );
        let steps = search.entropy.draw(|u| {
            let (group, kind, rank) = match due {
                Some((group, kind)) => (group, kind, self.rank),
                None => (
                    u.below(self.groups.len()),
                    u.below(Payloads::KINDS),
                    u.below(self.payloads.ranks()),
                ),
            };
            let members = Vec::from_iter(self.groups[group].iter().map(|spot| &spots[*spot]));
            let canary = members[0].canary(&self.payloads, kind, rank)?;
            Some(members[0].probe_with(&members[1..], knowledge, canary, u))
        });
        let Some(steps) = steps else {
            return Ok(Turn::Idle);
        };
        let trial = search.evaluate(search.case(steps), Placement::Search)?;
        if let Some(((group, _), trial)) = due.zip(trial) {
            self.split_if_refused(group, &trial);
        }
        Ok(Turn::Worked)
    }
}
