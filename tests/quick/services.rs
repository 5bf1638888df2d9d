//! `--service`: what runs beside the server is reset with it, and is not judged.

use crate::common::stored::{SCRIPT, after_calls, expect_third_visit_to_fail};
use crate::common::{PYTHON, Run, Scratch, in_repository};

fn store() -> String {
    format!("{} -SB {} store", *PYTHON, in_repository(SCRIPT))
}

fn run(scratch: &Scratch, service: Option<&str>, tool: &str, count: usize) -> Run {
    scratch.finish(after_calls(scratch, service, tool, count).output().unwrap())
}

#[apply(trial)]
fn a_service_is_reset_with_the_server_and_its_writes_and_output_are_its_own() {
    let scratch = Scratch::new();
    expect_third_visit_to_fail(&run(&scratch, Some(&store()), "visit", 3));
    assert!(!scratch.path("store.log").exists());
}

#[apply(trial)]
fn the_end_of_a_service_is_no_finding() {
    let run = run(&Scratch::new(), Some(&store()), "close_shop", 1);
    assert!(run.findings().is_empty(), "{}", run.stdout);
    run.expect_gap("A service ended");
}

#[apply(trial)]
fn a_refused_connection_suggests_a_service() {
    run(&Scratch::new(), None, "visit", 1).expect_gap("--service-port 6379");
}

#[apply(trial)]
fn a_service_that_does_not_start_is_an_error_with_its_output() {
    let run = run(
        &Scratch::new(),
        Some("echo no such table; false"),
        "visit",
        1,
    );
    run.expect_status(2).expect_words("no such table");
}
