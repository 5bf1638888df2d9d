//! The check for faults that a probe sees inside the process.

use super::runner::{Check, OnePlay, Profile, Runner};
use super::trial::Trial;
use crate::case::Case;
use crate::exec::{Halt, Placement, Start};

/// One play, on a server with the probes wherever it was to go to one without.
pub struct ProbedPlay;

impl Check for ProbedPlay {
    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt> {
        let (start, placed): (_, fn(Start) -> Placement) = match runner.placement {
            Placement::Fresh(start) => (start, Placement::Fresh),
            Placement::Reuse(start) => (start, Placement::Reuse),
            Placement::Search | Placement::Beside => return OnePlay.run(runner, case),
        };
        if start == Start::Fork {
            let trial = OnePlay.run(runner, case)?;
            // With no fork to be had, it may have got a plain server.
            if trial.execution.is_watched {
                return Ok(trial);
            }
        }
        runner.placement = placed(Start::Probed);
        OnePlay.run(runner, case)
    }

    fn profile(&self) -> Profile {
        Profile {
            needs_probes: true,
            ..OnePlay.profile()
        }
    }
}
