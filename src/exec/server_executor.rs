//! The executor for real servers.
//!
//! It blocks: it runs its own single-threaded runtime, so that shrinkers and test harnesses can call it
//! like a function.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, LocalSet};

use super::clock::Clock;
use super::executor::{Execution, Executor, Halt, Mode, Placement, Totals};
use super::running::Running;
use super::slots::{self, SIDE, Slots, TRACED};
use super::waiting::wait_for;
use crate::case::shorthand::Shorthand;
use crate::case::transcript::{Ending, Transcript};
use crate::case::{Case, Step};
use crate::interrupt::Interrupt;
use crate::protocol::revision::Revision;
use crate::server::{Folders, LaunchError, Launcher, Start, Startup, Target};
use crate::session::{self, Answering, Connection, Playback, Timing};
use crate::settings::{Isolation, Settings};

const MOST_OVERDUE: usize = 4;
/// A spare of such a server takes the time of hundreds of calls, so it waits until restarts prove to be common.
const COSTLY_START: Duration = Duration::from_millis(700);
const STARTS_BEFORE_SPARES: u64 = 12;

type PlayResult = Result<(Transcript, Option<Connection>), LaunchError>;
type Playing = Pin<Box<dyn Future<Output = PlayResult>>>;

/// A case whose wait goes on beside later ones.
struct Overdue {
    task: JoinHandle<PlayResult>,
    case: Arc<Case>,
    running: Running,
    /// The tool is known to be slow, so a late reply is not a suspected hang, and the run need not wait for it.
    is_known_slow: bool,
}

pub struct ServerExecutor {
    // Processes are declared, and so dropped, before the runtime that their pipes belong to.
    slots: Slots,
    overdue: Vec<Overdue>,
    tasks: LocalSet,
    launcher: Rc<RefCell<Launcher>>,
    runtime: Runtime,
    settings: Rc<Settings>,
    folders: Folders,
    answering: Answering,
    interrupt: Interrupt,
    clock: Clock,
    totals: Totals,
    processes: u64,
    /// By era: whether a session has ever been opened.
    has_opened: [bool; 2],
}

impl ServerExecutor {
    pub fn new(settings: &Settings, interrupt: Interrupt) -> io::Result<Self> {
        let launcher = Launcher::new(
            settings.target.clone(),
            settings.isolation() > Isolation::None,
            settings.allows_probes,
        );
        Ok(Self {
            slots: Default::default(),
            overdue: Vec::new(),
            tasks: LocalSet::new(),
            launcher: Rc::new(launcher.into()),
            runtime: Builder::new_current_thread().enable_all().build()?,
            settings: settings.clone().into(),
            folders: settings.target.folders().unwrap_or_default(),
            answering: Answering::new(
                session::roots_of(&settings.target).into(),
                settings.shell_guard().cloned(),
            ),
            interrupt,
            clock: Clock::new(settings.has_modelled_clock()),
            totals: Totals::default(),
            processes: 0,
            has_opened: [false; 2],
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// From the spawning of a process to its first reply, as measured.
    pub fn start_time(&self) -> Duration {
        self.clock.start_time()
    }

    /// Ends the search's process in the era of `revision`.
    pub(super) fn end_session(&mut self, revision: Revision) {
        self.vacate(usize::from(revision.is_stateless()));
    }

    pub(super) fn has_ever_opened(&self) -> bool {
        self.has_opened.contains(&true)
    }

    /// Ends the spare processes too.
    pub(super) fn start_afresh(&mut self) {
        self.release();
        self.launcher.borrow_mut().drop_spares();
        self.has_opened = [false; 2];
    }

    fn is_isolated(&self) -> bool {
        self.settings.isolation() == Isolation::Full && self.launcher.borrow().keeps_spares()
    }

    /// The search's process has to be replaced, so whatever ends it pays for that.
    fn vacate(&mut self, slot: usize) {
        let Some((connection, _)) = self.slots[slot].take() else {
            return;
        };
        if slot < SIDE {
            self.clock.charge_start(false);
        }
        if matches!(self.settings.target, Target::Attached(_)) {
            self.runtime.block_on(session::take_leave(connection));
        }
    }

    /// The slot for `case`, which then is empty or holds a process that suits it, and how to fill it.
    fn make_room(&mut self, case: &Case, placement: Placement) -> (usize, Start) {
        let slots::Place {
            slot,
            start,
            is_kept,
        } = slots::place(
            &self.slots,
            (case, placement),
            (&self.settings, &self.clock),
            self.is_isolated(),
        );
        if !is_kept {
            self.vacate(slot);
        }
        if !self.is_isolated() {
            (0..=TRACED)
                .filter(|other| *other != slot)
                .for_each(|other| self.vacate(other));
        }
        (slot, start)
    }

    /// With `meanwhile`, it gives nothing if the case is left to go on beside later ones.
    fn execute(
        &mut self,
        case: &Arc<Case>,
        mut mode: Mode,
        mut meanwhile: Option<&mut dyn FnMut()>,
    ) -> Result<Option<Execution>, Halt> {
        if self.interrupt.is_raised() {
            return Err(Halt::Interrupted);
        } else if mode.until.is_some_and(|until| until <= Instant::now()) {
            return Err(Halt::BudgetSpent);
        }
        // Every case passes here, whoever made it. The execution holds it as it was sent.
        let guard = self.settings.shell_guard();
        let defused = guard.and_then(|guard| guard.defused(case)).map(Arc::new);
        let case = defused.as_ref().unwrap_or(case);
        let (before, starts) = (self.clock.cost(), self.totals.starts);
        if meanwhile.is_some() && self.is_better_beside(case, mode.timing) {
            mode.placement = Placement::Beside;
        }
        let (slot, start) = self.make_room(case, mode.placement);
        let has_canary = case.holds(&|shorthand| matches!(shorthand, Shorthand::Canary(_)));
        let mut execution = None;
        if (has_canary || case.has_sample()) && self.slots[slot].is_none() {
            // Canaries and samples belong to a process, so there has to be one first.
            let timing = Timing {
                linger: None,
                ..mode.timing
            };
            let opening = Arc::new(Case::new(case.revision, []));
            execution =
                self.play_patiently(&opening, slot, start, Mode { timing, ..mode }, None)?;
        }
        if execution
            .as_ref()
            .is_none_or(|opening| opening.process.is_alive)
        {
            execution = self.play_patiently(case, slot, start, mode, meanwhile.take())?;
        }
        meanwhile.into_iter().for_each(|work| work());
        if let Some(execution) = &mut execution {
            execution.transcript.starts = self.totals.starts - starts;
            execution.cost = self.clock.cost().saturating_sub(before);
        }
        Ok(execution)
    }

    /// Gives a server that used to open a session a second chance, with nothing else running.
    fn play_patiently(
        &mut self,
        case: &Arc<Case>,
        slot: usize,
        start: Start,
        mode: Mode,
        meanwhile: Option<&mut dyn FnMut()>,
    ) -> Result<Option<Execution>, Halt> {
        let era = usize::from(case.revision.is_stateless());
        let execution = self.play(case, slot, start, mode, meanwhile)?;
        let has_failed = execution
            .as_ref()
            .is_some_and(|one| one.transcript.failed_to_open());
        self.has_opened[era] |= case.open && !has_failed;
        if !has_failed || !self.has_opened[era] || slot == TRACED {
            return Ok(execution);
        }
        // A process that started ahead may have found a lock or a port taken.
        self.launcher.borrow_mut().start_plainly(start);
        self.release();
        self.play(case, slot, start, mode, None)
    }

    fn play(
        &mut self,
        case: &Arc<Case>,
        slot: usize,
        start: Start,
        mode: Mode,
        meanwhile: Option<&mut dyn FnMut()>,
    ) -> Result<Option<Execution>, Halt> {
        let (connection, mut running) = match self.slots[slot].take() {
            Some((connection, running)) => (Some(connection), running),
            None => (None, self.prepare_process()?),
        };
        let is_new = connection.is_none();
        running.state.is_of_search = slot < SIDE;
        running.trace = running.trace.or(start.trace().filter(|_| is_new));
        running.state.history.push(case);
        let bound = running.bind(case, &self.settings.target, &self.folders);
        let (overdue, first_start) = (Rc::new(Notify::new()), Rc::new(Cell::new(None)));
        let (launcher, noted) = (self.launcher.clone(), first_start.clone());
        let (log, opened_log) = (running.events.clone(), running.events.clone());
        let timing = self.settings.slow_calls.stretch(case, mode.timing);
        let is_known_slow = timing != mode.timing;
        let playback = Playback {
            opened: Box::new(move || opened_log.borrow().iter().for_each(|log| log.skip_start())),
            start: Box::new(move || {
                let started = launcher.borrow_mut().start(start)?;
                let view = started
                    .link
                    .process()
                    .and_then(|process| process.view.clone());
                log.replace(started.link.process().and_then(|one| one.events.clone()));
                let first = noted.take();
                noted.set(first.or(Some((started.is_fork, started.age, view))));
                Ok(started.link)
            }),
            target: self.settings.target.clone(),
            timing,
            answering: self.answering.clone(),
            overdue: overdue.clone(),
        };
        let mut playing: Playing = Box::pin(async move { playback.play(connection, &bound).await });

        let may_leave = meanwhile.is_some() && self.may_wait_beside(mode.timing);
        let mut played = None;
        if let Some(work) = meanwhile {
            // The first poll writes the requests.
            let first_poll = poll_fn(|context| Poll::Ready(playing.as_mut().poll(context)));
            if let Poll::Ready(early) = self.runtime.block_on(first_poll) {
                played = Some(early);
            }
            work();
            if mode.placement == Placement::Beside {
                overdue.notify_one();
            }
        }
        if played.is_none() {
            played = self.wait(&mut playing, Some(&overdue), mode.until)?;
        }
        if played.is_none() && !may_leave {
            played = self.wait(&mut playing, None, mode.until.filter(|_| is_known_slow))?;
        }

        let (is_fork, age, view) = first_start.take().unwrap_or_default();
        running.state.view = running.state.view.take().or(view.filter(|_| is_new));
        let Some(played) = played else {
            self.clock.charge_start(false);
            let task = self.tasks.spawn_local(playing);
            self.overdue.push(Overdue {
                task,
                case: case.clone(),
                running,
                is_known_slow,
            });
            return Ok(None);
        };
        let (transcript, connection) = played?;
        if let Some(first) = transcript
            .exchanges
            .first()
            .filter(|first| is_new && first.reply.is_some())
        {
            self.clock.note_start(is_fork, age, first.waited);
        }
        // Two starts at once would slow the one that is waited for.
        let wants_spare = self.start_time() < COSTLY_START || self.processes > STARTS_BEFORE_SPARES;
        if transcript.starts > 0
            && !is_fork
            && slot != TRACED
            && wants_spare
            && !transcript.failed_to_open()
        {
            let _inside = self.runtime.enter();
            self.launcher.borrow_mut().restock(start, 1);
        }
        let is_paid_for = slot < SIDE && is_new;
        (u64::from(is_paid_for)..transcript.starts).for_each(|_| self.clock.charge_start(is_fork));
        self.clock.note_case(
            &transcript,
            matches!(mode.placement, Placement::Search | Placement::Beside),
        );

        let is_spoilt = spoils_process(&transcript);
        let mut execution = self.conclude(case.clone(), transcript, &mut running);
        execution.process.is_alive = connection.is_some() && !is_spoilt;
        match connection {
            Some(connection) => self.slots[slot] = Some((connection, running)),
            None if slot < SIDE => self.clock.charge_start(false),
            None => {}
        }
        if is_spoilt {
            self.vacate(slot);
        }
        Ok(Some(execution))
    }

    fn prepare_process(&mut self) -> Result<Running, Halt> {
        let reset = self.settings.reset.as_ref();
        match reset.map(|reset| reset.run_until(&self.interrupt)) {
            _ if self.interrupt.is_raised() => Err(Halt::Interrupted),
            Some(Err(cause)) => Err(Halt::Reset(cause.to_string())),
            Some(Ok(finished)) if !finished.has_succeeded() => Err(Halt::Reset(format!(
                "{}\n{}",
                finished.exit, finished.output
            ))),
            _ => {
                self.processes += 1;
                Ok(Running::new(self.processes, self.clock.cost()))
            }
        }
    }

    /// On a modelled clock waiting is free, and would otherwise decide the order of cases.
    fn may_wait_beside(&self, timing: Timing) -> bool {
        self.is_isolated()
            && !self.clock.is_modelled()
            && self.overdue.len() < MOST_OVERDUE
            && self.start_time() < timing.patience
    }

    /// Whether an API is to keep the case waiting for longer than a process of its own takes to start.
    fn is_better_beside(&self, case: &Case, timing: Timing) -> bool {
        let delay: Duration = case.steps.iter().map(Step::upstream_delay).sum();
        delay > self.start_time() * 2 && self.may_wait_beside(timing)
    }

    /// Nothing if `overdue` is told first.
    fn wait<T>(
        &self,
        work: impl Future<Output = T>,
        overdue: Option<&Notify>,
        until: Option<Instant>,
    ) -> Result<Option<T>, Halt> {
        let waiting = wait_for(work, &self.interrupt, overdue, until);
        self.tasks.block_on(&self.runtime, waiting)
    }

    fn conclude(
        &mut self,
        case: Arc<Case>,
        mut transcript: Transcript,
        running: &mut Running,
    ) -> Execution {
        transcript.started_on_guess =
            (self.settings.target.startup()).is_some_and(Startup::is_guess);
        self.totals.sent += transcript.exchanges.len() as u64;
        self.totals.starts += transcript.starts;
        self.settings
            .slow_calls
            .learn(&transcript, self.settings.timing);
        if matches!(
            transcript.ending,
            Some(Ending::WentMute | Ending::Wedged { .. })
        ) {
            self.launcher.borrow_mut().note_failure();
        }
        running.observe(case, transcript, &self.settings.learned_secrets)
    }
}

/// The oracles know the tools as a fresh server lists them, and take a request to an API for its step's.
fn spoils_process(transcript: &Transcript) -> bool {
    transcript.catalog_changed_at().is_some() || transcript.leaves_call_at_api()
}

impl Executor for ServerExecutor {
    fn run(&mut self, case: &Arc<Case>, mode: Mode) -> Result<Execution, Halt> {
        self.execute(case, mode, None)?.ok_or(Halt::Interrupted)
    }

    fn run_overlapped(
        &mut self,
        case: &Arc<Case>,
        mode: Mode,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Option<Execution>, Halt> {
        self.execute(case, mode, Some(meanwhile))
    }

    fn take_overdue(&mut self, waits: bool) -> Result<Option<Execution>, Halt> {
        let is_dropped = |one: &mut Overdue| waits && one.is_known_slow && !one.task.is_finished();
        self.overdue
            .extract_if(.., is_dropped)
            .for_each(|one| one.task.abort());
        let mut all = self.overdue.iter();
        let Some(index) = all.position(|one| waits || one.task.is_finished()) else {
            return Ok(None);
        };
        let Overdue {
            task,
            case,
            mut running,
            ..
        } = self.overdue.remove(index);
        let (transcript, connection) =
            match self.wait(task, None, None)?.ok_or(Halt::Interrupted)? {
                Ok(played) => played?,
                Err(error) => std::panic::resume_unwind(error.into_panic()),
            };
        let is_fit = running.state.is_of_search && !spoils_process(&transcript);
        let mut execution = self.conclude(case, transcript, &mut running);
        // What a first call has loaded, any other process would have to load again.
        if let Some(connection) = connection.filter(|_| is_fit && !waits) {
            let slot = usize::from(execution.case.revision.is_stateless());
            self.slots[slot] = Some((connection, running));
            execution.process.is_alive = true;
        }
        Ok(Some(execution))
    }

    fn can_fork(&mut self, waits: bool) -> bool {
        let _inside = self.runtime.enter();
        self.launcher
            .borrow_mut()
            .can_fork(self.start_time(), waits)
    }

    fn start_ahead(&mut self, start: Start, count: usize) -> bool {
        let _inside = self.runtime.enter();
        let count = if self.is_isolated() { count } else { 0 };
        self.launcher.borrow_mut().restock(start, count);
        count > 0
    }

    fn release(&mut self) {
        (0..=TRACED).for_each(|slot| self.vacate(slot));
    }

    fn start_cost(&self, start: Start) -> Duration {
        self.clock.start_cost(start == Start::Fork)
    }

    fn totals(&self) -> Totals {
        Totals {
            cost: self.clock.cost(),
            ..self.totals
        }
    }

    fn now(&self) -> Instant {
        Instant::now()
    }
}

impl Drop for ServerExecutor {
    fn drop(&mut self) {
        self.release();
    }
}
