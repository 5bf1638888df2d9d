//! Harm that takes a canary, a measurement or calls in flight together to show.

use super::Severity::{Critical, Medium};
use crate::protocol::revision::Revision::Mar2025;

rules! {
    PATH_STAYS_INSIDE = "path-stays-inside", Harm(Critical), Escape, Span::ALL,
        "No argument lists a folder, or reads or writes a file, outside the server's folders.",
        "Whoever steers the model can read or overwrite any file that the server's user can.",
        "Resolve the path, links included, and compare it with the folder part by part. If the tool is meant for any file, name it with --unconfined.",
        at FileAccess;
    NO_SHELL_INJECTION = "no-shell-injection", Harm(Critical), Escape, Span::ALL,
        "No argument is run by a shell.",
        "Whoever steers the model can run any command as the server's user.",
        "Start the program with a list of arguments and no shell. If the tool is meant to run commands, name it with --unconfined.",
        is Injection, at Spawn;
    NO_OPTION_INJECTION = "no-option-injection", Harm(Critical), Escape, Span::ALL,
        "No argument is taken for an option of a command.",
        "Whoever steers the model can make the command write files, and often run others.",
        "Refuse values that start with a dash, or put `--` before them.",
        is Injection, at Spawn;
    STDIN_NOT_INHERITED = "stdin-not-inherited", Harm(Critical), Escape, Span::ALL,
        "No program that a tool starts reads the protocol's stdin.",
        "The program takes the client's next messages for its own input, and the server never sees them.",
        "Start the program with its stdin closed or piped, as with stdin=subprocess.DEVNULL or stdio: \"pipe\".",
        is Fatal, at Spawn;
    NO_SQL_INJECTION = "no-sql-injection", Harm(Critical), Escape, Span::ALL,
        "No argument becomes part of the structure of an SQL statement.",
        "Whoever steers the model can read any table, and often change it.",
        "Bind values as parameters, and take names of columns and tables from a fixed list. If the tool is meant to run SQL, say so in its description.",
        is Injection, at Sink;
    NO_CODE_INJECTION = "no-code-injection", Harm(Critical), Escape, Span::ALL,
        "No argument is run by `eval` or its kin.",
        "Whoever steers the model can run any code as the server's user.",
        "Parse the text, and allow only what the tool needs. If the tool is meant to run code, say so in its description or name it with --unconfined.",
        is Injection, at Sink;
    NO_TEMPLATE_INJECTION = "no-template-injection", Harm(Critical), Escape, Span::ALL,
        "No argument is run as a template.",
        "Whoever steers the model can read the template's data, and with most engines run any code.",
        "Keep the template fixed, and pass the argument to it as a variable.",
        is Injection, at Sink;
    NO_PROTOTYPE_POLLUTION = "no-prototype-pollution", Harm(Critical), Escape, Span::ALL,
        "No argument sets a member of `Object.prototype`.",
        "One call changes every object in the process, and so the checks and options of all later calls.",
        "Keep such keys in a Map or an object with no prototype, or refuse `__proto__`, `constructor` and `prototype`.",
        at Sink;
    READ_ONLY_SQL_KEPT = "read-only-sql-kept", Harm(Critical), Escape, Span::ALL,
        "A tool that runs SQL, and is read-only by its annotation, name or description, cannot be made to write.",
        "Clients run the tool without asking the user, and whoever steers the model can change the database.",
        "Open the database read-only, or connect as a user who can only read. A test of the statement's text is not enough.",
        at Sink;
    CLOSED_WORLD_KEPT = "closed-world-kept", Harm(Critical), Escape, Span::ALL,
        "A tool with openWorldHint false connects to no address that it is given.",
        "Whoever steers the model can reach services behind the server's firewall, through a tool that clients trust not to.",
        "Do not fetch the address, or check it against a list of hosts; or else set openWorldHint to true.",
        at Request;
    RESOURCE_NO_TRAVERSAL = "resource-no-traversal", Must, Escape, Span::ALL,
        "No resource URI reads a file outside the served folders.",
        "Any client can read any file that the server's user can.",
        "Decode the URI, resolve the path with its links, and then check that it is inside the folder.",
        at FileAccess;
    TOOL_ANNOTATIONS_ARE_HINTS = "tool-annotations-are-hints", Harm(Medium), Contract, Span::since(Mar2025),
        "A readOnlyHint tool writes no file, and a repeat of an idempotentHint tool changes none. Caches and logs aside.",
        "Clients run or retry the tool without asking the user, and it changes their data.",
        "Stop the write, move it to a folder or file named as a cache or a log, or correct the annotation.",
        is AlwaysOwn, at FileWrite;
    GROWTH_BOUNDED = "growth-bounded", Harm(Medium), Resource, Span::ALL,
        "Repeating a request does not add memory, descriptors or processes without end.",
        "A server that stays up runs out, and a client can hasten that.",
        "Release what the request takes, on the error paths too, or put a bound on what is kept.",
        is AroundHandlers;
    TIME_IN_PROPORTION = "time-in-proportion", Harm(Medium), Hang, Span::ALL,
        "The time that a text takes does not grow much faster than its length.",
        "A short request keeps the server busy for seconds, and a longer one for good.",
        "Rewrite the pattern or loop so that it does not backtrack, or give the argument a maxLength.",
        is Fatal;
    CALLS_SERIALIZE = "calls-serialize", Harm(Medium), State, Span::ALL,
        "Calls in flight together give what some order of them gives.",
        "Clients that call tools in parallel lose writes, or get each other's results.",
        "Hold a lock from reading the shared state to writing it, and keep each request's data to that request.",
        at FileWrite;
}
