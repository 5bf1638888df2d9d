//! Searches that take many cases to come upon their fault.

use serde_json::json;

use crate::common::seeds::expect_same_bytes;
use crate::common::{Scratch, reproducer, specimen};

#[apply(trial)]
fn a_crash_that_needs_an_earlier_call_is_cut_out_of_the_history() {
    let scratch = Scratch::new();
    let run = scratch.fuzz("--cases 20000 --fail-fast", &specimen("--break remembers"));
    let steps =
        json!([{"call": "store", "arguments": {"slot": 7}}, {"call": "count", "arguments": {}}]);
    assert_eq!(reproducer(run.only_finding())["steps"], steps);
}

#[apply(trial)]
fn a_crash_in_both_eras_is_one_small_finding_under_a_stable_id() {
    let server = specimen("--break server-exits");
    let mut ids = Vec::new();
    for seed in [1, 2] {
        let scratch = Scratch::new();
        let run = scratch.run(
            &format!("fuzz --seed {seed} --cases 1500 --tools * --max-frame 128KiB"),
            &server,
        );
        let finding = run.expect_status(1).only_finding();
        assert_eq!(run.report["revisions"], json!(["2025-11-25", "2026-07-28"]));
        assert_eq!(
            (&finding["kind"], &finding["severity"]),
            (&json!("crash"), &json!("high"))
        );
        assert!(
            finding["evidence"]
                .as_str()
                .unwrap()
                .contains("ZeroDivisionError: division by zero")
        );
        assert!(
            finding["sightings"].as_u64() > Some(1),
            "the search goes on past a finding"
        );
        assert_eq!(
            reproducer(finding)["steps"],
            json!([{"call": "divide", "arguments": {"a": 0, "b": 0}}])
        );
        run.expect_words(r#"{"call":"divide","arguments":{"a":0,"b":0}}"#)
            .expect_words("shakedown triage show");
        assert_eq!(scratch.stems("corpus").len(), 1);
        ids.push(finding["id"].clone());
    }
    assert_eq!(ids[0], ids[1]);
}

#[apply(trial)]
fn silent_exits_in_two_tools_are_two_findings() {
    let run = Scratch::new().fuzz("--cases 300", &specimen("--break silent-exits"));
    let mut titles: Vec<_> = run
        .findings()
        .iter()
        .map(|finding| finding["title"].as_str().unwrap())
        .collect();
    titles.sort_unstable();
    assert_eq!(
        titles,
        [
            "The server ends on tool count: exit status 0",
            "The server ends on tool store: exit status 0"
        ]
    );
}

#[apply(trial)]
fn the_same_seed_and_cases_send_the_same_bytes() {
    expect_same_bytes(2500);
}
