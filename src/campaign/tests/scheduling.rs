use std::collections::HashSet;

use super::fixture::{Fixture, HANDSHAKE, seconds};
use crate::case::{Step, shorthand};
use crate::exec::Executor;
use crate::exec::fake::{FakeCall, FakeExecutor, Reaction};
use crate::finding::Gap;
use crate::protocol::revision::Revision;

fn lawful(start: f64) -> FakeExecutor {
    FakeExecutor::new(seconds(start), |_| Reaction::Takes(seconds(0.003)))
}

#[test]
fn every_tool_has_its_first_pass_before_anything_else_is_tried() {
    let mut executor = lawful(5.0);
    Fixture::new(12, &[HANDSHAKE]).search(4.0, &mut executor);
    let is_of_tools = |steps: &[Step]| steps.iter().all(|step| step.tool_call().is_some());
    let first_pass = executor
        .log
        .iter()
        .take_while(|(case, has_started, _)| !has_started && is_of_tools(&case.steps));
    let lines: Vec<_> = first_pass.flat_map(|(case, ..)| case.to_lines()).collect();
    for tool in 0..12 {
        let own: Vec<_> = lines
            .iter()
            .filter(|line| line.contains(&format!("\"tool{tool}\"")))
            .collect();
        for part in [
            r#""count":1000"#,
            r#""path":"""#,
            "/canary.txt",
            "shell.canary",
            "option.canary",
        ] {
            assert!(
                own.iter().any(|line| line.contains(part)),
                "tool{tool} got no {part}"
            );
        }
    }
}

#[test]
fn restarts_get_a_bounded_share_and_a_slow_server_gets_fewer() {
    let starts = [0.1, 1.0, 7.0].map(|start| {
        let mut executor = lawful(start);
        Fixture::new(3, &[HANDSHAKE]).search(12.0, &mut executor);
        let starts = executor.totals().starts;
        assert!(
            starts as f64 * start < 12.0 * 0.3,
            "{starts} starts of {start} s"
        );
        starts
    });
    assert!(starts[0] > starts[1] && starts[1] > starts[2], "{starts:?}");
}

#[test]
fn a_slow_tool_leaves_time_for_the_others() {
    let react =
        |call: FakeCall| Reaction::Takes(seconds(if call.tool == "tool0" { 1.2 } else { 0.024 }));
    let mut executor = FakeExecutor::new(seconds(0.1), react);
    let outcome = Fixture::new(4, &[HANDSHAKE]).search(600.0, &mut executor);
    // By then it has had all that is tried once.
    let late = executor.log.iter().filter(|(.., at)| *at > seconds(500.0));
    let calls = late.flat_map(|(case, ..)| case.flat_steps().filter_map(Step::tool_call));
    let slow = calls.filter(|(tool, _)| *tool == "tool0").count() as f64 * 1.2;
    // With as many calls as the others it would take 94 s.
    assert!((12.0..70.0).contains(&slow), "{slow} s of 100");
    assert!(outcome.has_tried_boundaries, "{:?}", outcome.gaps);
}

#[test]
fn a_run_with_no_finding_ends_with_its_time_and_says_what_is_left() {
    let mut executor = FakeExecutor::new(seconds(1.0), |_| Reaction::Takes(seconds(1.5)));
    let outcome = Fixture::new(1, &[HANDSHAKE]).search(5.0, &mut executor);
    let (.., last_began) = executor.log[executor.log.len() - 1];
    assert!((last_began..=executor.elapsed).contains(&seconds(5.0)));
    assert!(outcome.findings.is_empty() && outcome.gaps.contains(&Gap::BoundariesLeft));
}

#[test]
fn the_eras_share_the_work_on_a_tool() {
    let mut executor = lawful(0.01);
    let outcome = Fixture::new(1, &[HANDSHAKE, Revision::STATELESS]).search(12.0, &mut executor);
    let calls = || {
        executor
            .log
            .iter()
            .flat_map(|(case, ..)| case.flat_steps().map(|step| (case.revision, step)))
    };
    let eras: HashSet<_> = calls()
        .filter(|(_, step)| step.tool_call().is_some())
        .map(|(era, _)| era)
        .collect();
    // Only one boundary has this.
    let mark = shorthand::verbatim("1e999");
    let marked = calls()
        .filter_map(|(_, step)| step.tool_call())
        .filter(|(_, arguments)| arguments["count"] == mark);
    assert_eq!(
        (eras.len(), marked.count(), outcome.has_tried_boundaries),
        (2, 1, true)
    );
}

#[test]
fn quick_calls_go_several_at_a_time_and_count_one_by_one() {
    let (mut fixture, mut executor) = (
        Fixture::new(2, &[HANDSHAKE]),
        FakeExecutor::new(seconds(0.01), |_| Reaction::Succeeds),
    );
    fixture.settings.budget.cases = Some(2000);
    let outcome = fixture.search(600.0, &mut executor);
    let batched: usize = executor
        .log
        .iter()
        .filter_map(|(case, ..)| Some(case.batched_calls()?.len()))
        .sum();
    assert!(batched > 500, "{batched}");
    assert_eq!(outcome.stats.cases, 2000);
}

#[test]
fn a_known_crash_is_steered_clear_of() {
    let react = |call: FakeCall| match call.arguments["count"] == 0 {
        true => Reaction::Exits,
        false => Reaction::Takes(seconds(0.003)),
    };
    let mut executor = FakeExecutor::new(seconds(0.05), react);
    let outcome = Fixture::new(1, &[HANDSHAKE]).search(10.0, &mut executor);
    let [finding] = &outcome.findings[..] else {
        panic!("{:#?}", outcome.findings);
    };
    assert!(
        (2..outcome.tools["tool0"].calls / 20).contains(&finding.sightings),
        "{}",
        finding.sightings
    );
}

#[test]
fn a_large_server_has_each_kind_of_canary_for_every_tool_within_forty_calls_of_each() {
    let mut executor = lawful(1.0);
    Fixture::new(120, &[HANDSHAKE]).search(120.0 * 40.0 * 0.003 / 0.75, &mut executor);
    let lines = Vec::from_iter(executor.log.iter().flat_map(|(case, ..)| case.to_lines()));
    for tool in 0..120 {
        let name = format!("\"tool{tool}\"");
        for part in ["/canary.txt", "shell.canary", "option.canary"] {
            let has_it = |line: &String| line.contains(&name) && line.contains(part);
            assert!(lines.iter().any(has_it), "tool{tool} got no {part}");
        }
    }
}
