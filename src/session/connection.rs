//! One live server, with everything that passes written into a transcript.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::classify::classify;
use super::ledger::Ledger;
use crate::case::transcript::{
    Content, Exchange, Purpose, QUOTED_BYTES, Received, Tie, Transcript,
};
use crate::protocol::revision::Revision;
use crate::protocol::{code, json, rules};
use crate::target::lines::Line;
use crate::target::{Event, StreamLink};

/// What one transcript holds of a flood: messages that answer nothing, and bytes of all messages.
const MAX_UNPROMPTED: usize = 2000;
const MAX_KEPT_BYTES: usize = 48 << 20;
/// We stop answering a server that asks without reading.
const MAX_BACKLOG: usize = 1 << 20;

pub struct Connection {
    pub link: StreamLink,
    pub ledger: Ledger,
    /// The revision that the connection was opened for.
    pub offered: Revision,
    /// Whether the server has answered anything yet.
    pub is_up: bool,
    /// The start of a line of ours that has had no newline yet.
    unfinished: Vec<u8>,
    is_mid_write: bool,
    /// Our answers to the server, held back while they would land inside another frame.
    answers: Vec<u8>,
}

/// A transcript that is being written.
pub struct Record {
    pub transcript: Transcript,
    pub connection: usize,
    sent_at: Vec<Instant>,
    unprompted: usize,
    kept_bytes: usize,
    forgotten: usize,
}

/// What one wait for the server brought.
#[derive(PartialEq)]
pub enum Heard {
    /// A reply or a progress notification: the server is working.
    Progress,
    Other,
    /// The deadline passed, or the server is gone.
    Nothing,
}

impl Connection {
    pub fn new(link: StreamLink, revision: Revision) -> Self {
        let ledger = Ledger::new(revision);
        Self {
            link,
            ledger,
            offered: revision,
            is_up: false,
            unfinished: Vec::new(),
            is_mid_write: false,
            answers: Vec::new(),
        }
    }

    pub fn is_mid_line(&self) -> bool {
        !self.unfinished.is_empty()
    }

    pub fn write_part(&mut self, bytes: &[u8]) {
        self.link.send(bytes);
        self.is_mid_write = true;
    }

    pub fn write_rest(&mut self, bytes: &[u8]) {
        self.link.send(bytes);
        self.is_mid_write = false;
    }

    /// Enters into the record each line that `bytes` completes. The caller writes them to the link.
    pub fn book(&mut self, bytes: &[u8], purpose: Purpose, is_handmade: bool, record: &mut Record) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let Some(end) = piece.strip_suffix(b"\n") else {
                self.unfinished.extend_from_slice(piece);
                continue;
            };
            let mut start = std::mem::take(&mut self.unfinished);
            let is_handmade = is_handmade || !start.is_empty();
            let frame = if start.is_empty() {
                end
            } else {
                start.extend_from_slice(end);
                &start
            };
            for mut sent in classify(frame, self.ledger.revision, is_handmade) {
                let phase = self.ledger.phase;
                self.ledger
                    .book(&mut sent, record.transcript.exchanges.len());
                record.sent_at.push(Instant::now());
                record.transcript.exchanges.push(Exchange {
                    purpose,
                    connection: record.connection,
                    phase,
                    form: sent.form,
                    excuse: sent.excuse,
                    in_batch: sent.in_batch,
                    message: sent.message,
                    head: frame[..frame.len().min(QUOTED_BYTES + 1)].to_vec(),
                    size: frame.len(),
                    reply: None,
                    waited: Duration::ZERO,
                    overdue: false,
                });
            }
        }
    }

    /// Waits for one thing from the server, and records it.
    pub async fn hear(&mut self, deadline: Instant, record: &mut Record) -> Heard {
        // A flood is always ready, and would otherwise outrun the deadline and Ctrl-C.
        tokio::task::coop::consume_budget().await;
        if record.transcript.ending.is_some() || Instant::now() > deadline {
            return Heard::Nothing;
        }
        if !self.is_mid_line() && !self.is_mid_write {
            self.link.send(&std::mem::take(&mut self.answers));
        }
        match timeout_at(deadline, self.link.next()).await {
            Ok(Event::Line(line)) => self.take_line(line, record),
            Ok(Event::Ended(ending)) => {
                record.transcript.ending = Some(ending);
                Heard::Nothing
            }
            Err(_) => Heard::Nothing,
        }
    }

    fn take_line(&mut self, line: Line, record: &mut Record) -> Heard {
        let (text, is_utf8) = match String::from_utf8(line.bytes) {
            Ok(text) => (text, true),
            Err(error) => (
                String::from_utf8_lossy(error.as_bytes()).into_owned(),
                !line.is_whole,
            ),
        };
        let (content, message) = match json::parse(&text) {
            _ if !line.is_whole => (Content::Unread, Value::Null),
            Ok(parsed) => (
                if parsed.lossy {
                    Content::Lossy
                } else {
                    Content::Json
                },
                parsed.value,
            ),
            Err(_) if text.trim().is_empty() => (Content::Blank, Value::Null),
            Err(error) => (Content::Junk(error.to_string()), Value::Null),
        };
        let (phase, after) = (self.ledger.phase, record.transcript.exchanges.len());
        let received = |message, text, in_batch| {
            let content = content.clone();
            Received {
                content,
                message,
                text,
                is_utf8,
                in_batch,
                tie: Tie::None,
                phase,
                after,
            }
        };
        let all = match message {
            Value::Array(members)
                if members
                    .first()
                    .is_some_and(|first| first.get("jsonrpc").is_some()) =>
            {
                let each = |member: Value| received(member.clone(), member.to_string(), true);
                members.into_iter().map(each).collect()
            }
            _ => vec![received(message, text, false)],
        };
        let mut heard = Heard::Other;
        for mut received in all {
            received.tie = match received.content {
                Content::Junk(_) | Content::Unread => self.ledger.tie_garbled(&received.text),
                _ => self.ledger.tie(&received.message),
            };
            self.answer(&received.message);
            if let Tie::Stray { excused } = &mut received.tie {
                *excused |= received.message["id"].is_null() && self.excuse_unreadable(record);
            }
            let is_reply = matches!(received.tie, Tie::Answers(_) | Tie::WrongId(_));
            self.is_up |= is_reply;
            if is_reply || received.message["method"] == "notifications/progress" {
                heard = Heard::Progress;
            }
            record.add(received);
        }
        heard
    }

    /// A server that parses a request in one go loses its id along with bad params or an unknown method.
    fn excuse_unreadable(&mut self, record: &mut Record) -> bool {
        let revision = self.ledger.revision;
        let last = record
            .transcript
            .exchanges
            .last_mut()
            .filter(|last| last.is_owed() && last.reply.is_none());
        let Some(exchange) = last.filter(|last| !last.fits_its_method(revision)) else {
            return false;
        };
        exchange.excuse = Some(&rules::RPC_UNREADABLE_ID);
        self.ledger.excuse(&exchange.message["id"]);
        true
    }

    /// Answers a ping, and declines whatever else the server asks.
    fn answer(&mut self, message: &Value) {
        let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id")) else {
            return;
        };
        if message["jsonrpc"] != "2.0"
            || self.ledger.revision.is_stateless()
            || self.link.unwritten() + self.answers.len() > MAX_BACKLOG
        {
            return;
        }
        let mut answer = json!({"jsonrpc": "2.0", "id": id});
        match method {
            "ping" => answer["result"] = json!({}),
            _ => {
                answer["error"] = json!({"code": code::METHOD_NOT_FOUND, "message": "not offered"})
            }
        }
        self.answers.extend(format!("{answer}\n").bytes());
    }
}

impl Record {
    pub fn new(transcript: Transcript) -> Self {
        Self {
            transcript,
            connection: 0,
            sent_at: Vec::new(),
            unprompted: 0,
            kept_bytes: 0,
            forgotten: 0,
        }
    }

    /// Notes how long the exchange of this index has been waiting.
    pub fn stamp(&mut self, index: usize) {
        self.transcript.exchanges[index].waited = self.sent_at[index].elapsed();
    }

    fn add(&mut self, received: Received) {
        let position = self.transcript.received.len();
        if let Tie::Answers(index) | Tie::WrongId(index) = received.tie {
            self.stamp(index);
            if let Some(mistaken) = self.transcript.exchanges[index].reply.replace(position) {
                let mistaken = &mut self.transcript.received[mistaken];
                mistaken.tie = if mistaken.message.is_null() {
                    Tie::None
                } else {
                    Tie::Stray { excused: false }
                };
            }
        } else if self.unprompted < MAX_UNPROMPTED {
            self.unprompted += 1;
        } else {
            return;
        }
        self.kept_bytes += held_bytes(&received);
        self.transcript.received.push(received);
        while self.kept_bytes > MAX_KEPT_BYTES && self.forgotten < position {
            let oldest = &mut self.transcript.received[self.forgotten];
            self.kept_bytes -= held_bytes(oldest);
            (oldest.content, oldest.message, oldest.text) =
                (Content::Unread, Value::Null, String::new());
            self.forgotten += 1;
        }
    }
}

/// The text, and about as much again for its parsed form, with 100 bytes for each node.
fn held_bytes(received: &Received) -> usize {
    let mut nodes = 0;
    json::walk(&received.message, &mut |_| nodes += 1);
    2 * received.text.len() + 100 * (nodes - 1)
}
