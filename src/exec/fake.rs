//! An executor with no server and a virtual clock, for testing what is decided above it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::executor::{Execution, Executor, Halt, Mode, Placement, ProcessState, Totals};
use crate::case::Case;
use crate::case::transcript::{
    Content, Ending, Exchange, Exit, Form, Phase, Purpose, Received, Tie, Transcript,
};
use crate::server::Start;

const USUAL_TIME: Duration = Duration::from_millis(1);

/// What the server does with one tool call.
pub enum Reaction {
    Succeeds,
    /// It answers after so long, if it is waited for.
    Takes(Duration),
    /// With a result that breaks a SHOULD.
    Slips,
    Exits,
    /// It exits with a stack trace.
    Raises,
}

/// A tool call, after the earlier ones of its process.
pub struct FakeCall<'a> {
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub earlier: &'a [(String, Value)],
}

pub struct FakeExecutor {
    /// Each case, with whether it took a start and when it began.
    pub log: Vec<(Arc<Case>, bool, Duration)>,
    pub elapsed: Duration,
    /// From then on it is interrupted.
    pub interrupted_at: Duration,
    start_time: Duration,
    react: Box<dyn FnMut(FakeCall) -> Reaction>,
    /// The search's in each era, and the other one.
    processes: [Option<FakeProcess>; 3],
    totals: Totals,
    began: Instant,
}

#[derive(Default)]
struct FakeProcess {
    state: ProcessState,
    calls: Vec<(String, Value)>,
}

impl FakeExecutor {
    pub fn new(start_time: Duration, react: impl FnMut(FakeCall) -> Reaction + 'static) -> Self {
        Self {
            log: Vec::new(),
            elapsed: Duration::ZERO,
            interrupted_at: Duration::MAX,
            start_time,
            react: Box::new(react),
            processes: Default::default(),
            totals: Totals::default(),
            began: Instant::now(),
        }
    }

    /// Steps other than tool calls take time, and leave no trace.
    fn play(&mut self, case: &Case, mode: Mode, process: &mut FakeProcess) -> Transcript {
        let mut transcript = Transcript::new(case.revision, mode.timing.reply);
        let steps = case.steps.iter().enumerate();
        for (index, step) in
            steps.flat_map(|(index, step)| step.members().iter().map(move |one| (index, one)))
        {
            self.elapsed += USUAL_TIME;
            let Some((tool, arguments)) = step.tool_call() else {
                continue;
            };
            let id = 101 + transcript.exchanges.len();
            let mut sent = request(
                json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": step.payload()}),
                index,
            );
            let earlier = &process.calls;
            let reaction = transcript.ending.is_none().then(|| {
                (self.react)(FakeCall {
                    tool,
                    arguments,
                    earlier,
                })
            });
            process.calls.push((tool.into(), arguments.clone()));
            let longest = mode.timing.reply + mode.timing.patience;
            let result = match reaction {
                Some(Reaction::Succeeds) => Some(json!({"content": []})),
                Some(Reaction::Slips) => Some(
                    json!({"content": [{"type": "resource", "resource": {"uri": "a://b", "text": ""}}]}),
                ),
                Some(Reaction::Takes(time)) => {
                    (sent.waited, sent.overdue) = (time.min(longest), time > longest);
                    self.elapsed += sent.waited;
                    transcript.ending = sent.overdue.then_some(Ending::Wedged { unread: 0 });
                    (!sent.overdue).then(|| json!({"content": []}))
                }
                Some(reaction @ (Reaction::Exits | Reaction::Raises)) => {
                    if matches!(reaction, Reaction::Raises) {
                        transcript.stderr =
                            "thread 'main' panicked at src/main.rs:4:5:\nno\n".into();
                    }
                    transcript.ending = Some(Ending::Exited(Exit::Status(1)));
                    None
                }
                None => None,
            };
            if let Some(result) = result {
                sent.reply = Some(transcript.received.len());
                let message = json!({"jsonrpc": "2.0", "id": id, "result": result});
                transcript
                    .received
                    .push(reply(message, transcript.exchanges.len()));
            }
            transcript.exchanges.push(sent);
        }
        transcript
    }
}

fn request(message: Value, step: usize) -> Exchange {
    let head = message.to_string().into_bytes();
    Exchange {
        purpose: Purpose::Step(step),
        connection: 0,
        phase: Phase::Ready,
        form: Form::Request,
        excuse: None,
        in_batch: false,
        message,
        size: head.len(),
        head,
        reply: None,
        waited: USUAL_TIME,
        overdue: false,
        irregular: None,
        sequel_of: None,
    }
}

fn reply(message: Value, to: usize) -> Received {
    Received {
        content: Content::Json,
        text: message.to_string(),
        message,
        is_utf8: true,
        in_batch: false,
        tie: Tie::Answers(to),
        phase: Phase::Ready,
        after: to + 1,
        via: None,
        status: None,
        offer: Default::default(),
        answer: None,
        is_disguised_failure: Default::default(),
    }
}

impl Executor for FakeExecutor {
    fn run(&mut self, case: &Arc<Case>, mode: Mode) -> Result<Execution, Halt> {
        if self.elapsed >= self.interrupted_at {
            return Err(Halt::Interrupted);
        } else if mode.until.is_some_and(|until| self.now() >= until) {
            return Err(Halt::BudgetSpent);
        }
        let is_of_search = mode.placement == Placement::Search && case.open;
        let slot = if is_of_search {
            usize::from(case.revision.is_stateless())
        } else {
            2
        };
        let kept = self.processes[slot]
            .take()
            .filter(|_| case.open && !matches!(mode.placement, Placement::Fresh(_)));
        let (before, is_new) = (self.elapsed, kept.is_none());
        // The survey leaves the search a process in each era.
        let is_surveyed = is_of_search
            && self
                .log
                .iter()
                .all(|(seen, ..)| seen.revision != case.revision);
        let has_started = is_new && !is_surveyed;
        self.log.push((case.clone(), has_started, before));
        self.elapsed += self.start_time * u32::from(has_started)
            + USUAL_TIME * u32::from(case.steps.is_empty());
        let mut process = kept.unwrap_or_default();
        let mut transcript = self.play(case, mode, &mut process);
        transcript.starts = has_started.into();
        self.totals.starts += transcript.starts;
        self.totals.sent += case.size().0 as u64;
        process.state.history.push(case);
        let number = if is_new {
            self.log.len() as u64
        } else {
            process.state.number
        };
        process.state = ProcessState {
            number,
            is_of_search,
            is_alive: transcript.ending.is_none() && case.open,
            ..process.state
        };
        let state = process.state.clone();
        self.processes[slot] = state.is_alive.then_some(process);
        Ok(Execution {
            case: case.clone(),
            transcript,
            disturbance: None,
            events: Default::default(),
            activities: Vec::new(),
            is_watched: false,
            process: state,
            cost: self.elapsed - before,
        })
    }

    fn start_cost(&self, _: Start) -> Duration {
        self.start_time
    }

    fn totals(&self) -> Totals {
        Totals {
            cost: self.elapsed,
            ..self.totals
        }
    }

    fn now(&self) -> Instant {
        self.began + self.elapsed
    }
}
