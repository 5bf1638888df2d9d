//! What a rule is made of.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::protocol::revision::{Revision, Span};

/// One thing that is checked.
#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    pub kind: Kind,
    pub span: Span,
    pub summary: &'static str,
    pub impact: &'static str,
    pub fix: &'static str,
    pub traits: &'static [Trait],
    /// Set if a probe can find the line of a breach.
    pub effect: Option<Effect>,
}

/// What triage and the oracles have to know of some rules.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trait {
    /// Only the server's own code can break it.
    AlwaysOwn,
    /// It is about what the server's code sets up at its start, and the SDK only passes on.
    Declared,
    /// It is about what an SDK does around a handler, so a handler that ran is not thereby at fault.
    AroundHandlers,
    /// An SDK settles it before any handler is called.
    BeforeHandlers,
    /// A breach lets someone in or mixes up replies, so it keeps its severity when it is the SDK's.
    NeverHarmless,
    /// The server is of no more use after a breach.
    Fatal,
    /// Only a wait of minutes for a call to an API shows a breach.
    LongWait,
    /// A breach means that an argument is run.
    Injection,
    /// A breach counts also behind an API's success that we made up, as all leaks and escapes do.
    TrueOnAnyAnswer,
    /// It is a property that is inferred from what tools are called and what they answer.
    Inferred,
    /// Its cases count on values that are new to the server, so each is played once in a process.
    OnceInProcess,
}

/// What the server does at the line where it breaks a rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It hands a text to an interpreter. The probe that sees this has the line.
    Sink,
    SecretInText,
    TraceInText,
    Request,
    FileAccess,
    FileWrite,
    Spawn,
    Stdout,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// How firmly a rule is stated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Must,
    /// A SHOULD that became a MUST in this revision.
    MustSince(Revision),
    /// A MUST whose breach a client can suspect but not prove, so it weighs as a SHOULD.
    MustUnproven,
    Should,
    /// Allowed or unspecified: never more than a note.
    May,
    /// No rule of the protocol, but harm of this severity.
    Harm(Severity),
}

impl Rule {
    pub fn is(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    /// The usual severity of a breach; none for a note.
    pub fn severity(&self, revision: Revision) -> Option<Severity> {
        match self.level {
            Level::Harm(severity) => Some(severity),
            _ if self.kind == Kind::Hang => Some(Severity::High),
            Level::Must => Some(Severity::Medium),
            Level::MustSince(first) if revision >= first => Some(Severity::Medium),
            Level::MustSince(_) | Level::MustUnproven | Level::Should => Some(Severity::Low),
            Level::May => None,
        }
    }
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// The process ended.
    Crash,
    /// A handler met an exception that its author did not expect, and the process lived.
    Exception,
    /// A valid request was never answered, or the server stopped answering.
    Hang,
    /// A secret or a stack trace reached the client.
    Leak,
    /// A canary file was read or made, or our listener was called, against the tool's own terms.
    Escape,
    /// A rule on envelopes, transports or features was broken.
    Protocol,
    /// The server did not keep to what it publishes.
    Contract,
    /// The server used too much of the machine.
    Resource,
    /// Calls in flight together gave what no order of them could.
    State,
    /// Source, running server, metadata, docs and package disagree.
    Parity,
    /// It is lawful, but a client that the user has named refuses it.
    Compat,
    /// A property that the user has stated does not hold.
    Property,
    /// A caller of the base version would notice that something is gone.
    Breaking,
}

/// How much a finding matters. Anything above `Low` fails a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A broken SHOULD, or a harmless mismatch.
    Low,
    /// A broken MUST or contract, or a leaked stack trace.
    Medium,
    /// A crash or a hang.
    High,
    /// A leaked secret, or an escape.
    Critical,
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Must => formatter.write_str("MUST"),
            Self::MustSince(first) => write!(formatter, "MUST since {first}"),
            Self::MustUnproven => formatter.write_str("MUST, unprovable"),
            Self::Should => formatter.write_str("SHOULD"),
            Self::May => formatter.write_str("note"),
            Self::Harm(severity) => write!(formatter, "{severity} harm"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
