//! Runs a campaign: a thread and a server for each job, and for the triage beside it.
//!
//! The first job surveys the server and replays the corpus alone. The others start with what it learned.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::budget::SearchTime;
use super::job::Job;
use super::outcome::Outcome;
use super::shared::Campaign;
use super::worker::Worker;
use crate::check::Era;
use crate::corpus::inputs::Inputs;
use crate::corpus::learned_api;
use crate::error::RunError;
use crate::exec::survey::{self, SurveyedEras};
use crate::exec::{Executor, Halt, STACK_BYTES, ServerExecutor};
use crate::finding::{Finding, Gap};
use crate::interrupt::Interrupt;
use crate::protocol::catalog::Listing;
use crate::settings::{Isolation, Settings};
use crate::stage::{Provenance, Sink, Stage};
use crate::triage::regressions::Regressions;
use crate::triage::{Base, Scope};

const TICK: Duration = Duration::from_millis(200);
/// How often the folder of inputs is searched for those of other runs.
const EXCHANGE_PERIOD: Duration = Duration::from_secs(2);
/// So many suspected hangs are waited out side by side.
const HANGS_AT_ONCE: usize = 3;

/// Where a run gets its cases.
pub enum Plan<'a> {
    /// From every stage, until the budget is spent.
    Search,
    /// From this stage, until it is done.
    Only(&'a mut (dyn Stage + Send)),
}

/// Follows a campaign from the thread that started it.
pub trait Watcher {
    fn found(&mut self, _finding: &Finding) {}
    /// Called a few times a second.
    fn tick(&mut self, _campaign: &Campaign) {}
}

impl Watcher for () {}

type Thread<'scope> = ScopedJoinHandle<'scope, Result<(), RunError>>;

impl Campaign<'_> {
    /// Opens a campaign and runs it to its end. An interrupt ends it early, with all that it has found.
    pub fn complete(
        (settings, base): (&Settings, Option<&Base>),
        interrupt: &Interrupt,
        plan: Plan,
        watcher: &mut dyn Watcher,
    ) -> Result<Outcome, RunError> {
        let campaign = Campaign::open((settings, base), interrupt.clone(), None)?;
        campaign.run(plan, watcher)?;
        let mut outcome = campaign.outcome();
        let unsaved = outcome.findings.iter().filter(|finding| !finding.is_saved);
        outcome
            .gaps
            .extend(unsaved.map(|finding| Gap::Unsaved(finding.reproducer.clone())));
        Ok(outcome)
    }

    /// Runs until every job has ended. After an error the campaign still holds all that was found.
    pub fn run(&self, plan: Plan, watcher: &mut dyn Watcher) -> Result<(), RunError> {
        let mut folder = self.settings.inputs.as_ref().map(Inputs::at);
        let (mut next_exchange, mut stored, mut told) = (Instant::now(), 0, Vec::new());
        let redactor = self.settings.redactor();
        thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let first = self.spawn(scope, "job 0".into(), move || {
                let _running = running;
                self.lead(plan)
            })?;
            let mut is_over = false;
            while !is_over {
                watcher.tick(self);
                if let Some(folder) = folder.as_mut().filter(|_| Instant::now() >= next_exchange) {
                    folder.trim();
                    // Stored inputs would keep a seed from repeating its run.
                    if !self.settings.has_modelled_clock() {
                        folder
                            .take_new()
                            .into_iter()
                            .for_each(|case| self.inputs.post(None, case));
                    }
                    next_exchange = Instant::now() + EXCHANGE_PERIOD;
                }
                is_over = ended.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout);
                while let Some((folder, input)) =
                    folder.as_mut().zip(self.inputs.take(None, &mut stored))
                {
                    // An input that cannot be stored costs only the time to find it again.
                    let _ = folder.put(redactor.case(input));
                }
                let new = |findings: &mut [Finding]| {
                    Vec::from_iter(
                        findings
                            .iter()
                            .filter(|one| !told.contains(&one.id))
                            .cloned(),
                    )
                };
                for finding in self.queue.with_findings(new) {
                    watcher.found(&finding);
                    told.push(finding.id);
                }
            }
            folder.inspect(|folder| folder.trim());
            if let Some(file) = &self.settings.learned_api_file {
                learned_api::save(file, &self.settings.learned_api, &redactor);
            }
            joined(first)
        })
    }

    /// Whatever goes wrong in one thread ends the others.
    fn spawn<'scope>(
        &'scope self,
        scope: &'scope thread::Scope<'scope, '_>,
        name: String,
        work: impl FnOnce() -> Result<(), RunError> + Send + 'scope,
    ) -> Result<Thread<'scope>, RunError> {
        let builder = thread::Builder::new().name(name).stack_size(STACK_BYTES);
        let spawned = builder.spawn_scoped(scope, move || self.guarded(work));
        Ok(spawned.inspect_err(|_| self.queue.stop())?)
    }

    fn guarded(&self, work: impl FnOnce() -> Result<(), RunError>) -> Result<(), RunError> {
        match catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(RunError::Panicked)) {
            Err(RunError::Halt(Halt::Interrupted)) => Ok(()),
            ended => ended.inspect_err(|_| self.queue.stop()),
        }
    }

    fn lead(&self, plan: Plan) -> Result<(), RunError> {
        self.progress(0).activity = Some("starting the server");
        let job = Job::new(self, 0);
        let Some((mut executor, survey)) = self.survey(&job)? else {
            return Ok(());
        };
        let prepare = |catalog| Era::new(catalog, self.settings, &self.interrupt);
        let eras: Vec<_> = survey.catalogs.into_iter().map(prepare).collect();
        let catalog = &eras[0].oracle.catalog;
        if catalog.complete.contains(&Listing::TOOLS) {
            let mut properties = self.settings.properties.iter();
            let checked = properties.try_for_each(|property| property.check_against(catalog));
            checked.map_err(RunError::Property)?;
        }
        self.progress(0).figures.note_offer(&eras);
        let pair = self.pair_with(&eras)?;
        let mut time = SearchTime::new(self.settings.budget, executor.now());
        job.search_ends.set(time.end());

        self.progress(0).activity = Some("replaying the corpus");
        let listener = &|trial: &_| job.record(trial, Provenance::Incidental);
        let mut regressions = Regressions::new(self.settings, &eras, &self.queue, listener);
        let replayed = regressions.replay(&mut executor, &self.saved);
        time.note_replay(executor.now(), regressions.time_on_failures);
        regressions
            .gaps
            .into_iter()
            .for_each(|gap| job.add_gap(gap));
        self.progress(0).figures.past = regressions.past;
        (eras.iter().zip(survey.openings)).for_each(|(era, opening)| listener(&era.judge(opening)));
        self.progress(0).activity = None;

        // On a modelled clock triage takes no time, so what it finds steers the same cases on every run.
        let is_beside =
            self.settings.isolation() == Isolation::Full && !self.settings.has_modelled_clock();
        let (eras, settings) = (&eras[..], &executor.settings().clone());
        let triage =
            |executor: &mut dyn Executor, of| self.queue.work_off(executor, eras, of).map(drop);
        let new_executor = || ServerExecutor::new(settings, self.interrupt.clone());
        thread::scope(|scope| {
            let (mut searches, mut triages) = (Vec::new(), Vec::new());
            let led = self.guarded(|| {
                replayed?;
                let hangs = std::iter::repeat_n(Scope::Hangs, HANGS_AT_ONCE);
                let all = std::iter::repeat_n(Scope::AllButHangs, self.settings.jobs).chain(hangs);
                for (index, of) in all.enumerate().filter(|_| is_beside) {
                    let work = move || triage(&mut new_executor()?, of);
                    triages.push(self.spawn(scope, format!("triage {index}"), work)?);
                }
                for index in 1..self.settings.jobs {
                    let search = move || {
                        let (job, mut executor) = (Job::new(self, index), new_executor()?);
                        Worker::new(&job, &mut executor, eras, time, is_beside).search()
                    };
                    searches.push(self.spawn(scope, format!("job {index}"), search)?);
                }
                if let Some(pair) = pair {
                    let (leads, taken) = mpsc::channel();
                    let (seek, prove) = (
                        move || self.seek_differences(pair, time, leads),
                        move || self.prove_breaks(pair, taken),
                    );
                    searches.push(self.spawn(scope, "comparison".into(), seek)?);
                    triages.push(self.spawn(scope, "breaks".into(), prove)?);
                }
                let worker = Worker::new(&job, &mut executor, eras, time, is_beside);
                match plan {
                    Plan::Search => worker.search(),
                    Plan::Only(stage) => worker.follow(stage),
                }
            });
            executor.release();
            let searched = searches.into_iter().map(joined).fold(led, Result::and);
            self.queue.close();
            let rest = self.guarded(|| triage(&mut executor, Scope::All));
            let ended = (triages.into_iter().map(joined)).fold(searched.and(rest), Result::and);
            self.queue.drop_explained_breaks();
            ended
        })
    }

    /// Nothing if the server opens no session, which the figures then tell of.
    fn survey(&self, job: &Job) -> Result<Option<(ServerExecutor, SurveyedEras)>, RunError> {
        let mut settings = self.settings.clone();
        let refusal = loop {
            let mut executor = ServerExecutor::new(&settings, self.interrupt.clone())?;
            match survey::survey(&mut executor, settings.protocol)? {
                Ok(survey) => {
                    if self.settings.follows_coverage && !settings.follows_coverage {
                        job.add_gap(Gap::StartsOnlyWithoutProbes);
                    }
                    return Ok(Some((executor, survey)));
                }
                // It is no fault of the server's if it cannot stand the probes.
                Err(refusal) if refusal.has_ended && settings.follows_coverage => {
                    (settings.follows_coverage, settings.allows_probes) = (false, false)
                }
                Err(refusal) => break refusal,
            }
        };
        if refusal.is_other_revision && settings.protocol.is_some() {
            return Err(RunError::NoSession(refusal));
        }
        self.progress(0).figures.refusal = Some(refusal);
        Ok(None)
    }
}

fn joined(thread: Thread) -> Result<(), RunError> {
    thread.join().unwrap_or(Err(RunError::Panicked))
}
