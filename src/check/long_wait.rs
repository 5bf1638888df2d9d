//! Waits long enough to tell a call that gives an API up in the end from one that never does.

use std::time::Duration;

use super::runner::{Check, Profile, Rigour, Runner};
use super::trial::Trial;
use crate::case::Case;
use crate::exec::Halt;
use crate::oracle::upstream::judge_wait;
use crate::protocol::rules::{self, Trait};
use crate::session::Timing;

pub struct LongWait;

/// Two minutes with the usual settings, which is twice what common clients wait for a tool.
pub fn long_wait(timing: Timing) -> Duration {
    timing.start.saturating_mul(4)
}

impl Check for LongWait {
    fn profile(&self) -> Profile {
        Profile {
            suits_forks: false,
            ..Profile::EXPERIMENT
        }
    }

    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt> {
        // Each step of shrinking would take as long, for a case that is small already.
        if runner.rigour == Rigour::Quick {
            return runner.fresh(&Case::new(case.revision, []));
        }
        runner.timing.patience = long_wait(runner.timing);
        let mut trial = runner.fresh(case)?;
        trial
            .judgement
            .violations
            .retain(|one| !one.rule.is(Trait::LongWait));
        trial
            .judgement
            .tested
            .extend(rules::all().filter(|rule| rule.is(Trait::LongWait)));
        let judgement = judge_wait(&runner.era.oracle, trial.transcript(), true);
        trial.judgement.put_first(judgement);
        Ok(trial)
    }
}
