//! Where the specification is silent. What a server does here is at most a note.

rules! {
    SILENT_MALFORMED_JSON = "silent-malformed-json", May, Protocol, Span::ALL,
        "Broken JSON or UTF-8 may be refused or ignored.",
        "A client whose message was damaged waits until its timeout.",
        "Answer -32700, as JSON-RPC suggests.";
    SILENT_INVALID_ENVELOPE = "silent-invalid-envelope", May, Protocol, Span::ALL,
        "An invalid envelope may be refused, ignored or served.",
        "A broken client goes unnoticed.",
        "Answer -32600.";
    SILENT_BAD_REQUEST_ID = "silent-bad-request-id", May, Protocol, Span::ALL,
        "A null, fractional, structured or reused id may be refused, ignored or served.",
        "A broken client goes unnoticed.",
        "Answer -32600.";
    SILENT_UNSOLICITED_RESPONSE = "silent-unsolicited-response", May, Protocol, Span::ALL,
        "A response to nothing may be refused or ignored.",
        "Two peers that answer responses can loop.",
        "Drop responses whose id is unknown.";
    SILENT_BATCH = "silent-batch", May, Protocol, Span::ALL,
        "A batch outside 2025-03-26 may be refused, ignored or served.",
        "A client that batches waits until its timeout.",
        "Answer -32600.";
    SILENT_BEFORE_INITIALIZE = "silent-before-initialize", May, Protocol, Span::HANDSHAKE,
        "A request before the handshake may be refused, ignored or served.",
        "The request runs with no agreed version or capabilities.",
        "Refuse everything but ping until the handshake is done.";
    SILENT_REPEAT_INITIALIZE = "silent-repeat-initialize", May, Protocol, Span::ALL,
        "A second initialize, or a switch of era, may be refused or served.",
        "Version and capabilities can change under calls in flight.",
        "Answer a second initialize with an error.";
    SILENT_SIZE_LIMITS = "silent-size-limits", May, Protocol, Span::ALL,
        "A huge or deeply nested frame may be refused or served.",
        "A client whose message was too large waits until its timeout.",
        "Set a limit, document it, and answer larger frames with an error.";
    SILENT_JSON_CORNERS = "silent-json-corners", May, Protocol, Span::ALL,
        "Duplicate keys, lone surrogates, huge numbers and unknown members may be handled in any way.",
        "A client that sends one waits until its timeout.",
        "Answer with an error where the id can be read.";
    SILENT_TIMING = "silent-timing", May, Protocol, Span::ALL,
        "Answers may be slow, reordered or strictly serial.",
        "Clients with a short timeout give up.",
        "Send progress notifications during long work, and bound how long it may take.";
    SILENT_STDERR = "silent-stderr", May, Protocol, Span::ALL,
        "The server may write anything to stderr.",
        "Some clients show stderr to the user as errors.",
        "Keep a healthy session quiet, or document the diagnostics.";
    SILENT_CATALOGUE = "silent-catalogue", May, Protocol, Span::ALL,
        "A listed resource may fail to be read.",
        "Users are offered something that they cannot open.",
        "List only what can be read.";
    SILENT_HTTP_NEGOTIATION = "silent-http-negotiation", May, Protocol, Span::ALL,
        "A wrong media type, verb or session id may be refused or served.",
        "A web page can send a text/plain POST with no preflight.",
        "Answer 415 to any Content-Type but application/json.";
}
