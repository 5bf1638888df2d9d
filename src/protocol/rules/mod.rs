//! The registry of everything that is checked: the protocol's rules and our own checks for harm.
//!
//! A finding takes its kind, usual severity, impact and fix from its entry here.

use super::catalog::Catalog;
use super::transport::Transport;

/// Declares rules as statics, and `RULES` as the list of them.
macro_rules! rules {
    ($($name:ident = $id:literal, $level:expr, $kind:ident, $span:expr,
        $summary:literal, $impact:literal, $fix:literal
        $(, is $($mark:ident)&+)? $(, at $effect:ident)?;)*) => {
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
            traits: &[$($(super::Trait::$mark),+)?],
            effect: [$(Some(super::Effect::$effect),)? None][0],
        };)*

        pub(super) static RULES: &[&Rule] = &[$(&$name),*];
    };
}

mod authorization;
mod breaks;
mod client;
mod compat;
mod depth;
mod envelope;
mod features;
mod harm;
mod http;
mod left_out;
mod lifecycle;
mod properties;
mod release;
mod rule;
mod silent;
mod tasks;
mod transport;
mod upstream;
mod utilities;

pub use authorization::*;
pub use breaks::*;
pub use client::*;
pub use compat::*;
pub use depth::*;
pub use envelope::*;
pub use features::*;
pub use harm::*;
pub use http::*;
pub use left_out::{LEFT_OUT, RETIRED};
pub use lifecycle::*;
pub use properties::*;
#[cfg(feature = "cli")]
pub use release::*;
pub use rule::{Effect, Kind, Level, Rule, Severity, Trait};
pub use silent::*;
pub use tasks::*;
pub use transport::*;
pub use upstream::*;
pub use utilities::*;

/// The whole registry, by topic.
pub static TOPICS: &[(&str, &[&Rule])] = &[
    ("Harm", harm::RULES),
    ("Canaries, growth and timing", depth::RULES),
    ("The APIs that the server calls", upstream::RULES),
    ("Properties", properties::RULES),
    ("Breaking changes", breaks::RULES),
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
    ("What clients refuse", compat::RULES),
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
        _ if *rule == USERS_KEPT_APART => catalog.access.has_other_user,
        "http" | "sse" => transport == Transport::Streamable,
        "auth" => catalog.access.has_authorization,
        _ if *rule == TASK_UNDECLARED_IGNORED => !catalog.runs_tasks(),
        "task" | "taskx" => catalog.runs_tasks(),
        "tool" | "compat" => !catalog.tools.is_empty(),
        "resource" => catalog.declares("resources"),
        "prompt" => catalog.declares("prompts"),
        _ => true,
    };
    can && rule.span.contains(catalog.revision)
}

impl Rule {
    /// The id to cite in a report: none for a check that is ours and not the protocol's.
    pub fn cited(&self) -> Option<&'static str> {
        let is_ours = matches!(self.level, Level::Harm(_)) && *self != TOOL_ANNOTATIONS_ARE_HINTS;
        (!is_ours).then_some(self.id)
    }
}
