//! The loop of one job.

use std::time::{Duration, Instant};

use super::budget::SearchTime;
use super::job::Job;
use crate::check::{Era, Rigour};
use crate::error::RunError;
use crate::exec::{Executor, Halt, Placement, Start};
use crate::finding::Gap;
use crate::schedule::Scheduler;
use crate::server::Startup;
use crate::stage::{self, Search, Share, Sink, Stage};
use crate::triage::Scope;

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);
/// The replays of first successes come after the budget, so together they get only a few calls' time.
const TIMEOUTS_FOR_REPLAYS: u32 = 2;
/// An odd constant with no pattern in its bits, to set the seeds of jobs far apart.
const SEED_STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Worker<'a> {
    job: &'a Job<'a>,
    search: Search<'a>,
    time: SearchTime,
    /// Whether another executor works off the sightings. If not, this one does between its turns.
    has_triage_beside: bool,
    reported_at: Instant,
}

impl<'a> Worker<'a> {
    pub fn new(
        job: &'a Job<'a>,
        executor: &'a mut dyn Executor,
        eras: &'a [Era],
        time: SearchTime,
        has_triage_beside: bool,
    ) -> Self {
        let (settings, reported_at) = (job.campaign.settings, executor.now());
        let stream =
            settings.shard.split(job.among_jobs()).index as u64 + (job.campaign.resumes << 32);
        let seed = settings.seed.wrapping_add(stream.wrapping_mul(SEED_STRIDE));
        let mut progress = job.campaign.progress(job.index);
        for tool in eras.iter().flat_map(|era| &era.callable) {
            progress.figures.tools.entry(tool.name.clone()).or_default();
        }
        drop(progress);
        let search = Search::new(executor, job, settings, eras, seed);
        Self {
            job,
            search,
            time,
            has_triage_beside,
            reported_at,
        }
    }

    /// Has every stage take turns until the budget is spent.
    pub fn search(mut self) -> Result<(), RunError> {
        let (job, settings) = (self.job, self.search.settings);
        let tools = self.search.eras[0].callable.iter().map(|tool| &tool.name);
        let mut share = Share::new(settings.shard, job.among_jobs(), tools);
        if !settings.change.hunks.is_empty() {
            share.own_every_tool();
        }
        for property in settings.properties.iter() {
            let mut progress = job.campaign.progress(job.index);
            progress
                .figures
                .expect_property(property, &self.search.eras[0]);
        }
        let mut stages = stage::all_stages(settings, self.search.eras, &share);
        let mut scheduler = Scheduler::new(
            stages.iter_mut().map(|stage| &mut **stage as _),
            self.time.longest_first_pass(),
            settings.change.clone(),
        );
        let mut ended = self.take_turns(&mut scheduler, true);
        if ended.is_ok() && settings.has_modelled_clock() && !job.campaign.is_stopped() {
            ended = unless_out_of_budget(scheduler.finish(&mut self.search));
        }
        let gaps = scheduler.gaps();
        let mut progress = job.campaign.progress(job.index);
        progress.figures.has_tried_boundaries = !gaps.contains(&Gap::BoundariesLeft);
        progress.figures.first_pass = scheduler.first_pass();
        drop(progress);
        gaps.into_iter()
            .filter(|_| !job.campaign.is_stopped())
            .for_each(|gap| job.add_gap(gap));
        if settings.target.environment().is_none() {
            job.add_gap(Gap::NoProcess);
        }
        if settings.shell_guard().is_some() {
            job.add_gap(Gap::ShellTextWithheld);
        }
        if settings.target.startup().is_some_and(Startup::is_guess) {
            job.add_gap(Gap::StartedOnGuess);
        }
        for problem in settings.description.unusable_parts() {
            job.add_gap(Gap::DescriptionUnusable(problem.into()));
        }
        for code in settings.sources.unwatched() {
            job.add_gap(Gap::NotWatched(code));
        }
        for handler in job.barred_handlers() {
            job.add_gap(Gap::StoppedAtInjection(handler));
        }
        self.conclude(ended)
    }

    /// Goes through one stage to its end, whatever the budget.
    pub fn follow(mut self, stage: &mut dyn Stage) -> Result<(), RunError> {
        let mut scheduler = Scheduler::new([stage as _], Duration::ZERO, Default::default());
        let ended = self.take_turns(&mut scheduler, false);
        self.conclude(ended)
    }

    fn take_turns(&mut self, scheduler: &mut Scheduler, is_timed: bool) -> Result<(), RunError> {
        loop {
            self.triage_if_ours()?;
            self.search.until = self.time.end().filter(|_| is_timed);
            self.job.search_ends.set(self.search.until);
            let now = self.search.executor.now();
            let only_due = is_timed && self.time.is_in_extra_time(now);
            if now > self.reported_at + PROGRESS_PERIOD {
                self.report_progress(false);
                let is_in_it = is_timed && self.has_triage_beside && scheduler.is_in_first_pass();
                (self.job.campaign.queue).note_first_pass(self.job.index, is_in_it);
                self.job
                    .campaign
                    .progress(self.job.index)
                    .figures
                    .first_pass = scheduler.first_pass();
            }
            let is_time_up = self.search.until.is_some_and(|until| now >= until);
            if is_time_up || self.job.room() == 0 || (only_due && scheduler.gaps().is_empty()) {
                return Ok(());
            } else if self.job.campaign.interrupt.is_raised() {
                return Err(Halt::Interrupted.into());
            }
            match scheduler.run_turn(&mut self.search, only_due) {
                Ok(true) => self.search.collect_overdue(false)?,
                ended => return unless_out_of_budget(ended.map(drop)),
            }
            for input in self.search.feedback.unshared.drain(..) {
                self.job.campaign.inputs.post(Some(self.job.index), input);
            }
        }
    }

    fn triage_if_ours(&mut self) -> Result<(), RunError> {
        let (queue, began) = (&self.job.campaign.queue, self.search.executor.now());
        // A suspicion that comes to nothing is paid from the budget.
        if !self.has_triage_beside
            && queue.work_off(self.search.executor, self.search.eras, Scope::Waiting)?
        {
            self.time.pause(self.search.executor.now() - began);
        }
        Ok(())
    }

    fn conclude(mut self, ended: Result<(), RunError>) -> Result<(), RunError> {
        self.report_progress(true);
        if self.time.is_cut_by_deadline(self.search.executor.now()) {
            self.job.add_gap(Gap::DeadlineReached);
        }
        let waits = !self.job.campaign.is_stopped();
        let collected = ended.and_then(|()| Ok(self.search.collect_overdue(waits)?));
        match collected.and_then(|()| unless_out_of_budget(self.replay_first_successes())) {
            Ok(()) | Err(RunError::Halt(Halt::Interrupted)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The search repeats most tools' calls anyway. The rest get their second play here, on one fresh server.
    fn replay_first_successes(&mut self) -> Result<(), Halt> {
        let (job, search) = (self.job, &mut self.search);
        let cases = job.first_successes.borrow().all();
        if cases.is_empty() || job.campaign.is_stopped() {
            return Ok(());
        }
        let time = search.executor.start_cost(Start::Any) * 2
            + search.settings.timing.reply * TIMEOUTS_FOR_REPLAYS;
        search.until =
            (!search.settings.has_modelled_clock()).then(|| search.executor.now() + time);
        let mut placement = Placement::Fresh(Start::Any);
        for (tool, case) in cases {
            let era = search.eras.iter().position(|era| era.covers(case.revision));
            let is_due = job.first_successes.borrow().has_any_of(&tool) && !job.is_barred(&case);
            if let Some(era) = era.filter(|_| is_due) {
                search.era = era;
                search.with_runner(placement, Rigour::Quick, |runner| runner.fresh(&case))?;
                placement = Placement::Reuse(Start::Any);
            }
        }
        Ok(())
    }

    fn report_progress(&mut self, is_last: bool) {
        self.reported_at = self.search.executor.now();
        let mut progress = self.job.campaign.progress(self.job.index);
        progress.spent = Some(self.time.spent(self.reported_at));
        let figures = &mut progress.figures;
        figures.stats.searched = self.time.searched(self.reported_at);
        let told = figures.coverage.as_ref().map(|summary| summary.reached);
        if let Some(coverage) = self
            .search
            .feedback
            .coverage
            .as_ref()
            .filter(|now| Some(now.reached()) != told)
        {
            figures.coverage = Some(coverage.summary());
        }
        if is_last || figures.wants_sample() {
            let view = self.search.process().view.as_ref();
            figures.add_sample(
                view.map(|view| view.resident_bytes())
                    .filter(|bytes| *bytes > 0),
            );
        }
    }
}

fn unless_out_of_budget(result: Result<(), Halt>) -> Result<(), RunError> {
    match result {
        Err(Halt::BudgetSpent) => Ok(()),
        other => Ok(other?),
    }
}
