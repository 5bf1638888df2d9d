//! Which tools call an API after they have replied. Their cases end in a pause, so that no request reaches the next.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::case::transcript::Transcript;
use crate::case::{Action, Case, Step};

const PAUSE: Action = Action::Pause { milliseconds: 40.0 };
/// A tool that makes no request in so many pauses was blamed by chance.
const MOST_IDLE_PAUSES: u32 = 24;

#[derive(Default)]
pub struct LateCallers {
    /// By handler, its pauses with no request so far. Nothing once it has made one.
    idle_pauses: HashMap<String, Option<u32>>,
    suspicion: Suspicion,
    /// The tools that have succeeded. One that refuses a call leaves no work behind.
    working: HashSet<String>,
}

/// A handler whose step had an unknown request, and the one before it.
type Suspicion = Option<(String, String)>;

pub enum Dispute {
    /// The request is the handler's own.
    Dropped,
    Lost,
    /// The same case is to be played again, when the handler will follow only itself.
    Open,
}

impl LateCallers {
    pub fn has(&self, handler: &str) -> bool {
        (self.idle_pauses.get(handler)).is_some_and(|idle| *idle < Some(MOST_IDLE_PAUSES))
    }

    fn is_late(&self, step: Option<&Step>) -> bool {
        step.and_then(Step::handler).is_some_and(|it| self.has(it))
    }

    fn ends_in_pause(&self, case: &Case) -> bool {
        let mut steps = case.steps.iter().rev();
        steps.next().is_some_and(|last| last.action == PAUSE) && self.is_late(steps.next())
    }

    pub fn with_pause(&self, mut case: Arc<Case>) -> Arc<Case> {
        if self.is_late(case.steps.last()) {
            Arc::make_mut(&mut case).steps.push(PAUSE.into());
        }
        case
    }

    pub fn without_pause(&self, mut case: Arc<Case>) -> Arc<Case> {
        if self.ends_in_pause(&case) {
            Arc::make_mut(&mut case).steps.pop();
        }
        case
    }

    /// For a request that `earlier` may have made after its reply. `suspicion` is that of the case before.
    pub fn dispute(&mut self, (handler, earlier): (&str, &str), suspicion: &Suspicion) -> Dispute {
        match () {
            () if self.idle_pauses.get(earlier) == Some(&None) => Dispute::Lost,
            // Both are steps of one case, so playing it again has told nothing.
            () if suspicion.is_some() || !self.working.contains(earlier) => Dispute::Dropped,
            () => {
                self.suspicion = Some((handler.into(), earlier.into()));
                Dispute::Open
            }
        }
    }

    /// Gives the suspicion that `case` has put to the test.
    pub fn learn(&mut self, case: &Case, transcript: &Transcript) -> Suspicion {
        let has_called = |step| transcript.upstream.iter().any(|call| call.step == step);
        let suspicion = self.suspicion.take();
        for sent in &transcript.exchanges {
            let new = sent.tool().filter(|tool| !self.working.contains(*tool));
            (self.working).extend(
                new.filter(|_| transcript.has_worked(sent))
                    .map(String::from),
            );
        }
        if let Some((handler, earlier)) = &suspicion {
            let is_its_step = |at: &usize| case.steps[*at].handler() == Some(handler);
            if (0..case.steps.len())
                .rfind(is_its_step)
                .is_some_and(|at| !has_called(at))
            {
                self.idle_pauses.entry(earlier.clone()).or_insert(Some(0));
            }
        }
        let last = case
            .steps
            .len()
            .checked_sub(2)
            .filter(|_| self.ends_in_pause(case));
        let idle = last.and_then(|at| self.idle_pauses.get_mut(case.steps[at].handler()?));
        if let Some((idle, at)) = idle.zip(last) {
            *idle = idle.filter(|_| !has_called(at)).map(|count| count + 1);
        }
        suspicion.filter(|_| case.steps.len() > 1)
    }
}
