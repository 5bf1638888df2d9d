//! All that one search has learned, and the hooks through which it learns before and after each case.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use arbitrary::Unstructured;
use serde_json::Value;

use super::batch_size::BatchSize;
use super::coverage::Coverage;
use super::exceptions::KnownExceptions;
use super::pool::{self, Pool};
use super::upstream::KnownUpstream;
use crate::case::Case;
use crate::case::Step;
use crate::case::shorthand::Shorthand;
use crate::check::{Era, Trial};
use crate::exec::Execution;
use crate::generate::choices::Choose;
use crate::generate::follow_ups::FollowUps;
use crate::generate::guided::{Knowledge, Surroundings};
use crate::settings::{Isolation, Settings};
use crate::source::CodeChange;

pub struct Feedback {
    pub knowledge: Knowledge,
    pub pool: Pool,
    /// None with `--coverage off`.
    pub coverage: Option<Coverage>,
    exceptions: KnownExceptions,
    /// Whether a probe has been seen to watch the server.
    pub is_watched: bool,
    /// Whether a traced process has failed to start.
    pub is_untraceable: bool,
    pub upstream: KnownUpstream,
    /// By era.
    pub follow_ups: Vec<FollowUps>,
    /// By tool.
    pub batch_sizes: HashMap<String, BatchSize>,
    /// Inputs that are new in the pool, and yet to be shared.
    pub unshared: Vec<Case>,
    change: CodeChange,
    cases: u64,
}

/// A tool that takes longer is slow.
const QUICK_CALL: Duration = Duration::from_millis(25);
/// In one batch. On HTTP, and at an API, each takes a connection.
const MOST_CALLS: usize = 128;
const MOST_HTTP_CALLS: usize = 16;
const MOST_DRAWS: usize = 8;

impl Feedback {
    /// Cases are built only of the tools that may be called in every era.
    pub fn new(settings: &Settings, eras: &[Era]) -> Self {
        let catalog = &eras[0].oracle.catalog;
        let names = |era: &Era| era.callable.iter().map(|tool| tool.name.clone()).collect();
        let names: Vec<HashSet<String>> = eras.iter().map(names).collect();
        let mut tools = eras[0].callable.clone();
        tools.retain(|tool| names.iter().all(|names| names.contains(&tool.name)));
        let callable = eras
            .iter()
            .flat_map(|era| &era.callable)
            .filter(|tool| !tool.needs_task);
        Self {
            knowledge: Knowledge::new(
                catalog,
                tools,
                surroundings(settings),
                !settings.has_modelled_clock(),
            ),
            pool: Pool::default(),
            is_watched: false,
            is_untraceable: false,
            upstream: KnownUpstream::new(
                settings.description.clone(),
                settings.learned_api.clone(),
            ),
            exceptions: KnownExceptions::new(settings.sources.clone()),
            coverage: settings
                .follows_coverage
                .then(|| Coverage::new(settings.redactor())),
            follow_ups: eras
                .iter()
                .map(|era| FollowUps::new(era.revision(), catalog.access.has_other_user))
                .collect(),
            batch_sizes: callable
                .map(|tool| (tool.name.clone(), BatchSize::default()))
                .collect(),
            unshared: Vec::new(),
            change: settings.change.clone(),
            cases: 0,
        }
    }

    /// Adds to a case what it is known to need: the usual answers of its APIs.
    pub fn before(&self, case: Arc<Case>) -> Arc<Case> {
        self.upstream.answered(case)
    }

    /// The opposite, for a case that others are built on.
    pub fn as_made(&self, case: Arc<Case>) -> Arc<Case> {
        self.upstream.bare(case)
    }

    /// Counts up whenever `before` would add something else.
    pub fn version(&self) -> u64 {
        self.upstream.changes
    }

    /// Whether `case` has shown, since `version`, that it needs something which it did not get.
    pub fn wants_again(&self, case: &Case, version: u64) -> bool {
        self.version() != version && !case.has_answers()
    }

    pub fn calls_api(&self, tool: &str) -> bool {
        self.upstream.usual_of(tool).is_some()
    }

    pub fn allows_batches_of(&self, tool: &str) -> bool {
        self.upstream.is_same_for_all_calls(tool)
    }

    /// The calls as one case, with the answers that they share.
    pub fn batch_of(&self, calls: &[Arc<Case>]) -> Case {
        let steps = calls.iter().map(|call| call.steps[0].clone());
        let usual = calls[0]
            .last_tool()
            .and_then(|it| self.upstream.usual_of(it));
        Case::batch(calls[0].revision, steps.collect(), usual.cloned())
    }

    pub fn has_new_event(&self, execution: &Execution) -> bool {
        self.exceptions.has_new(&execution.events)
    }

    /// `execution` is nothing if a reply is overdue.
    pub fn adjust_batch_size(&mut self, case: &Arc<Case>, execution: Option<&Execution>) {
        let case = &*self.as_made(case.clone());
        let calls = (case.batched_calls()).or(case.is_plain_call().then_some(&case.steps));
        let size = (calls.and(case.last_tool())).and_then(|tool| self.batch_sizes.get_mut(tool));
        let (Some(calls), Some(size)) = (calls, size) else {
            return;
        };
        match execution {
            Some(one) if one.transcript.starts > 0 && one.process.is_alive => {}
            Some(one) if one.transcript.is_plain() => {
                let is_http = one.transcript.transport.is_http() || one.case.has_answers();
                let most = if is_http { MOST_HTTP_CALLS } else { MOST_CALLS };
                size.note_plain(calls.len(), one.cost, most)
            }
            _ => size.note_setback(),
        }
    }

    /// As `after`, for a case whose reply was overdue.
    pub fn after_overdue(&mut self, trial: &Trial, era: usize) {
        if trial.has_succeeded() {
            self.after(trial, era);
        } else {
            // A tool that sits out its retries is late for as long as it has no answers.
            self.upstream
                .learn(&trial.execution.case, trial.transcript());
        }
    }

    /// Takes in what the replies to a case have shown, and gives the case as its stage made it.
    pub fn after(&mut self, trial: &Trial, era: usize) -> Arc<Case> {
        let bare = self.upstream.bare(trial.execution.case.clone());
        let (case, transcript) = (&*bare, trial.transcript());
        let changes = self.upstream.changes;
        self.upstream.learn(&trial.execution.case, transcript);
        (self.upstream.doubts).add(&trial.execution.case, &trial.judgement.doubted);
        self.is_watched |= trial.execution.is_watched;
        self.cases += 1;
        // What a call did with other answers than its usual ones says nothing of its arguments.
        if case.has_answers() || self.upstream.changes != changes {
            self.exceptions.add(&trial.execution.events);
            return bare;
        }
        self.follow_ups[era].observe(case, transcript);
        let has_program = case.has_program_canary();
        // A secret or a canary that is sent back would be found again where it has no cause.
        let is_tainted = trial.has_leak()
            || has_program
            || case.has_request_canary()
            || case.holds(&|shorthand| matches!(shorthand, Shorthand::Canary(_)));
        if !is_tainted {
            self.knowledge.learn(case, transcript);
        }
        let is_news = self
            .coverage
            .as_mut()
            .is_some_and(|coverage| coverage.has_new_reply(transcript));
        let has_new_exception = !has_program && self.exceptions.add(&trial.execution.events);
        if (is_news || has_new_exception) && trial.fatal_violation().is_none() {
            self.keep(case, Vec::new());
        }
        bare
    }

    /// `nearby` are the constants on the lines that `case` was the first to reach.
    pub fn keep(&mut self, case: &Case, nearby: Vec<Value>) {
        if pool::is_worth_keeping(case) && !case.has_expectation() && !case.has_other_user() {
            self.pool.add(case, nearby, self.cases, &self.knowledge);
            self.unshared.push(case.clone());
        }
    }

    /// For steps that may be of any tool: a slow one is taken less often, so that the others keep their time.
    /// The tools of a change are taken more often.
    pub fn draw_steps(
        &self,
        u: &mut Unstructured,
        draw: impl Fn(&Knowledge, &mut Unstructured) -> Option<Vec<Step>>,
    ) -> Option<Vec<Step>> {
        for _ in 1..MOST_DRAWS {
            let steps = draw(&self.knowledge, u)?;
            let calls = steps
                .iter()
                .flat_map(Step::members)
                .filter_map(Step::tool_call);
            let is_changed = |(tool, _)| self.change.count_with(tool).is_some();
            if self.change.has_tools() && !calls.clone().any(is_changed) {
                continue;
            }
            let sizes = calls.filter_map(|(tool, _)| self.batch_sizes.get(tool));
            let time = sizes.map(BatchSize::latency).max().unwrap_or_default();
            if time <= QUICK_CALL
                || u.below(time.as_millis() as usize) < QUICK_CALL.as_millis() as usize
            {
                return Some(steps);
            }
        }
        draw(&self.knowledge, u)
    }

    pub fn sees_code(&self) -> bool {
        self.coverage.as_ref().is_some_and(Coverage::sees_code)
    }
}

fn surroundings(settings: &Settings) -> Surroundings {
    let folders = settings.target.folders().unwrap_or_default();
    let as_text = |folder: &std::path::PathBuf| folder.to_string_lossy().into_owned();
    let is_throwaway = settings.target.is_sandboxed() && settings.isolation() == Isolation::Full;
    let has_files = is_throwaway || !folders.roots.is_empty();
    Surroundings {
        roots: folders.roots.iter().map(as_text).collect(),
        work: is_throwaway.then(|| as_text(&folders.work)),
        files: if has_files { folders.files } else { Vec::new() },
        has_samples: settings.target.is_sandboxed(),
    }
}
