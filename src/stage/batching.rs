//! Evaluates many cases, with calls of one tool several at a time.

use std::sync::Arc;
use std::time::Duration;

use super::search::{Intake, Search};
use super::sink::Sink;
use crate::case::{Case, Step};
use crate::check::Trial;
use crate::exec::{Execution, Halt, MODELLED_CASE, Placement};
use crate::feedback::Feedback;

const MOST_SUCCESSES: usize = 4;
/// A batch should fit into a pipe, so that it is sent without waiting.
const MOST_BYTES: usize = 32 << 10;

/// What came of a run of cases.
#[derive(Default)]
pub struct Played {
    /// The last few that succeeded.
    pub successes: Vec<Arc<Case>>,
    /// Those that were drawn, and that the end of a process kept from being tried.
    pub untried: Vec<Arc<Case>>,
}

/// Its calls, each as a case, and their execution together.
type PlainBatch = (Vec<Arc<Case>>, Execution);

impl Search<'_> {
    /// Goes on for about so long.
    pub fn evaluate_all(
        &mut self,
        cases: &mut dyn Iterator<Item = Arc<Case>>,
        time: Duration,
    ) -> Result<Played, Halt> {
        let played = self.evaluate_batches(cases, time)?;
        self.read_coverage(false)?;
        Ok(played)
    }

    /// While the server works on one batch, the one before is judged and the next is drawn.
    pub(super) fn evaluate_batches(
        &mut self,
        cases: &mut dyn Iterator<Item = Arc<Case>>,
        time: Duration,
    ) -> Result<Played, Halt> {
        let (end, sink) = (self.spent().saturating_add(time), self.sink);
        let (mut cases, mut played) = (Batches::new(cases, sink.room()), Played::default());
        if sink.room() == 0 {
            return Err(Halt::BudgetSpent);
        }
        let mut next = cases.load(sink, &self.feedback);
        let (mut unjudged, mut halt, mut skipped) = (None, None, 0);
        while !next.is_empty() {
            let calls = std::mem::take(&mut next);
            if let [single] = &calls[..] {
                played.take_apart(unjudged.take(), &mut self.intake());
                let trial = self.evaluate_unread(single.clone(), Placement::Search)?;
                trial.iter().for_each(|trial| played.note(trial, single));
                // On a modelled clock a case that is left out takes no time, so it has to count too.
                skipped += u32::from(trial.is_none());
                if self.process().is_alive && self.spent() + MODELLED_CASE * skipped / 16 < end {
                    next = cases.load(sink, &self.feedback);
                }
                continue;
            }
            let batch = Arc::new(self.feedback.batch_of(&calls));
            let (mode, is_last) = (self.mode(Placement::Search), self.spent() >= end);
            let mut intake = Intake {
                sink,
                era: (self.era, self.era()),
                feedback: &mut self.feedback,
            };
            let executed = self.executor.run_overlapped(&batch, mode, &mut || {
                played.take_apart(unjudged.take(), &mut intake);
                if !is_last {
                    next = cases.load(sink, intake.feedback);
                }
            });
            let Ok(execution) = executed.map_err(|error| halt = Some(error)) else {
                break;
            };
            self.note_execution(&batch, execution.as_ref(), Placement::Search);
            match execution {
                Some(plain) if plain.transcript.is_plain() && self.single_out(&calls, &plain) => {
                    unjudged = Some((as_sent(calls, &batch, &plain), plain))
                }
                // Nothing says which call caused what, so it stays one case, and triage takes it apart.
                Some(execution) => {
                    let unanswered = execution.transcript.unanswered_members().skip(1);
                    (played.untried)
                        .extend(unanswered.filter_map(|index| calls.get(index).cloned()));
                    self.intake().take_in(execution);
                    break;
                }
                None => {
                    played.untried.extend(calls);
                    break;
                }
            }
        }
        played.take_apart(unjudged, &mut self.intake());
        played.untried.extend(next.into_iter().chain(cases.held));
        halt.map_or(Ok(played), Err)
    }

    /// Evaluates the calls of a batch alone until each new event of the probes has its case. False if one is left.
    fn single_out(&mut self, calls: &[Arc<Case>], batch: &Execution) -> bool {
        let mut calls = calls.iter().cloned();
        while self.feedback.has_new_event(batch) {
            let next = calls
                .next()
                .map(|call| self.evaluate_unread(call, Placement::Search));
            if !matches!(next, Some(Ok(_))) {
                return false;
            }
        }
        true
    }
}

/// The calls of `batch`, with its answers, and with the changes that the executor made to keep them from a shell.
fn as_sent(calls: Vec<Arc<Case>>, batch: &Arc<Case>, played: &Execution) -> Vec<Arc<Case>> {
    if Arc::ptr_eq(batch, &played.case) && !batch.has_answers() {
        return calls;
    }
    let alone = |call: &Step| played.case.alone(call).into();
    played.case.flat_steps().map(alone).collect()
}

impl Played {
    fn note(&mut self, trial: &Trial, case: &Arc<Case>) {
        if case.is_plain_call() && trial.has_succeeded() {
            self.successes.truncate(MOST_SUCCESSES - 1);
            self.successes.insert(0, case.clone());
        }
    }

    /// Treats each call of a plain batch as a case that was played alone.
    fn take_apart(&mut self, batch: Option<PlainBatch>, intake: &mut Intake) {
        let Some((calls, whole)) = batch else {
            return;
        };
        for (case, transcript) in calls.into_iter().zip(whole.transcript.into_calls()) {
            let (trial, case) = intake.take_in(Execution {
                case,
                transcript,
                disturbance: None,
                events: Default::default(),
                activities: Vec::new(),
                is_watched: whole.is_watched,
                process: whole.process.clone(),
                cost: Duration::ZERO,
            });
            self.note(&trial, &case);
        }
    }
}

struct Batches<'c> {
    cases: &'c mut dyn Iterator<Item = Arc<Case>>,
    /// It has been drawn, and did not go with those before it.
    held: Option<Arc<Case>>,
    /// How many more cases the budget allows.
    room: u64,
}

impl<'c> Batches<'c> {
    fn new(cases: &'c mut dyn Iterator<Item = Arc<Case>>, room: u64) -> Self {
        Self {
            cases,
            held: None,
            room,
        }
    }

    /// The next case, with as many of those after it as can go with it.
    fn load(&mut self, sink: &dyn Sink, feedback: &Feedback) -> Vec<Arc<Case>> {
        let (mut calls, mut size, mut bytes) = (Vec::<Arc<Case>>::new(), 1, 0);
        while calls.len() < size && bytes < MOST_BYTES && self.room > 0 {
            let Some(case) = self.held.take().or_else(|| self.cases.next()) else {
                break;
            };
            let tool = case
                .last_tool()
                .filter(|tool| feedback.allows_batches_of(tool))
                .filter(|_| {
                    case.is_plain_call() && !sink.looks_doomed(&case) && !sink.is_barred(&case)
                });
            match calls.first() {
                None => {
                    size = tool
                        .and_then(|tool| feedback.batch_sizes.get(tool))
                        .map_or(1, |size| size.get())
                }
                Some(first) if first.last_tool() == tool => {}
                Some(_) => {
                    self.held = Some(case);
                    break;
                }
            }
            (self.room, bytes) = (self.room - 1, bytes + case.size().1);
            calls.push(case);
        }
        calls
    }
}
