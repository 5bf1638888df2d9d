//! Rules on lists, tools, resources and prompts.

use crate::protocol::revision::Revision::{Jul2026, Jun2025, Mar2025, Nov2025};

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
        "Add ttlMs (0 for no caching) and cacheScope to the result.",
        is AroundHandlers;
    TOOL_INPUT_SCHEMA_OBJECT = "tool-input-schema-object", Must, Contract, Span::ALL,
        "A tool's inputSchema is an object with type \"object\".",
        "Clients reject the whole tool list, or the model does not learn the arguments.",
        "Publish a schema with \"type\": \"object\"; check that the schema converter fits its library's version.",
        is Declared & AroundHandlers;
    TOOL_SCHEMA_VALID = "tool-schema-valid", MustSince(Nov2025), Contract, Span::ALL,
        "A tool's schemas are valid in their dialect.",
        "Clients and model providers refuse the tool.",
        "Correct this keyword, or declare the dialect that it belongs to in $schema.",
        is Declared;
    TOOL_OUTPUT_SCHEMA_ROOT = "tool-output-schema-root", Must, Contract, Span(Jun2025, Nov2025),
        "A tool's outputSchema has type \"object\".",
        "Clients reject the whole tool list.",
        "Wrap the value in an object with one property.",
        is Declared;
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
        "Answer -32602 for a name that is not in the list.",
        is AroundHandlers;
    TOOL_INPUT_VALIDATED = "tool-input-validated", Must, Contract, Span::ALL,
        "Arguments that break inputSchema are refused.",
        "The tool runs on input that its own schema rules out, and the model is not told.",
        "Validate arguments against inputSchema before the tool runs, or widen the schema.",
        is AroundHandlers & TrueOnAnyAnswer;
    TOOL_FAILURE_MARKED = "tool-failure-marked", May, Protocol, Span::ALL,
        "A result that tells of a failure has isError set.",
        "Clients and their logs take the call for a success.",
        "Raise an error, or set isError, in place of returning the message as a result.";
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
        "Keep priority within 0 to 1, and audience to the two roles.",
        is Declared;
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
        "Correct the icon's members.",
        is Declared;
    CACHE_SCOPE_UNIFORM = "cache-scope-uniform", Must, Protocol, Span::STATELESS,
        "All pages of a list have the same cacheScope.",
        "A shared cache can keep part of a private list.",
        "Decide the scope once for the whole list.",
        is AroundHandlers & NeverHarmless;
    TOOL_NAME_FORMAT = "tool-name-format", Should, Protocol, Span::since(Nov2025),
        "A tool's name has 1 to 128 letters, digits, underscores, hyphens and dots.",
        "Some clients and model providers refuse the tool, or the whole list.",
        "Rename the tool, and put the readable name in title.",
        is Declared;
    TOOL_NAME_UNIQUE = "tool-name-unique", Should, Protocol, Span::ALL,
        "No two tools have the same name.",
        "Only one of them can be called.",
        "Rename one, or register it once.",
        is Declared;
    TOOL_ORDER_STABLE = "tool-order-stable", Should, Protocol, Span::STATELESS,
        "The same tools are listed in the same order.",
        "Each new order spoils the model's prompt cache.",
        "List tools from an ordered collection.";
    TOOL_SCHEMA_REMOTE_REF = "tool-schema-remote-ref", May, Protocol, Span::STATELESS,
        "A schema may refer to another document, which clients do not fetch.",
        "Clients refuse the tool.",
        "Put the definition under $defs.";
    TOOL_HEADER_MARK_VALID = "tool-header-mark-valid", Must, Contract, Span::STATELESS,
        "Each x-mcp-header is a unique HTTP token on a plain string, integer or boolean property.",
        "HTTP clients drop the tool.",
        "Correct the mark, or remove it.",
        is Declared;
    TOOL_HEADER_MARK_SECRET = "tool-header-mark-secret", Should, Protocol, Span::STATELESS,
        "No password or key is marked with x-mcp-header.",
        "The secret ends up in the logs of every proxy.",
        "Remove the mark.",
        is Declared;
    TOOL_OUTPUT_TEXT_COPY = "tool-output-text-copy", Should, Protocol, Span::since(Jun2025),
        "Structured output is also sent as text.",
        "Clients that read only content show the model nothing.",
        "Add a text block with the same JSON.";
    TOOL_INPUT_ERROR_CHANNEL = "tool-input-error-channel", Should, Protocol, Span::since(Nov2025),
        "Invalid arguments get a result with isError.",
        "The model does not see a protocol error, so it cannot correct its call.",
        "Return the validation message in a result with isError.",
        is AroundHandlers;
    TOOL_EMBEDDED_NEEDS_RESOURCES = "tool-embedded-needs-resources", Should, Protocol, Span::since(Jun2025),
        "A server whose tools embed resources declares resources.",
        "Clients cannot read the resource again.",
        "Declare the resources capability, or return plain text.",
        is Declared;
    RESOURCE_URI_VALID = "resource-uri-valid", Must, Protocol, Span::ALL,
        "Listed URIs follow RFC 3986, and templates RFC 6570.",
        "Clients that validate URIs reject the whole list.",
        "Give each URI a scheme, and percent-encode spaces and other characters.",
        is Declared;
    RESOURCE_NOT_FOUND = "resource-not-found", MustSince(Jul2026), Protocol, Span::ALL,
        "An unknown resource gets error -32002, or since 2026-07-28 -32602.",
        "Clients cannot tell a missing resource from an empty one or a fault.",
        "Answer with the code of the revision in force.";
    RESOURCE_URI_CHECKED = "resource-uri-checked", MustUnproven, Protocol, Span::ALL,
        "A read of something that is no URI gets an error.",
        "The handler acts on text that it has not checked.",
        "Parse the URI before using it.";
    RESOURCE_SUBSCRIBE = "resource-subscribe", Should, Protocol, Span::HANDSHAKE,
        "Where declared, a listed resource can be subscribed to, and updates come only then.",
        "Clients miss changes, or get notices that they did not ask for.",
        "Serve subscribe and unsubscribe, and notify only subscribers.";
    COMPLETION_MAX_100 = "completion-max-100", Must, Protocol, Span::ALL,
        "A completion has at most 100 values.",
        "Clients that validate results reject it.",
        "Cut the list at 100, and set hasMore.";
    COMPLETION_ERRORS = "completion-errors", Should, Protocol, Span::since(Mar2025),
        "Completion for an unknown prompt gets -32602, and where it is not offered -32601.",
        "A mistyped name looks like a prompt with nothing to suggest.",
        "Answer with these codes.";
    ICON_USABLE = "icon-usable", May, Protocol, Span::since(Nov2025),
        "Clients show only icons from https: and data: URIs.",
        "The icon is never shown.",
        "Serve the icon over HTTPS, or embed it in a data: URI.";
}
