//! `shakedown diff`: what callers of a base version lose, and which faults a change has brought in.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{PYTHON, Run, SHAKEDOWN, Scratch, in_repository, needs};

pub const BREAKS: [&str; 5] = [
    "still-served",
    "still-in-reply",
    "still-same-default",
    "still-listed",
    "version-fits-break",
];
const BUDGET: &str = "--seed 1 --cases 900 --protocol 2025-11-25 --max-frame 128KiB --timeout 20s";
const LIBRARY: &str = "tests/servers/library.py";

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

/// `-S` starts sooner and loads no probe, which only learning an API's answer needs.
fn version(changes: &str, is_probed: bool) -> String {
    let flags = if is_probed { "-B" } else { "-SB" };
    format!("{} {flags} {} {changes}", *PYTHON, in_repository(LIBRARY))
}

/// `verb` of the library with these changes, against the library with none.
fn against_first(scratch: &Scratch, verb: &str, changes: &str) -> Run {
    needs::sandbox();
    let [base, now] = ["", changes].map(|it| version(it, changes.contains("wrapper")));
    let mut command = scratch.command(verb, &[]);
    command.args(["--base-command", &base, "--"]);
    scratch.finish(command.args(words(&now)).output().unwrap())
}

fn breaks(run: &Run) -> Vec<&Value> {
    (run.findings().iter().filter(|it| it["kind"] == "breaking")).collect()
}

fn titles(run: &Run) -> BTreeSet<&str> {
    let titles = breaks(run)
        .into_iter()
        .map(|it| it["title"].as_str().unwrap());
    titles.collect()
}

fn sh(scratch: &Scratch, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(scratch.path(""));
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "test");
        shell.env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// A repository whose branch `main` has the library as `src/library.py`.
fn repository() -> Scratch {
    needs::sandbox();
    needs::program("git");
    let scratch = Scratch::new();
    scratch.write("src/library.py", fs::read(in_repository(LIBRARY)).unwrap());
    scratch.write(".gitignore", "build\nnode_modules\nshakedown-out\ncorpus\n");
    sh(
        &scratch,
        "git init -qb main . && git add . && git commit -qm one",
    );
    scratch
}

fn edit(scratch: &Scratch, old: &str, new: &str) {
    let text = scratch.read("src/library.py");
    assert!(text.contains(old));
    scratch.write("src/library.py", text.replace(old, new));
}

#[apply(trial)]
fn each_kind_of_break_is_proved_and_replays_with_no_base() {
    let (scratch, changes) = (Scratch::new(), "shorter narrower renamed gone wrapper");
    let run = against_first(&scratch, &format!("diff {BUDGET}"), changes);
    let expected = [
        "Tool add_book now refuses a call that the base served: \"That title is too long\"",
        "Tool get_hours now refuses a call that the base served: the enum of day is narrower",
        "Tool get_hours no longer has opens in its reply",
        "Tool get_prize no longer has winner in its reply",
        "Tool get_share is gone",
        "prompts/list no longer has review",
    ];
    assert_eq!(titles(run.expect_status(1)), expected.into());
    for finding in breaks(&run) {
        assert_eq!(finding["severity"], "medium", "{finding}");
        assert_eq!(finding["steps"].as_array().unwrap().len(), 2, "{finding}");
        let replay = format!("replay {}", finding["reproducer"].as_str().unwrap());
        scratch
            .run(&replay, &words(&version(changes, false)))
            .expect_status(1);
        scratch
            .run(&replay, &words(&version("", false)))
            .expect_status(0);
    }
    let summary = scratch.read("shakedown-out/summary.md");
    assert!(summary.lines().nth(2).unwrap().starts_with("- **Breaks:**"));
    let markdown = scratch.read("shakedown-out/report.md");
    assert!(
        markdown.contains(r#"the base: {"closes":17,"opens":9}"#),
        "{markdown}"
    );
    assert!(markdown.contains(r#"but now: {"closes":17,"from":9}"#));
}

#[apply(trial)]
fn the_base_learns_an_answer_that_the_working_tree_never_asks_for() {
    let diff = "diff --seed 1 --cases 60 --protocol 2025-11-25 --timeout 20s --tools get_prize";
    let run = against_first(&Scratch::new(), diff, "wrapper closed");
    let expected = ["Tool get_prize now refuses a call that the base served: \"No prizes\""];
    assert_eq!(titles(&run), expected.into(), "{}", run.stdout);
}

#[apply(trial)]
fn a_default_is_blamed_once_a_call_shows_it_and_a_break_can_be_accepted() {
    let (scratch, diff) = (Scratch::new(), format!("diff {BUDGET} --tools *_book*"));
    let run = against_first(&scratch, &diff, "default");
    let expected = ["Tool list_books has another default for include_lent"];
    assert_eq!(titles(run.expect_status(1)), expected.into());
    let id = breaks(&run)[0]["id"].as_str().unwrap();
    (scratch.run(&format!("triage accept {id} --reason meant"), &[])).expect_status(0);
    against_first(&scratch, &diff, "default").expect_status(0);

    let run = against_first(&Scratch::new(), &diff, "retyped");
    let expected = ["Tool list_books has changed the type of count from number to string"];
    assert_eq!(titles(&run), expected.into());
}

#[apply(trial)]
fn what_is_added_reworded_or_random_is_no_break_and_an_old_fault_fails_no_job() {
    let run = against_first(&Scratch::new(), &format!("diff {BUDGET}"), "harmless");
    run.expect_status(0).expect_words("already in the base");
    assert_eq!(titles(&run), [].into());
    assert!(BREAKS[..4].iter().all(|rule| run.passed().contains(rule)));
    let changes = run.report["comparison"]["changes"]
        .as_array()
        .unwrap()
        .iter();
    let changes = changes.map(|it| format!("{} {}", it["subject"], it["part"]).replace('"', ""));
    let expected = [
        "get_fine description",
        "get_hours readOnlyHint",
        "lend_book the text of its reply",
    ];
    assert_eq!(
        BTreeSet::from_iter(changes),
        expected.map(String::from).into()
    );
}

#[apply(trial)]
fn a_fault_of_the_change_is_told_from_the_base_s_and_gets_the_budget() {
    let scratch = repository();
    edit(
        &scratch,
        "(days if \"faulty\" in CHANGES else days + 1)",
        "days",
    );
    edit(
        &scratch,
        "raise Refusal(\"That is no number of days.\")",
        "raise Refusal(\"Too few.\")",
    );
    edit(
        &scratch,
        "import json\n",
        "# Moves every line.\n\nimport json\n",
    );
    // As with an editable install, the command leads into the checkout by its whole path.
    let server = format!(
        "{} -B {}",
        *PYTHON,
        scratch.path("src/library.py").display()
    );
    let status = "git status --porcelain; git stash list; git worktree list";
    let before = sh(&scratch, status);
    let run = scratch.run(&format!("diff --base main {BUDGET}"), &words(&server));
    let exceptions = run
        .expect_status(1)
        .findings()
        .iter()
        .filter(|it| it["kind"] == "exception");
    let marks = exceptions.map(|it| json!([it["tool"], it["in_base"], it["fails_gate"]]));
    let expected = [
        json!(["get_fine", false, true]),
        json!(["get_share", true, false]),
    ];
    assert_eq!(Vec::from_iter(marks), expected);
    let comparison = &run.report["comparison"];
    assert_eq!(comparison["focus"], json!(["get_fine"]));
    let line = scratch
        .read("src/library.py")
        .lines()
        .position(|it| it.contains("Too few"));
    assert_eq!(
        comparison["unreached"],
        json!({"src/library.py": [line.unwrap() + 1]})
    );
    assert_eq!(sh(&scratch, status), before);
}

#[apply(trial)]
fn the_base_is_built_apart_and_never_runs_the_working_tree_s_build() {
    let scratch = repository();
    scratch.write("package.json", r#"{"dependencies": {"a": "1"}}"#);
    sh(&scratch, "git add . && git commit -qm two");
    scratch.write("package.json", r#"{"dependencies": {"a": "2"}}"#);
    scratch.write("node_modules/a/index.js", "");
    edit(
        &scratch,
        "\"from\" if \"renamed\" in CHANGES else \"opens\"",
        "\"from\"",
    );
    let build = "test -f node_modules/a/index.js && mkdir -p build && cp src/library.py build";
    sh(&scratch, build);
    let server = words(&format!("{} -B build/library.py", *PYTHON));
    let diff = format!("diff --base main {BUDGET} --tools get_hours");
    (scratch.run(&diff, &server))
        .expect_status(2)
        .expect_words("give its command with --build");

    let mut command = scratch.command(&diff, &[]);
    command.args(["--build", &format!("{build} && rm -r node_modules/a"), "--"]);
    let run = scratch.finish(command.args(&server).output().unwrap());
    assert_eq!(
        titles(&run),
        ["Tool get_hours no longer has opens in its reply"].into()
    );
    let gaps = run.report["missing_evidence"].to_string();
    assert!(gaps.contains("other dependencies (package.json)"), "{gaps}");
    assert!(scratch.path("node_modules/a/index.js").exists());
    assert_eq!(
        scratch.read("build/library.py"),
        scratch.read("src/library.py")
    );
}

#[apply(trial)]
fn a_base_that_cannot_be_the_old_code_is_refused_with_the_next_step() {
    let scratch = repository();
    let installed = words(&version("", true));
    for (flags, advice) in [
        ("--base main", "pip install -e ."),
        ("--base gone", "fetch it first"),
        ("--base main --allow-net", "leave out"),
        ("--base main --build false", "correct --build"),
        ("--base-command false", "correct --base-command"),
        ("", "no base was named"),
    ] {
        let run = scratch.run(&format!("diff {flags} {BUDGET}"), &installed);
        run.expect_status(2).expect_words(advice);
    }
}

#[apply(trial)]
fn a_release_with_a_break_needs_a_fitting_version() {
    let has_mismatch = |changes| {
        let run = against_first(
            &Scratch::new(),
            "qa --tools get_share --timeout 20s",
            changes,
        );
        assert!(
            titles(&run).contains("Tool get_share is gone"),
            "{}",
            run.stdout
        );
        run.findings().iter().any(|it| it["check"] == BREAKS[4])
    };
    assert!(has_mismatch("gone"));
    assert!(!has_mismatch("gone major"));
}

#[apply(trial)]
fn the_action_finds_the_base_of_a_pull_request_in_a_shallow_clone() {
    let scratch = repository();
    sh(&scratch, "git checkout -qb change");
    edit(&scratch, "\"closes\": 17", "\"until\": 17");
    let merge = sh(
        &scratch,
        "git commit -qam two && git checkout -qb merge main && git merge -q --no-ff -m merge change
         git clone -q --depth 1 --branch merge file://$PWD clone && git rev-parse merge",
    );
    let mut action = Command::new(in_repository(".github/action/run"));
    action.current_dir(scratch.path("clone")).envs([
        ("SHAKEDOWN", SHAKEDOWN),
        ("INPUT_CHECK", "diff"),
        ("INPUT_OUT", "../shakedown-out"),
        ("INPUT_ARGS", &format!("{BUDGET} --tools get_hours")),
        ("INPUT_SERVER", &format!("{} -B src/library.py", *PYTHON)),
        ("GITHUB_EVENT_NAME", "pull_request"),
        ("GITHUB_SHA", merge.trim()),
        ("GITHUB_STEP_SUMMARY", "../page.md"),
        ("GITHUB_OUTPUT", "../outputs"),
    ]);
    scratch.finish(action.output().unwrap()).expect_status(1);
    assert!(
        scratch
            .read("page.md")
            .contains("**Breaks:** Tool get_hours no longer has closes")
    );
}
