use std::path::PathBuf;

use serde_json::{Value, json};

use super::fixture::{Fixture, HANDSHAKE, seconds};
use crate::campaign::Campaign;
use crate::case::{Case, Step};
use crate::corpus::{self, Reproducer};
use crate::exec::fake::{FakeCall, FakeExecutor, Reaction};
use crate::exec::{Executor, Mode, Placement};
use crate::finding::{Finding, Gap, Reproduced};
use crate::protocol::rules::Severity;
use crate::secrets::Redactor;
use crate::triage::Scope;
use crate::triage::regressions::Regressions;

fn call(tool: &str, path: &str, count: u64) -> Step {
    Step::call(tool, json!({"path": path, "count": count}))
}

/// Plays each step on the search's process, as a search would, and leaves what fails waiting.
fn sight(
    fixture: &Fixture,
    campaign: &Campaign,
    executor: &mut FakeExecutor,
    steps: impl IntoIterator<Item = Step>,
) {
    for step in steps {
        let mode = Mode::new(Placement::Search, fixture.settings.timing);
        let execution = executor
            .run(&Case::new(HANDSHAKE, [step]).into(), mode)
            .unwrap();
        campaign
            .queue
            .report(&fixture.eras[0].judge(execution), None, seconds(0.0), None);
    }
}

fn triaged(
    fixture: &Fixture,
    executor: &mut FakeExecutor,
    steps: impl IntoIterator<Item = Step>,
) -> Vec<Finding> {
    let campaign = fixture.campaign();
    sight(fixture, &campaign, executor, steps);
    campaign
        .queue
        .work_off(executor, &fixture.eras, Scope::Waiting)
        .unwrap();
    campaign.outcome().findings
}

fn exits_if(start: f64, holds: fn(&FakeCall) -> bool) -> FakeExecutor {
    FakeExecutor::new(seconds(start), move |call| {
        if holds(&call) {
            Reaction::Exits
        } else {
            Reaction::Succeeds
        }
    })
}

fn is_large(call: &FakeCall) -> bool {
    call.arguments["count"].as_u64() >= Some(100)
}

#[test]
fn two_faults_of_one_tool_with_no_trace_are_told_apart_and_repeats_are_not() {
    let mut executor = exits_if(0.01, |call| {
        is_large(call)
            || call.arguments["path"]
                .as_str()
                .is_some_and(|path| path.contains('\0'))
    });
    let steps =
        [("a", 700), ("b", 900), ("x\0y", 1)].map(|(path, count)| call("tool0", path, count));
    let findings = triaged(&Fixture::new(1, &[HANDSHAKE]), &mut executor, steps);
    let cases: Vec<_> = findings
        .iter()
        .map(|one| (&one.case.steps[..], one.sightings))
        .collect();
    assert_eq!(
        cases,
        [
            (&[call("tool0", "", 100)][..], 2),
            (&[call("tool0", "\0", 0)], 1)
        ]
    );
}

#[test]
fn a_crash_that_is_partly_shrunk_is_no_second_bug_if_it_has_all_of_a_known_one() {
    let has_path = |call: &FakeCall| call.arguments["path"] != "";
    for (step, is_partly_shrunk, count) in [
        (call("tool0", "a", 900), true, 1),
        (call("tool0", "a", 900), false, 2),
        (call("tool0", "", 900), true, 2),
        (call("tool1", "a", 900), true, 2),
    ] {
        for is_small_first in [true, false] {
            let fixture = Fixture::new(2, &[HANDSHAKE]);
            let seen = [call("tool0", "a", 0)];
            let small = triaged(&fixture, &mut exits_if(0.01, has_path), seen).remove(0);
            let large = Finding {
                id: "crash-other".into(),
                case: Case::new(HANDSHAKE, [step.clone()]),
                is_partly_shrunk,
                ..small.clone()
            };
            let (campaign, mut both) = (fixture.campaign(), [large, small.clone()]);
            both.rotate_left(is_small_first.into());
            for finding in both {
                campaign.queue.adopt(finding, &fixture.eras[0]).unwrap();
            }
            let findings = campaign.outcome().findings;
            assert_eq!(findings.len(), count, "{step:?}");
            assert!(findings.iter().any(|it| it.case == small.case));
        }
    }
}

#[test]
fn a_cause_far_back_in_the_history_is_found() {
    let mut executor = exits_if(0.01, |call| {
        call.tool == "tool1"
            && call
                .earlier
                .iter()
                .any(|(_, earlier)| earlier["count"] == 7)
    });
    let steps = (0..300)
        .map(|count| call("tool0", "a", count))
        .chain([call("tool1", "a", 1)]);
    let findings = triaged(&Fixture::new(2, &[HANDSHAKE]), &mut executor, steps);
    assert_eq!(
        findings[0].case.steps,
        [call("tool0", "", 7), call("tool1", "", 0)]
    );
}

#[test]
fn a_fault_that_needs_its_history_is_shrunk_after_the_others_are_confirmed() {
    let mut executor = FakeExecutor::new(seconds(0.01), |call| match call.tool {
        "tool1" if call.earlier.iter().any(|(_, it)| it["count"] == 7) => Reaction::Exits,
        "tool2" => Reaction::Raises,
        _ => Reaction::Succeeds,
    });
    let steps = [("tool0", 7), ("tool1", 1), ("tool2", 1)].map(|(to, count)| call(to, "a", count));
    let findings = triaged(&Fixture::new(3, &[HANDSHAKE]), &mut executor, steps.clone());
    let played = || executor.log.iter().map(|(case, ..)| case).skip(steps.len());
    let confirmed = played().position(|case| case.steps == steps[2..]);
    let shrunk = played().position(|case| case.steps.contains(&call("tool1", "", 0)));
    assert!(confirmed.unwrap() < shrunk.unwrap());
    let plays = |one: &Finding| (one.case.steps.len(), one.reproduced.of);
    let mut plays = Vec::from_iter(findings.iter().map(plays));
    plays.sort();
    assert_eq!(plays, [(1, 3), (2, 6)]);
}

#[test]
fn a_crash_in_a_batch_comes_down_to_its_call() {
    let calls = [1, 2, 500, 3].map(|count| call("tool0", "a", count));
    let batch = Case::batch(HANDSHAKE, calls.into(), None).steps;
    let findings = triaged(
        &Fixture::new(1, &[HANDSHAKE]),
        &mut exits_if(0.01, is_large),
        batch,
    );
    assert_eq!(findings[0].case.steps, [call("tool0", "", 100)]);
}

#[test]
fn a_crash_whose_trace_was_lost_is_no_second_bug() {
    let plays = std::cell::Cell::new(0);
    // The first sighting and the play that confirms it have no trace.
    let react = move |_: FakeCall| match plays.replace(plays.get() + 1) {
        0 | 2 => Reaction::Exits,
        _ => Reaction::Raises,
    };
    let mut executor = FakeExecutor::new(seconds(0.1), react);
    let steps = [call("tool0", "", 0), call("tool0", "", 0)];
    let findings = triaged(&Fixture::new(1, &[HANDSHAKE]), &mut executor, steps);
    assert_eq!(findings.len(), 1);
    assert!(findings[0].violation.evidence.frame().is_some());
}

#[test]
fn harm_comes_first_and_a_low_finding_gets_seconds() {
    let react = |call: FakeCall| match (call.tool, call.earlier.len()) {
        ("tool0", 40..) => Reaction::Slips,
        ("tool1", _) => Reaction::Exits,
        _ => Reaction::Succeeds,
    };
    let mut executor = FakeExecutor::new(seconds(0.4), react);
    let steps = (0..41)
        .map(|count| call("tool0", "a", count))
        .chain([call("tool1", "", 0)]);
    let findings = triaged(&Fixture::new(2, &[HANDSHAKE]), &mut executor, steps);
    assert_eq!(
        Vec::from_iter(findings.iter().map(Finding::severity)),
        [Severity::High, Severity::Low]
    );
    let mut log = executor.log.iter();
    let (.., low_began) = log
        .rfind(|(case, ..)| case.last_tool() == Some("tool1"))
        .unwrap();
    assert!(
        executor.elapsed - *low_began < seconds(9.0),
        "{:?}",
        executor.elapsed - *low_began
    );
}

#[test]
fn a_busy_machine_does_not_keep_a_case_from_shrinking() {
    let mut stalled = Vec::<Value>::new();
    // The first time that it sees a call, it is a second late.
    let react = move |call: FakeCall| match stalled.contains(call.arguments) {
        true if is_large(&call) => Reaction::Exits,
        true => Reaction::Succeeds,
        false if call.arguments["count"] == 900 && call.arguments["path"] == "long" => {
            Reaction::Exits
        }
        false => {
            stalled.push(call.arguments.clone());
            Reaction::Takes(seconds(1.0))
        }
    };
    let findings = triaged(
        &Fixture::new(1, &[HANDSHAKE]),
        &mut FakeExecutor::new(seconds(0.01), react),
        [call("tool0", "long", 900)],
    );
    assert_eq!(findings[0].case.steps, [call("tool0", "", 100)]);
}

#[test]
fn what_an_interrupt_cuts_short_is_kept_as_a_draft_and_the_next_run_shrinks_it() {
    for (interrupted_at, has_reproduced) in [(0.0015, false), (1.5, true)] {
        let (fixture, mut executor) = (Fixture::new(1, &[HANDSHAKE]), exits_if(1.0, is_large));
        let campaign = fixture.campaign();
        sight(
            &fixture,
            &campaign,
            &mut executor,
            [call("tool0", "long", 900)],
        );
        executor.interrupted_at = executor.elapsed + seconds(interrupted_at) - seconds(0.0015);
        campaign
            .queue
            .work_off(&mut executor, &fixture.eras, Scope::Waiting)
            .unwrap();
        let draft = campaign.outcome().findings.remove(0);
        assert!(corpus::is_draft(&draft.reproducer) && draft.reproducer.exists());
        assert_eq!(draft.has_reproduced(), has_reproduced);

        let (campaign, mut executor) = (fixture.campaign(), exits_if(0.01, is_large));
        replay(&fixture, &campaign, &mut executor, &campaign.saved);
        campaign
            .queue
            .work_off(&mut executor, &fixture.eras, Scope::Waiting)
            .unwrap();
        let saved = corpus::read_all(&fixture.settings.corpus).unwrap();
        let [(path, reproducer)] = &saved[..] else {
            panic!("{saved:?}")
        };
        assert!(!corpus::is_draft(path));
        assert_eq!(reproducer.case.steps, [call("tool0", "", 100)]);
    }
}

fn replay(
    fixture: &Fixture,
    campaign: &Campaign,
    executor: &mut FakeExecutor,
    saved: &[(PathBuf, Reproducer)],
) -> Vec<Gap> {
    let mut regressions =
        Regressions::new(&fixture.settings, &fixture.eras, &campaign.queue, &|_| {});
    regressions.replay(executor, saved).unwrap();
    regressions.gaps
}

/// The file of a crash that has failed so often.
fn saved_crash(fixture: &Fixture, reproduced: Reproduced) -> (PathBuf, Reproducer) {
    let finding = triaged(
        fixture,
        &mut exits_if(0.0, is_large),
        [call("tool0", "", 100)],
    )
    .remove(0);
    (
        finding.reproducer.clone(),
        Reproducer::of(
            &Finding {
                reproduced,
                ..finding
            },
            &Redactor::default(),
        ),
    )
}

#[test]
fn a_large_corpus_that_passes_takes_few_restarts_and_says_so() {
    let (fixture, mut mended) = (Fixture::new(1, &[HANDSHAKE]), exits_if(1.0, |_| false));
    let saved = vec![saved_crash(&fixture, Reproduced { times: 3, of: 3 }); 500];
    let gaps = replay(&fixture, &fixture.campaign(), &mut mended, &saved);
    assert_eq!((mended.log.len(), mended.totals().starts), (500, 3));
    assert_eq!(gaps, [Gap::PassedOnUsedServer(497)]);
}

#[test]
fn a_flaky_reproducer_gets_all_its_tries_without_a_restart_each() {
    let (fixture, mut mended) = (Fixture::new(1, &[HANDSHAKE]), exits_if(3.0, |_| false));
    let saved = [saved_crash(&fixture, Reproduced { times: 1, of: 20 })];
    replay(&fixture, &fixture.campaign(), &mut mended, &saved);
    assert_eq!((mended.log.len(), mended.totals().starts), (80, 3));
}

#[test]
fn a_race_that_never_passed_is_still_played_several_times() {
    let (fixture, mut mended) = (Fixture::new(1, &[HANDSHAKE]), exits_if(3.0, |_| false));
    let mut saved = saved_crash(&fixture, Reproduced { times: 3, of: 3 });
    let steps = &mut saved.1.case.steps;
    *steps = vec![crate::case::Action::Together([steps.clone(), steps.clone()].concat()).into()];
    replay(&fixture, &fixture.campaign(), &mut mended, &[saved]);
    assert_eq!((mended.log.len(), mended.totals().starts), (12, 3));
}
