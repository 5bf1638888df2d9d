//! What the rest of the engine asks of whatever plays its cases.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::history::History;
use crate::case::Case;
use crate::case::activity::Activity;
use crate::case::effects::Disturbance;
use crate::case::events::ProbeEvents;
use crate::case::transcript::Transcript;
use crate::server::{LaunchError, ProcessView, Start};
use crate::session::Timing;

/// Which process a case is played on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// The one that the search keeps for the case's era, with the probes if it follows coverage.
    Search,
    /// One like the search's, but its own, so that the search need not wait for it.
    Beside,
    /// One that has been sent nothing.
    Fresh(Start),
    /// That of the last `Fresh` or `Reuse`, or a fresh one if that cannot go on.
    Reuse(Start),
}

/// How one case is played. Nothing of it carries over to the next.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub placement: Placement,
    pub timing: Timing,
    /// The case is given up then, unless a reply is already overdue.
    pub until: Option<Instant>,
}

impl Mode {
    pub fn new(placement: Placement, timing: Timing) -> Self {
        Self {
            placement,
            timing,
            until: None,
        }
    }
}

/// A case that has been played.
pub struct Execution {
    pub case: Arc<Case>,
    pub transcript: Transcript,
    /// What became of the canaries, if the case points at any.
    pub disturbance: Option<Disturbance>,
    pub events: ProbeEvents,
    /// Empty unless the process is traced.
    pub activities: Vec<Activity>,
    /// Whether a probe watches the process for exceptions.
    pub is_watched: bool,
    pub process: ProcessState,
    /// With the starts that it took or made necessary, whoever waits for them.
    pub cost: Duration,
}

/// A process of the server, as one case left it.
#[derive(Clone, Default)]
pub struct ProcessState {
    /// Counts up with each process of an executor.
    pub number: u64,
    /// Whether it is the one that the search keeps.
    pub is_of_search: bool,
    /// It ends with that case.
    pub history: History,
    /// Of all the requests that have succeeded, any of which it may have stored.
    pub bytes_taken: usize,
    /// The tools of the calls that it has not answered, which may still be running.
    pub abandoned: Arc<Vec<String>>,
    /// Nothing for a fork, and for a server that is no process of ours.
    pub view: Option<Arc<ProcessView>>,
    /// Whether it can serve another case.
    pub is_alive: bool,
}

/// All that an executor has done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Measured, our own work included, or modelled.
    pub cost: Duration,
    pub sent: u64,
    pub starts: u64,
}

/// Why a case could not be played.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("interrupted")]
    Interrupted,
    #[error("the budget is spent")]
    BudgetSpent,
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(
        "the reset command failed, so the server cannot start afresh; correct `reset` under [target]: {0}"
    )]
    Reset(String),
}

pub trait Executor {
    fn run(&mut self, case: &Arc<Case>, mode: Mode) -> Result<Execution, Halt>;

    /// As [`run`](Self::run), without sitting idle: `meanwhile` is called once, while the server works.
    /// Nothing if a reply is overdue. The wait then goes on beside later cases, and ends in `take_overdue`.
    fn run_overlapped(
        &mut self,
        case: &Arc<Case>,
        mode: Mode,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Option<Execution>, Halt> {
        meanwhile();
        self.run(case, mode).map(Some)
    }

    /// A case that was overdue and is over now. If it `waits`, nothing means that none is left.
    fn take_overdue(&mut self, _waits: bool) -> Result<Option<Execution>, Halt> {
        Ok(None)
    }

    /// Whether [`Start::Fork`] gives forks. The first call sets about making that so.
    fn can_fork(&mut self, _waits: bool) -> bool {
        false
    }

    /// Starts the processes that later cases will need, if they cannot disturb each other. Says whether it did.
    fn start_ahead(&mut self, _start: Start, _count: usize) -> bool {
        false
    }

    /// Ends every process that is in use.
    fn release(&mut self) {}

    /// What a start of this kind costs.
    fn start_cost(&self, start: Start) -> Duration;

    fn totals(&self) -> Totals;

    fn now(&self) -> Instant;
}
