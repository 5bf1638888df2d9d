//! Rules on JSON-RPC envelopes.

use crate::protocol::revision::Revision::{Jun2025, Mar2025};

rules! {
    RPC_ENVELOPE_VALID = "rpc-envelope-valid", Must, Protocol, Span::ALL,
        "A message is an object with jsonrpc 2.0; a response has an object result or an error, not both.",
        "Clients drop the message, and wait for an answer that has already come.",
        "Build every message in one place that sets jsonrpc and exactly one of result and error.",
        is AroundHandlers;
    RPC_ERROR_SHAPE = "rpc-error-shape", Must, Protocol, Span::ALL,
        "An error has an integer code and a string message.",
        "Clients cannot parse the error, so its cause is lost.",
        "Give the error an integer code and a string message; put details in data.",
        is AroundHandlers;
    RPC_ID_ECHO = "rpc-id-echo", Must, Protocol, Span::ALL,
        "A response carries its request's id, with the same type and value.",
        "The client cannot match the response to its request, and waits for ever.",
        "Copy the id into the response without converting it.",
        is BeforeHandlers & NeverHarmless;
    RPC_REQUEST_ANSWERED = "rpc-request-answered", Must, Hang, Span::ALL,
        "Every valid request gets a response.",
        "The client, and the user behind it, wait until a timeout.",
        "Make every path of this handler end in a result or an error; raise --timeout if it is only slow.",
        is AroundHandlers & Fatal;
    RPC_NO_STRAY_RESPONSE = "rpc-no-stray-response", Must, Protocol, Span::ALL,
        "No request is answered twice, and no response has an id that was never sent.",
        "Clients log errors, close the session, or take the response for another request's.",
        "Send one response for each request: return after the first.",
        is AroundHandlers;
    RPC_NOTIFICATION_UNANSWERED = "rpc-notification-unanswered", Must, Protocol, Span::ALL,
        "A notification gets no response.",
        "Clients receive a response to nothing, and strict ones close the session.",
        "Send nothing when the message has no id, also for unknown methods.",
        is BeforeHandlers;
    RPC_NOTIFICATION_NO_ID = "rpc-notification-no-id", Must, Protocol, Span::ALL,
        "The server's notifications have no id.",
        "Clients take the notification for a request, and refuse it.",
        "Leave the id member out of notifications.",
        is AroundHandlers;
    RPC_SERVER_REQUEST_ID = "rpc-server-request-id", Must, Protocol, Span::HANDSHAKE,
        "The server's requests have a string or integer id that is new in the session.",
        "The client's answers cannot be told apart.",
        "Number the server's requests from one counter for each session.",
        is AroundHandlers;
    RPC_UNREADABLE_ID = "rpc-unreadable-id", May, Protocol, Span::ALL,
        "A request that cannot be parsed may be refused without its id.",
        "The client cannot match the error to its request, and waits until its timeout.",
        "Read the id before the method and the params, and put it in the error.";
    RPC_UNKNOWN_METHOD = "rpc-unknown-method", Must, Protocol, Span::ALL,
        "An unknown method gets error -32601.",
        "Clients cannot tell a missing feature from a mistake of their own.",
        "Answer methods that have no handler with -32601.",
        is AroundHandlers;
    RPC_INVALID_PARAMS = "rpc-invalid-params", Should, Protocol, Span::ALL,
        "A required param that is missing or mistyped gets error -32602.",
        "The client's mistake looks like a success or a fault of the server.",
        "Check params before the handler runs, and answer -32602.",
        is AroundHandlers;
    RPC_BATCH_RECEIVED = "rpc-batch-received", Must, Protocol, Span::only(Mar2025),
        "Each request of a batch is answered.",
        "A client that batches, as this revision allows, gets no answers.",
        "Serve each member of an array, or stop agreeing to revision 2025-03-26.",
        is BeforeHandlers;
    RPC_NO_BATCH_SENT = "rpc-no-batch-sent", Must, Protocol, Span::since(Jun2025),
        "The server sends no batches.",
        "Clients of this revision cannot read an array.",
        "Send each message by itself.",
        is AroundHandlers;
    RPC_MESSAGE_SCHEMA = "rpc-message-schema", Must, Protocol, Span::ALL,
        "Each result, notification and request fits its definition in the revision's schema.",
        "Clients that validate messages, as the official SDKs do, reject it.",
        "Correct this member; leave an optional one out instead of sending null.",
        is Declared & AroundHandlers;
    META_KEY_FORMAT = "meta-key-format", Must, Protocol, Span::since(Jun2025),
        "Keys of _meta are an optional dotted prefix with a slash, then a plain name.",
        "Clients may reject the message or mistake the key for a reserved one.",
        "Rename the key to the form com.example/name.",
        is AroundHandlers;
}
