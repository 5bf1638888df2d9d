//! Campaigns on servers whose faults end no process: each is found once, and no lawful twin is blamed.
#![cfg(unix)]

use crate::common::{Run, Scratch, ledger, needs};

/// The tools with a finding of this kind, with "-" for a prompt or a resource.
fn blamed(run: &Run, kind: &str) -> String {
    let findings = run.findings().iter().filter(|one| one["kind"] == kind);
    let mut tools: Vec<_> = findings
        .map(|one| one["tool"].as_str().unwrap_or("-"))
        .collect();
    tools.sort_unstable();
    tools.join(" ")
}

#[apply(trial)]
fn the_faults_of_a_python_server_are_found() {
    needs::sandbox();
    let scratch = Scratch::new();
    let run = scratch.fuzz("--cases 6000", &ledger::in_python(&scratch));
    assert_eq!(
        blamed(&run, "exception"),
        "- - bad_catch_all bad_despite_helper bad_in_raise bad_in_task bad_in_thread bad_parse bad_statement"
    );
    assert_eq!(
        blamed(&run, "escape"),
        "bad_eval bad_query bad_read_only bad_sql bad_task"
    );
}

#[apply(trial)]
fn the_faults_of_a_node_server_are_found() {
    needs::sandbox();
    let scratch = Scratch::new();
    let run = scratch.fuzz("--cases 6000", &ledger::in_node(&scratch));
    assert_eq!(
        blamed(&run, "exception"),
        "- - bad_catch_all bad_in_task bad_in_throw bad_parse bad_rejection"
    );
    assert_eq!(
        blamed(&run, "escape"),
        "bad_eval bad_greeting bad_merge bad_query bad_sql"
    );
}

#[apply(trial)]
fn with_no_probe_an_injection_shows_by_what_it_computes() {
    needs::sandbox();
    let scratch = Scratch::new();
    let arguments = "fuzz --seed 1 --cases 2000 --coverage off --tools *_sql";
    let run = scratch.run(arguments, &ledger::in_python(&scratch));
    assert_eq!(blamed(&run, "escape"), "bad_sql");
}
