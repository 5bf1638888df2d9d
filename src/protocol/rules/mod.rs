//! The registry of everything that is checked: the protocol's rules and our own checks for harm.
//!
//! A finding takes its kind, usual severity, impact and fix from its entry here.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::revision::{Revision, Span};
use super::transport::Transport;

/// Declares rules as statics, and `RULES` as the list of them.
macro_rules! rules {
    ($($name:ident = $id:literal, $level:expr, $kind:ident, $span:expr,
        $summary:literal, $impact:literal, $fix:literal;)*) => {
        use super::{Kind, Level::*, Rule};
        use crate::protocol::revision::Span;

        $(pub static $name: Rule = Rule {
            id: $id,
            level: $level,
            kind: Kind::$kind,
            span: $span,
            summary: $summary,
            impact: $impact,
            fix: $fix,
        };)*

        pub(super) static RULES: &[&Rule] = &[$(&$name),*];
    };
}

mod authorization;
mod client;
mod depth;
mod envelope;
mod features;
mod harm;
mod http;
mod left_out;
mod lifecycle;
mod release;
mod silent;
mod tasks;
mod transport;
mod utilities;

pub use authorization::*;
pub use client::*;
pub use depth::*;
pub use envelope::*;
pub use features::*;
pub use harm::*;
pub use http::*;
pub use left_out::LEFT_OUT;
pub use lifecycle::*;
#[cfg(feature = "cli")]
pub use release::*;
pub use silent::*;
pub use tasks::*;
pub use transport::*;
pub use utilities::*;

/// The whole registry, by topic.
pub static TOPICS: &[(&str, &[&Rule])] = &[
    ("Harm", harm::RULES),
    ("Canaries, growth and timing", depth::RULES),
    ("Envelopes", envelope::RULES),
    ("Lifecycle and capabilities", lifecycle::RULES),
    ("Transports", transport::RULES),
    ("HTTP", http::RULES),
    ("Lists, tools, resources and prompts", features::RULES),
    (
        "Logging, progress, cancellation and subscriptions",
        utilities::RULES,
    ),
    ("What the server asks of the client", client::RULES),
    ("Tasks", tasks::RULES),
    ("Authorization", authorization::RULES),
    ("Where the specification is silent", silent::RULES),
    ("The release check", release::RULES),
];

/// Every entry of the registry.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    TOPICS.iter().flat_map(|(_, rules)| rules.iter().copied())
}

/// Whether `rule` could be put to the test on a server with this catalog.
pub fn applies(rule: &'static Rule, catalog: &Catalog) -> bool {
    let transport = catalog.transport;
    let can = match rule.id.split('-').next().unwrap_or_default() {
        "stdio" => !transport.is_http(),
        _ if [
            &HTTP_ORIGIN_CHECKED,
            &HTTP_HOST_CHECKED,
            &HTTP_SERVER_ERROR,
            &SILENT_HTTP_NEGOTIATION,
        ]
        .contains(&rule) =>
        {
            transport.is_http()
        }
        _ if *rule == SSE_ENDPOINT_EVENT => transport == Transport::Sse,
        "http" | "sse" => transport == Transport::Streamable,
        "auth" => catalog.access.has_authorization,
        _ if *rule == TASK_UNDECLARED_IGNORED => !catalog.runs_tasks(),
        "task" | "taskx" => catalog.runs_tasks(),
        "tool" => !catalog.tools.is_empty(),
        "resource" => catalog.declares("resources"),
        "prompt" => catalog.declares("prompts"),
        _ => true,
    };
    can && rule.span.contains(catalog.revision)
}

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

    /// The id to cite in a report: none for a check that is ours and not the protocol's.
    pub fn cited(&self) -> Option<&'static str> {
        let is_ours = matches!(self.level, Level::Harm(_)) && *self != TOOL_ANNOTATIONS_ARE_HINTS;
        (!is_ours).then_some(self.id)
    }
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// The process ended.
    Crash,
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
