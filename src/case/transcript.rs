//! What happened when a case was played: everything that the oracles may judge by.

use std::cell::OnceCell;
use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde_json::Value;

use super::Follow;
use super::answer::Answer;
use super::disguised_failure::is_disguised_failure;
use super::http::HttpCall;
use super::upstream::UpstreamCall;
use crate::protocol::json::member;
use crate::protocol::messages::{CLIENT_REQUESTS, Method};
use crate::protocol::offer::ClientCapabilities;
use crate::protocol::parts::REQUEST_META;
use crate::protocol::revision::Revision;
use crate::protocol::rules::{self, Rule};
use crate::protocol::tasks;
use crate::protocol::transport::Transport;
use crate::source::Edition;
use crate::text;

/// How much of a frame a report quotes.
pub const QUOTED_BYTES: usize = 600;

/// The record of one case.
#[derive(Debug)]
pub struct Transcript {
    /// The revision in force at the end: the one that the server agreed to.
    pub revision: Revision,
    pub exchanges: Vec<Exchange>,
    pub received: Vec<Received>,
    pub transport: Transport,
    /// The HTTP requests, in the order in which they were started.
    pub calls: Vec<HttpCall>,
    /// The server's own connections to the stand-in, in order.
    pub upstream: Vec<UpstreamCall>,
    /// Whether a step had one among its answers. A server that does not ask may have kept an earlier one.
    pub has_invented_success: bool,
    /// Whether the server came up only on a success that we made up.
    pub started_on_guess: bool,
    /// What its process has so far been seen to use as a credential, and was not given by us.
    pub credentials: Arc<[String]>,
    /// Whether the server had a way to send what belongs to no request.
    pub has_channel: bool,
    /// Where the server was, on HTTP.
    pub url: Option<url::Url>,
    /// Set when the server is gone or of no more use.
    pub ending: Option<Ending>,
    /// What the server wrote to stderr, from the last step on that came after a reply.
    pub stderr: String,
    /// The program of a child that was reading the server's stdin when a reply was overdue.
    pub stdin_reader: Option<String>,
    /// Which text of its JavaScript the process ran.
    pub edition: Edition,
    /// How many processes were started for this case.
    pub starts: u64,
    /// The time after which a reply counted as late.
    pub timeout: Duration,
}

/// One message that we sent, and what became of it.
#[derive(Debug)]
pub struct Exchange {
    pub purpose: Purpose,
    /// Counts up with each `reconnect`.
    pub connection: usize,
    pub phase: Phase,
    pub form: Form,
    /// The rule under which the server may do as it likes with this message.
    pub excuse: Option<&'static Rule>,
    pub in_batch: bool,
    /// The message as the server reads it; of one that is not JSON, only the id.
    pub message: Value,
    /// The frame's first bytes.
    pub head: Vec<u8>,
    pub size: usize,
    /// The index of the reply in [`Transcript::received`].
    pub reply: Option<usize>,
    /// How long the reply took, or how long we waited for none. Zero if it was not timed.
    pub waited: Duration,
    /// The time to reply ran out, whether or not a reply came after that.
    pub overdue: bool,
    /// Set if its HTTP request was irregular.
    pub irregular: Option<Box<IrregularRequest>>,
    /// Set if it carries on an earlier request: the index of that, and how it does.
    pub sequel_of: Option<(usize, Follow)>,
}

/// An irregular HTTP request in words.
#[derive(Debug)]
pub struct IrregularRequest {
    /// Free of details.
    pub oddity: String,
    pub request_line: String,
}

/// Why a message was sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Opening,
    /// The step of this index asked for it.
    Step(usize),
    /// To learn whether the server is alive.
    Fence,
}

/// How far the session had come when a message was sent or received.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Unopened,
    /// `initialize` is answered, and `notifications/initialized` not yet sent.
    Agreed,
    Ready,
    /// We opened it again or switched era, so nobody can say which revision is in force.
    Confused,
}

/// What a sent message is, judged by its bytes alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Request,
    Notification,
    Response,
    Garbage,
}

/// One message, or other line, from the server.
#[derive(Debug)]
pub struct Received {
    pub content: Content,
    /// The message; null unless the content is JSON.
    pub message: Value,
    pub text: String,
    pub is_utf8: bool,
    pub in_batch: bool,
    pub tie: Tie,
    pub phase: Phase,
    /// How many exchanges had been sent when it arrived.
    pub after: usize,
    /// The index of its HTTP request in [`Transcript::calls`].
    pub via: Option<usize>,
    /// The HTTP status that it came with, unless that was 200.
    pub status: Option<u16>,
    /// What we had declared in the handshake.
    pub offer: ClientCapabilities,
    /// Our response, if this is a request.
    pub answer: Option<Box<Value>>,
    /// Kept, since it can take a parse and many ask.
    pub is_disguised_failure: OnceCell<bool>,
}

/// What a received line turned out to be.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Json,
    /// JSON of which parts had to be dropped or replaced.
    Lossy,
    Blank,
    /// Not JSON, for this reason.
    Junk(String),
    /// An HTTP body that is not meant as a message, such as an error page. The message is an array of its JSON or its text.
    Page,
    /// Too much to keep; only its start is known.
    Unread,
}

/// How a received message relates to what we sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tie {
    /// Not a response.
    None,
    /// The reply to the exchange of this index.
    Answers(usize),
    /// Plainly meant for that exchange, but under another id.
    WrongId(usize),
    /// The reply to something of an earlier case.
    Late,
    /// A second response to one request.
    Again,
    /// A response to nothing that we know. Garbage that we sent may excuse it.
    Stray { excused: bool },
    /// A message that came before on another HTTP stream, or may have.
    Repeat,
    /// A request whose id the server has used before.
    ReusedId,
}

/// How a server came to be of no more use.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Exited(Exit),
    /// It closed stdout, or its port, and was not seen to exit.
    WentMute,
    /// It answered no fence; so many bytes of ours were still unread.
    Wedged {
        unread: usize,
    },
    /// We ended it at this many resident bytes.
    OutOfMemory(u64),
    /// We closed its input; it then exited, or did not.
    Closed(Option<Exit>),
    /// It would not open a session.
    Refused,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

impl Exit {
    /// SIGPWR, with which a sandbox ends when one of its services has.
    pub const SIGNAL_OF_LOST_SERVICE: i32 = 30;
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Status(status) => write!(formatter, "exit status {status}"),
            Self::Signal(Self::SIGNAL_OF_LOST_SERVICE) if cfg!(target_os = "linux") => {
                formatter.write_str("the end of a service")
            }
            Self::Signal(signal) => write!(formatter, "signal {signal}"),
        }
    }
}

impl Exchange {
    pub fn method(&self) -> &str {
        member(&self.message, "method").as_str().unwrap_or_default()
    }

    pub fn params(&self) -> &Value {
        member(&self.message, "params")
    }

    /// The params, with `{}` for none.
    pub fn params_or_empty(&self) -> &Value {
        static EMPTY: LazyLock<Value> = LazyLock::new(|| Value::Object(Default::default()));
        self.message.get("params").unwrap_or(&EMPTY)
    }

    /// Whether `revision` has this method, and the params have its shape.
    pub fn fits_its_method(&self, revision: Revision) -> bool {
        let method = Method::find(CLIENT_REQUESTS, self.method(), revision);
        let meta_fits =
            || !revision.is_stateless() || REQUEST_META.fits(&self.params()["_meta"], revision);
        method.is_some_and(|method| method.params.fits(self.params_or_empty(), revision))
            && meta_fits()
    }

    /// The name of the tool, if this calls one.
    pub fn tool(&self) -> Option<&str> {
        member(self.params(), "name")
            .as_str()
            .filter(|_| self.method() == "tools/call")
    }

    /// Whether this is a valid request, so that the server owes a reply.
    pub fn is_owed(&self) -> bool {
        self.form == Form::Request && self.excuse.is_none()
    }

    /// Whether a reply, if one comes, has to keep the rules of the revision in force.
    pub fn binds_reply(&self) -> bool {
        self.form == Form::Request
            && self.excuse.is_none_or(|rule| {
                *rule == rules::SILENT_SIZE_LIMITS || *rule == rules::SILENT_TIMING
            })
    }

    pub fn step(&self) -> Option<usize> {
        if let Purpose::Step(index) = self.purpose {
            Some(index)
        } else {
            None
        }
    }

    /// The frame as a report shows it.
    pub fn quote(&self) -> String {
        let head = text::head(&self.head, QUOTED_BYTES);
        let body = if self.size > QUOTED_BYTES {
            format!("{head} ({} bytes)", self.size)
        } else {
            head
        };
        match &self.irregular {
            Some(irregular) => format!("{} {body}", irregular.request_line)
                .trim_end()
                .into(),
            None => body,
        }
    }
}

impl Received {
    pub fn quote(&self) -> String {
        let head = text::head(self.text.as_bytes(), QUOTED_BYTES);
        match self.status {
            Some(status) => format!("HTTP {status} {}", head.trim()).trim_end().into(),
            None => head,
        }
    }

    pub fn method(&self) -> &str {
        member(&self.message, "method").as_str().unwrap_or_default()
    }

    pub fn params(&self) -> &Value {
        member(&self.message, "params")
    }

    /// Whether it is a result that asks for input, or describes a task.
    pub fn is_interim(&self) -> bool {
        self.asks_for_input() || self.result().and_then(tasks::task_in).is_some()
    }

    /// Whether it is a result that asks for input.
    pub fn asks_for_input(&self) -> bool {
        member(member(&self.message, "result"), "resultType") == "input_required"
    }

    /// The error's message or the result's first text, or else the whole line.
    pub fn gist(&self) -> &str {
        let words = self.message["error"]["message"].as_str();
        words
            .or(self.message["result"]["content"][0]["text"].as_str())
            .unwrap_or(&self.text)
    }

    pub fn result(&self) -> Option<&Value> {
        Some(member(&self.message, "result")).filter(|result| result.is_object())
    }

    pub fn error_code(&self) -> Option<i64> {
        member(member(&self.message, "error"), "code").as_i64()
    }

    /// The result, if it is final and reports no failure.
    pub fn success(&self) -> Option<&Value> {
        let is_final = |result: &Value| {
            member(result, "resultType")
                .as_str()
                .is_none_or(|kind| kind == "complete")
        };
        let result = self.result()?;
        // Of a task, what counts is the result that it came to.
        let result = tasks::task_in(result).map_or(Some(result), |task| task.get("result"))?;
        Some(result).filter(|result| member(result, "isError") != true && is_final(result))
    }

    /// Whether it is a success by its form, and a failure by its words. `sent` is its request.
    pub fn disguises_failure(&self, sent: &Exchange) -> bool {
        let arguments = member(sent.params(), "arguments");
        let judge = || (self.success()).is_some_and(|one| is_disguised_failure(one, arguments));
        *self.is_disguised_failure.get_or_init(judge)
    }
}

impl Transcript {
    pub fn new(revision: Revision, timeout: Duration) -> Self {
        Self {
            revision,
            exchanges: Vec::new(),
            received: Vec::new(),
            transport: Transport::Stdio,
            calls: Vec::new(),
            upstream: Vec::new(),
            has_invented_success: false,
            started_on_guess: false,
            credentials: Arc::default(),
            has_channel: true,
            url: None,
            ending: None,
            stderr: String::new(),
            stdin_reader: None,
            edition: Edition::Plain,
            starts: 0,
            timeout,
        }
    }

    pub fn reply_to(&self, exchange: &Exchange) -> Option<&Received> {
        self.received.get(exchange.reply?)
    }

    /// The reply that a request came to after all rounds of input and all polls of its task.
    pub fn last_reply_to<'a>(&'a self, exchange: &'a Exchange) -> Option<&'a Received> {
        let is_sequel = |later: &&Exchange| {
            later
                .sequel_of
                .is_some_and(|(first, _)| std::ptr::eq(&self.exchanges[first], exchange))
        };
        let reply = self.reply_to(exchange)?;
        if !reply.is_interim() {
            return Some(reply);
        }
        self.reply_to(self.exchanges.iter().rfind(is_sequel).unwrap_or(exchange))
    }

    /// The reply to `sent`, if that is a success by its form and its words, and no API only failed behind it.
    pub fn working_reply<'a>(&'a self, sent: &'a Exchange) -> Option<&'a Received> {
        // Of two requests under one id, either may have been given the reply of the other.
        let reply = self.last_reply_to(sent).filter(|_| sent.binds_reply())?;
        let mut calls = (self.own_upstream_of(sent))
            .filter(|call| call.is_served())
            .peekable();
        let has_api_failed = calls.peek().is_some()
            && !calls.any(|call| call.answer().is_some_and(Answer::is_success));
        let has_worked = reply.success().is_some() && !reply.disguises_failure(sent);
        (has_worked && !has_api_failed).then_some(reply)
    }

    pub fn is_working_reply(&self, received: &Received) -> bool {
        let reply = self
            .cause_of(received)
            .and_then(|sent| self.working_reply(sent));
        reply.is_some_and(|reply| std::ptr::eq(reply, received))
    }

    pub fn has_worked(&self, sent: &Exchange) -> bool {
        self.working_reply(sent).is_some()
    }

    /// The calls to the stand-in during the step that sent `exchange`.
    pub fn upstream_of(&self, exchange: &Exchange) -> impl Iterator<Item = &UpstreamCall> + Clone {
        let step = exchange.step();
        self.upstream
            .iter()
            .filter(move |call| Some(call.step) == step)
    }

    /// Those of them that are surely its tool's: none, if a call of another was in flight too.
    pub fn own_upstream_of<'a>(
        &'a self,
        exchange: &'a Exchange,
    ) -> impl Iterator<Item = &'a UpstreamCall> {
        let mut calls = self.upstream_of(exchange).peekable();
        let is_rival = |other: &Exchange| {
            other.step() == exchange.step()
                && other.tool().is_some()
                && other.tool() != exchange.tool()
        };
        let is_alone = calls.peek().is_some() && !self.exchanges.iter().any(is_rival);
        calls.filter(move |_| is_alone)
    }

    /// Whether a call that was never answered may go on with its requests during later cases.
    pub fn leaves_call_at_api(&self) -> bool {
        let mut lost = (self.exchanges.iter()).filter(|sent| sent.overdue && sent.reply.is_none());
        lost.any(|sent| self.upstream_of(sent).next().is_some())
    }

    /// Whether we went on to cancel the request of this index.
    pub fn is_cancelled(&self, index: usize) -> bool {
        let id = &self.exchanges[index].message["id"];
        self.exchanges[index..].iter().any(|later| {
            later.method() == "notifications/cancelled" && later.params()["requestId"] == *id
        })
    }

    /// The HTTP request that carried `exchange`.
    pub fn call_of(&self, exchange: &Exchange) -> Option<&HttpCall> {
        self.calls.iter().find(|call| {
            call.exchange
                .is_some_and(|index| std::ptr::eq(&self.exchanges[index], exchange))
        })
    }

    /// Each exchange that got a reply, with it.
    pub fn answered(&self) -> impl Iterator<Item = (&Exchange, &Received)> {
        self.exchanges
            .iter()
            .filter_map(|exchange| Some((exchange, self.reply_to(exchange)?)))
    }

    /// The exchange that `received` answers or, failing that, the last step sent before it.
    pub fn cause_of(&self, received: &Received) -> Option<&Exchange> {
        match (
            received.tie,
            received.via.and_then(|call| self.calls[call].exchange),
        ) {
            (Tie::Answers(index) | Tie::WrongId(index), _) | (_, Some(index)) => {
                self.exchanges.get(index)
            }
            _ => self.exchanges[..received.after]
                .iter()
                .rfind(|exchange| exchange.step().is_some()),
        }
    }

    /// How many exchanges had been sent when the server first said, after a call, that its tools changed.
    pub fn catalog_changed_at(&self) -> Option<usize> {
        let first_call = self
            .exchanges
            .iter()
            .position(|exchange| exchange.tool().is_some())?;
        let mut notices = self
            .received
            .iter()
            .filter(|received| received.after > first_call);
        Some(
            notices
                .find(|received| received.message["method"] == "notifications/tools/list_changed")?
                .after,
        )
    }

    /// Whether the server failed before it had answered anything of a session that we opened.
    pub fn has_lost_service(&self) -> bool {
        let exit = Exit::Signal(Exit::SIGNAL_OF_LOST_SERVICE);
        cfg!(target_os = "linux")
            && matches!(self.ending, Some(Ending::Exited(it) | Ending::Closed(Some(it))) if it == exit)
    }

    pub fn failed_to_open(&self) -> bool {
        let first = self
            .exchanges
            .first()
            .filter(|first| first.purpose == Purpose::Opening);
        self.ending == Some(Ending::Refused) || first.is_some_and(|first| first.reply.is_none())
    }
}
