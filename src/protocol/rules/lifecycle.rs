//! Rules on opening a session and on capabilities.

use crate::protocol::revision::Revision::Jun2025;

rules! {
    INIT_RESULT = "init-result", Must, Protocol, Span::HANDSHAKE,
        "The result of initialize has protocolVersion, capabilities and serverInfo.",
        "Clients refuse to open a session.",
        "Return all three members, with a name and a version in serverInfo.",
        is AroundHandlers;
    INIT_VERSION_ECHO = "init-version-echo", Must, Protocol, Span::HANDSHAKE,
        "A version that the server supports is repeated when it is offered.",
        "A client that offers a supported version may be turned away.",
        "Answer with the offered version whenever it is in the supported list.",
        is AroundHandlers;
    INIT_VERSION_FALLBACK = "init-version-fallback", Must, Protocol, Span::HANDSHAKE,
        "An unknown version gets a supported one, or an error.",
        "A newer client believes that the server speaks its revision.",
        "Check the offered version against a list, and otherwise name the newest supported one.",
        is AroundHandlers;
    INIT_FALLBACK_LATEST = "init-fallback-latest", Should, Protocol, Span::HANDSHAKE,
        "An unknown version gets the newest supported one.",
        "Newer clients fall back further than they need to, and lose features.",
        "Fall back to the newest revision that the server supports.",
        is AroundHandlers;
    INIT_NO_EARLY_REQUESTS = "init-no-early-requests", Should, Protocol, Span::HANDSHAKE,
        "The server sends no request but ping before notifications/initialized.",
        "The client is not ready, and may refuse or drop the request.",
        "Hold requests back until notifications/initialized has arrived.",
        is AroundHandlers;
    PING_EMPTY_RESULT = "ping-empty-result", Must, Protocol, Span::HANDSHAKE,
        "A ping gets an empty result.",
        "Clients that check liveness take the server for broken.",
        "Answer ping with {}.",
        is AroundHandlers;
    CAP_DECLARED_SERVED = "cap-declared-served", Must, Protocol, Span::ALL,
        "Each declared class of tools, resources and prompts can be listed.",
        "Clients list what is declared when they connect, and show an error.",
        "Serve the list, empty if need be, or stop declaring the capability.";
    CAP_SERVED_DECLARED = "cap-served-declared", Must, Protocol, Span::ALL,
        "What is served is declared in capabilities.",
        "Clients never ask for these items, so users never see them.",
        "Declare the capability.",
        is Declared;
    CAP_ONLY_NEGOTIATED = "cap-only-negotiated", MustSince(Jun2025), Protocol, Span::HANDSHAKE,
        "The server uses only declared capabilities, and only what the agreed revision has.",
        "Clients get messages that they did not agree to and may not understand.",
        "Declare the capability, or check the agreed revision before sending this.";
    LIST_CHANGED_SENT = "list-changed-sent", Should, Protocol, Span::ALL,
        "With listChanged declared, a change to a list is announced.",
        "Clients go on using a stale list.",
        "Send the list_changed notification whenever the list changes.";
    DISCOVER_IMPLEMENTED = "discover-implemented", Must, Protocol, Span::STATELESS,
        "server/discover gives a valid result that names the version in use.",
        "Clients cannot learn the server's versions and capabilities.",
        "Return supportedVersions, capabilities, ttlMs and cacheScope.",
        is AroundHandlers;
    META_REQUIRED_KEYS = "meta-required-keys", Must, Protocol, Span::STATELESS,
        "A request without its version or client capabilities in _meta gets error -32602.",
        "The server guesses at what the client speaks.",
        "Check both keys on every request, and answer -32602.",
        is BeforeHandlers;
    META_CLIENT_INFO_OPTIONAL = "meta-client-info-optional", Must, Protocol, Span::STATELESS,
        "A request without clientInfo is served.",
        "Lawful clients are turned away.",
        "Treat clientInfo as optional.",
        is BeforeHandlers;
    VERSION_UNSUPPORTED = "version-unsupported", Must, Protocol, Span::STATELESS,
        "An unknown version gets error -32022, with the supported and the requested versions.",
        "Newer clients cannot fall back to a version that both sides speak.",
        "Answer -32022 with data.supported and data.requested.",
        is BeforeHandlers;
    RESULT_TYPE_VALID = "result-type-valid", Must, Protocol, Span::STATELESS,
        "Every result has a known resultType.",
        "Clients cannot tell a final result from an interim one.",
        "Set resultType to \"complete\" on ordinary results.",
        is AroundHandlers;
    RESULT_SERVER_INFO = "result-server-info", Should, Protocol, Span::STATELESS,
        "Every result names the server in _meta.",
        "Clients and logs cannot say which server, or which version of it, answered.",
        "Add io.modelcontextprotocol/serverInfo to the _meta of every result.",
        is AroundHandlers;
    STATELESS_NO_CARRY_OVER = "stateless-no-carry-over", Must, Protocol, Span::STATELESS,
        "A request is served on its own _meta, with no server/discover before it.",
        "Clients that skip discovery, as they may, are turned away.",
        "Keep no state about the client between requests.",
        is AroundHandlers & NeverHarmless;
    STATELESS_LIST_STABLE = "stateless-list-stable", MustUnproven, Protocol, Span::STATELESS,
        "Two connections get the same lists.",
        "A cached list is wrong for the next connection.",
        "Derive the lists from settings and credentials, not from the connection.",
        is AroundHandlers;
    NO_SERVER_REQUESTS = "no-server-requests", Must, Protocol, Span::STATELESS,
        "The server sends no requests, not even ping.",
        "Clients of this revision never answer, so the server waits for ever.",
        "Ask for input with an input_required result.";
    ERROR_CODE_RESERVED = "error-code-reserved", Must, Protocol, Span::STATELESS,
        "No error has code -32002, -32042, or one from -32023 to -32099.",
        "Clients read a meaning into the code that the server did not intend.",
        "Use -32602 for an unknown resource, and codes outside -32768 to -32000 for your own errors.",
        is AroundHandlers;
    ERROR_CODE_LEGACY_RANGE = "error-code-legacy-range", May, Protocol, Span::STATELESS,
        "New servers avoid codes from -32000 to -32019.",
        "Clients cannot rely on what the code means.",
        "Use codes outside -32768 to -32000 for your own errors.";
    INITIALIZE_NAMES_VERSIONS = "initialize-names-versions", Should, Protocol, Span::STATELESS,
        "A server with no handshake answers initialize with an error that names its versions.",
        "Users of older clients get no hint of why they cannot connect.",
        "Name the supported versions in the error's message or data.",
        is AroundHandlers;
    EXTENSION_ID_FORMAT = "extension-id-format", Must, Protocol, Span::STATELESS,
        "Keys of capabilities.extensions have a dotted prefix and a plain name.",
        "The extension may clash with another, and clients may reject the result.",
        "Rename the key to the form com.example/name.",
        is Declared;
}
