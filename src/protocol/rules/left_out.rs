//! Rules that have no check of their own.

/// Each rule's id, and why.
pub static LEFT_OUT: &[(&str, &str)] = &[
    (
        "cache-public-impersonal",
        "It takes two users, and knowledge of which data is personal.",
    ),
    ("cache-ttl-is-hint", "It allows any behaviour."),
    (
        "cancel-honoured",
        "A late response is lawful, since a client cannot rule out a race. Cancels are sent, and a crash or hang is reported.",
    ),
    (
        "cancel-invalid-ignored",
        "Such cancels are sent. A reply is reported as rpc-notification-unanswered, and a crash or hang as such.",
    ),
    (
        "client-refusal-handled",
        "Refusals are sent, and any reply is lawful. A crash or hang is reported as such.",
    ),
    (
        "mrtr-state-replay",
        "It takes a second user or a long wait, and harmless state may lawfully be accepted anywhere.",
    ),
    (
        "roots-respected",
        "Roots are guidance, and a client cannot see where the server works.",
    ),
    (
        "silent-error-text",
        "Any wording is lawful. Traces and secrets in it are reported as stack-trace-leaked and secret-leaked.",
    ),
    (
        "silent-policy",
        "Rate limits, access control and sanitising are required in terms that cannot be measured.",
    ),
];

/// Rules that were once checked, and why they no longer are. Settings and reproducers may still name them.
pub static RETIRED: &[(&str, &str)] = &[
    (
        "compat-output-draft7",
        "Claude Code accepts an outputSchema of draft-07, as of 2.1.233: https://github.com/anthropics/claude-code/issues/86142",
    ),
    (
        "compat-untyped-items",
        "Gemini CLI no longer skips a tool whose schema lacks a type: https://github.com/google-gemini/gemini-cli/pull/9574",
    ),
];
