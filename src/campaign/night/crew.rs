//! Runs searches side by side, a thread and a server for each, and keeps the account of them.
//!
//! The first job surveys the server and replays the corpus alone. The others start with what it learned.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::ledger::{Ledger, Snapshot};
use crate::campaign::board::{Board, Part, Seat};
use crate::campaign::era::Era;
use crate::campaign::outcome::{Finding, Outcome};
use crate::campaign::{self, Error, Event, Plan, Redactor, Settings};
use crate::case::Case;
use crate::corpus::Reproducer;
use crate::corpus::inputs::Inputs;
use crate::session::Interrupt;

const TICK: Duration = Duration::from_millis(200);
/// How often the folder of inputs is searched for those of other runs.
const EXCHANGE_PERIOD: Duration = Duration::from_secs(2);
const MOST_MESSAGES: usize = 1024;
/// As much as a main thread has: deep values are walked by recursion.
const STACK_BYTES: usize = 8 << 20;
/// An odd constant with no pattern in its bits, to set the seeds of jobs far apart.
const SEED_STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

/// How the work is laid out.
pub struct Crew<'a> {
    /// Its budget is that of this shard, less what was spent before a resume.
    pub settings: &'a Settings,
    pub interrupt: &'a Interrupt,
    pub jobs: usize,
    pub shard: Part,
    /// How often the campaign has been resumed: each time draws other cases.
    pub resumes: u64,
    pub inputs: Inputs,
    /// Stored inputs would keep a seed from repeating its run.
    pub reads_inputs: bool,
}

/// Follows a campaign from the thread that keeps its account.
pub trait Watcher {
    /// Says whether the campaign should stop at this finding.
    fn found(&mut self, finding: &Finding) -> bool;
    /// Called a few times a second.
    fn tick(&mut self, ledger: &mut Ledger);
}

enum Message {
    Surveyed(Vec<Era>),
    /// The corpus is replayed, and the search has begun.
    Searching,
    Stage(String),
    /// With a share of its job's `unread`.
    Progress(Box<Snapshot>, Arc<()>),
    Found {
        finding: Arc<Finding>,
        is_cut_short: bool,
    },
    Kept(Arc<Case>),
    Ended,
}

/// What a job starts from.
enum Start {
    Survey(Vec<(PathBuf, Reproducer)>),
    Eras(Vec<Era>),
}

type Job<'scope> = ScopedJoinHandle<'scope, Result<Outcome, Error>>;

/// A job's end of the channel. It tells of the job's end, also if that is a panic.
struct Mouthpiece {
    job: usize,
    sender: SyncSender<(usize, Message)>,
}

impl Mouthpiece {
    fn say(&self, message: Message) {
        let _ = self.sender.send((self.job, message));
    }

    /// For what the search should not wait for.
    fn offer(&self, message: Message) {
        let _ = self.sender.try_send((self.job, message));
    }
}

impl Drop for Mouthpiece {
    fn drop(&mut self) {
        self.say(Message::Ended);
    }
}

impl Crew<'_> {
    /// Runs until every job has ended. After an error the ledger still holds all that was found.
    pub fn run(
        mut self,
        saved: Vec<(PathBuf, Reproducer)>,
        ledger: &mut Ledger,
        watcher: &mut dyn Watcher,
    ) -> Result<(), Error> {
        let (board, (sender, messages)) =
            (Board::new(self.jobs), mpsc::sync_channel(MOST_MESSAGES));
        ledger.seat(self.jobs);
        let result = thread::scope(|scope| {
            let first = self.spawn(scope, 0, &board, &sender, Start::Survey(saved))?;
            let mut shift = Shift {
                scope,
                board: &board,
                sender,
                jobs: vec![Some(first)],
                eras: Vec::new(),
                error: None,
            };
            self.oversee(&mut shift, messages, ledger, watcher);
            shift.error.map_or(Ok(()), Err)
        });
        self.inputs.trim();
        result
    }

    fn oversee(
        &mut self,
        shift: &mut Shift,
        messages: Receiver<(usize, Message)>,
        ledger: &mut Ledger,
        watcher: &mut dyn Watcher,
    ) {
        let redactor = Redactor::of(&self.settings.setup.target);
        let (mut next_tick, mut next_exchange) = (Instant::now(), Instant::now());
        while shift.jobs.iter().any(Option::is_some) {
            if Instant::now() >= next_exchange {
                self.exchange_inputs(shift.board);
                next_exchange = Instant::now() + EXCHANGE_PERIOD;
            }
            if Instant::now() >= next_tick {
                watcher.tick(ledger);
                next_tick = Instant::now() + TICK;
            }
            let wait = next_tick.saturating_duration_since(Instant::now());
            let Ok((job, message)) = messages.recv_timeout(wait) else {
                continue;
            };
            match message {
                Message::Surveyed(eras) => {
                    ledger
                        .note_catalogs(eras.iter().map(|era| era.oracle.catalog.clone()).collect());
                    shift.eras = eras;
                }
                Message::Searching => {
                    ledger.settle_drafts();
                    self.start_the_others(shift);
                }
                Message::Stage(stage) => ledger.stages[job] = stage,
                Message::Progress(snapshot, _unread) => ledger.note_snapshot(job, *snapshot),
                Message::Found {
                    finding,
                    is_cut_short,
                } => {
                    let entered = ledger.add(Arc::unwrap_or_clone(finding), is_cut_short);
                    if entered.is_some_and(|finding| watcher.found(finding)) {
                        shift.board.stop();
                    }
                }
                // An input that cannot be stored costs only the time to find it again.
                Message::Kept(case) => {
                    _ = self.inputs.put(redactor.case(Arc::unwrap_or_clone(case)))
                }
                Message::Ended => shift.collect(job, ledger),
            }
        }
    }

    fn exchange_inputs(&mut self, board: &Board) {
        self.inputs.trim();
        if self.reads_inputs {
            for case in self.inputs.take_new() {
                board.post_input(None, &Arc::new(case));
            }
        }
    }

    fn start_the_others(&self, shift: &mut Shift) {
        let eras = std::mem::take(&mut shift.eras);
        for job in 1..self.jobs {
            let start = Start::Eras(eras.clone());
            match self.spawn(shift.scope, job, shift.board, &shift.sender, start) {
                Ok(started) => shift.jobs.push(Some(started)),
                Err(error) => return shift.fail(error),
            }
        }
    }

    fn spawn<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        job: usize,
        board: &Arc<Board>,
        sender: &SyncSender<(usize, Message)>,
        start: Start,
    ) -> Result<Job<'scope>, Error> {
        let own = Part {
            index: job,
            count: self.jobs,
        };
        let (mut settings, part) = (self.settings.clone(), self.shard.split(own));
        let stream = part.index as u64 + (self.resumes << 32);
        settings.seed = settings.seed.wrapping_add(stream.wrapping_mul(SEED_STRIDE));
        settings.budget.cases = settings.budget.cases.map(|cases| own.share_of(cases));
        settings.seat = Seat {
            job,
            part,
            board: board.clone(),
        };
        let (interrupt, sender) = (self.interrupt.clone(), sender.clone());
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let work = move || work(&settings, interrupt, start, &Mouthpiece { job, sender });
        Ok(builder
            .name(format!("job {job}"))
            .spawn_scoped(scope, work)?)
    }
}

/// The jobs that are running.
struct Shift<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    board: &'scope Arc<Board>,
    sender: SyncSender<(usize, Message)>,
    jobs: Vec<Option<Job<'scope>>>,
    eras: Vec<Era>,
    error: Option<Error>,
}

impl Shift<'_, '_> {
    fn fail(&mut self, error: Error) {
        self.board.stop();
        self.error.get_or_insert(error);
    }

    fn collect(&mut self, job: usize, ledger: &mut Ledger) {
        ledger.stages[job].clear();
        match self.jobs[job].take().map(Job::join) {
            Some(Ok(Ok(outcome))) => {
                ledger.note_snapshot(job, Snapshot::of(&outcome));
                if outcome.refusal.is_none() && !outcome.was_interrupted {
                    ledger.settle_drafts();
                }
            }
            Some(Ok(Err(error))) => self.fail(error),
            Some(Err(_)) => self.fail(Error::Panicked),
            None => {}
        }
    }
}

fn work(
    settings: &Settings,
    interrupt: Interrupt,
    start: Start,
    mouth: &Mouthpiece,
) -> Result<Outcome, Error> {
    let Seat { job, board, .. } = &settings.seat;
    let mut has_played = *job > 0;
    // With thousands of tools a snapshot takes megabytes, so they must not queue up.
    let unread = Arc::new(());
    let mut listener = |event: Event| match event {
        Event::Surveyed(eras) => mouth.say(Message::Surveyed(eras.to_vec())),
        Event::Stage(stage) => mouth.say(Message::Stage(stage.into())),
        Event::Progress(_) if Arc::strong_count(&unread) > 1 => {}
        Event::Progress(outcome) => mouth.offer(Message::Progress(
            Snapshot::of(outcome).into(),
            unread.clone(),
        )),
        Event::Found(finding) => {
            let (finding, is_cut_short) = (Arc::new(finding.clone()), interrupt.is_raised());
            // First the ledger, so that it hears of a finding before anything that builds on it.
            mouth.say(Message::Found {
                finding: finding.clone(),
                is_cut_short,
            });
            board.post_finding(*job, &finding);
        }
        Event::Kept(case) => {
            let case = Arc::new(case.clone());
            board.post_input(Some(*job), &case);
            mouth.offer(Message::Kept(case));
        }
        Event::Played(_) if !has_played => {
            has_played = true;
            mouth.say(Message::Searching);
        }
        Event::Played(_) => {}
    };
    match start {
        Start::Survey(saved) => campaign::lead(
            Plan::Search,
            saved,
            settings,
            interrupt.clone(),
            &mut listener,
        ),
        Start::Eras(eras) => campaign::join(eras, settings, interrupt.clone(), &mut listener),
    }
}
