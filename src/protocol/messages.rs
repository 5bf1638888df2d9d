//! Every method of the protocol, with the shapes of its params and its result.

use serde_json::Value;

use super::json::find;
use super::parts::*;
use super::revision::Revision::{self, Jun2025, Mar2025, Nov2024, Nov2025};
use super::revision::Span;
use super::rules;
use super::shape::Shape::{self, *};
use super::shape::{may, need};

/// A request or a notification.
#[derive(Debug)]
pub struct Method {
    pub name: &'static str,
    pub span: Span,
    /// The server capability that it belongs to.
    pub capability: Option<&'static str>,
    pub params: Shape,
    pub result: Shape,
}

const fn method(name: &'static str, span: Span, params: Shape, result: Shape) -> Method {
    Method {
        name,
        span,
        capability: None,
        params,
        result,
    }
}

impl Method {
    const fn of(self, capability: &'static str) -> Self {
        Self {
            capability: Some(capability),
            ..self
        }
    }

    /// The method of this name in `table`, if `revision` has it.
    pub fn find(table: &'static [Self], name: &str, revision: Revision) -> Option<&'static Self> {
        table
            .iter()
            .find(|method| method.name == name && method.span.contains(revision))
    }

    /// The method of this name in `table`, in whichever revisions have it.
    pub fn find_anywhere(table: &'static [Self], name: &str) -> Option<&'static Self> {
        table.iter().find(|method| method.name == name)
    }
}

/// Marks a method, name or cursor as made up by us, so that no server can know it.
pub const INVENTED: &str = "shakedown-invented";

/// Tells a message, however broken, from other JSON such as a structured log line.
pub fn is_meant_as_message(value: &Value) -> bool {
    let has = |name: &str| find(value, name).is_some();
    has("jsonrpc") || (has("id") && (has("result") || has("error")))
}

/// The result of a paged list whose items are `$item`.
macro_rules! page {
    ($name:literal, $item:ident) => {
        Object(&[need($name, List(&$item)), NEXT_CURSOR, TTL, CACHE_SCOPE])
    };
}

/// What a client may ask of a server.
pub static CLIENT_REQUESTS: &[Method] = &[
    method(
        "initialize",
        Span::HANDSHAKE,
        INITIALIZE_PARAMS,
        Ruled(&rules::INIT_RESULT, &INITIALIZE_RESULT),
    ),
    method("ping", Span::HANDSHAKE, OBJECT, OBJECT),
    method(
        "server/discover",
        Span::STATELESS,
        OBJECT,
        Ruled(&rules::DISCOVER_IMPLEMENTED, &DISCOVER_RESULT),
    ),
    method("tools/list", Span::ALL, CURSOR, page!("tools", TOOL)).of("tools"),
    method(
        "tools/call",
        Span::ALL,
        Object(&[NAME, may("arguments", OBJECT)]),
        TOOL_RESULT,
    )
    .of("tools"),
    method(
        "resources/list",
        Span::ALL,
        CURSOR,
        page!("resources", RESOURCE),
    )
    .of("resources"),
    method(
        "resources/templates/list",
        Span::ALL,
        CURSOR,
        page!("resourceTemplates", TEMPLATE),
    )
    .of("resources"),
    method(
        "resources/read",
        Span::ALL,
        Object(&[URI]),
        Object(&[
            need(
                "contents",
                List(&Ruled(&rules::RESOURCE_CONTENTS_SHAPE, &CONTENTS)),
            ),
            TTL,
            CACHE_SCOPE,
        ]),
    )
    .of("resources"),
    method(
        "resources/subscribe",
        Span::HANDSHAKE,
        Object(&[URI]),
        OBJECT,
    )
    .of("resources"),
    method(
        "resources/unsubscribe",
        Span::HANDSHAKE,
        Object(&[URI]),
        OBJECT,
    )
    .of("resources"),
    method("prompts/list", Span::ALL, CURSOR, page!("prompts", PROMPT)).of("prompts"),
    method(
        "prompts/get",
        Span::ALL,
        Object(&[NAME, may("arguments", Map(&Text))]),
        Object(&[DESCRIPTION, need("messages", List(&PROMPT_MESSAGE))]),
    )
    .of("prompts"),
    method(
        "completion/complete",
        Span::ALL,
        COMPLETE_PARAMS,
        Object(&[need("completion", COMPLETION)]),
    )
    .of("completions"),
    method(
        "logging/setLevel",
        Span::HANDSHAKE,
        Object(&[need("level", Word(LOG_LEVELS))]),
        OBJECT,
    )
    .of("logging"),
    method(
        "subscriptions/listen",
        Span::STATELESS,
        Object(&[need("notifications", OBJECT)]),
        OBJECT,
    ),
    method("tasks/get", Span::since(Nov2025), TASK_ID, OBJECT).of("tasks"),
    method("tasks/cancel", Span::since(Nov2025), TASK_ID, OBJECT).of("tasks"),
    method("tasks/result", Span::only(Nov2025), TASK_ID, OBJECT).of("tasks"),
    method(
        "tasks/list",
        Span::only(Nov2025),
        CURSOR,
        Object(&[need("tasks", List(&TASK_ID)), NEXT_CURSOR]),
    )
    .of("tasks"),
    method(
        "tasks/update",
        Span::STATELESS,
        Object(&[need("taskId", Text), need("inputResponses", OBJECT)]),
        OBJECT,
    )
    .of("tasks"),
];

/// The methods whose result may be a request for input.
pub const ASKING_METHODS: [&str; 3] = ["tools/call", "resources/read", "prompts/get"];

/// What a server may ask of a client.
pub static SERVER_REQUESTS: &[Method] = &[
    method("ping", Span::HANDSHAKE, OBJECT, Any),
    method(
        "roots/list",
        Span::ALL,
        OBJECT,
        Object(&[need("roots", List(&Object(&[URI])))]),
    ),
    method(
        "sampling/createMessage",
        Span::ALL,
        Object(&[
            need(
                "messages",
                List(&Object(&[need("role", ROLE), need("content", Any)])),
            ),
            need("maxTokens", Integer),
        ]),
        Object(&[
            need("role", ROLE),
            need("content", Any),
            need("model", Text),
        ]),
    ),
    method(
        "elicitation/create",
        Span::since(Jun2025),
        Object(&[need("message", Text)]),
        Object(&[
            need("action", Word(&["accept", "decline", "cancel"])),
            may("content", OBJECT),
        ]),
    ),
];

const fn notice(name: &'static str, span: Span, params: Shape) -> Method {
    method(name, span, params, Any)
}

/// What a server may announce.
pub static SERVER_NOTIFICATIONS: &[Method] = &[
    notice(
        "notifications/message",
        Span::ALL,
        Object(&[
            need("level", Word(LOG_LEVELS)),
            need("data", Any),
            may("logger", Text),
        ]),
    ),
    notice(
        "notifications/progress",
        Span::ALL,
        Object(&[
            need("progressToken", Id),
            need("progress", Number),
            may("total", Number),
            may("message", Text).since(Mar2025),
        ]),
    ),
    notice(
        "notifications/cancelled",
        Span::ALL,
        Object(&[
            need("requestId", Id).within(Span(Nov2024, Jun2025)),
            may("requestId", Id).since(Nov2025),
            may("reason", Text),
        ]),
    ),
    notice("notifications/tools/list_changed", Span::ALL, OBJECT).of("tools"),
    notice("notifications/prompts/list_changed", Span::ALL, OBJECT).of("prompts"),
    notice("notifications/resources/list_changed", Span::ALL, OBJECT).of("resources"),
    notice("notifications/resources/updated", Span::ALL, Object(&[URI])).of("resources"),
    notice(
        "notifications/elicitation/complete",
        Span::only(Nov2025),
        Object(&[need("elicitationId", Text)]),
    ),
    notice("notifications/tasks/status", Span::only(Nov2025), TASK),
    notice("notifications/tasks", Span::STATELESS, TASK),
    notice(
        "notifications/subscriptions/acknowledged",
        Span::STATELESS,
        Object(&[need("notifications", OBJECT)]),
    ),
];
