//! The core of a search: one evaluation, which plays, judges and records a case between the hooks of its feedback.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sink::{Provenance, Sink};
use crate::case::{Case, Step};
use crate::check::{self, Era, Rigour, Runner, Trial};
use crate::exec::{Execution, Executor, Halt, MODELLED_CASE, Mode, Placement, ProcessState, Start};
use crate::feedback::Feedback;
use crate::finding::{Cause, Symptom};
use crate::generate::choices::Entropy;
use crate::protocol::rules::Rule;
use crate::settings::{Isolation, Settings};

/// SDKs end the process on frames of a few times this size.
const OVERSIZED: usize = 1 << 20;
/// If a barred case were free, the stages of its tool would get every turn.
const BARRED_CASE: Duration = MODELLED_CASE.saturating_mul(10);

pub struct Search<'a> {
    pub executor: &'a mut dyn Executor,
    pub sink: &'a dyn Sink,
    pub settings: &'a Settings,
    pub eras: &'a [Era],
    /// The index of the era that is being spoken.
    pub era: usize,
    pub feedback: Feedback,
    pub entropy: Entropy,
    /// When the time is up.
    pub until: Option<Instant>,
    /// By era, the search's process as its last case left it.
    pub processes: [ProcessState; 2],
    /// What the barred cases were charged.
    barred_cost: Duration,
    /// What it has cost to find the cases that reached new code.
    pub(super) attribution_cost: Duration,
}

/// All that takes in an execution, apart from the executor, which may be busy meanwhile.
pub(super) struct Intake<'s> {
    pub sink: &'s dyn Sink,
    /// With its index.
    pub era: (usize, &'s Era),
    pub feedback: &'s mut Feedback,
}

impl Intake<'_> {
    /// Also gives the case as its stage made it.
    pub fn take_in(&mut self, execution: Execution) -> (Trial, Arc<Case>) {
        let trial = self.era.1.judge(execution);
        self.sink.record(&trial, Provenance::Case);
        let case = self.feedback.after(&trial, self.era.0);
        (trial, case)
    }
}

impl<'a> Search<'a> {
    pub fn new(
        executor: &'a mut dyn Executor,
        sink: &'a dyn Sink,
        settings: &'a Settings,
        eras: &'a [Era],
        seed: u64,
    ) -> Self {
        Self {
            executor,
            sink,
            settings,
            eras,
            era: 0,
            feedback: Feedback::new(settings, eras),
            entropy: Entropy::new(seed),
            until: None,
            processes: Default::default(),
            barred_cost: Duration::ZERO,
            attribution_cost: Duration::ZERO,
        }
    }

    pub fn era(&self) -> &'a Era {
        &self.eras[self.era]
    }

    pub fn case(&self, steps: Vec<Step>) -> Case {
        Case::new(self.era().revision(), steps)
    }

    pub fn process(&self) -> &ProcessState {
        &self.processes[self.era]
    }

    /// On the clock of costs.
    pub fn spent(&self) -> Duration {
        self.executor.totals().cost + self.barred_cost
    }

    /// The cheapest way to a fresh server. Whether a template is ready in time is a matter of timing.
    pub fn quickest_start(&mut self) -> Start {
        let coverage = self.feedback.coverage.as_ref();
        let may_fork =
            !self.settings.has_modelled_clock() && coverage.is_none_or(|one| one.may_be_python());
        if may_fork && self.executor.can_fork(false) {
            Start::Fork
        } else {
            Start::Any
        }
    }

    /// For a case that reaches none of the server's own code: a process of its own where that is
    /// cheap, or where it may well end the search's, which a new one takes seconds to catch up with.
    pub fn aside(&mut self, case: &Case) -> Placement {
        let start = self.quickest_start();
        let is_better_aside = start == Start::Fork || case.size().1 >= OVERSIZED;
        match self.settings.isolation() == Isolation::Full && is_better_aside {
            true => Placement::Reuse(start),
            false => Placement::Search,
        }
    }

    /// Nothing if the case is left out, or its reply is overdue.
    pub fn evaluate(&mut self, case: Case, placement: Placement) -> Result<Option<Trial>, Halt> {
        let trial = self.evaluate_unread(case.into(), placement)?;
        if placement == Placement::Search {
            self.read_coverage(false)?;
        }
        Ok(trial)
    }

    /// As `evaluate`, for one of several cases whose coverage is read together.
    pub(super) fn evaluate_unread(
        &mut self,
        case: Arc<Case>,
        placement: Placement,
    ) -> Result<Option<Trial>, Halt> {
        loop {
            if self.sink.room() == 0 {
                return Err(Halt::BudgetSpent);
            }
            let (version, prepared) = (self.feedback.version(), self.feedback.before(case.clone()));
            if self.skips(&prepared) {
                return Ok(None);
            }
            let mode = self.mode(placement);
            let execution = match placement {
                Placement::Search => self.executor.run_overlapped(&prepared, mode, &mut || {})?,
                _ => Some(self.executor.run(&prepared, mode)?),
            };
            self.note_execution(&prepared, execution.as_ref(), placement);
            let trial = execution.map(|execution| self.intake().take_in(execution).0);
            if !self.feedback.wants_again(&case, version) || self.sink.room() == 0 {
                return Ok(trial);
            }
        }
    }

    /// Runs the check for `rule`, which only raises a suspicion: triage has the last word.
    pub fn experiment(
        &mut self,
        rule: &'static Rule,
        case: &Case,
        rigour: Rigour,
    ) -> Result<Option<Trial>, Halt> {
        if self.skips(case) {
            return Ok(None);
        }
        let defused = self
            .settings
            .shell_guard()
            .and_then(|guard| guard.defused(case));
        let case = defused.unwrap_or_else(|| case.clone());
        let case = &*self.feedback.before(case.into());
        let mut check = check::showing(&Symptom::new(rule, Cause::default()), self.settings);
        let start = if check.profile().suits_forks {
            self.quickest_start()
        } else {
            Start::Any
        };
        let mut trial = self.with_runner(Placement::Fresh(start), rigour, |runner| {
            check.run(runner, case)
        })?;
        trial
            .judgement
            .violations
            .retain(|violation| check::is_verdict_on(rule, violation.rule));
        self.sink.record(&trial, Provenance::Verdict(case));
        Ok(Some(trial))
    }

    /// For plays that are part of an experiment.
    pub fn with_runner<T>(
        &mut self,
        placement: Placement,
        rigour: Rigour,
        work: impl FnOnce(&mut Runner) -> T,
    ) -> T {
        let (sink, era) = (self.sink, self.era());
        work(&mut Runner {
            rigour,
            placement,
            until: self.until,
            listener: Some(&|trial| sink.record(trial, Provenance::Incidental)),
            ..Runner::new(self.executor, era, self.settings.timing)
        })
    }

    /// Records the cases whose replies were overdue, and that are over now. If it `waits`, that is all of them.
    pub fn collect_overdue(&mut self, waits: bool) -> Result<(), Halt> {
        while let Some(execution) = self.executor.take_overdue(waits)? {
            let mut eras = self.eras.iter();
            let index = eras.position(|era| era.covers(execution.case.revision));
            let index = index.unwrap_or(self.era);
            if execution.process.is_alive {
                self.processes[index] = execution.process.clone();
            }
            let trial = self.eras[index].judge(execution);
            self.sink.record(&trial, Provenance::Case);
            self.feedback.after_overdue(&trial, index);
        }
        Ok(())
    }

    pub(super) fn intake(&mut self) -> Intake<'_> {
        Intake {
            sink: self.sink,
            era: (self.era, self.era()),
            feedback: &mut self.feedback,
        }
    }

    fn skips(&mut self, case: &Case) -> bool {
        if self.sink.is_barred(case) {
            self.barred_cost += BARRED_CASE;
            return true;
        }
        self.sink.looks_doomed(case) && self.sink.advises_skipping(case)
    }

    pub(super) fn mode(&self, placement: Placement) -> Mode {
        Mode {
            placement,
            timing: self.settings.timing,
            until: self.until,
        }
    }

    /// Keeps track of the search's process, and lets the feedback adjust the size of the tool's batches.
    pub(super) fn note_execution(
        &mut self,
        case: &Arc<Case>,
        execution: Option<&Execution>,
        placement: Placement,
    ) {
        match execution {
            Some(execution) if execution.process.is_of_search => {
                self.processes[self.era] = execution.process.clone()
            }
            None if placement == Placement::Search => self.processes[self.era].is_alive = false,
            _ => {}
        }
        self.feedback.adjust_batch_size(case, execution);
    }
}
