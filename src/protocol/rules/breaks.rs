//! What `shakedown diff` holds a version to: all that its base did for a caller.

use super::Severity::Medium;

rules! {
    STILL_SERVED = "still-served", Harm(Medium), Breaking, Span::ALL,
        "A valid call that the base served is still served.",
        "Saved prompts, scripts and clients that make this call now get an error.",
        "Go on accepting the old form beside the new. If the break is meant, accept this finding.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer & OnceInProcess;
    STILL_IN_REPLY = "still-in-reply", Harm(Medium), Breaking, Span::ALL,
        "A reply has each member that the base's had, with the same type.",
        "Code that reads the member fails, or goes on with nothing.",
        "Keep the old member beside the new. If the break is meant, accept this finding.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer & OnceInProcess;
    STILL_SAME_DEFAULT = "still-same-default", Harm(Medium), Breaking, Span::ALL,
        "A call that leaves an argument out does what it did in the base.",
        "Callers that rely on the default get something else, with no error.",
        "Put the old default back. If the break is meant, accept this finding.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer & OnceInProcess;
    STILL_LISTED = "still-listed", Harm(Medium), Breaking, Span::ALL,
        "Each tool, resource and prompt of the base is still listed.",
        "Prompts, permissions and scripts that name it stop working.",
        "Keep the old name, and mark it as deprecated. If the break is meant, accept this finding.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer & OnceInProcess;
}
