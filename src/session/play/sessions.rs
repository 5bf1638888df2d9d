//! Opens sessions, and on HTTP replaces those that have ended.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::player::{MOST_RESENDS, Player};
use crate::case::transcript::{Ending, Phase, Purpose, Transcript};
use crate::case::{Action, Step};
use crate::protocol::offer::opening_params;
use crate::protocol::transport::Transport;
use crate::session::connection::{Connection, Heard};
use crate::session::record::Record;

/// Some servers send the head of the GET stream only with its first event.
const CHANNEL_GRACE: Duration = Duration::from_millis(100);
const LEAVE_GRACE: Duration = Duration::from_secs(1);

impl Player<'_> {
    /// Gets ready to send and, if `opens`, goes through the opening.
    pub(super) async fn begin_session(&mut self, opens: bool) {
        if self.connection.web.transport == Transport::Sse {
            self.open_channel().await;
            if !self.connection.web.has_session() {
                self.record.transcript.ending.get_or_insert(Ending::Refused);
            }
        }
        if opens && !self.is_over() {
            self.open().await;
        }
    }

    async fn open(&mut self) {
        let revision = self.connection.offered;
        let opening = if revision.is_stateless() {
            Step::request("server/discover", None)
        } else {
            Step::request("initialize", opening_params(revision))
        };
        let mut index = 0;
        for _ in 0..=MOST_RESENDS {
            index = self.send(&opening, Purpose::Opening).await.start;
            self.wait_for([index], self.allowance(0)).await;
            self.record.stamp(index);
            if self
                .reply_at(index)
                .is_none_or(|reply| reply.status != Some(429))
            {
                break;
            }
        }
        if self
            .reply_at(index)
            .and_then(|reply| reply.result())
            .is_none()
        {
            self.record.transcript.ending.get_or_insert(Ending::Refused);
        } else if !revision.is_stateless() {
            self.confirm_handshake(Purpose::Opening).await;
            if self.connection.web.transport == Transport::Streamable {
                self.open_channel().await;
            }
        }
    }

    /// A server of both eras goes by the first message after `server/discover`, so that has to name the revision.
    pub async fn settle_era(&mut self, steps: &[Step]) {
        let names_it = |step: &Step| {
            let params = step.payload();
            matches!(step.action, Action::Request { .. } | Action::List(_))
                && step.method() != Some("server/discover")
                && !step.delivery.without_meta
                && params.is_none_or(|it| it.is_object() && it.get("_meta").is_none())
        };
        // A process that is started ahead of its case is opened with no steps.
        let Some(first) = steps.first().and_then(|step| step.members().first()) else {
            return;
        };
        if !std::mem::replace(&mut self.connection.has_had_step, true)
            && self.connection.offered.is_stateless()
            && !self.connection.is_http()
            && !names_it(first)
            && !self.is_over()
        {
            self.exchange(&Step::request("tools/list", None), Purpose::Fence)
                .await;
        }
    }

    pub(super) async fn confirm_handshake(&mut self, purpose: Purpose) {
        for _ in 0..=MOST_RESENDS {
            let sent = self
                .send(&Step::notify("notifications/initialized", None), purpose)
                .await;
            if !self.connection.is_http() {
                return;
            }
            // The next request must not overtake it.
            self.wait_for(sent.clone(), self.allowance(0)).await;
            if self
                .reply_at(sent.start)
                .is_none_or(|reply| reply.status != Some(429))
            {
                return;
            }
        }
    }

    pub(super) async fn open_channel(&mut self) {
        let is_legacy = self.connection.web.transport == Transport::Sse;
        let allowance = if is_legacy {
            self.allowance(0)
        } else {
            CHANNEL_GRACE
        };
        if let Some(call) = self.connection.open_channel(self.record) {
            self.wait_for_call(call, allowance).await;
        }
    }

    pub(super) async fn replace_spent_session(&mut self) {
        if self.connection.web.is_spent && !self.is_over() {
            self.reopen().await;
        }
    }

    /// One session can be well while the server takes no other.
    pub(super) async fn try_fresh_session(&mut self) {
        if self.connection.web.has_session()
            && self.connection.tracker.phase == Phase::Ready
            && !self.is_over()
        {
            self.record.transcript.has_channel &= self.connection.web.has_channel();
            if let Some(call) = self
                .is_attached()
                .then(|| self.connection.take_leave(self.record))
                .flatten()
            {
                self.wait_for_call(call, LEAVE_GRACE).await;
            }
            self.reopen().await;
        }
    }

    fn is_attached(&self) -> bool {
        self.connection.link.process().is_none()
    }

    async fn reopen(&mut self) {
        self.connection.forget_session(self.record);
        self.record.connection += 1;
        // As long as a request that is owed a reply would get.
        let usual = self.timing.reply;
        self.timing.reply += self.timing.patience;
        self.begin_session(true).await;
        self.timing.reply = usual;
        self.unfenced = self.exchanges().len();
        let transcript = &mut self.record.transcript;
        let is_policy = transcript
            .calls
            .last()
            .is_some_and(|call| call.was_turned_away() || call.status == Some(503));
        if transcript.ending == Some(Ending::Refused) && !is_policy {
            transcript.ending = Some(Ending::Wedged { unread: 0 });
        }
    }

    /// Cancels the subscriptions that the case left open, so that the next one starts with none.
    pub(super) async fn end_listens(&mut self) {
        for index in 0..self.exchanges().len() {
            let exchange = &self.exchanges()[index];
            let is_open = exchange.method() == "subscriptions/listen"
                && exchange.is_owed()
                && exchange.reply.is_none();
            if is_open
                && exchange.connection == self.record.connection
                && !self.record.transcript.is_cancelled(index)
                && !self.is_over()
            {
                let cancel = Step::notify(
                    "notifications/cancelled",
                    json!({"requestId": exchange.message["id"]}),
                );
                self.exchange(&cancel, Purpose::Fence).await;
            }
        }
    }
}

/// Ends the session, so that a server which outlives the run does not keep it.
pub async fn take_leave(mut connection: Connection) {
    let mut record = Record::new(Transcript::new(connection.offered, LEAVE_GRACE));
    connection.begin_case();
    if let Some(call) = connection.take_leave(&mut record) {
        let deadline = Instant::now() + LEAVE_GRACE;
        while connection.web.is_awaited(call)
            && connection.hear(deadline, &mut record).await != Heard::Nothing
        {}
    }
}
