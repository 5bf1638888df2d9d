//! Every rule fires on its saved case where its fault is planted, and is quiet on that case where it is not.

use std::collections::BTreeSet;
use std::fs;

use crate::common::cases::{PLAY_CORPUS, rule_of, saved};
use crate::common::groups::{GROUPS, Group, NOTED_BY_CHANCE, ON_WEB, case_of};
use crate::common::notebook::{OWN, USERS, WRONG_ANSWERS};
use crate::common::restrictions::REFUSED;
use crate::common::upstream::WAITS;
use crate::common::workshop::{CONFINED_FAULTS, MEASURED_FAULTS};
use crate::common::{Scratch, in_repository};
use crate::learning::STRICT_READER;
use crate::probes::SINKS;
use crate::qa_rules::{RELEASE_FAULTS, drifted_rules};
use crate::replies::PITFALLS;
use crate::upstream::MISUSES;

fn with_cases(rules: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for rule in rules {
        scratch.write(
            &format!("corpus/{rule}.json"),
            saved(&case_of(rule)).to_string(),
        );
    }
    scratch
}

fn play(group: &Group) -> String {
    format!("{PLAY_CORPUS} {}", group.flags)
}

for_each_row!(GROUPS, fires);

fn fires(group: &Group) {
    let (findings, notes) = group.rules_by_outcome();
    if !findings.is_empty() {
        for rule in &findings {
            assert_eq!(rule_of(&saved(&case_of(rule))), Some(*rule));
        }
        let replay = format!(
            "replay corpus --fail-on low --tools * --timeout 1s --start-timeout 10s {}",
            group.target_flags()
        );
        let run = with_cases(&findings).run_on_specimen(&replay, &group.breaking(&findings));
        run.expect_recorded_failures(findings.len());
    }
    if !notes.is_empty() {
        let run = with_cases(&notes).run_on_specimen(
            &format!("{} --timeout 1s --start-timeout 10s", play(group)),
            &group.breaking(&notes),
        );
        let missed: Vec<_> = notes
            .iter()
            .filter(|rule| !run.noted().contains(*rule))
            .collect();
        assert!(missed.is_empty(), "missed {missed:?}\n{}", run.stdout);
    }
}

for_each_row!(GROUPS, is_quiet);

fn is_quiet(group: &Group) {
    let rules = group.rules();
    // What the lawful server needs if it is to do at all what these rules judge.
    let (features, flags) = match group.name {
        "asking_for_ever" | "embedding" | "utilities" => (" --with rarities", ""),
        "listings" | "unprompted_messages" => (" --with utilities", ""),
        "slowness" => (" --port {port}", ON_WEB),
        _ => ("", ""),
    };
    let server = group.breaking(&[]) + features;
    // No reply may count as slow because the machine is.
    let arguments = format!("{} {flags} --timeout 20s", play(group));
    let scratch = with_cases(&rules);
    for rule in &rules {
        // Where the lawful answer to a case is to do nothing, a second case has the server do the thing properly.
        if let Ok(case) = fs::read(in_repository(&format!("tests/cases/lawful/{rule}.json"))) {
            scratch.write(&format!("corpus/{rule}-lawful.json"), case);
        }
    }
    let run = scratch.run_on_specimen(&arguments, &server);
    let is_chance = |rule: &&str| NOTED_BY_CHANCE.contains(rule) && !rules.contains(rule);
    assert!(
        run.findings().is_empty() && run.noted().iter().all(is_chance),
        "{}\n{:#}",
        run.stdout,
        run.report["notes"]
    );
    let untested: Vec<_> = rules
        .iter()
        .filter(|rule| !run.passed().contains(*rule))
        .collect();
    assert!(untested.is_empty(), "not put to the test: {untested:?}");
}

#[apply(trial)]
fn a_stream_whose_response_came_first_on_another_is_not_cut_short() {
    let (rule, group) = (
        "http-no-broadcast",
        GROUPS.iter().find(|one| one.name == "statuses").unwrap(),
    );
    let server = group.breaking(&[rule, "stray-copy-first"]);
    let run = with_cases(&[rule]).run_on_specimen(&play(group), &server);
    let rules: Vec<_> = run.findings().iter().map(|one| &one["rule"]).collect();
    assert_eq!(rules, [rule]);
}

/// The quality suite does this for every group.
#[apply(trial)]
fn findings_keep_the_ids_of_the_released_version() {
    for name in ["crashes_and_leaks", "stack_trace", "tool_schemas"] {
        let group = GROUPS.iter().find(|group| group.name == name);
        group.unwrap().expect_released_ids();
    }
}

#[apply(trial)]
fn every_registered_rule_has_a_test_that_fires_it() {
    let listed = Scratch::new().run("rules", &[]).stdout;
    let registered: BTreeSet<_> = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .collect();
    let fired: BTreeSet<_> = (GROUPS.iter().flat_map(Group::rules))
        .chain(
            CONFINED_FAULTS
                .iter()
                .chain(MEASURED_FAULTS)
                .map(|fault| fault.rule),
        )
        .chain(SINKS.iter().map(|sink| sink.rule))
        .chain(PITFALLS.iter().map(|pitfall| pitfall.rule))
        .chain(MISUSES.iter().map(|misuse| misuse.rule))
        .chain([STRICT_READER, OWN, USERS])
        .chain(crate::diff::BREAKS)
        .chain(WRONG_ANSWERS.map(|(rule, _)| rule))
        .chain(WAITS.iter().map(|wait| wait.rule))
        .chain(REFUSED.iter().map(|refused| &*refused.rule().leak()))
        .chain(RELEASE_FAULTS.iter().map(|fault| fault.name))
        .chain(drifted_rules())
        .collect();
    let odd: Vec<_> = registered.symmetric_difference(&fired).collect();
    assert!(odd.is_empty(), "registered or fired, but not both: {odd:?}");
}

#[apply(trial)]
fn the_manual_lists_the_registry() {
    let page = fs::read_to_string(in_repository("docs/reference/rules.md")).unwrap();
    assert!(
        page == Scratch::new().run("rules --markdown", &[]).stdout,
        "run: shakedown rules --markdown > docs/reference/rules.md"
    );
}
