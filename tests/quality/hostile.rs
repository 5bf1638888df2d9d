//! A server that sets out to exhaust us gets a finding or a clear message, in bounded memory.

#![cfg(target_os = "linux")]

use crate::common::hostile::HTTP;

misdeeds! {
    stdout_flood: "", "stdout-flood", "stdio-stdout-clean";
    stderr_flood: "", "stderr-flood", "PASS";
    notification_flood: "", "notification-flood", "requests in";
    request_flood: "", "request-flood", "requests in";
    endless_line: "", "endless-line", "stops answering";
    endless_progress: "", "endless-progress", "stops answering";
    deep_reply: "", "deep-reply", "read only in part";
    bad_bytes: "", "bad-bytes", "wire-utf8";
    never_reads: "", "never-reads", "no session could be opened";
    stops_reading: "", "stops-reading", "stops answering";
    endless_pages: "", "endless-full-pages", "could not be read to its last page";
    many_tools: "", "many-tools", "name it with --tools";
    explosive_schemas: "", "explosive-schemas", "They are doubling, loop";
    explosive_patterns: "", "explosive-patterns", "was not called";
    daemon_with_no_sandbox: "--no-sandbox", "stubborn-daemon", "PASS";
    many_tools_in_two_jobs: "--jobs 2", "many-tools", "name it with --tools";
    endless_body: HTTP, "endless-body", "read only in part";
    endless_event: HTTP, "endless-event", "No reply to";
    endless_events: HTTP, "endless-events", "No reply to";
}
