//! What a check is, and the means that it gets.

use std::sync::Arc;
use std::time::Instant;

use super::era::Era;
use super::trial::Trial;
use crate::case::Case;
use crate::exec::{Executor, Halt, Mode, Placement, Start};
use crate::session::Timing;

/// One way to find out whether a case shows a fault.
pub trait Check {
    /// Starts from a fresh server. The trial is of the play that shows the most.
    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt>;

    fn profile(&self) -> Profile;

    /// Whether the last run has shown that a failure of its case proves nothing.
    fn is_inconclusive(&self) -> bool {
        false
    }
}

/// What triage has to know of a check.
#[derive(Clone, Copy)]
pub struct Profile {
    /// It repeats or varies the case itself, so nothing that came before the case matters.
    pub is_experiment: bool,
    /// How many runs it may take to see a fault again.
    pub attempts: usize,
    /// It neither looks at a process from outside nor times it.
    pub suits_forks: bool,
    pub needs_sandbox: bool,
    /// A probe tells of the fault, before the reply is sent.
    pub needs_probes: bool,
    /// It measures what a process holds, which takes seconds.
    pub measures_process: bool,
}

impl Profile {
    pub const EXPERIMENT: Self = Self {
        is_experiment: true,
        attempts: 1,
        suits_forks: true,
        needs_sandbox: false,
        needs_probes: false,
        measures_process: false,
    };
}

/// How sure a check has to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Rigour {
    /// Enough to suspect a fault, or to accept a step of shrinking.
    Quick,
    Full,
}

pub struct Runner<'a> {
    pub executor: &'a mut dyn Executor,
    pub era: &'a Era,
    pub timing: Timing,
    pub rigour: Rigour,
    /// Where a check's first play goes. Its later ones follow.
    pub placement: Placement,
    pub until: Option<Instant>,
    /// Sees every play, since any of them may set off another fault.
    pub listener: Option<&'a dyn Fn(&Trial)>,
}

impl<'a> Runner<'a> {
    /// For a verdict: in full, and on real starts with no probes.
    pub fn new(executor: &'a mut dyn Executor, era: &'a Era, timing: Timing) -> Self {
        Self {
            executor,
            era,
            timing,
            rigour: Rigour::Full,
            placement: Placement::Fresh(Start::Plain),
            until: None,
            listener: None,
        }
    }

    pub fn fresh(&mut self, case: &Case) -> Result<Trial, Halt> {
        self.play(case, self.placement, self.timing)
    }

    /// On the process of the last play, if that can go on.
    pub fn again(&mut self, case: &Case) -> Result<Trial, Halt> {
        let placement = match self.placement {
            Placement::Fresh(start) => Placement::Reuse(start),
            kept => kept,
        };
        self.play(case, placement, self.timing)
    }

    fn play(&mut self, case: &Case, placement: Placement, timing: Timing) -> Result<Trial, Halt> {
        let mode = Mode {
            placement,
            timing,
            until: self.until,
        };
        let trial = self
            .era
            .judge(self.executor.run(&Arc::new(case.clone()), mode)?);
        self.listener.inspect(|listener| listener(&trial));
        Ok(trial)
    }
}

/// The check for all that the oracles see in one execution.
pub struct OnePlay;

impl Check for OnePlay {
    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt> {
        let timing = match runner.rigour {
            Rigour::Quick => runner.timing,
            Rigour::Full => runner.timing.thorough(),
        };
        runner.play(case, runner.placement, timing)
    }

    fn profile(&self) -> Profile {
        Profile {
            is_experiment: false,
            ..Profile::EXPERIMENT
        }
    }
}

/// The same, for a case that would mislead if its process had seen it before.
pub struct OnlyPlay;

impl Check for OnlyPlay {
    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt> {
        runner.fresh(case)
    }

    fn profile(&self) -> Profile {
        Profile::EXPERIMENT
    }
}
