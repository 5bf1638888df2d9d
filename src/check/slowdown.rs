//! Times a case against itself with its repeated texts at half their length.

use std::time::Duration;

use super::runner::{Check, Profile, Rigour, Runner};
use super::trial::Trial;
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Case, Step};
use crate::exec::Halt;
use crate::oracle::slowdown::{SLOW, judge, slowest};

pub struct Slowdown;

impl Check for Slowdown {
    fn profile(&self) -> Profile {
        Profile {
            suits_forks: false,
            ..Profile::EXPERIMENT
        }
    }

    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt> {
        let mut halved = case.clone();
        for payload in halved.flat_steps_mut().filter_map(Step::payload_mut) {
            shorthand::bind(payload, &mut |part| match part {
                Shorthand::Repeat { unit, times } => {
                    shorthand::expand(&shorthand::repeat((*unit).clone(), times / 2))
                }
                _ => None,
            });
        }
        // Shrinking keeps a margin, so that the final case is slow on a faster machine too.
        let (rounds, least) = match runner.rigour {
            Rigour::Quick => (1, SLOW * 3),
            Rigour::Full => (3, SLOW),
        };
        let time = |trial: &Trial| {
            slowest(&trial.execution.transcript).map_or(Duration::ZERO, |sent| sent.waited)
        };
        let (mut whole, mut half) = (Duration::MAX, Duration::MAX);
        let mut trial = runner.fresh(&Case::new(case.revision, []))?;
        for _ in 0..rounds {
            half = half.min(time(&runner.again(&halved)?));
            trial = runner.again(case)?;
            whole = whole.min(time(&trial));
            if whole < least || !trial.execution.process.is_alive {
                return Ok(trial);
            }
        }
        let judgement = judge(&runner.era.oracle, &trial.execution.transcript, whole, half);
        trial.judgement.put_first(judgement);
        Ok(trial)
    }
}
