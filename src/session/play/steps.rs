//! Walks through the steps of a case.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::player::{MOST_RESENDS, Player};
use crate::case::transcript::{Ending, Purpose};
use crate::case::{Action, Step};
use crate::protocol::transport::Transport;
use crate::server::Link;

/// A list that goes on for longer is not read to its end.
const MAX_PAGES: usize = 10_000;

impl Player<'_> {
    pub async fn prepare(&mut self, is_new: bool, opens: bool) {
        if is_new {
            self.begin_session(opens).await;
        } else if self.connection.web.has_lost_channel {
            self.open_channel().await;
        }
    }

    pub async fn run(&mut self, steps: &[Step], first_step: usize) {
        for (index, step) in (first_step..).zip(steps) {
            if matches!(step.action, Action::Expect(_)) {
                continue;
            }
            self.replace_spent_session().await;
            if self.is_over() {
                return;
            }
            // With no reply since, the last words of an earlier step may be there already.
            if index > first_step
                && self
                    .exchanges()
                    .last()
                    .is_some_and(|last| last.reply.is_some())
            {
                self.stderr_mark = self.connection.link.stderr_mark();
            }
            self.step = index;
            self.script_stand_in(step);
            let purpose = Purpose::Step(index);
            match &step.action {
                Action::List(method) => self.walk(method, purpose).await,
                Action::Pause { milliseconds } => {
                    self.pause(Duration::from_secs_f64(milliseconds / 1e3))
                        .await
                }
                Action::Close => self.close().await,
                Action::Together(members)
                    if members.iter().any(|one| one.action == Action::Close) =>
                {
                    self.send(step, purpose).await;
                    self.close().await
                }
                Action::Authorization => self.read_authorization_metadata().await,
                _ => {
                    self.connection
                        .answering
                        .obey(&step.members().first().unwrap_or(step).delivery);
                    let sent = self.exchange_politely(step, purpose).await;
                    self.follow_up(step, sent).await;
                }
            }
        }
        self.end_listens().await;
        if self.is_in_doubt() {
            self.check_pulse().await;
        }
        self.replace_spent_session().await;
        if let Some(linger) = self.timing.linger {
            self.pause(linger * if self.connection.is_http() { 4 } else { 1 })
                .await;
            self.check_pulse().await;
            self.try_fresh_session().await;
        }
    }

    /// During a pause, the step before it may still call out.
    fn script_stand_in(&mut self, step: &Step) {
        self.record.transcript.has_invented_success |=
            step.upstream_answers().any(|answer| answer.invented);
        let is_pause = matches!(step.action, Action::Pause { .. });
        if let Some(stand_in) = self.connection.link.stand_in().filter(|_| !is_pause) {
            let mut calls = step.members().iter().chain([step]);
            let handler = calls.find_map(|one| {
                one.handler()
                    .or(one.method().filter(|it| *it == "tools/call"))
            });
            stand_in.begin_step(
                self.step,
                handler,
                step.upstream_answers().cloned().collect(),
            );
        }
    }

    /// As `exchange`, and again while the server says that it has too many requests.
    pub async fn exchange_politely(&mut self, step: &Step, purpose: Purpose) -> Range<usize> {
        let mut sent = self.exchange(step, purpose).await;
        for _ in 0..MOST_RESENDS {
            if sent.len() != 1
                || self
                    .reply_at(sent.start)
                    .is_none_or(|reply| reply.status != Some(429))
            {
                break;
            }
            sent = self.exchange(step, purpose).await;
        }
        sent
    }

    async fn walk(&mut self, method: &str, purpose: Purpose) {
        let (mut cursors, mut params, start) = (HashSet::new(), None, Instant::now());
        while cursors.len() < MAX_PAGES && start.elapsed() < self.timing.start && !self.is_over() {
            let sent = self
                .exchange_politely(&Step::request(method, params), purpose)
                .await;
            match self
                .reply_at(sent.start)
                .and_then(|reply| reply.message["result"]["nextCursor"].as_str())
            {
                Some(_) if self.record.is_nearly_full() => return,
                Some(cursor) if cursor.len() < 16 << 10 && cursors.insert(cursor.to_owned()) => {
                    params = Some(json!({"cursor": cursor}));
                }
                _ => return,
            }
        }
    }

    async fn close(&mut self) {
        if !self.connection.is_up {
            self.check_pulse().await;
        }
        if self.is_over() {
            return;
        }
        self.connection
            .book_unfinished_line(Purpose::Step(self.step), self.record);
        let Link::Stream(link) = &mut self.connection.link else {
            // On HTTP+SSE the stream is the session.
            if self.connection.web.transport == Transport::Sse {
                self.connection.web.is_spent = true;
                self.record.transcript.has_channel = false;
            }
            return self.connection.hang_up_where(self.record, |_| true);
        };
        link.close_input();
        self.pause(self.allowance(self.connection.link.unwritten()) + self.timing.patience)
            .await;
        self.record.transcript.ending = match self.record.transcript.ending.take() {
            Some(Ending::Exited(exit)) => Some(Ending::Closed(Some(exit))),
            None => Some(Ending::Closed(None)),
            other => other,
        };
    }
}
