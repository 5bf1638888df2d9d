//! A search from scratch provokes every rule on a server that breaks it, and none on one that does not.
//! Its findings survive confirming and shrinking.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::common::cases::rule_of;
use crate::common::groups::{GROUPS, Group, NOTED_BY_CHANCE, WEB, WITH_TOKENS};
use crate::common::{Run, Scratch, reproducer, specimen};

const WAITS: &str = "--timeout 1s --start-timeout 10s";

fn fuzz(scratch: &Scratch, server: &str, flags: &str) -> Run {
    // HTTP has boundary cases of its own.
    let cases = if flags.contains("--url") { 8000 } else { 3000 };
    let arguments = format!(
        "fuzz --seed 1 --tools * --max-frame 128KiB --coverage off --cases {cases} {WAITS} {flags}"
    );
    scratch.run_on_specimen(&arguments, server)
}

for_each_row!(GROUPS, found_from_scratch);

fn found_from_scratch(group: &Group) {
    let (scratch, planted) = (Scratch::new(), group.rules());
    let run = fuzz(&scratch, &group.breaking(&planted), group.flags);
    let rule = |finding| rule_of(&reproducer(finding)).unwrap().to_owned();
    let found: BTreeSet<_> = run.findings().iter().map(rule).collect();
    let noted = run.noted();
    let missed: Vec<_> = planted
        .iter()
        .filter(|rule| !found.contains(**rule) && !noted.contains(**rule))
        .collect();
    // A response that goes to the GET stream is lost if that is closed.
    let follows =
        |rule: &str| rule == "rpc-request-answered" && planted.contains(&"http-get-no-response");
    let false_alarms: Vec<_> = found
        .iter()
        .filter(|rule| !planted.contains(&rule.as_str()) || rule.starts_with("silent-"))
        .filter(|rule| !follows(rule))
        .collect();
    assert!(
        missed.is_empty() && false_alarms.is_empty(),
        "missed {missed:?}, false {false_alarms:?}\n{}",
        run.stdout
    );
    for finding in run.findings() {
        // A message that is sent on two streams races with itself.
        let may_race = planted.contains(&"http-no-broadcast");
        let rate = &finding["reproduced"];
        assert!(
            rate["times"] == rate["of"] || (may_race && rate["times"] != 0),
            "{finding}"
        );
    }
}

for_each_row!(GROUPS, keeps_its_ids);

fn keeps_its_ids(group: &Group) {
    group.expect_released_ids();
}

#[apply(trial)]
fn lawful_servers_pass_every_rule_with_neither_finding_nor_note() {
    const ALL: &str = "--with utilities --with asks --with tasks";
    let on_web = |path: &str| format!("--url http://127.0.0.1:{{port}}/{path}");
    let mut passed = BTreeSet::new();
    for (revision, server, flags) in [
        ("2024-11-05", WEB.to_owned(), on_web("sse")),
        ("2025-03-26", String::new(), String::new()),
        (
            "2025-06-18",
            format!("{WEB} --with oauth --with asks"),
            WITH_TOKENS.into(),
        ),
        ("2025-11-25", String::new(), String::new()),
        ("2025-11-25", ALL.into(), String::new()),
        ("2025-11-25", format!("{WEB} --with asks"), on_web("mcp")),
        ("2025-11-25", "--with tasks".into(), String::new()),
        (
            "2025-11-25",
            "--with utilities --with asks --with rarities".into(),
            String::new(),
        ),
        ("2026-07-28", String::new(), String::new()),
        ("2026-07-28", ALL.into(), String::new()),
        (
            "2026-07-28",
            format!("{WEB} --with oauth --with asks"),
            WITH_TOKENS.into(),
        ),
    ] {
        let scratch = Scratch::new();
        let run = fuzz(
            &scratch,
            &format!("--speaks {revision} {server}"),
            &format!("{flags} --frame-limit 100000"),
        );
        assert_eq!(
            run.expect_status(0).report["revisions"],
            serde_json::json!([revision])
        );
        assert!(
            run.findings().is_empty()
                && run
                    .noted()
                    .iter()
                    .all(|rule| NOTED_BY_CHANCE.contains(rule)),
            "{revision} {server}\n{}\n{:#}",
            run.stdout,
            run.report["notes"]
        );
        let tools = run.report["stats"]["tools"].as_object().unwrap();
        let is_idle = |(name, tally): &(&String, &Value)| {
            tally["succeeded"] == 0 && (*name != "visit" || revision >= "2025-11-25")
        };
        assert_eq!(tools.iter().find(is_idle), None, "{revision} {server}");
        passed.extend(run.passed().into_iter().map(String::from));
    }
    let never_passed: Vec<_> = GROUPS
        .iter()
        .flat_map(Group::rules)
        .filter(|rule| !passed.contains(*rule))
        .collect();
    assert!(never_passed.is_empty(), "{never_passed:?}");
}

#[apply(trial)]
fn a_breach_that_the_sdk_reports_is_a_finding() {
    let run = Scratch::new().fuzz(
        &format!("--cases 3000 {WAITS}"),
        &specimen("--break sdk-reports-output"),
    );
    assert_eq!(
        run.expect_status(1).only_finding()["rule"],
        "tool-output-conforms"
    );
}

#[apply(trial)]
fn coercion_in_several_tools_is_one_caveat() {
    let run = Scratch::new().fuzz(
        &format!("--cases 3000 {WAITS}"),
        &specimen("--break coerces"),
    );
    assert_eq!(run.expect_status(0).report["verdict"], "PASS WITH CAVEATS");
    assert_eq!(run.only_finding()["severity"], "low");
}
