//! The shapes that messages are made of: tools, content, capabilities and the like.

use super::revision::Revision::{Jul2026, Jun2025, Mar2025, Nov2025};
use super::revision::Span;
use super::shape::Shape::{self, *};
use super::shape::{Member, may, need};
use super::{meta, rules};

pub const LOG_LEVELS: &[&str] = &[
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

pub(super) const OBJECT: Shape = Object(&[]);
pub(super) const ROLE: Shape = Word(&["user", "assistant"]);
pub(super) const NAME: Member = need("name", Text);
pub(super) const URI: Member = need("uri", Text);
const TITLE: Member = may("title", Text).since(Jun2025);
pub(super) const DESCRIPTION: Member = may("description", Text);
const MIME_TYPE: Member = may("mimeType", Text);
const META: Member = may("_meta", OBJECT).since(Jun2025);
pub(super) const CURSOR: Shape = Object(&[may("cursor", Text)]);
pub(super) const NEXT_CURSOR: Member = may("nextCursor", Text);

const ANNOTATION_MEMBERS: Shape = Object(&[
    may("audience", Ruled(&rules::ANNOTATIONS_RANGE, &List(&ROLE))),
    may("priority", Ruled(&rules::ANNOTATIONS_RANGE, &Share)),
    may("lastModified", Text).since(Jun2025),
]);
const ANNOTATIONS: Member = may("annotations", ANNOTATION_MEMBERS);

const ICON: Shape = Ruled(
    &rules::ICON_SHAPE,
    &Object(&[
        need("src", Text),
        MIME_TYPE,
        may("sizes", List(&Text)),
        may("theme", Word(&["light", "dark"])),
    ]),
);
const ICONS: Member = may("icons", List(&ICON)).since(Nov2025);

pub const IMPLEMENTATION: Shape = Object(&[
    NAME,
    need("version", Text),
    TITLE,
    DESCRIPTION.since(Nov2025),
    may("websiteUrl", Text).since(Nov2025),
    ICONS,
]);

/// The `_meta` of a request in the stateless era.
pub const REQUEST_META: Shape = Object(&[
    need(meta::VERSION, Text),
    need(meta::CAPABILITIES, OBJECT),
    may(meta::CLIENT_INFO, IMPLEMENTATION),
]);

const LIST_CHANGED: Member = may("listChanged", Flag);
const CAPABILITIES: Member = need(
    "capabilities",
    Object(&[
        may("tools", Object(&[LIST_CHANGED])),
        may("prompts", Object(&[LIST_CHANGED])),
        may("resources", Object(&[LIST_CHANGED, may("subscribe", Flag)])),
        may("logging", OBJECT),
        may("completions", OBJECT).since(Mar2025),
        may("experimental", Map(&OBJECT)),
        may("tasks", OBJECT).within(Span::only(Nov2025)),
        may("extensions", Map(&OBJECT)).since(Jul2026),
    ]),
);

pub(super) const TTL: Member =
    need("ttlMs", Ruled(&rules::CACHE_HINTS_PRESENT, &Count)).since(Jul2026);
pub(super) const CACHE_SCOPE: Member = need(
    "cacheScope",
    Ruled(&rules::CACHE_HINTS_PRESENT, &Word(&["public", "private"])),
)
.since(Jul2026);

pub(super) const RESOURCE: Shape = Object(&[
    URI,
    NAME,
    TITLE,
    DESCRIPTION,
    MIME_TYPE,
    may("size", Integer),
    ANNOTATIONS,
    ICONS,
    META,
]);

pub(super) const TEMPLATE: Shape = Object(&[
    need("uriTemplate", Text),
    NAME,
    TITLE,
    DESCRIPTION,
    MIME_TYPE,
    ANNOTATIONS,
    ICONS,
    META,
]);

pub(super) const CONTENTS: Shape = Either(&[
    Object(&[URI, need("text", Text), MIME_TYPE, META]),
    Object(&[URI, need("blob", Base64), MIME_TYPE, META]),
]);

const MEDIA: Shape = Object(&[
    need("data", Base64),
    need("mimeType", Text),
    ANNOTATIONS,
    META,
]);
const TEXT_BLOCK: Member = may("text", Object(&[need("text", Text), ANNOTATIONS, META]));
const BLOCK: Shape = Tagged(&[
    TEXT_BLOCK,
    may("image", MEDIA),
    may("audio", MEDIA).since(Mar2025),
    may(
        "resource",
        Object(&[need("resource", CONTENTS), ANNOTATIONS, META]),
    ),
    may("resource_link", RESOURCE).since(Jun2025),
]);

const OBJECT_SCHEMA: Shape = Object(&[need("type", Word(&["object"]))]);
const STRUCTURED: Span = Span(Jun2025, Nov2025);
pub(super) const TOOL: Shape = Object(&[
    NAME,
    TITLE,
    DESCRIPTION,
    need(
        "inputSchema",
        Ruled(&rules::TOOL_INPUT_SCHEMA_OBJECT, &OBJECT_SCHEMA),
    ),
    may(
        "outputSchema",
        Ruled(&rules::TOOL_OUTPUT_SCHEMA_ROOT, &OBJECT_SCHEMA),
    )
    .within(STRUCTURED),
    may("outputSchema", OBJECT).since(Jul2026),
    may(
        "annotations",
        Object(&[
            may("title", Text),
            may("readOnlyHint", Flag),
            may("destructiveHint", Flag),
            may("idempotentHint", Flag),
            may("openWorldHint", Flag),
        ]),
    )
    .since(Mar2025),
    may(
        "execution",
        Object(&[may(
            "taskSupport",
            Word(&["forbidden", "optional", "required"]),
        )]),
    )
    .within(Span::only(Nov2025)),
    ICONS,
    META,
]);

pub(super) const TOOL_RESULT: Shape = Object(&[
    need("content", Ruled(&rules::TOOL_RESULT_CONTENT, &List(&BLOCK))),
    may("isError", Flag),
    may("structuredContent", OBJECT).within(STRUCTURED),
]);

const PROMPT_ARGUMENT: Shape = Object(&[NAME, TITLE, DESCRIPTION, may("required", Flag)]);
pub(super) const PROMPT: Shape = Object(&[
    NAME,
    TITLE,
    DESCRIPTION,
    may("arguments", List(&PROMPT_ARGUMENT)),
    ICONS,
    META,
]);
pub(super) const PROMPT_MESSAGE: Shape = Ruled(
    &rules::PROMPT_MESSAGE_SHAPE,
    &Object(&[need("role", ROLE), need("content", BLOCK)]),
);

pub(super) const INITIALIZE_PARAMS: Shape = Object(&[
    need("protocolVersion", Text),
    need("capabilities", OBJECT),
    need("clientInfo", IMPLEMENTATION),
]);
pub(super) const INITIALIZE_RESULT: Shape = Object(&[
    need("protocolVersion", Text),
    CAPABILITIES,
    need("serverInfo", IMPLEMENTATION),
    may("instructions", Text),
]);
pub(super) const DISCOVER_RESULT: Shape = Object(&[
    need("supportedVersions", List(&Text)),
    CAPABILITIES,
    may("instructions", Text),
    TTL,
    CACHE_SCOPE,
]);

pub(super) const COMPLETE_PARAMS: Shape = Object(&[
    need(
        "ref",
        Tagged(&[
            may("ref/prompt", Object(&[NAME])),
            may("ref/resource", Object(&[URI])),
        ]),
    ),
    need("argument", Object(&[NAME, need("value", Text)])),
]);
pub(super) const COMPLETION: Shape = Object(&[
    need("values", List(&Text)),
    may("total", Integer),
    may("hasMore", Flag),
]);

pub(super) const TASK_ID: Shape = Object(&[need("taskId", Text)]);
const LIFETIME: Shape = Either(&[Number, Null]);
pub const TASK: Shape = Object(&[
    need("taskId", Text),
    need(
        "status",
        Word(&[
            "working",
            "input_required",
            "completed",
            "failed",
            "cancelled",
        ]),
    ),
    may("statusMessage", Text),
    need("createdAt", Moment),
    need("lastUpdatedAt", Moment),
    need("ttl", LIFETIME).within(Span::only(Nov2025)),
    need("ttlMs", LIFETIME).since(Jul2026),
]);
