//! Walks through the steps of one case, and tells slow, unanswered, wedged and dead apart.
//!
//! Silence proves nothing, since much of what we send may lawfully be ignored. So after it comes a
//! *fence*: a cheap request that any live server answers.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::connection::{Connection, Heard, Record};
use super::{Timing, render};
use crate::case::recipe::{self, Bindings};
use crate::case::transcript::{Ending, Exchange, Form, Phase, Purpose, Tie, Transcript};
use crate::case::{Action, Case, Step};
use crate::protocol::revision::initialize_params;
use crate::target::environment::Environment;
use crate::target::{LaunchError, Launcher};

/// A list that goes on for longer is not read to its end.
const MAX_PAGES: usize = 10_000;
/// Each such stretch of input earns the server one more timeout.
const BYTES_PER_TIMEOUT: usize = 4 << 20;
/// Progress notifications can stretch a wait to this many timeouts.
const MAX_STRETCH: u32 = 10;
/// Long enough for the server to read one piece of a split frame before the next.
const SPLIT_PAUSE: Duration = Duration::from_millis(10);
/// How long a reply that is not owed may trail the fence.
const STRAGGLER_GRACE: Duration = Duration::from_millis(25);

/// Plays `case`, and gives the connection back if it can serve another.
pub async fn play(
    launcher: &mut Launcher,
    running: Option<Connection>,
    case: &Case,
    timing: Timing,
) -> Result<(Transcript, Option<Connection>), LaunchError> {
    let mut record = Record::new(Transcript::new(case.revision, timing.reply));
    let mut names = Vec::new();
    let mut running = running;
    let mut first_step = 0;
    for steps in case.steps.split(|step| step.action == Action::Reconnect) {
        let is_new = record.connection > 0 || running.is_none();
        if is_new {
            drop(running.take());
            record.transcript.starts += 1;
        }
        let connection = match running.take() {
            Some(connection) => connection,
            None => Connection::new(launcher.start()?, case.revision),
        };
        let environment = launcher.target().environment();
        let mut player = Player::new(
            connection,
            &mut record,
            &mut names,
            environment,
            timing,
            is_new,
        );
        player.run(steps, first_step, is_new && case.open).await;
        running = Some(player.finish());
        first_step += steps.len() + 1;
        record.connection += 1;
        if record.transcript.ending.is_some() {
            break;
        }
    }
    let transcript = record.transcript;
    let is_stuck = |exchange: &Exchange| exchange.overdue && exchange.reply.is_none();
    let is_sound =
        case.open && transcript.ending.is_none() && !transcript.exchanges.iter().any(is_stuck);
    Ok((
        transcript,
        running.filter(|connection| is_sound && connection.ledger.phase == Phase::Ready),
    ))
}

struct Player<'a> {
    connection: Connection,
    record: &'a mut Record,
    /// Named steps, with the index of their exchange.
    names: &'a mut Vec<(String, usize)>,
    environment: Option<&'a Environment>,
    timing: Timing,
    step: usize,
    stderr_mark: u64,
    /// The first exchange that no fence has followed yet.
    unfenced: usize,
}

impl Bindings for Player<'_> {
    fn reply(&self, step: &str) -> Option<&Value> {
        let (_, index) = self.names.iter().rfind(|(name, _)| name == step)?;
        let transcript = &self.record.transcript;
        Some(
            &transcript
                .reply_to(transcript.exchanges.get(*index)?)?
                .message,
        )
    }

    fn env(&self, name: &str) -> Option<&str> {
        let (_, value) = self
            .environment?
            .given()
            .iter()
            .rfind(|(given, _)| given == name)?;
        Some(value)
    }
}

impl<'a> Player<'a> {
    fn new(
        mut connection: Connection,
        record: &'a mut Record,
        names: &'a mut Vec<(String, usize)>,
        environment: Option<&'a Environment>,
        timing: Timing,
        is_new: bool,
    ) -> Self {
        connection.ledger.begin_case();
        let stderr_mark = if is_new {
            0
        } else {
            connection.link.stderr_mark()
        };
        let unfenced = record.transcript.exchanges.len();
        Self {
            connection,
            record,
            names,
            environment,
            timing,
            step: 0,
            stderr_mark,
            unfenced,
        }
    }

    async fn run(&mut self, steps: &[Step], first_step: usize, opens: bool) {
        if opens {
            self.open().await;
        }
        for (index, step) in (first_step..).zip(steps) {
            if self.is_over() {
                return;
            }
            if index > first_step {
                self.stderr_mark = self.connection.link.stderr_mark();
            }
            self.step = index;
            let purpose = Purpose::Step(index);
            match &step.action {
                Action::List(method) => self.walk(method, purpose).await,
                Action::Pause { milliseconds } => {
                    self.pause(Duration::from_secs_f64(milliseconds / 1e3))
                        .await
                }
                Action::Close => self.close().await,
                _ => _ = self.exchange(step, purpose).await,
            }
        }
        if self.is_in_doubt() {
            self.check_pulse().await;
        }
        if let Some(linger) = self.timing.linger {
            self.pause(linger).await;
            self.check_pulse().await;
        }
    }

    fn finish(self) -> Connection {
        self.record.transcript.revision = self.connection.ledger.revision;
        self.record.transcript.stderr = self.connection.link.stderr_since(self.stderr_mark);
        self.connection
    }

    fn is_over(&self) -> bool {
        self.record.transcript.ending.is_some()
    }

    fn exchanges(&self) -> &[Exchange] {
        &self.record.transcript.exchanges
    }

    /// Whether anything since the last fence was other than a valid request with a plain result.
    fn is_in_doubt(&self) -> bool {
        let transcript = &self.record.transcript;
        let is_settled = |exchange: &Exchange| {
            let reply = transcript
                .reply_to(exchange)
                .filter(|reply| matches!(reply.tie, Tie::Answers(_)));
            exchange.purpose == Purpose::Opening
                || (exchange.is_owed() && reply.is_some_and(|reply| reply.result().is_some()))
        };
        self.connection.is_mid_line() || !self.exchanges()[self.unfenced..].iter().all(is_settled)
    }

    async fn open(&mut self) {
        let revision = self.connection.offered;
        let opening = if revision.is_stateless() {
            Step::request("server/discover", None)
        } else {
            Step::request("initialize", initialize_params(revision.date()))
        };
        let sent = self.send(&opening, Purpose::Opening).await;
        self.wait_for(sent.clone(), self.allowance(0)).await;
        self.record.stamp(sent.start);
        let transcript = &mut self.record.transcript;
        let reply = transcript.reply_to(&transcript.exchanges[sent.start]);
        if reply.and_then(|reply| reply.result()).is_none() {
            transcript.ending.get_or_insert(Ending::Refused);
        } else if !revision.is_stateless() {
            self.send(
                &Step::notify("notifications/initialized", None),
                Purpose::Opening,
            )
            .await;
        }
    }

    /// Sends a step and waits for the replies that it is owed.
    async fn exchange(&mut self, step: &Step, purpose: Purpose) -> Range<usize> {
        let sent = self.send(step, purpose).await;
        let owed: Vec<_> = sent
            .clone()
            .filter(|index| self.is_awaited(*index))
            .collect();
        let bytes = self.connection.link.unwritten();
        if self
            .wait_for(owed.iter().copied(), self.allowance(bytes))
            .await
            || self.is_over()
        {
            return sent;
        }
        let overdue: Vec<_> = owed
            .into_iter()
            .filter(|index| self.exchanges()[*index].reply.is_none())
            .collect();
        let fence = self.send_fence().await;
        self.wait_for(overdue.iter().copied().chain([fence]), self.timing.patience)
            .await;
        let answered = |player: &Self, index: usize| player.exchanges()[index].reply.is_some();
        if !answered(self, fence) && !self.fence_holds(self.timing.reply).await {
            self.declare_wedged();
        }
        for index in overdue {
            self.record.transcript.exchanges[index].overdue = true;
            if !answered(self, index) {
                self.record.stamp(index);
            }
        }
        sent
    }

    /// A subscription is answered only when it ends.
    fn is_awaited(&self, index: usize) -> bool {
        let exchange = &self.exchanges()[index];
        let is_cancelled = self.exchanges()[index..].iter().any(|later| {
            later.method() == "notifications/cancelled"
                && later.params()["requestId"] == exchange.message["id"]
        });
        exchange.is_owed() && exchange.method() != "subscriptions/listen" && !is_cancelled
    }

    /// Writes a step's frames, and gives the indices of the exchanges that they made.
    async fn send(&mut self, step: &Step, purpose: Purpose) -> Range<usize> {
        let first = self.exchanges().len();
        let mut bytes = Vec::new();
        for member in step.members() {
            let id = self.connection.ledger.fresh_id();
            let mut frame = render::frame(member, self.connection.ledger.revision, id, self);
            frame.extend((!member.delivery.without_newline).then_some(b'\n'));
            if let Some(name) = &member.name {
                self.names.push((name.clone(), self.exchanges().len()));
            }
            let is_handmade = matches!(member.action, Action::Raw(_))
                || !member.payload().is_none_or(recipe::is_plain);
            self.connection
                .book(&frame, purpose, is_handmade, self.record);
            if bytes.is_empty() {
                bytes = frame
            } else {
                bytes.extend(frame)
            }
        }
        let mut start = 0;
        for &offset in &step.delivery.split_at {
            if (start + 1..bytes.len()).contains(&offset) {
                self.connection.write_part(&bytes[start..offset]);
                self.pause(SPLIT_PAUSE).await;
                start = offset;
            }
        }
        self.connection.write_rest(&bytes[start..]);
        first..self.exchanges().len()
    }

    async fn walk(&mut self, method: &str, purpose: Purpose) {
        let (mut cursors, mut params, start) = (HashSet::new(), None, Instant::now());
        while cursors.len() < MAX_PAGES && start.elapsed() < self.timing.start && !self.is_over() {
            let sent = self.exchange(&Step::request(method, params), purpose).await;
            let reply = self
                .exchanges()
                .get(sent.start)
                .and_then(|page| self.record.transcript.reply_to(page));
            match reply.and_then(|reply| reply.message["result"]["nextCursor"].as_str()) {
                Some(cursor) if cursor.len() < 16 << 10 && cursors.insert(cursor.to_owned()) => {
                    params = Some(json!({"cursor": cursor}));
                }
                _ => return,
            }
        }
    }

    async fn pause(&mut self, length: Duration) {
        let deadline = Instant::now() + length;
        while self.connection.hear(deadline, self.record).await != Heard::Nothing {}
    }

    async fn close(&mut self) {
        if !self.connection.is_up {
            self.check_pulse().await;
        }
        if self.is_over() {
            return;
        }
        self.connection.link.close_input();
        self.pause(self.allowance(self.connection.link.unwritten()) + self.timing.patience)
            .await;
        self.record.transcript.ending = match self.record.transcript.ending.take() {
            Some(Ending::Exited(exit)) => Some(Ending::Closed(Some(exit))),
            None => Some(Ending::Closed(None)),
            other => other,
        };
    }

    /// Makes sure that the server still answers, and gives replies that are not owed time to come.
    async fn check_pulse(&mut self) {
        if self.is_over() {
            return;
        }
        let unfenced = self.unfenced..self.exchanges().len();
        let bytes = self.exchanges()[unfenced.clone()]
            .iter()
            .map(|exchange| exchange.size)
            .sum();
        // The first fence may be lost in what came before it, so only two in a row count.
        if !self.fence_holds(self.allowance(bytes)).await
            && !self.fence_holds(self.timing.patience).await
        {
            return self.declare_wedged();
        }
        let may_straggle = |index: &usize| {
            let exchange = &self.exchanges()[*index];
            exchange.form == Form::Request && exchange.excuse.is_some()
        };
        let stragglers: Vec<_> = unfenced.filter(may_straggle).collect();
        self.wait_for(stragglers, STRAGGLER_GRACE).await;
    }

    async fn fence_holds(&mut self, allowance: Duration) -> bool {
        if self.is_over() {
            return false;
        }
        let fence = self.send_fence().await;
        let holds = self.wait_for([fence], allowance).await;
        self.record.stamp(fence);
        holds
    }

    /// Before the handshake a server may ignore anything else, so there the handshake is the fence.
    async fn send_fence(&mut self) -> usize {
        if self.connection.is_mid_line() {
            self.send(&Step::raw(""), Purpose::Step(self.step)).await;
        }
        let revision = self.connection.ledger.revision;
        if self.connection.ledger.phase == Phase::Agreed {
            self.send(
                &Step::notify("notifications/initialized", None),
                Purpose::Fence,
            )
            .await;
        }
        let fence = match self.connection.ledger.phase {
            Phase::Unopened => Step::request("initialize", initialize_params(revision.date())),
            _ => Step::request(revision.cheapest_method(), None),
        };
        let sent = self.send(&fence, Purpose::Fence).await;
        self.unfenced = sent.end;
        sent.start
    }

    fn declare_wedged(&mut self) {
        let unread = self.connection.link.unwritten();
        self.record
            .transcript
            .ending
            .get_or_insert(Ending::Wedged { unread });
    }

    fn allowance(&self, bytes: usize) -> Duration {
        let base = if self.connection.is_up {
            Duration::ZERO
        } else {
            self.timing.start.saturating_sub(self.timing.reply)
        };
        base + self
            .timing
            .reply
            .mul_f64(1.0 + bytes as f64 / BYTES_PER_TIMEOUT as f64)
    }

    /// Waits until all these exchanges are answered. Each sign of work starts the allowance anew.
    async fn wait_for(
        &mut self,
        awaited: impl IntoIterator<Item = usize>,
        allowance: Duration,
    ) -> bool {
        let mut deadline = Instant::now() + allowance;
        for index in awaited {
            let latest = Instant::now() + allowance * MAX_STRETCH;
            let excuse = self.exchanges()[index].excuse;
            while self.exchanges()[index].reply.is_none()
                && self.exchanges()[index].excuse == excuse
            {
                match self.connection.hear(deadline, self.record).await {
                    Heard::Progress => deadline = latest.min(Instant::now() + allowance),
                    Heard::Other => {}
                    Heard::Nothing => return false,
                }
            }
        }
        true
    }
}
