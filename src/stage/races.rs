//! Calls in flight together, which must give what some order of them gives.

use std::collections::HashSet;

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::case::Case;
use crate::check::{Rigour, orders};
use crate::exec::{Halt, Placement};
use crate::generate::guided::timing;
use crate::protocol::rules;
use crate::settings::Part;

const EARLY_OVERLAPS: usize = 40;

/// Each tool that may write against itself, once, on fresh servers.
pub struct FirstRaces {
    pub part: Part,
    pub raced: HashSet<String>,
}

/// Each tool that may write against itself, and then any group. Restarts are the cost of comparing
/// orders, so the running server has the first word.
#[derive(Default)]
pub struct ScreenedRaces {
    raced: HashSet<String>,
    has_raced_all: bool,
}

/// Two calls whose replies would show if they were mixed up.
#[derive(Default)]
pub struct Overlaps {
    played: usize,
}

fn compare_orders(search: &mut Search, case: &Case) -> Result<Turn, Halt> {
    search
        .experiment(&rules::CALLS_SERIALIZE, case, Rigour::Quick)
        .map(|_| Turn::Worked)
}

impl Stage for FirstRaces {
    fn work(&self) -> Work {
        Work::FirstRaces
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let knowledge = &search.feedback.knowledge;
        let mut racers = timing::racers(knowledge);
        let Some((_, tool)) =
            racers.find(|(index, tool)| self.part.has(*index) && !self.raced.contains(*tool))
        else {
            return Ok(Turn::Idle);
        };
        drop(racers);
        self.raced.insert(tool.into());
        match search
            .entropy
            .draw(|u| timing::race(knowledge, Some(tool), u))
        {
            Some(steps) => compare_orders(search, &search.case(steps)),
            None => Ok(Turn::Idle),
        }
    }
}

impl Stage for ScreenedRaces {
    fn work(&self) -> Work {
        Work::Races {
            is_early: !self.has_raced_all,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let feedback = &search.feedback;
        let mut racers = timing::racers(&feedback.knowledge).map(|(_, tool)| tool);
        let new = racers.find(|tool| self.raced.insert((*tool).into()));
        drop(racers);
        self.has_raced_all = new.is_none();
        let steps = search.entropy.draw(|u| match new {
            Some(_) => timing::race(&feedback.knowledge, new, u),
            None => feedback.draw_steps(u, |knowledge, u| timing::race(knowledge, None, u)),
        });
        let case = steps.map(|steps| search.case(steps));
        let Some((screening, case)) = case.as_ref().and_then(orders::screening).zip(case.as_ref())
        else {
            return Ok(Turn::Idle);
        };
        let mut together = None;
        for (play, order) in &screening.plays {
            let trial = search
                .evaluate(play.clone(), Placement::Search)?
                .filter(|trial| trial.fatal_violation().is_none());
            let effect = trial.and_then(|trial| screening.effect(trial.transcript(), order));
            if effect.is_none() || effect == together {
                return Ok(Turn::Worked);
            }
            together = together.or(effect);
        }
        compare_orders(search, case)
    }
}

impl Stage for Overlaps {
    fn work(&self) -> Work {
        Work::Overlaps {
            is_early: self.played < EARLY_OVERLAPS,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let catalog = &search.era().oracle.catalog;
        let has_sessions = catalog.transport.is_http() && !catalog.revision.is_stateless();
        let feedback = &search.feedback;
        let steps = search.entropy.draw(|u| {
            feedback.draw_steps(u, |knowledge, u| {
                timing::overlap(knowledge, has_sessions, u)
            })
        });
        let Some(steps) = steps else {
            return Ok(Turn::Idle);
        };
        self.played += 1;
        let case = search.case(steps);
        match search.evaluate(case.clone(), Placement::Search)? {
            Some(trial) if orders::is_mixed_up(&case, trial.transcript()) => {
                compare_orders(search, &case)
            }
            _ => Ok(Turn::Worked),
        }
    }
}
