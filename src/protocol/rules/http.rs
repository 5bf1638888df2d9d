//! Rules on the HTTP transports.

use crate::protocol::revision::Revision::{Jun2025, Mar2025, Nov2025};

/// The revisions whose Streamable HTTP has sessions.
const SESSIONS: Span = Span(Mar2025, Nov2025);

rules! {
    HTTP_REQUEST_CONTENT_TYPE = "http-request-content-type", Must, Protocol, Span::since(Mar2025),
        "A request is answered with application/json or text/event-stream, never with 202.",
        "Clients discard the body, and the request fails or waits for ever.",
        "Set Content-Type to one of the two, and keep 202 for notifications and responses.",
        is AroundHandlers;
    HTTP_NOTIFICATION_202 = "http-notification-202", Must, Protocol, Span::since(Mar2025),
        "An accepted notification or response gets 202 and no body.",
        "Clients try to parse a reply that is not there, and some close the session.",
        "Answer 202 with an empty body whenever the message is no request.",
        is AroundHandlers;
    HTTP_ORIGIN_CHECKED = "http-origin-checked", Must, Protocol, Span::ALL,
        "A request from a foreign Origin is refused, since 2025-11-25 with 403.",
        "Any web page that the user visits can call the server's tools, by DNS rebinding.",
        "Compare Origin with a list of your own origins, and answer 403 to any other.",
        is AroundHandlers & NeverHarmless;
    HTTP_HOST_CHECKED = "http-host-checked", May, Protocol, Span::ALL,
        "A foreign Host may be refused or served.",
        "A check of Host is a second defence against DNS rebinding.",
        "On loopback, refuse any Host but localhost and the loopback addresses.";
    HTTP_STREAM_HAS_RESPONSE = "http-stream-has-response", Should, Protocol, Span::since(Mar2025),
        "The stream of a request carries its response before it ends.",
        "The client's request fails with no error from the server.",
        "End the stream only after the response, also when the handler fails.",
        is AroundHandlers;
    HTTP_GET_STREAM_OR_405 = "http-get-stream-or-405", Must, Protocol, SESSIONS,
        "GET gives an event stream, or 405.",
        "Clients report an error when they connect, or take a 404 for the end of their session.",
        "Route GET to the transport, or answer it with 405.",
        is AroundHandlers;
    HTTP_GET_NO_RESPONSE = "http-get-no-response", Must, Protocol, SESSIONS,
        "A GET stream carries no response, unless it resumes another stream.",
        "Clients wait for the response on the request's own stream.",
        "Send each response on the stream of its request.",
        is AroundHandlers & NeverHarmless;
    HTTP_NO_BROADCAST = "http-no-broadcast", Must, Protocol, SESSIONS,
        "Each message is sent on one stream only.",
        "Clients act on one message twice.",
        "Choose one stream for each message.",
        is AroundHandlers & NeverHarmless;
    HTTP_SESSION_ID_CHARSET = "http-session-id-charset", Must, Protocol, SESSIONS,
        "A session id has only visible ASCII characters.",
        "Clients and proxies alter or refuse the header.",
        "Use a UUID, or random bytes in hex.",
        is AroundHandlers;
    HTTP_SESSION_ID_STRONG = "http-session-id-strong", Should, Protocol, SESSIONS,
        "Session ids differ, and do not count up.",
        "Anyone can guess another user's session.",
        "Draw each id from a secure random source.",
        is AroundHandlers & NeverHarmless;
    HTTP_SESSION_MISSING_400 = "http-session-missing-400", Should, Protocol, SESSIONS,
        "A request without its session id gets 400, or is served.",
        "Clients cannot tell their own mistake from an ended session.",
        "Answer 400 when Mcp-Session-Id is missing.",
        is AroundHandlers;
    HTTP_SESSION_ENDED_404 = "http-session-ended-404", Must, Protocol, SESSIONS,
        "The id of an ended session gets 404.",
        "Clients never learn that they must open a new session, or a session outlives its end.",
        "Forget the session on DELETE, and answer 404 to any id that is not known.",
        is AroundHandlers;
    HTTP_DELETE_STATUS = "http-delete-status", May, Protocol, SESSIONS,
        "DELETE gets a success, 404 or 405.",
        "Clients log an error each time that they leave.",
        "End the session on DELETE, or answer 405.";
    HTTP_VERSION_HEADER_400 = "http-version-header-400", Must, Protocol, Span(Jun2025, Nov2025),
        "An unknown MCP-Protocol-Version gets 400.",
        "The server serves a client whose revision it does not know.",
        "Compare the header with the supported revisions, and answer 400 to any other.",
        is BeforeHandlers;
    HTTP_VERSION_HEADER_ABSENT = "http-version-header-absent", Should, Protocol, Span(Jun2025, Nov2025),
        "A request without MCP-Protocol-Version is served, or gets 400.",
        "Older clients get an error that says nothing of the cause.",
        "Use the revision of the session when the header is missing.",
        is BeforeHandlers;
    SSE_EVENT_ID_UNIQUE = "sse-event-id-unique", Must, Protocol, SESSIONS,
        "No two events of a session have the same id.",
        "A client that resumes gets the rest of the wrong stream.",
        "Put the stream's own id into each event id.",
        is AroundHandlers;
    SSE_REPLAY_OWN_STREAM = "sse-replay-own-stream", Must, Protocol, SESSIONS,
        "Resuming a stream replays nothing of another.",
        "Clients get messages twice, or another request's response.",
        "Store events by stream, and replay only the one that Last-Event-ID belongs to.",
        is AroundHandlers & NeverHarmless;
    SSE_PRIMING_EVENT = "sse-priming-event", Should, Protocol, Span::only(Nov2025),
        "The stream of a request opens with an event that has an id and no data.",
        "A client that loses the connection early has no id to resume from.",
        "Send an event with an id and empty data first.",
        is AroundHandlers;
    SSE_RETRY_BEFORE_CLOSE = "sse-retry-before-close", Should, Protocol, Span::only(Nov2025),
        "A stream that is closed before its response has said when to come back.",
        "Clients reconnect at once, or after a delay of their own.",
        "Send a retry field before closing the connection.",
        is AroundHandlers;
    SSE_DISCONNECT_NOT_CANCEL = "sse-disconnect-not-cancel", Should, Protocol, SESSIONS,
        "A lost connection does not cancel its request.",
        "Work is thrown away whenever the network falters.",
        "Cancel only on notifications/cancelled.",
        is AroundHandlers;
    SSE_ENDPOINT_EVENT = "sse-endpoint-event", Must, Protocol, Span::HANDSHAKE,
        "On HTTP+SSE, each message is JSON in an event named message.",
        "Clients ignore the event or fail to parse it.",
        "Name events message, and send anything else as a comment.",
        is AroundHandlers;
    HTTP_HEADER_REQUIRED = "http-header-required", Must, Protocol, Span::STATELESS,
        "A request without a required Mcp- header gets 400 and -32020.",
        "Gateways that route or authorize by these headers can be bypassed.",
        "Check that each header is there before the body is served.",
        is BeforeHandlers;
    HTTP_HEADER_MATCHES_BODY = "http-header-matches-body", Must, Protocol, Span::STATELESS,
        "A header that differs from the body gets 400 and -32020.",
        "A gateway allows one call, and the server runs another.",
        "Compare each Mcp- header with the body, case included.",
        is BeforeHandlers & NeverHarmless;
    HTTP_HEADER_FORMS_ACCEPTED = "http-header-forms-accepted", Must, Protocol, Span::STATELESS,
        "A header that agrees with the body is accepted in each lawful form.",
        "Lawful clients are refused.",
        "Ignore the case of names, trim values, and decode =?base64?...?= before comparing.",
        is BeforeHandlers;
    HTTP_HEADER_BAD_ENCODING = "http-header-bad-encoding", Must, Protocol, Span::STATELESS,
        "A header with broken Base64 or illegal bytes gets 400.",
        "The header is trusted though it cannot be read.",
        "Decode strictly, and answer 400 with -32020 if that fails.",
        is BeforeHandlers;
    HTTP_UNKNOWN_METHOD_404 = "http-unknown-method-404", Must, Protocol, Span::STATELESS,
        "An unknown method gets status 404.",
        "Gateways and clients cannot tell a missing method from other errors.",
        "Send error -32601 with status 404.",
        is AroundHandlers;
    HTTP_OLD_MECHANISMS_OFF = "http-old-mechanisms-off", Should, Protocol, Span::STATELESS,
        "A server with no handshake answers GET and DELETE with 405, ignores session headers and issues none.",
        "Clients of both eras take the server for something that it is not.",
        "Answer 405 to both verbs, and ignore Mcp-Session-Id and Last-Event-ID.",
        is AroundHandlers;
    HTTP_STREAM_RELATED_ONLY = "http-stream-related-only", Must, Protocol, Span::STATELESS,
        "A stream holds only the notifications of its own request.",
        "One client can get another's progress.",
        "Send each notification on the stream of the request that caused it.",
        is AroundHandlers;
    SSE_NO_BUFFERING_HEADER = "sse-no-buffering-header", May, Protocol, Span::STATELESS,
        "An event stream has X-Accel-Buffering: no.",
        "Some proxies hold events back until the stream ends.",
        "Add the header to event streams.";
}
