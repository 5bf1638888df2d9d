//! What the oracles share while they judge one transcript, and what they produce.

use std::cmp::Reverse;
use std::fmt::Display;

use super::Oracle;
use super::stack::Trace;
use crate::case::http::{HttpCall, Role};
use crate::case::property::PropertyOutcome;
use crate::case::transcript::{Content, Exchange, Phase, Received, Tie, Transcript};
use crate::finding::{Anchor, Cause, Evidence, Label, Signature, Symptom, Violation};
use crate::finding::{Origin, SourceLine};
use crate::protocol::catalog::Catalog;
use crate::protocol::json::member;
use crate::protocol::meta;
use crate::protocol::revision::Revision;
use crate::protocol::rules::{Kind, Rule, Severity};
use crate::source::Sources;
use crate::text;

const MAX_VIOLATIONS: usize = 64;

/// Everything that the oracles made of one transcript.
#[derive(Debug, Default)]
pub struct Judgement {
    pub violations: Vec<Violation>,
    /// The rules that this transcript could have broken.
    pub tested: Vec<&'static Rule>,
    /// The faults that may be due to an API's answer that we guessed, and so are none yet.
    pub doubted: Vec<Violation>,
    /// By the index of their last step.
    pub properties: Vec<(usize, PropertyOutcome)>,
}

impl Judgement {
    /// Adds what was judged from more than the transcript.
    pub fn put_first(&mut self, other: Self) {
        self.tested.extend(other.tested);
        self.violations.splice(..0, other.violations);
    }

    pub fn put_last(&mut self, other: Self) {
        self.tested.extend(other.tested);
        self.properties.extend(other.properties);
        self.violations.extend(other.violations);
    }

    /// The violations that are more than notes.
    pub fn faults(&self) -> impl Iterator<Item = &Violation> {
        self.violations
            .iter()
            .filter(|violation| violation.severity.is_some())
    }
}

/// What an oracle says of a broken rule.
#[derive(Default)]
pub struct Breach {
    title: String,
    cause: Cause,
    anchor: Option<Anchor>,
    former_causes: Vec<Cause>,
    tool: Option<String>,
    argument: Option<String>,
    evidence: Evidence,
    subject: Option<String>,
    origin: Origin,
    location: Option<SourceLine>,
    step: Option<usize>,
    kind: Option<Kind>,
    severity: Option<Option<Severity>>,
    needs_proof: bool,
}

impl Breach {
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }

    /// Breaches of one rule are one finding, unless their causes differ.
    pub fn cause(self, cause: impl Display) -> Self {
        self.caused_by(Cause::named(cause))
    }

    pub fn caused_by(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// A cause that earlier releases gave it.
    pub fn formerly(mut self, cause: Cause) -> Self {
        self.former_causes.push(cause);
        self
    }

    /// Sets it apart by the place that a trace leads to.
    pub fn traced_to(mut self, trace: &Trace) -> Self {
        self.former_causes.extend(trace.former.iter().cloned());
        self.caused_by(trace.signature.clone().into())
            .anchor(trace.anchor.clone())
    }

    pub fn argument(self, name: Option<&str>) -> Self {
        Self {
            argument: name.map(|name| text::clip(name, 80)),
            ..self
        }
    }

    pub fn anchor(self, anchor: Option<Anchor>) -> Self {
        Self { anchor, ..self }
    }

    pub fn subject(self, subject: String) -> Self {
        Self {
            subject: Some(subject),
            ..self
        }
    }

    pub fn sent<'a>(mut self, exchange: impl Into<Option<&'a Exchange>>) -> Self {
        let Some(exchange) = exchange.into() else {
            return self;
        };
        self.step = exchange.step().or(self.step);
        self.tool = exchange.tool().map(|tool| text::clip(tool, 200));
        self.line(Label::Sent, exchange.quote())
    }

    pub fn got(self, received: &Received) -> Self {
        self.line(Label::Got, received.quote())
    }

    pub fn line(mut self, label: impl Into<Label>, text: impl Display) -> Self {
        self.evidence.push(label, text);
        self
    }

    pub fn origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// The fault is at this line of the server's own code.
    pub fn located(self, line: SourceLine) -> Self {
        Self {
            location: Some(line),
            ..self.origin(Origin::Own)
        }
    }

    pub fn kind(self, kind: Kind) -> Self {
        Self {
            kind: Some(kind),
            ..self
        }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self {
            severity: Some(Some(severity)),
            ..self
        }
    }

    pub fn low_if(self, is_mild: bool) -> Self {
        if is_mild {
            self.severity(Severity::Low)
        } else {
            self
        }
    }

    pub fn note_if(self, is_lawful: bool) -> Self {
        if is_lawful {
            Self {
                severity: Some(None),
                ..self
            }
        } else {
            self
        }
    }

    pub fn needing_proof(self) -> Self {
        Self {
            needs_proof: true,
            ..self
        }
    }
}

/// One transcript under judgement.
pub struct Review<'a> {
    pub oracle: &'a Oracle,
    pub catalog: &'a Catalog,
    pub transcript: &'a Transcript,
    pub revision: Revision,
    /// They read frames as the transcript's process gives them.
    pub sources: Sources,
    judgement: Judgement,
}

impl<'a> Review<'a> {
    pub fn new(oracle: &'a Oracle, transcript: &'a Transcript) -> Self {
        let (catalog, revision) = (&oracle.catalog, transcript.revision);
        Self {
            oracle,
            catalog,
            sources: oracle.sources.in_edition(transcript.edition),
            transcript,
            revision,
            judgement: Judgement::default(),
        }
    }

    /// Records that `rule` was put to the test, and a breach unless it `holds`.
    pub fn expect(&mut self, rule: &'static Rule, holds: bool, breach: impl FnOnce() -> Breach) {
        self.pass(rule);
        if !holds && rule.span.contains(self.revision) {
            self.report(rule, breach());
        }
    }

    /// As `expect`, with the exchange and its reply as the evidence.
    pub fn expect_of(
        &mut self,
        rule: &'static Rule,
        (exchange, reply): (&Exchange, &Received),
        holds: bool,
        breach: impl FnOnce() -> Breach,
    ) {
        self.expect(rule, holds, || breach().sent(exchange).got(reply));
    }

    /// Records that `rule` was put to the test.
    pub fn pass(&mut self, rule: &'static Rule) {
        if rule.span.contains(self.revision) && !self.judgement.tested.contains(&rule) {
            self.judgement.tested.push(rule);
        }
    }

    pub fn fail(&mut self, rule: &'static Rule, breach: Breach) {
        self.expect(rule, false, || breach);
    }

    /// Valid requests of the revision in force, each with a reply that could be read.
    pub fn ordinary(&self) -> impl Iterator<Item = (&'a Exchange, &'a Received)> + use<'a> {
        let revision = self.revision;
        self.transcript.answered().filter(move |(exchange, reply)| {
            let is_same_revision = || exchange.params()["_meta"][meta::VERSION] == revision.date();
            // A refusal for size, or for the time being, says nothing about the request itself.
            let is_turned_away =
                reply.result().is_none() && (!exchange.is_owed() || is_rate_limit(reply));
            exchange.binds_reply()
                && reply.message.is_object()
                && !is_turned_away
                && (!revision.is_stateless() || is_same_revision())
        })
    }

    /// The server's own requests and notifications, each once and with its position.
    pub fn unprompted(&self) -> impl Iterator<Item = (usize, &'a Received)> + use<'a> {
        self.transcript
            .received
            .iter()
            .enumerate()
            .filter(|(_, received)| {
                !received.method().is_empty()
                    && received.message["jsonrpc"] == "2.0"
                    && received.tie != Tie::Repeat
                    && received.phase == Phase::Ready
            })
    }

    /// As `expect`, with `received` and what it followed as the evidence.
    pub fn expect_in(
        &mut self,
        rule: &'static Rule,
        received: &Received,
        holds: bool,
        breach: impl FnOnce() -> Breach,
    ) {
        let transcript = self.transcript;
        self.expect(rule, holds, || {
            breach().sent(transcript.cause_of(received)).got(received)
        });
    }

    /// As `expect`, with an HTTP request and its response as the evidence.
    pub fn expect_over(
        &mut self,
        rule: &'static Rule,
        call: &HttpCall,
        holds: bool,
        breach: impl FnOnce() -> Breach,
    ) {
        let transcript = self.transcript;
        self.expect(rule, holds, || {
            let exchange = call
                .exchange
                .map(|index| &transcript.exchanges[index])
                .filter(|_| call.role == Role::Message);
            let breach = match exchange {
                Some(_) => breach().sent(exchange),
                None => breach().line(Label::Sent, call.request_line()),
            };
            match exchange.and_then(|exchange| transcript.reply_to(exchange)) {
                Some(reply) if reply.status.is_some() => breach.got(reply),
                Some(reply) => breach.line(
                    Label::Got,
                    format!("{} {}", call.response_line(), reply.quote()),
                ),
                None => breach.line(Label::Got, call.response_line()),
            }
        });
    }

    /// Whether a breach of `rule` has been reported.
    pub fn has_reported(&self, rule: &'static Rule) -> bool {
        self.judgement
            .violations
            .iter()
            .any(|violation| violation.rule == rule)
    }

    /// The ordinary exchanges of one method.
    pub fn calls_of(
        &self,
        method: &'a str,
    ) -> impl Iterator<Item = (&'a Exchange, &'a Received)> + use<'a> {
        self.ordinary()
            .filter(move |(exchange, _)| exchange.method() == method)
    }

    fn report(&mut self, rule: &'static Rule, breach: Breach) {
        let severity = breach.severity.unwrap_or(rule.severity(self.revision));
        let symptom = Symptom::new(rule, breach.cause);
        let violations = &mut self.judgement.violations;
        let violation = Violation {
            rule,
            kind: breach.kind.unwrap_or(rule.kind),
            severity,
            signature: Signature {
                symptom,
                subject: breach.subject,
            },
            anchor: breach.anchor,
            former_symptoms: Vec::from_iter(
                breach
                    .former_causes
                    .into_iter()
                    .map(|cause| Symptom::new(rule, cause)),
            ),
            tool: breach
                .tool
                .filter(|tool| self.oracle.schemas.contains_key(tool)),
            argument: breach.argument,
            title: text::clip(&breach.title, 200),
            evidence: breach.evidence,
            origin: breach.origin,
            location: breach.location,
            step: breach.step,
            needs_proof: breach.needs_proof,
        };
        if violations.len() < MAX_VIOLATIONS
            && !violations.iter().any(|known| known.is_like(&violation))
        {
            violations.push(violation);
        }
    }

    pub fn close(mut self) -> Judgement {
        self.judgement
            .violations
            .sort_by_key(|violation| Reverse(violation.severity));
        self.judgement
    }
}

fn is_rate_limit(reply: &Received) -> bool {
    let message = member(&reply.message, "error")["message"]
        .as_str()
        .unwrap_or_default()
        .to_lowercase();
    reply.error_code() == Some(429)
        || ["rate limit", "rate-limit", "too many requests"]
            .iter()
            .any(|words| message.contains(words))
}

/// A reply in a few words, for titles and causes: "error -32603", "isError" or "a result".
pub fn outcome(reply: &Received) -> String {
    match reply.result() {
        Some(result) if result["isError"] == true => "isError".into(),
        Some(_) => "a result".into(),
        None if reply.content == Content::Page => format!("HTTP {}", reply.status.unwrap_or(200)),
        None => reply
            .error_code()
            .map_or("an error".into(), |code| format!("error {code}")),
    }
}
