//! The examples for pytest and vitest, run as their owners would.
#![cfg(unix)]

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Run, SHAKEDOWN, Scratch, in_repository, needs};

fn copy_of(example: &str) -> Scratch {
    let (scratch, folder) = (
        Scratch::new(),
        in_repository(&format!("examples/{example}/.")),
    );
    let copied = Command::new("cp")
        .arg("-R")
        .arg(folder)
        .arg(scratch.path(""))
        .status();
    assert!(copied.unwrap().success());
    scratch
}

/// `choose` is the flag by which the runner takes only the tests with some word in their names.
fn expect_green_until_the_bug_is_back(
    scratch: &Scratch,
    (runner, choose): (&[&str], &str),
    (server, guard, no_guard): (&str, &str, &str),
) {
    let run = |flags: &[&str]| -> Run {
        let ours = Path::new(SHAKEDOWN).parent().unwrap().display();
        let mut command = Command::new(runner[0]);
        command
            .args(&runner[1..])
            .args(flags)
            .current_dir(scratch.path(""));
        command.env("PATH", format!("{ours}:{}", std::env::var("PATH").unwrap()));
        scratch.finish(command.env("NO_COLOR", "1").output().unwrap())
    };
    let green = run(&[]);
    green.expect_status(0).expect_words("2 passed");
    let lines = &green.report["stats"]["tools"]["average_price"]["lines"];
    assert!(lines["reached"].as_u64() >= Some(3), "{lines}");

    scratch.write(server, scratch.read(server).replace(guard, no_guard));
    run(&[choose, "fixed"])
        .expect_status(1)
        .expect_words("1 failed")
        .expect_words("Unexpected");
}

#[apply(trial)]
fn the_example_for_pytest_passes_until_its_bug_is_back() {
    needs::sandbox();
    let python = needs::python_sdk();
    let bug = ("server.py", "if not prices", "if False");
    expect_green_until_the_bug_is_back(&copy_of("python"), (&[&python, "-m", "pytest"], "-k"), bug);
}

#[apply(trial)]
fn the_example_for_vitest_passes_until_its_bug_is_back() {
    needs::sandbox();
    let scratch = copy_of("node");
    symlink(needs::node_sdk(), scratch.path("node_modules")).unwrap();
    let runner = [
        "node",
        "node_modules/vitest/vitest.mjs",
        "run",
        "--no-cache",
    ];
    let bug = ("server.mjs", "if (!prices.length)", "if (false)");
    expect_green_until_the_bug_is_back(&scratch, (&runner, "-t"), bug);
}

#[apply(trial)]
fn an_agent_gets_from_a_run_to_a_checked_fix_with_json_alone() {
    needs::sandbox();
    let (scratch, server) = (copy_of("python"), [needs::python_sdk(), "server.py".into()]);
    let sound = scratch.read("server.py");
    scratch.write("server.py", sound.replace("if not prices", "if False"));
    let run = scratch.fuzz(
        "--json --cases 60 --fail-fast --corpus found --timeout 20s",
        &server,
    );
    let printed: Value = run.expect_status(1).stdout.parse().unwrap();
    let finding = &printed["findings"][0];
    assert_eq!(
        (&printed["verdict"], &finding["fails_gate"]),
        (&json!("FAIL"), &json!(true))
    );
    assert_eq!(
        finding["location"],
        json!({"file": "server.py", "line": 15})
    );
    assert_eq!(
        finding["steps"],
        json!([{"call": "average_price", "arguments": {"items": []}}])
    );
    let lcov = scratch.read("shakedown-out/lcov.info");
    assert!(
        lcov.contains("SF:server.py") && lcov.contains("DA:15,1"),
        "{lcov}"
    );

    let result = |status| {
        let line = finding["replay"].as_str().unwrap().replacen(
            "shakedown replay",
            "\"$0\" replay --json",
            1,
        );
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &line, SHAKEDOWN])
            .current_dir(scratch.path(""));
        let run = scratch.finish(shell.output().unwrap());
        run.expect_status(status).stdout.parse::<Value>().unwrap()["findings"][0]["result"].take()
    };
    assert_eq!(result(1), "fails");
    scratch.write("server.py", sound);
    assert_eq!(result(0), "passes");
}
