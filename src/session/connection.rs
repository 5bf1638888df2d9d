//! One live server, with everything that passes written into a transcript.

mod answering;
mod calls;
mod requests;
mod responses;
mod server_requests;
mod state;
mod web;

use std::ops::Range;

use serde_json::Value;
use tokio::time::{Instant, timeout_at};

pub use answering::Answering;
pub use requests::Envelope;
pub use state::{Connection, Heard};

use super::classify::classify;
use super::record::Record;
use crate::case::transcript::{Content, Purpose, Received, Tie};
use crate::protocol::rules::Rule;
use crate::protocol::{json, meta, rules};
use crate::server::lines::{KEPT_OF_OVERLONG, RawLine};
use crate::server::{Link, LinkEvent};

/// A longer message that is not UTF-8 is not read with its bad bytes replaced.
const MAX_MENDED: usize = 4 << 20;

impl Connection {
    pub fn is_http(&self) -> bool {
        self.link.http().is_some()
    }

    pub fn is_mid_line(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Writes to stdio. Unless `is_last`, more of the same frame follows.
    pub fn write(&mut self, bytes: Vec<u8>, is_last: bool) {
        if let Link::Stream(link) = &mut self.link {
            link.send(bytes);
        }
        self.is_mid_write = !is_last;
    }

    /// Enters into the record each line that `bytes` completes. The caller writes them to the link.
    pub fn book_lines(
        &mut self,
        bytes: &[u8],
        purpose: Purpose,
        is_handmade: bool,
        record: &mut Record,
    ) {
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
            self.book(frame, purpose, is_handmade, record);
        }
    }

    /// A server may take the end of its input for the end of a line, or drop what came before it.
    pub fn book_unfinished_line(&mut self, purpose: Purpose, record: &mut Record) {
        let line = std::mem::take(&mut self.unfinished);
        if !line.is_empty() {
            for index in self.book(&line, purpose, true, record) {
                self.excuse(index, &rules::SILENT_MALFORMED_JSON, record);
            }
        }
    }

    /// Gives the indices of the exchanges that the frame makes.
    fn book(
        &mut self,
        frame: &[u8],
        purpose: Purpose,
        is_handmade: bool,
        record: &mut Record,
    ) -> Range<usize> {
        let first = record.transcript.exchanges.len();
        for mut sent in classify(frame, self.tracker.revision, is_handmade) {
            let phase = self.tracker.phase;
            self.tracker
                .book(&mut sent, record.transcript.exchanges.len());
            record.add_exchange(sent, frame, purpose, phase);
        }
        first..record.transcript.exchanges.len()
    }

    /// Stops counting on a reply to the exchange of this index.
    pub fn excuse(&mut self, index: usize, rule: &'static Rule, record: &mut Record) {
        let exchange = &mut record.transcript.exchanges[index];
        if exchange.excuse.is_none() || exchange.binds_reply() {
            exchange.excuse = Some(rule);
        }
        self.tracker.excuse(&exchange.message["id"]);
    }

    /// As `excuse`, for every request that is in flight.
    fn excuse_pending(&mut self, rule: &'static Rule, record: &mut Record) {
        for index in 0..record.transcript.exchanges.len() {
            let exchange = &record.transcript.exchanges[index];
            if exchange.is_owed()
                && exchange.reply.is_none()
                && !exchange.overdue
                && exchange.purpose != Purpose::Fence
            {
                self.excuse(index, rule, record);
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
        if !self.is_mid_line() && !self.is_mid_write && !self.held_answers.is_empty() {
            let answers = std::mem::take(&mut self.held_answers);
            self.write(answers, true);
        }
        match timeout_at(deadline, self.link.next()).await {
            Ok(LinkEvent::Line(line)) => {
                let received = self.read(line, record);
                self.take(received, record)
            }
            Ok(LinkEvent::Part(call, part)) => self.take_part(call, part, record),
            Ok(LinkEvent::Ended(ending)) => {
                record.transcript.ending = Some(ending);
                Heard::Nothing
            }
            Err(_) => Heard::Nothing,
        }
    }

    fn read(&self, mut line: RawLine, record: &Record) -> Received {
        // Each bad byte would become three, in every copy.
        let is_bulky_junk = line.bytes.len() > MAX_MENDED && str::from_utf8(&line.bytes).is_err();
        if is_bulky_junk {
            line.bytes = line.bytes[..KEPT_OF_OVERLONG].to_vec();
            line.is_whole = false;
        }
        let (text, is_utf8) = match String::from_utf8(line.bytes) {
            Ok(text) => (text, true),
            Err(error) => (
                String::from_utf8_lossy(error.as_bytes()).into_owned(),
                !line.is_whole,
            ),
        };
        let (content, message) = match json::parse(&text) {
            _ if !line.is_whole => (Content::Unread, Value::Null),
            Ok(parsed) if parsed.lossy => (Content::Lossy, parsed.value),
            Ok(parsed) => (Content::Json, parsed.value),
            Err(_) if text.trim().is_empty() => (Content::Blank, Value::Null),
            Err(error) => (Content::Junk(error.to_string()), Value::Null),
        };
        Received {
            content,
            message,
            text,
            is_utf8: is_utf8 && !is_bulky_junk,
            in_batch: false,
            tie: Tie::None,
            phase: self.tracker.phase,
            after: record.transcript.exchanges.len(),
            via: None,
            status: None,
            offer: self.tracker.offer,
            answer: None,
            is_disguised_failure: Default::default(),
        }
    }

    /// Records a message, or each of a batch.
    fn take(&mut self, mut received: Received, record: &mut Record) -> Heard {
        let members = match &mut received.message {
            Value::Array(members)
                if members
                    .first()
                    .is_some_and(|first| first.get("jsonrpc").is_some()) =>
            {
                std::mem::take(members)
            }
            _ => return self.take_one(received, record),
        };
        let each = |member: Value| Received {
            content: received.content.clone(),
            text: member.to_string(),
            message: member,
            in_batch: true,
            answer: None,
            is_disguised_failure: Default::default(),
            ..received
        };
        let heard = members
            .into_iter()
            .map(each)
            .map(|member| self.take_one(member, record));
        heard.max().unwrap_or(Heard::Other)
    }

    fn take_one(&mut self, mut received: Received, record: &mut Record) -> Heard {
        if received.tie != Tie::Repeat {
            received.tie = match received.content {
                Content::Junk(_) | Content::Unread => self.tracker.tie_garbled(&received.text),
                _ => {
                    let call = received.via.map(|call| &record.transcript.calls[call]);
                    self.tracker
                        .tie(&received.message, call.and_then(|call| call.exchange))
                }
            };
        }
        if responses::is_repeat(&received, &record.transcript) {
            received.tie = Tie::Repeat;
        } else {
            received.answer = self.answer(&received.message, record).map(Box::new);
        }
        if let Tie::Stray { excused } = &mut received.tie {
            *excused |= received.message["id"].is_null() && self.excuse_unreadable(record);
        }
        if received.method() == "notifications/subscriptions/acknowledged" {
            settle_listen(&received.params()["_meta"][meta::SUBSCRIPTION], record);
        }
        let is_reply = matches!(received.tie, Tie::Answers(_) | Tie::WrongId(_));
        if let Some(process) = self.link.process().filter(|_| is_reply && !self.is_up) {
            process.note_up();
        }
        self.is_up |= is_reply;
        let is_work = is_reply
            || is_progress_of_ours(&received, record)
            || (received.answer.is_some() && received.method() != "ping");
        record.add(received);
        if is_work {
            Heard::Progress
        } else {
            Heard::Other
        }
    }

    /// A server that parses a request in one go loses its id along with bad params or an unknown method.
    fn excuse_unreadable(&mut self, record: &mut Record) -> bool {
        let exchanges = &record.transcript.exchanges;
        let is_unreadable = exchanges.last().is_some_and(|last| {
            last.is_owed() && last.reply.is_none() && !last.fits_its_method(self.tracker.revision)
        });
        if is_unreadable {
            let index = exchanges.len() - 1;
            self.excuse(index, &rules::RPC_UNREADABLE_ID, record);
            record.settle(index);
        }
        is_unreadable
    }
}

/// A subscription is answered only when it ends, so its acknowledgement is what we wait for.
fn settle_listen(id: &Value, record: &mut Record) {
    let exchanges = &record.transcript.exchanges;
    let waiting = || {
        (0..exchanges.len()).filter(|index| {
            exchanges[*index].method() == "subscriptions/listen" && !record.is_settled(*index)
        })
    };
    if let Some(index) = waiting()
        .find(|index| exchanges[*index].message["id"] == *id)
        .or(waiting().next())
    {
        record.settle(index);
    }
}

/// Progress that nobody asked for earns no more time.
fn is_progress_of_ours(received: &Received, record: &Record) -> bool {
    let mut tokens = record
        .transcript
        .exchanges
        .iter()
        .map(|sent| &sent.params()["_meta"]["progressToken"]);
    received.method() == "notifications/progress"
        && tokens.any(|token| !token.is_null() && *token == received.params()["progressToken"])
}
