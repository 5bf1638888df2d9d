//! One connection in the middle of a case, and the writing of its frames.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Notify;

use crate::case::property::{PlayedStep, Scope};
use crate::case::shorthand::{self, Bindings};
use crate::case::transcript::{Ending, Exchange, Purpose, Received};
use crate::case::{Action, Delivery, Step};
use crate::protocol::rules;
use crate::secrets::secret_named;
use crate::server::StandIn;
use crate::server::environment::Environment;
use crate::session::connection::{Connection, Envelope};
use crate::session::record::Record;
use crate::session::{Timing, render};

/// Long enough for the server to read one piece of a split frame before the next.
const SPLIT_PAUSE: Duration = Duration::from_millis(10);
/// How often a request is sent again after a 429.
pub const MOST_RESENDS: usize = 3;

pub struct Player<'a> {
    pub connection: Connection,
    pub record: &'a mut Record,
    /// Named steps, with the index of their exchange.
    pub names: &'a mut Vec<(String, usize)>,
    environment: Option<&'a Environment>,
    /// Told when a reply is overdue, so that all that is left is to wait.
    pub overdue: &'a Notify,
    pub timing: Timing,
    pub step: usize,
    pub stderr_mark: u64,
    /// The first exchange that no fence has followed yet.
    pub unfenced: usize,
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

    fn id(&self, step: &str) -> Option<&Value> {
        let (_, index) = self.names.iter().rfind(|(name, _)| name == step)?;
        self.exchanges().get(*index)?.message.get("id")
    }

    fn computed(&self, expression: &str) -> Option<Value> {
        let (mut scope, transcript) = (Scope::default(), &self.record.transcript);
        let mut seen = HashSet::new();
        for (name, index) in self.names.iter().rev() {
            if expression.contains(name) && seen.insert(name) {
                let sent = transcript.exchanges.get(*index);
                let played = sent.and_then(|sent| PlayedStep::of(sent, transcript));
                played.inspect(|played| scope.add(name, played));
            }
        }
        scope.value_of(expression).ok()
    }

    fn admits(&self, found: &Value) -> bool {
        let mut guard = self.connection.answering.shell_guard.iter();
        !crate::generate::value::names_real_host(&found.to_string())
            && guard.all(|guard| guard.admits(&shorthand::literal(found.clone())))
    }

    fn env(&self, name: &str) -> Option<String> {
        secret_named(name, self.environment?.given())
    }
}

impl<'a> Player<'a> {
    pub fn new(
        connection: Connection,
        record: &'a mut Record,
        names: &'a mut Vec<(String, usize)>,
        environment: Option<&'a Environment>,
        overdue: &'a Notify,
        timing: Timing,
        is_new: bool,
    ) -> Self {
        record.transcript.transport = connection.web.transport;
        let stderr_mark = if is_new && !connection.is_up {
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
            overdue,
            timing,
            step: 0,
            stderr_mark,
            unfenced,
        }
    }

    pub fn finish(mut self) -> Connection {
        let (transcript, connection) = (&mut self.record.transcript, &mut self.connection);
        connection.answering.obey(&Delivery::default());
        transcript.revision = connection.tracker.revision;

        let stand_in = connection.link.stand_in();
        transcript
            .upstream
            .extend(stand_in.into_iter().flat_map(StandIn::end_case));
        transcript.url = connection.link.http().map(|link| link.given_url());
        transcript.has_channel &= connection.web.has_channel();
        transcript.stderr = connection.link.stderr_since(self.stderr_mark);
        let trouble = connection.link.http().and_then(|link| link.trouble());
        if let Some(trouble) =
            trouble.filter(|_| !matches!(transcript.ending, Some(Ending::Exited(_))))
        {
            transcript.stderr += &format!("\n{trouble}");
        }
        self.connection
    }

    pub fn is_over(&self) -> bool {
        self.record.transcript.ending.is_some()
    }

    pub fn exchanges(&self) -> &[Exchange] {
        &self.record.transcript.exchanges
    }

    pub fn reply_at(&self, index: usize) -> Option<&Received> {
        self.record
            .transcript
            .reply_to(self.exchanges().get(index)?)
    }

    /// Writes a step's frames, and gives the indices of the exchanges that they made.
    pub async fn send(&mut self, step: &Step, purpose: Purpose) -> Range<usize> {
        let first = self.exchanges().len();
        let mut bytes = Vec::new();
        for member in step.members() {
            match member.action {
                Action::Pause { milliseconds } => {
                    // Our answers wait for the end of the group, so that the order of bytes is ours alone.
                    self.connection.write(std::mem::take(&mut bytes), false);
                    self.pause_exactly(Duration::from_secs_f64(milliseconds / 1e3))
                        .await;
                    continue;
                }
                Action::Close => break,
                _ => {}
            }
            if let Some(wait) = self
                .connection
                .link
                .http()
                .map(|link| link.endpoint().until_next_turn())
            {
                self.pause(wait).await;
            }
            let id = self.connection.tracker.fresh_id();
            let mut frame = render::frame(member, self.connection.tracker.revision, id, self);
            if let Some(name) = &member.name {
                self.names.push((name.clone(), self.exchanges().len()));
            }
            let is_handmade = matches!(member.action, Action::Raw(_))
                || !member.payload().is_none_or(shorthand::is_plain);
            if self.connection.is_http() {
                let (headers, delivery) = (render::headers(member, self), &member.delivery);
                self.connection.post(
                    Envelope {
                        body: frame,
                        headers,
                        delivery,
                        is_handmade,
                    },
                    purpose,
                    self.record,
                );
                continue;
            }
            frame.extend((!member.delivery.without_newline).then_some(b'\n'));
            self.connection
                .book_lines(&frame, purpose, is_handmade, self.record);
            if bytes.is_empty() {
                bytes = frame
            } else {
                bytes.extend(frame)
            }
        }
        let mut start = 0;
        for &offset in &step.delivery.split_at {
            if (start + 1..bytes.len()).contains(&offset) {
                self.connection.write(bytes[start..offset].to_vec(), false);
                self.pause(SPLIT_PAUSE).await;
                start = offset;
            }
        }
        bytes.drain(..start);
        self.connection.write(bytes, true);
        self.excuse_shared_ids(first..self.exchanges().len());
        first..self.exchanges().len()
    }

    /// A request whose id a later one takes while it is in flight is owed no more than that one.
    fn excuse_shared_ids(&mut self, sent: Range<usize>) {
        for later in sent.clone().skip(1) {
            if self.exchanges()[later].excuse == Some(&rules::SILENT_BAD_REQUEST_ID) {
                let all = self.exchanges();
                let shares_id = |index: &usize| {
                    all[*index].is_owed() && all[*index].message["id"] == all[later].message["id"]
                };
                if let Some(index) = (sent.start..later).find(shares_id) {
                    self.connection
                        .excuse(index, &rules::SILENT_BAD_REQUEST_ID, self.record);
                }
            }
        }
    }
}
