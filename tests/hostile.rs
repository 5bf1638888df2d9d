//! A server that sets out to exhaust us gets a finding or a clear message, in bounded memory.

#![cfg(target_os = "linux")]

mod common;

use common::warehouse::{eventually, is_any_process_marked};
use common::{PYTHON, Scratch, in_repository};

const BUDGET: &str = "fuzz --seed 1 --cases 30 --tools * --timeout 400ms --start-timeout 8s --shrink-time 200ms --max-frame 128KiB";
const HTTP: &str = "--url http://127.0.0.1:{port}/mcp";

fn expect_withstood(flags: &str, misdeed: &str, words: &str) {
    let scratch = Scratch::new();
    let mark = scratch.path("mark").display().to_string();
    let script = if flags == HTTP {
        "hostile_http"
    } else {
        "hostile"
    };
    let script = in_repository(&format!("tests/servers/{script}.py"));
    let mut server = vec![
        PYTHON.clone(),
        "-SB".into(),
        script,
        misdeed.into(),
        mark.clone(),
    ];
    server.extend((flags == HTTP).then(|| "{port}".into()));
    let started = scratch.start(&format!("{BUDGET} {flags}"), &server);
    let watch = started.watch_memory();
    let run = started.finish(&scratch);
    let peak = watch.join().unwrap();
    let said = run.stdout + &run.stderr + &scratch.read("shakedown-out/report.md");
    assert!(said.contains(words) && !said.contains("panicked"), "{said}");
    assert!(!said.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{said:?}");
    assert!(peak < 256, "{peak} MiB");
    eventually("no server is left", || !is_any_process_marked(&mark));
}

macro_rules! misdeeds {
    ($($name:ident: $flags:expr, $misdeed:literal, $words:literal;)*) => {
        $(#[test] fn $name() { expect_withstood($flags, $misdeed, $words) })*
    };
}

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
    explosive_schemas: "", "explosive-schemas", "Tool doubling was not called";
    explosive_patterns: "", "explosive-patterns", "was not called";
    escapes: "", "escapes", r"\u{1b}";
daemon: "", "stubborn-daemon", "PASS";
    daemon_with_no_sandbox: "--no-sandbox", "stubborn-daemon", "PASS";
    many_tools_in_two_jobs: "--jobs 2", "many-tools", "name it with --tools";
    endless_body: HTTP, "endless-body", "read only in part";
    endless_event: HTTP, "endless-event", "No reply to";
    endless_events: HTTP, "endless-events", "No reply to";
    deep_event: HTTP, "deep-event", "read only in part";
}
