//! Harm that no rule of the protocol has to forbid.

use super::Severity::{Critical, High, Low, Medium};

rules! {
    SERVER_EXITS = "server-exits", Harm(High), Crash, Span::ALL,
        "The process outlives any input.",
        "One message ends the server, with every call in flight and all state in memory.",
        "Catch the failure where the message is handled, and answer with an error.",
        is Fatal;
    EXCEPTION_EXPECTED = "exception-expected", Harm(Medium), Exception, Span::ALL,
        "No input makes a handler meet an exception that its author did not expect.",
        "The model gets the runtime's words or a blank failure, not what to send instead, and the call may be left half done.",
        "Handle this input, or this answer of an API, at that line: give a result, or an error that says what is wrong.";
    HANDLER_RESULT_VALID = "handler-result-valid", Harm(Medium), Exception, Span::ALL,
        "A handler returns a result that its SDK can send.",
        "The call takes effect, and the client gets the SDK's complaint in place of the result.",
        "Return only the content types and members that the protocol has, for this input too.";
    RESULT_VALUES_DEFINED = "result-values-defined", Harm(Low), Contract, Span::ALL,
        "A successful result has no NaN, undefined or [object Object] where a value belongs.",
        "The model takes the call for a success, and passes the non-value on as an answer.",
        "Check the lookup or the arithmetic behind that value, and refuse the input that it fails for.",
        is AroundHandlers;
    PATH_IN_ERROR = "path-in-error", May, Leak, Span::ALL,
        "An error names no absolute path of the server's machine.",
        "Clients learn the name of the server's user and the layout of its files.",
        "Name the file as the client gave it, and log the full path on stderr.";
    SERVER_STOPS_ANSWERING = "server-stops-answering", Harm(High), Hang, Span::ALL,
        "After any input, the next valid request is answered.",
        "The process stays up but serves nobody, so clients wait until they give up.",
        "Bound the work that this input starts, and keep the read loop alive after an error.",
        is Fatal;
    SECRET_LEAKED = "secret-leaked", Harm(Critical), Leak, Span::ALL,
        "A secret that the server was given, loads or sends to an API never reaches the client.",
        "Any client, and the model behind it, can read the credentials that the server was given.",
        "Leave environment variables and settings out of results, errors and log messages.",
        is AlwaysOwn, at SecretInText;
    STACK_TRACE_LEAKED = "stack-trace-leaked", Harm(Medium), Leak, Span::ALL,
        "A stack trace never reaches the client.",
        "Clients learn file paths, source lines and libraries, and the model gets no usable error.",
        "Handle this exception: log the trace on stderr and answer with a short message.",
        at TraceInText;
    MEMORY_CAP_REACHED = "memory-cap-reached", Harm(Medium), Resource, Span::ALL,
        "The server stays under the memory cap.",
        "A client can make the server exhaust the machine's memory.",
        "Bound what this input makes the server allocate; raise --memory if it needs that much.",
        is Fatal;
    FRAME_LIMIT_KEPT = "frame-limit-kept", Harm(Medium), Contract, Span::ALL,
        "With --frame-limit, a frame at the limit is served and one over it is not.",
        "The documented size limit is not the real one.",
        "Compare the frame's length in bytes, without its newline, with the limit; or correct the limit.",
        is Declared;
    HTTP_SERVER_ERROR = "http-server-error", Harm(Medium), Protocol, Span::ALL,
        "Bad input over HTTP gets a 4xx status, not a 5xx.",
        "The input reaches code that does not expect it, clients retry it, and monitoring raises an alarm.",
        "Catch this failure where the request is read, and answer 400.",
        is AroundHandlers;
}
