//! Plays the corpus's reproducers before a search, and takes in those that still fail.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::identity;
use super::investigation::seen_once;
use super::locate::locate;
use super::past::Past;
use super::queue::TriageQueue;
use super::replay;
use crate::check::{Check, Era, OnePlay, Runner, Trial};
use crate::corpus::{self, Reproducer};
use crate::error::RunError;
use crate::exec::{Executor, Placement, Start};
use crate::finding::{Finding, Gap, Reproduced};
use crate::settings::Settings;

/// Reproducers that pass get a fresh server each for so long, or for this part of the budget.
const TIME_FOR_RESTARTS: Duration = Duration::from_secs(3);
const SHARE_FOR_RESTARTS: u32 = 20;

pub struct Regressions<'a> {
    settings: &'a Settings,
    eras: &'a [Era],
    queue: &'a TriageQueue<'a>,
    /// Gets each trial, less the failure that its reproducer records.
    listener: &'a dyn Fn(&Trial),
    pub past: Vec<Past>,
    pub gaps: Vec<Gap>,
    /// How long the ones that still fail have taken.
    pub time_on_failures: Duration,
}

impl<'a> Regressions<'a> {
    pub fn new(
        settings: &'a Settings,
        eras: &'a [Era],
        queue: &'a TriageQueue<'a>,
        listener: &'a dyn Fn(&Trial),
    ) -> Self {
        Self {
            settings,
            eras,
            queue,
            listener,
            past: Vec::new(),
            gaps: Vec::new(),
            time_on_failures: Duration::ZERO,
        }
    }

    pub fn replay(
        &mut self,
        executor: &mut dyn Executor,
        saved: &[(PathBuf, Reproducer)],
    ) -> Result<(), RunError> {
        let mut saved: Vec<_> = saved.iter().collect();
        // The worst get the fresh servers. The eras are kept apart, since each switch takes a restart.
        saved.sort_by_key(|(path, reproducer)| {
            let severity = reproducer
                .finding
                .as_ref()
                .map(|recorded| recorded.severity);
            (
                corpus::is_draft(path),
                Reverse(severity),
                reproducer.case.revision,
            )
        });
        let share = self.settings.budget.time.unwrap_or_default() / SHARE_FOR_RESTARTS;
        let (start, mut on_used_server) = (executor.now(), 0);
        let queue = self.queue;
        for (path, reproducer) in saved.into_iter().take_while(|_| !queue.is_stopped()) {
            let era = self
                .eras
                .iter()
                .find(|era| era.covers(reproducer.case.revision));
            let objection = era.map_or_else(
                || {
                    Some(format!(
                        "this run does not speak {}",
                        reproducer.case.revision
                    ))
                },
                |era| replay::objection(reproducer, self.settings, era),
            );
            let (Some(era), None) = (era, &objection) else {
                let reason = objection.unwrap_or_default();
                self.gaps.push(Gap::NotReplayed {
                    reproducer: path.clone(),
                    reason,
                });
                continue;
            };
            let began = executor.now();
            let has_time = (began - start).saturating_sub(self.time_on_failures)
                < TIME_FOR_RESTARTS.max(share);
            let is_fresh = has_time
                || replay::check_of(reproducer, self.settings)
                    .profile()
                    .is_experiment;
            let placement = if is_fresh {
                Placement::Fresh(Start::Plain)
            } else {
                Placement::Reuse(Start::Plain)
            };
            let (mut trial, mut reproduced) =
                replay::play(executor, self.settings, era, reproducer, placement)?;
            let is_used = !is_fresh && trial.transcript().starts == 0;
            if is_used && reproduced.times > 0 && reproducer.finding.is_some() {
                let again = replay::afresh(executor, self.settings, era, reproducer)?;
                // If it takes what came before it, triage finds out what.
                if again.1.times > 0 {
                    (trial, reproduced) = again;
                } else {
                    reproduced.times = 0;
                }
            }
            if let Some(reason) = replay::blindness(&trial, reproducer, self.settings) {
                let reproducer = path.clone();
                self.gaps.push(Gap::NotReplayed { reproducer, reason });
                continue;
            }
            on_used_server +=
                usize::from(is_used && reproduced.times == 0 && reproducer.finding.is_some());
            if reproduced.times > 0 {
                self.time_on_failures += executor.now() - began;
            }
            self.take_in(executor, path, reproducer, era, trial, reproduced)?;
        }
        self.gaps
            .extend((on_used_server > 0).then_some(Gap::PassedOnUsedServer(on_used_server)));
        Ok(())
    }

    fn take_in(
        &mut self,
        executor: &mut dyn Executor,
        path: &Path,
        reproducer: &Reproducer,
        era: &Era,
        mut trial: Trial,
        mut reproduced: Reproduced,
    ) -> Result<(), RunError> {
        let has_failed = reproduced.times > 0;
        let shown =
            replay::recorded_failure(&trial, reproducer, self.settings).filter(|_| has_failed);
        let symptom = shown.map(|violation| violation.symptom().clone());
        let mut past = Past::of(path, reproducer, &era.oracle.catalog);
        let redactor = self.settings.redactor();
        if let Some(past) = past.as_mut().filter(|_| has_failed && shown.is_none()) {
            past.other_failure = trial
                .fatal_violation()
                .map(|other| redactor.text(&other.title));
        }
        if corpus::is_draft(path) {
            // The run that found it never got to tell of it, nor to see it fail twice.
            past = past.filter(|_| shown.is_none());
            past.iter_mut()
                .for_each(|past| past.recorded.reproduced = Reproduced { times: 0, of: 1 });
        }
        self.past.extend(past);
        if let Some((violation, recorded)) = shown.zip(reproducer.finding.as_ref()) {
            // A replay stops at its first failure, so alone it would make a flaky finding look sure.
            if recorded.reproduced.times < recorded.reproduced.of {
                reproduced.times = reproduced.times.saturating_add(recorded.reproduced.times);
                reproduced.of = reproduced.of.saturating_add(recorded.reproduced.of);
            }
            let mut finding = Finding {
                reproduced,
                frame_limit: reproducer.frame_limit,
                schemas: reproducer.schemas.clone(),
                reproducer: path.into(),
                is_saved: true,
                ..seen_once(&trial, violation, reproducer.case.clone())
            };
            let _ = locate(&mut finding, executor, self.settings, era);
            identity::name_as_recorded(&mut finding, recorded, era, &redactor);
            self.queue
                .attribution
                .attribute(&mut finding, executor, self.settings);
            self.queue.adopt(finding, era)?;
        }
        trial
            .judgement
            .violations
            .retain(|violation| Some(violation.symptom()) != symptom.as_ref());
        (self.listener)(&trial);
        // Once a probe watches, only what it sees counts, and the search may never come upon this case.
        let has_exception = (trial.judgement.faults()).any(|it| it.is_reported_exception());
        if has_exception && !trial.execution.is_watched && self.settings.can_probe() {
            let mut runner = Runner {
                placement: Placement::Fresh(Start::Probed),
                ..Runner::new(executor, era, self.settings.timing)
            };
            (self.listener)(&OnePlay.run(&mut runner, &reproducer.case)?);
        }
        Ok(())
    }
}
