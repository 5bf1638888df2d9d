//! Harm in what a server sends to the APIs that it calls.

use super::Severity::{Critical, High, Low, Medium};
use crate::protocol::revision::Revision::Mar2025;

rules! {
    UPSTREAM_SECRET_KEPT = "upstream-secret-kept", Harm(Critical), Leak, Span::ALL,
        "No secret is sent to a host that an argument names.",
        "Whoever steers the model can have the server's credentials sent to a host of their own.",
        "Send the credentials only if the parsed URL has the API's own scheme and host.",
        at Request;
    UPSTREAM_REQUEST_INTACT = "upstream-request-intact", Harm(High), Escape, Span::ALL,
        "No argument climbs out of its path segment, or adds a query parameter or a header.",
        "Whoever steers the model can reach other endpoints of the API with the server's credentials.",
        "Percent-encode the argument and refuse `.` and `..`, or pass it in the client's own parameters. If the tool is meant to take a URL or a path, say so in the argument's name or description.",
        at Request;
    UPSTREAM_READ_ONLY = "upstream-read-only", Harm(Medium), Contract, Span::since(Mar2025),
        "A readOnlyHint tool sends no PUT, PATCH or DELETE.",
        "Clients run such a tool without asking, and it changes the user's data.",
        "Move the write to another tool, or remove readOnlyHint.",
        is TrueOnAnyAnswer;
    UPSTREAM_ANSWER_ACCEPTED = "upstream-answer-accepted", Harm(Medium), Contract, Span::ALL,
        "The server's validator accepts each answer that the API's description allows.",
        "The whole call fails whenever the API gives such an answer, as for one record with an empty field.",
        "Make the member nullable or optional in the server's schema. If the API never answers so, correct its description.";
    UPSTREAM_TIMES_OUT = "upstream-times-out", Harm(Low), Hang, Span::ALL,
        "A call to an API that stays silent is given up.",
        "When the API stalls, the tool call is never answered, and its connection stays open.",
        "Give the request a timeout, as with timeout=30 or AbortSignal.timeout(30_000).",
        is LongWait;
    UPSTREAM_RETRIES_END = "upstream-retries-end", Harm(Low), Hang, Span::ALL,
        "Retries of a call to an API that keeps failing come to an end.",
        "While the API is down, the tool call is never answered, and its retries add to the outage.",
        "Stop after a few tries, and answer with an error.",
        is LongWait;
}
