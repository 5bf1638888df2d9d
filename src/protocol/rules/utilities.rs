//! Rules on logging, progress, cancellation and subscriptions.

rules! {
    LOG_CAPABILITY = "log-capability", Must, Protocol, Span::ALL,
        "Log messages are sent only if logging is declared.",
        "Clients get messages that they cannot turn down, and strict ones reject them.",
        "Declare the logging capability, or log to stderr.";
    LOG_SET_LEVEL = "log-set-level", Should, Protocol, Span::HANDSHAKE,
        "Where logging is declared, each level can be set.",
        "Clients that set a level when they connect show an error.",
        "Serve logging/setLevel with an empty result.";
    LOG_INVALID_LEVEL = "log-invalid-level", Should, Protocol, Span::ALL,
        "An invented log level gets error -32602.",
        "A client's mistake goes unnoticed, or looks like a fault of the server.",
        "Check the level against the eight of the protocol.";
    LOG_THRESHOLD = "log-threshold", Should, Protocol, Span::ALL,
        "No message is below the level that the client asked for.",
        "Clients are flooded with detail that they turned down.",
        "Compare each message's level with the client's before sending it.";
    LOG_OPT_IN = "log-opt-in", Must, Protocol, Span::STATELESS,
        "Log messages are sent only for a request that has a logLevel.",
        "Clients get messages that they did not ask for.",
        "Send nothing unless the request's _meta names a level.";
    LOG_NO_SECRETS = "log-no-secrets", Must, Leak, Span::ALL,
        "No log message holds a secret.",
        "Any client, and whatever keeps its logs, can read the server's credentials.",
        "Leave environment variables and settings out of log messages.",
        is AlwaysOwn, at SecretInText;
    PROGRESS_TOKEN_KNOWN = "progress-token-known", Must, Protocol, Span::ALL,
        "Progress names only a token that a request gave, with the same type.",
        "Clients cannot match the progress to a request, and log errors.",
        "Send progress only when the request has a token, and copy that unchanged.";
    PROGRESS_INCREASES = "progress-increases", Must, Protocol, Span::ALL,
        "Progress rises with each notification.",
        "Progress bars stall or run backwards, and strict clients reject the notification.",
        "Send a notification only when the value has risen.";
    PROGRESS_STOPS = "progress-stops", Must, Protocol, Span::ALL,
        "No progress follows the response.",
        "Clients have forgotten the token, and log errors.",
        "Send or await all progress before the result.";
    CANCEL_BY_SERVER = "cancel-by-server", Must, Protocol, Span::ALL,
        "The server cancels only its own requests, or since 2026-07-28 a subscription.",
        "Clients may drop a request of their own that has the same id.",
        "Answer a client's request with an error instead of cancelling it.",
        is AroundHandlers;
    LISTEN_ACK_FIRST = "listen-ack-first", Must, Protocol, Span::STATELESS,
        "A subscription is acknowledged before anything else is sent for it.",
        "Clients never learn which notifications they will get.",
        "Send notifications/subscriptions/acknowledged first.",
        is AroundHandlers;
    LISTEN_ACK_SUBSET = "listen-ack-subset", Must, Protocol, Span::STATELESS,
        "The acknowledgement holds nothing that was not asked for.",
        "Clients get notifications that they did not want.",
        "Acknowledge only the requested part of what the server offers.",
        is AroundHandlers;
    LISTEN_ID_TAG = "listen-id-tag", Must, Protocol, Span::STATELESS,
        "Each message of a subscription carries its id.",
        "Clients with several subscriptions cannot tell them apart.",
        "Copy the request's id, unchanged, into subscriptionId in _meta.",
        is AroundHandlers;
    LISTEN_FILTER = "listen-filter", Must, Protocol, Span::STATELESS,
        "Change notices are sent only to a subscription that asked for them.",
        "Clients get notifications that they did not ask for.",
        "Check each notice against the subscription's filter.",
        is AroundHandlers;
    LISTEN_GRACEFUL_END = "listen-graceful-end", Should, Protocol, Span::STATELESS,
        "A server that ends a subscription says so.",
        "Clients cannot tell the end from a lost connection.",
        "Answer the listen request before closing its stream.",
        is AroundHandlers;
}
