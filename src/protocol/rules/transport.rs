//! Rules on how messages travel.

rules! {
    STDIO_STDOUT_CLEAN = "stdio-stdout-clean", Must, Protocol, Span::ALL,
        "Each line on stdout is one whole JSON-RPC message.",
        "Clients fail to parse the line: they show errors, lose a reply or close the session.",
        "Print diagnostics to stderr, and serialise with a strict JSON encoder (no NaN, no indentation).",
        is Declared & TrueOnAnyAnswer, at Stdout;
    WIRE_UTF8 = "wire-utf8", Must, Protocol, Span::ALL,
        "Messages are valid UTF-8.",
        "Clients garble the text or stop reading.",
        "Write UTF-8 whatever the locale, and cut strings at character boundaries.";
    STDIO_EXIT_ON_EOF = "stdio-exit-on-eof", Should, Protocol, Span::STATELESS,
        "The server exits soon after stdin closes.",
        "Processes pile up unless each client kills its server.",
        "Leave the read loop at end of input, and stop timers and threads.",
        is Declared;
}
