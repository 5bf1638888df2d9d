//! A slow Python server is forked while a case is shrunk, unless a copy could mislead.

#![cfg(target_os = "linux")]

use crate::common::{PYTHON, Scratch, in_repository, needs, reproducer};
use serde_json::json;

/// Checks the reproducer, and that real starts confirmed it. Says how many copies crashed.
fn crashes_of_copies(habit: &str) -> usize {
    needs::sandbox();
    let scratch = Scratch::new();
    let log = scratch.write("shared/log", "").display().to_string();
    scratch.write("notes", "");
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

#[apply(trial)]
fn copies_take_the_place_of_starts() {
    assert!(crashes_of_copies("plain") > 1);
}

#[apply(trial)]
fn a_file_that_a_copy_made_is_gone_for_the_next() {
    assert!(crashes_of_copies("creates") > 1);
}

#[apply(trial)]
fn a_copy_that_changed_a_file_is_the_last() {
    assert!(crashes_of_copies("edits") <= 1);
}

#[apply(trial)]
fn a_server_with_threads_is_not_forked() {
    assert!(crashes_of_copies("threads") == 0);
}
