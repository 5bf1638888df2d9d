//! Rules on lists, tools, resources and prompts.

use crate::protocol::revision::Revision::{Jun2025, Nov2025};

rules! {
    PAGE_INVALID_CURSOR = "page-invalid-cursor", Should, Protocol, Span::ALL,
        "An invented cursor gets error -32602.",
        "A client with a stale cursor silently reads the wrong page.",
        "Answer -32602 for a cursor that the server did not issue.";
    PAGE_CURSOR_STABLE = "page-cursor-stable", Should, Protocol, Span::ALL,
        "One cursor gives the same page twice while nothing changes.",
        "A client that retries a page skips items.",
        "Encode the position in the cursor instead of keeping it in the server.";
    PAGE_WALK_ENDS = "page-walk-ends", Should, Protocol, Span::ALL,
        "Following nextCursor comes to an end.",
        "Clients that read the whole list loop for ever.",
        "Leave nextCursor out of the last page.";
    CACHE_HINTS_PRESENT = "cache-hints-present", Must, Protocol, Span::STATELESS,
        "Discovery, lists and resource reads carry ttlMs and cacheScope.",
        "Clients that validate results reject them.",
        "Add ttlMs (0 for no caching) and cacheScope to the result.";
    TOOL_INPUT_SCHEMA_OBJECT = "tool-input-schema-object", Must, Contract, Span::ALL,
        "A tool's inputSchema is an object with type \"object\".",
        "Clients reject the whole tool list, or the model does not learn the arguments.",
        "Publish a schema with \"type\": \"object\"; check that the schema converter fits its library's version.";
    TOOL_SCHEMA_VALID = "tool-schema-valid", MustSince(Nov2025), Contract, Span::ALL,
        "A tool's schemas are valid in their dialect.",
        "Clients and model providers refuse the tool.",
        "Correct this keyword, or declare the dialect that it belongs to in $schema.";
    TOOL_OUTPUT_SCHEMA_ROOT = "tool-output-schema-root", Must, Contract, Span(Jun2025, Nov2025),
        "A tool's outputSchema has type \"object\".",
        "Clients reject the whole tool list.",
        "Wrap the value in an object with one property.";
    TOOL_RESULT_CONTENT = "tool-result-content", Must, Protocol, Span::ALL,
        "A tool result has a content array of well-formed blocks.",
        "Clients reject the result, and the model never sees it.",
        "Return content as an array of typed blocks, with Base64 in data and blob.";
    TOOL_OUTPUT_CONFORMS = "tool-output-conforms", Must, Contract, Span::since(Jun2025),
        "A successful call has structuredContent that fits the tool's outputSchema.",
        "Clients that validate output turn the call into an error, though its effects took place.",
        "Return what outputSchema promises, widen the schema, or report this case with isError.";
    TOOL_UNKNOWN_NAME = "tool-unknown-name", Should, Protocol, Span::ALL,
        "A call of an unlisted tool gets a JSON-RPC error.",
        "The model believes that something was done.",
        "Answer -32602 for a name that is not in the list.";
    TOOL_INPUT_VALIDATED = "tool-input-validated", Must, Contract, Span::ALL,
        "Arguments that break inputSchema are refused.",
        "The tool runs on input that its own schema rules out, and the model is not told.",
        "Validate arguments against inputSchema before the tool runs, or widen the schema.";
    TOOL_FAILURE_IN_RESULT = "tool-failure-in-result", May, Protocol, Span::ALL,
        "A tool that fails on valid arguments says so with isError.",
        "The model does not see a protocol error, so it cannot correct itself.",
        "Catch the failure in the tool and return a result with isError.";
    RESOURCE_CONTENTS_SHAPE = "resource-contents-shape", Must, Protocol, Span::ALL,
        "Each item of a read has a uri, and text or a Base64 blob.",
        "Clients reject the result.",
        "Give each item its uri and either text or a Base64 blob.";
    ANNOTATIONS_RANGE = "annotations-range", Must, Protocol, Span::ALL,
        "A priority is from 0 to 1, and an audience holds only user and assistant.",
        "Clients that validate messages reject it.",
        "Keep priority within 0 to 1, and audience to the two roles.";
    PROMPT_UNKNOWN_NAME = "prompt-unknown-name", Should, Protocol, Span::ALL,
        "An unlisted prompt gets error -32602.",
        "A mistyped name looks like a success or a fault of the server.",
        "Answer -32602 for a name that is not in the list.";
    PROMPT_MISSING_ARGUMENT = "prompt-missing-argument", Should, Contract, Span::ALL,
        "A prompt without a required argument gets error -32602.",
        "The user gets a prompt with a hole in it, or an error that blames the server.",
        "Check required arguments first and answer -32602, or list the argument as optional.";
    PROMPT_MESSAGE_SHAPE = "prompt-message-shape", Must, Protocol, Span::ALL,
        "A prompt message has the role user or assistant, and one content block.",
        "Clients reject the prompt.",
        "Use only those two roles, and one typed block in each message.";
    ICON_SHAPE = "icon-shape", Must, Protocol, Span::since(Nov2025),
        "An icon has a src, its sizes are an array, and its theme is light or dark.",
        "Clients that validate messages reject the whole result.",
        "Correct the icon's members.";
}
