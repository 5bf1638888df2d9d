//! The means that every stage has: it hands over cases, which are played, judged, recorded and learned from.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batching::Batches;
use super::sink::{Provenance, Sink};
use crate::case::{Case, Step};
use crate::check::{self, Era, Rigour, Runner, Trial};
use crate::exec::{Execution, Executor, Halt, MODELLED_CASE, Mode, Placement, ProcessState, Start};
use crate::feedback::{Feedback, News, pool};
use crate::finding::{Cause, Symptom};
use crate::generate::choices::Entropy;
use crate::protocol::rules::Rule;
use crate::settings::{Isolation, Settings};

const MOST_CALLS: usize = 128;
/// Each takes a connection.
const MOST_HTTP_CALLS: usize = 16;
/// Cases with news among them are played again in this many parts.
const PARTS: usize = 4;
const MOST_CASES_WITH_NEWS: usize = 8192;
const MOST_SUCCESSES: usize = 4;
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
}

/// What came of a run of cases.
#[derive(Default)]
pub struct Played {
    /// The last few that succeeded.
    pub successes: Vec<Arc<Case>>,
    /// Those that were drawn, and that the end of a process kept from being tried.
    pub untried: Vec<Arc<Case>>,
}

/// All that takes in a trial, apart from the executor, which may be busy meanwhile.
struct Intake<'s> {
    sink: &'s dyn Sink,
    era: (usize, &'s Era),
    feedback: &'s mut Feedback,
    played: &'s mut Played,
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

    /// Plays one case on the search's process. Nothing if it looked doomed, or its reply is overdue.
    pub fn play(&mut self, case: Case) -> Result<Option<Trial>, Halt> {
        let trial = self.play_unread(Placement::Search, case.into(), &mut Played::default())?;
        self.read_coverage(false)?;
        Ok(trial)
    }

    /// For a case that reaches none of the server's own code: on a process of its own where that is
    /// cheap, or where it may well end the search's, which a new one takes seconds to catch up with.
    pub fn play_aside(&mut self, case: Case) -> Result<Option<Trial>, Halt> {
        let start = self.quickest_start();
        let is_better_aside = start == Start::Fork || case.size().1 >= OVERSIZED;
        match self.settings.isolation() == Isolation::Full && is_better_aside {
            true => self.play_on(Placement::Reuse(start), case),
            false => self.play(case),
        }
    }

    pub fn play_on(&mut self, placement: Placement, case: Case) -> Result<Option<Trial>, Halt> {
        self.play_unread(placement, case.into(), &mut Played::default())
    }

    /// Plays `cases` for about so long, with calls of one tool several at a time.
    pub fn play_all(
        &mut self,
        cases: &mut dyn Iterator<Item = Arc<Case>>,
        time: Duration,
    ) -> Result<Played, Halt> {
        let played = self.play_all_unread(cases, time)?;
        self.read_coverage(false)?;
        Ok(played)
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
        let case = &*self.feedback.upstream.answered(case.into());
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
            if trial.has_succeeded() {
                self.feedback.learn(&trial, index);
            } else {
                // A tool that sits out its retries is late for as long as it has no answers.
                let upstream = &mut self.feedback.upstream;
                upstream.learn(&trial.execution.case, trial.transcript());
            }
        }
        Ok(())
    }

    fn skips(&mut self, case: &Case) -> bool {
        if self.sink.is_barred(case) {
            self.barred_cost += BARRED_CASE;
            return true;
        }
        self.sink.looks_doomed(case) && self.sink.advises_skipping(case)
    }

    fn mode(&self, placement: Placement) -> Mode {
        Mode {
            placement,
            timing: self.settings.timing,
            until: self.until,
        }
    }

    /// A case that has shown which answers it needs is played again with them.
    fn play_unread(
        &mut self,
        placement: Placement,
        case: Arc<Case>,
        played: &mut Played,
    ) -> Result<Option<Trial>, Halt> {
        loop {
            let upstream = &self.feedback.upstream;
            let (changes, answered) = (upstream.changes, upstream.answered(case.clone()));
            let trial = self.play_answered(placement, answered, played)?;
            if self.feedback.upstream.changes == changes
                || case.has_answers()
                || self.sink.room() == 0
            {
                return Ok(trial);
            }
        }
    }

    fn play_answered(
        &mut self,
        placement: Placement,
        case: Arc<Case>,
        played: &mut Played,
    ) -> Result<Option<Trial>, Halt> {
        if self.sink.room() == 0 {
            return Err(Halt::BudgetSpent);
        } else if self.skips(&case) {
            return Ok(None);
        }
        let mode = self.mode(placement);
        let execution = match placement {
            Placement::Search => self.executor.run_overlapped(&case, mode, &mut || {})?,
            _ => Some(self.executor.run(&case, mode)?),
        };
        self.note_execution(&case, execution.as_ref(), placement);
        let (sink, era) = (self.sink, (self.era, self.era()));
        let mut intake = Intake {
            sink,
            era,
            feedback: &mut self.feedback,
            played,
        };
        Ok(execution.map(|execution| intake.take_in(execution)))
    }

    /// Keeps track of the search's process, and of how well the tool takes company.
    fn note_execution(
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
        let case = &*self.feedback.upstream.bare(case.clone());
        let calls = case
            .batched_calls()
            .or(case.is_plain_call().then_some(&case.steps));
        let size = calls
            .and(case.last_tool())
            .and_then(|tool| self.feedback.batch_sizes.get_mut(tool));
        let (Some(calls), Some(size)) = (calls, size) else {
            return;
        };
        let is_http = self.eras[self.era].oracle.catalog.transport.is_http();
        match execution {
            Some(one) if one.transcript.starts > 0 && one.process.is_alive => {}
            Some(one) if one.transcript.is_plain() => size.note_plain(
                calls.len(),
                one.cost,
                if is_http { MOST_HTTP_CALLS } else { MOST_CALLS },
            ),
            _ => size.note_setback(),
        }
    }

    /// While the server works on one batch, the one before is judged and the next is drawn.
    fn play_all_unread(
        &mut self,
        cases: &mut dyn Iterator<Item = Arc<Case>>,
        time: Duration,
    ) -> Result<Played, Halt> {
        let (end, sink, era) = (
            self.spent().saturating_add(time),
            self.sink,
            (self.era, self.era()),
        );
        let (mut cases, mut played) = (Batches::new(cases, sink.room()), Played::default());
        if sink.room() == 0 {
            return Err(Halt::BudgetSpent);
        }
        let mut next = cases.load(sink, &self.feedback);
        let mut unjudged: Option<(Vec<Arc<Case>>, Execution)> = None;
        let (mut halt, mut skipped) = (None, 0);
        while !next.is_empty() {
            let calls = std::mem::take(&mut next);
            let mode = self.mode(Placement::Search);
            let is_last = self.spent() >= end;
            let mut intake = Intake {
                sink,
                era,
                feedback: &mut self.feedback,
                played: &mut played,
            };
            if let [single] = &calls[..] {
                intake.take_apart(unjudged.take());
                let trial = self.play_unread(Placement::Search, single.clone(), &mut played)?;
                // On a modelled clock a case that is left out takes no time, so it has to count too.
                skipped += u32::from(trial.is_none());
                if self.process().is_alive && self.spent() + MODELLED_CASE * skipped / 16 < end {
                    next = cases.load(sink, &self.feedback);
                }
                continue;
            }
            let steps = calls.iter().map(|call| call.steps[0].clone());
            let batch = Arc::new(Case::batch(calls[0].revision, steps.collect()));
            let executed = self.executor.run_overlapped(&batch, mode, &mut || {
                intake.take_apart(unjudged.take());
                if !is_last {
                    next = cases.load(sink, intake.feedback);
                }
            });
            let Ok(execution) = executed.map_err(|error| halt = Some(error)) else {
                break;
            };
            self.note_execution(&batch, execution.as_ref(), Placement::Search);
            match execution {
                Some(plain)
                    if plain.transcript.is_plain()
                        && self.single_out(&calls, &plain, &mut played) =>
                {
                    unjudged = Some((as_sent(calls, &batch, &plain), plain))
                }
                // Nothing says which call caused what, so it stays one case, and triage takes it apart.
                Some(execution) => {
                    let unanswered = execution.transcript.unanswered_members().skip(1);
                    played
                        .untried
                        .extend(unanswered.filter_map(|index| calls.get(index).cloned()));
                    Intake {
                        sink,
                        era,
                        feedback: &mut self.feedback,
                        played: &mut played,
                    }
                    .take_in(execution);
                    break;
                }
                None => {
                    played.untried.extend(calls);
                    break;
                }
            }
        }
        Intake {
            sink,
            era,
            feedback: &mut self.feedback,
            played: &mut played,
        }
        .take_apart(unjudged);
        played.untried.extend(next.into_iter().chain(cases.held));
        halt.map_or(Ok(played), Err)
    }

    /// Plays the calls of a batch alone until each new exception has its case. False if one is left.
    fn single_out(&mut self, calls: &[Arc<Case>], batch: &Execution, played: &mut Played) -> bool {
        let mut calls = calls.iter().cloned();
        while self.feedback.exceptions.has_new(&batch.events) {
            let next = calls
                .next()
                .map(|call| self.play_unread(Placement::Search, call, played));
            if !matches!(next, Some(Ok(_))) {
                return false;
            }
        }
        true
    }

    /// Finds out what the last cases have reached, if that is due or `is_urgent`.
    pub fn read_coverage(&mut self, is_urgent: bool) -> Result<(), Halt> {
        let (now, process) = (self.spent(), &self.processes[self.era]);
        let coverage = self.feedback.coverage.as_mut();
        let due = coverage.filter(|coverage| is_urgent || coverage.is_due(self.era, process, now));
        let Some(news) = due.and_then(|coverage| coverage.read(self.era, process, now)) else {
            return Ok(());
        };
        let played = process
            .history
            .since(news.since, MOST_CASES_WITH_NEWS)
            .into_iter();
        let played = played.map(|case| self.feedback.upstream.bare(case.into()));
        let suspects = played.filter(|case| process.is_alive && pool::is_worth_keeping(case));
        self.attribute(&suspects.collect::<Vec<_>>(), news)
    }

    /// Plays `suspects` again in ever smaller parts, to keep the ones that reached `news`.
    fn attribute(&mut self, suspects: &[Arc<Case>], news: News) -> Result<(), Halt> {
        let (era, process) = (self.era, self.process().number);
        if suspects.len() > 1 {
            self.feedback
                .coverage
                .iter_mut()
                .for_each(|coverage| coverage.take_back(era));
            for part in suspects.chunks(suspects.len().div_ceil(PARTS)) {
                self.play_all_unread(&mut part.iter().cloned(), Duration::MAX)?;
                let (now, state) = (self.spent(), &self.processes[era]);
                let coverage = self
                    .feedback
                    .coverage
                    .as_mut()
                    .filter(|_| state.number == process && state.is_alive);
                let Some(coverage) = coverage else { break };
                if let Some(found) = coverage.read(era, state, now) {
                    self.attribute(part, found)?;
                }
                if self
                    .feedback
                    .coverage
                    .as_ref()
                    .is_some_and(|coverage| coverage.knows(&news))
                {
                    break;
                }
            }
        }
        let nearby = self
            .feedback
            .coverage
            .as_mut()
            .map(|coverage| coverage.accept(news));
        if let ([only], Some(nearby)) = (suspects, nearby) {
            self.feedback.keep(only, nearby);
        }
        Ok(())
    }
}

/// The calls of `batch`, with the changes that the executor made to keep them from a shell.
fn as_sent(calls: Vec<Arc<Case>>, batch: &Arc<Case>, played: &Execution) -> Vec<Arc<Case>> {
    if Arc::ptr_eq(batch, &played.case) {
        return calls;
    }
    let alone = |call: &Step| Case::new(batch.revision, [call.clone()]).into();
    played.case.flat_steps().map(alone).collect()
}

impl Intake<'_> {
    fn take_in(&mut self, execution: Execution) -> Trial {
        let trial = self.era.1.judge(execution);
        self.sink.record(&trial, Provenance::Case);
        let case = self.feedback.learn(&trial, self.era.0);
        if case.is_plain_call() && trial.has_succeeded() {
            let successes = &mut self.played.successes;
            successes.truncate(MOST_SUCCESSES - 1);
            successes.insert(0, case);
        }
        trial
    }

    /// Treats each call of a plain batch as a case that was played alone.
    fn take_apart(&mut self, batch: Option<(Vec<Arc<Case>>, Execution)>) {
        let Some((
            calls,
            Execution {
                transcript,
                process,
                is_watched,
                ..
            },
        )) = batch
        else {
            return;
        };
        for (case, transcript) in calls.into_iter().zip(transcript.into_calls()) {
            let process = process.clone();
            self.take_in(Execution {
                case,
                transcript,
                disturbance: None,
                events: Default::default(),
                activities: Vec::new(),
                is_watched,
                process,
                cost: Duration::ZERO,
            });
        }
    }
}
