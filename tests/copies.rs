//! A slow Python server is forked while a case is shrunk, unless a copy could mislead.

#![cfg(target_os = "linux")]

mod common;

use common::{PYTHON, Scratch, has_sandbox, in_repository, reproducer};
use serde_json::json;

/// Checks the reproducer, and that real starts confirmed it. Says how many copies crashed.
fn crashes_of_copies(habit: &str) -> usize {
    let scratch = Scratch::new();
    let log = scratch.write("shared/log", "").display().to_string();
    let script = in_repository("tests/servers/sleeper.py");
    let run = scratch.fuzz(
        "--cases 200 --fail-fast --protocol 2025-11-25 --coverage off --allow-write shared",
        &[PYTHON.clone(), "-B".into(), script, habit.into(), log],
    );
    let crash = run.findings().iter().find(|one| one["kind"] == "crash");
    let saved = reproducer(crash.expect(&run.stdout));
    assert_eq!(
        saved["steps"],
        json!([{"call": "join", "arguments": {"words": ["", ""]}}])
    );
    assert_eq!(saved["finding"]["reproduced"], json!({"times": 3, "of": 3}));
    let log = scratch.read("shared/log");
    assert!(log.ends_with(&"original\n".repeat(3)), "{log}");
    log.matches("copy").count()
}

#[test]
fn copies_take_the_place_of_starts() {
    assert!(!has_sandbox() || crashes_of_copies("plain") > 1);
}

#[test]
fn a_copy_that_wrote_a_file_is_the_last() {
    assert!(!has_sandbox() || crashes_of_copies("remembers") <= 1);
}

#[test]
fn a_server_with_threads_is_not_forked() {
    assert!(!has_sandbox() || crashes_of_copies("threads") == 0);
}
