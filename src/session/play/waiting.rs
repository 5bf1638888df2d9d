//! Tells slow, unanswered, wedged and dead apart.
//!
//! Silence proves nothing, since much of what we send may lawfully be ignored. So after it comes a
//! *fence*: a cheap request that any live server answers.

use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

use super::player::Player;
use crate::case::Step;
use crate::case::http::SessionUse;
use crate::case::transcript::{Ending, Exchange, Form, Phase, Purpose, Tie};
use crate::protocol::revision::initialize_params;
use crate::protocol::rules;
use crate::session::connection::Heard;

/// Each such stretch of input earns the server one more timeout.
const BYTES_PER_TIMEOUT: usize = 4 << 20;
/// Progress notifications can stretch a wait to this many timeouts.
const MAX_STRETCH: u32 = 10;
const DYING_GRACE: Duration = Duration::from_millis(125);
const HANDFUL: usize = 12;
const FIRST_OF_HANDFUL: Duration = Duration::from_millis(50);
const NAP: Duration = Duration::from_micros(300);
const MOST_BROKEN_FENCES: usize = 6;
/// How long a reply that is not owed may trail the fence.
const STRAGGLER_GRACE: Duration = Duration::from_millis(25);

impl Player<'_> {
    /// Sends a step and waits for the replies that it is owed, and on HTTP for each status.
    pub(super) async fn exchange(&mut self, step: &Step, purpose: Purpose) -> Range<usize> {
        let sent = self.send(step, purpose).await;
        self.gather(sent.len()).await;
        let awaited: Vec<_> = sent
            .clone()
            .filter(|index| self.is_awaited(*index))
            .collect();
        let bytes = match self.connection.is_http() {
            true => self.exchanges()[sent.clone()]
                .iter()
                .map(|exchange| exchange.size)
                .sum(),
            false => self.connection.link.unwritten(),
        };
        let blocks = step.method() == Some("tasks/result");
        let allowance = self.allowance(bytes)
            + step.upstream_delay()
            + if blocks {
                self.timing.patience
            } else {
                Duration::ZERO
            };
        self.await_replies(awaited, allowance).await;
        sent
    }

    /// Takes in replies by the handful while many are to come and they come fast. To wake us for each would slow the server.
    async fn gather(&mut self, count: usize) {
        let end = self.record.transcript.received.len() + count;
        while end > self.record.transcript.received.len() + HANDFUL && !self.connection.is_http() {
            let (before, deadline) = (
                self.record.transcript.received.len(),
                Instant::now() + FIRST_OF_HANDFUL,
            );
            while self.connection.hear(deadline, self.record).await == Heard::Progress
                && self.connection.link.has_line()
            {}
            let heard = self.record.transcript.received.len() - before;
            if heard == 0 || self.connection.link.unwritten() > 0 {
                return;
            } else if heard < HANDFUL {
                std::thread::sleep(NAP);
            }
        }
    }

    /// Waits for these exchanges, and finds out why if one that is owed a reply gets none.
    async fn await_replies(&mut self, awaited: Vec<usize>, allowance: Duration) {
        self.wait_for(awaited.iter().copied(), allowance).await;
        let is_missing = |player: &Self, index: usize| {
            let exchange = &player.exchanges()[index];
            exchange.is_owed()
                && exchange.reply.is_none()
                && exchange.method() != "subscriptions/listen"
        };
        let overdue: Vec<_> = awaited
            .into_iter()
            .filter(|index| is_missing(self, *index))
            .collect();
        if overdue.is_empty() || self.is_over() {
            return;
        }
        if self.connection.web.is_spent {
            self.replace_spent_session().await;
        } else if let Some(program) = self.stdin_reader() {
            // It would take a fence too.
            self.record.transcript.stdin_reader = Some(program);
            self.declare_wedged();
        } else {
            self.overdue.notify_one();
            let fence = self.send_fence().await;
            self.wait_for(overdue.iter().copied().chain([fence]), self.timing.patience)
                .await;
            if self.reply_at(fence).is_none() && !self.fence_holds(self.timing.reply).await {
                self.declare_wedged();
            }
        }
        for index in overdue {
            self.record.transcript.exchanges[index].overdue = self.exchanges()[index].is_owed();
            if self.reply_at(index).is_none() {
                self.record.stamp(index);
            }
        }
    }

    fn stdin_reader(&self) -> Option<String> {
        let process = self.connection.link.process();
        process
            .filter(|_| !self.connection.is_http())?
            .stdin_reader()
    }

    fn is_awaited(&self, index: usize) -> bool {
        let exchange = &self.exchanges()[index];
        let expects_reply = exchange.is_owed() || exchange.excuse == Some(&rules::SILENT_TIMING);
        (expects_reply || self.connection.is_http())
            && !(exchange.form == Form::Request && self.record.transcript.is_cancelled(index))
    }

    /// Whether anything since the last fence was other than a valid request with a plain result.
    pub(super) fn is_in_doubt(&self) -> bool {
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

    pub(super) async fn pause(&mut self, length: Duration) {
        let deadline = Instant::now() + length;
        while !length.is_zero()
            && self.connection.hear(deadline, self.record).await != Heard::Nothing
        {}
    }

    /// The runtime's timers count in milliseconds, and races are won in less.
    pub(super) async fn pause_exactly(&mut self, length: Duration) {
        let end = Instant::now() + length;
        self.pause(length.saturating_sub(Duration::from_millis(2)))
            .await;
        loop {
            tokio::select! {
                biased;
                _ = self.connection.hear(end + self.timing.reply, self.record) => {}
                () = tokio::task::yield_now() => {}
            }
            if Instant::now() >= end {
                return;
            }
        }
    }

    /// Makes sure that the server still answers, and gives replies that are not owed time to come.
    pub(super) async fn check_pulse(&mut self) {
        self.replace_spent_session().await;
        if self.is_over() {
            return;
        }
        let unfenced = self.unfenced..self.exchanges().len();
        let bytes = self.exchanges()[unfenced.clone()]
            .iter()
            .map(|exchange| exchange.size)
            .sum();
        // The first fence may be lost in what came before it, so only two in a row count.
        if !self.fence_holds(self.allowance(bytes)).await {
            if !self.is_over() {
                self.overdue.notify_one();
            }
            if !self.fence_holds(self.timing.patience).await {
                return self.declare_wedged();
            }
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
        let mut fence = 0;
        for _ in 0..MOST_BROKEN_FENCES {
            fence = self.send_fence().await;
            self.wait_for([fence], allowance).await;
            if !self.record.is_settled(fence) || self.reply_at(fence).is_some() {
                break;
            }
            // Its connection broke, as each idle one does a moment before a dying server is seen to end.
            self.pause(DYING_GRACE).await;
            if self.is_over() || self.connection.web.is_spent {
                break;
            }
        }
        self.record.stamp(fence);
        let status = self.reply_at(fence).and_then(|reply| reply.status);
        // A session that refuses the fence is no use, and a fresh one will show whether the server is.
        self.connection.web.is_spent |=
            self.connection.web.has_session() && matches!(status, Some(400 | 404 | 500..));
        let call = self.record.transcript.call_of(&self.exchanges()[fence]);
        let is_doubtful =
            call.is_some_and(|call| !matches!(call.session, SessionUse::None | SessionUse::Live));
        self.reply_at(fence).is_some() || is_doubtful || self.connection.web.is_spent
    }

    /// Before the handshake a server may ignore anything else, so there the handshake is the fence.
    async fn send_fence(&mut self) -> usize {
        if self.connection.is_mid_line() {
            self.send(&Step::raw(""), Purpose::Step(self.step)).await;
        }
        let revision = self.connection.tracker.revision;
        if self.connection.tracker.phase == Phase::Agreed {
            self.confirm_handshake(Purpose::Fence).await;
        }
        let fence = match self.connection.tracker.phase {
            Phase::Unopened => Step::request("initialize", initialize_params(revision.date())),
            _ => Step::request(revision.cheapest_method(), None),
        };
        let sent = self.send(&fence, Purpose::Fence).await;
        self.unfenced = sent.end;
        sent.start
    }

    pub(super) fn declare_wedged(&mut self) {
        if self.record.transcript.stdin_reader.is_none() {
            self.record.transcript.stdin_reader = self.stdin_reader();
        }
        let unread = self.connection.link.unwritten();
        self.record
            .transcript
            .ending
            .get_or_insert(Ending::Wedged { unread });
    }

    pub(super) fn allowance(&self, bytes: usize) -> Duration {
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

    /// Waits until all these exchanges are settled. Each sign of work starts the allowance anew.
    pub(super) async fn wait_for(
        &mut self,
        awaited: impl IntoIterator<Item = usize>,
        allowance: Duration,
    ) {
        let mut deadline = Instant::now() + allowance;
        for index in awaited {
            let latest = Instant::now() + allowance * MAX_STRETCH;
            while !self.record.is_settled(index) {
                match self.connection.hear(deadline, self.record).await {
                    Heard::Progress => {
                        let from = self
                            .connection
                            .web
                            .resumes_at
                            .take()
                            .unwrap_or_else(Instant::now);
                        let own_delay = self
                            .connection
                            .link
                            .http()
                            .map_or(Duration::ZERO, |link| link.endpoint().until_next_turn());
                        deadline = latest.min(from + allowance) + own_delay;
                    }
                    Heard::Other => {}
                    Heard::Nothing => return,
                }
            }
        }
    }

    /// Waits for the HTTP request of this index.
    pub(super) async fn wait_for_call(&mut self, call: usize, allowance: Duration) {
        let own_delay = self
            .connection
            .link
            .http()
            .map_or(Duration::ZERO, |link| link.endpoint().until_next_turn());
        let deadline = Instant::now() + allowance + own_delay;
        while self.connection.web.is_awaited(call)
            && self.connection.hear(deadline, self.record).await != Heard::Nothing
        {}
    }
}
