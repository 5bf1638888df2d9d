//! What takes the stand-in long to show, or takes more to install.
#![cfg(target_os = "linux")]

use std::process::Command;

use serde_json::{Value, json};

use crate::common::upstream::{WAITS, case_of, courier, expect_clients_to_be_answered};
use crate::common::{Scratch, in_repository, needs};

#[apply(trial)]
fn a_wait_or_a_retry_with_no_end_is_found_in_a_long_run() {
    for (rule, tool, answer) in WAITS {
        let scratch = Scratch::new();
        let flags = "--time 30m --jobs 1 --coverage off --timeout 1s --start-timeout 2s";
        let started = scratch.start(&format!("fuzz {flags} --tools {tool}"), &courier("faulty"));
        let saved = || {
            let mut stems = scratch.stems("corpus").into_iter();
            let stem = stems.find(|stem| stem.starts_with("hang-"))?;
            Some(scratch.json(&format!("corpus/{stem}.json"))["finding"].take())
        };
        // Long waits get only a share of the run, so their turn can come at any time in it.
        let mut seconds = 0..30 * 60;
        while saved().is_none() && seconds.next().is_some() {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        started.kill();
        let finding = saved().expect("the wait is found within the run");
        assert_eq!(finding["symptom"], format!("{rule} api.courier.invalid"));
        assert_eq!(finding["severity"], "low");

        let answer: Value = answer.parse().unwrap();
        let mut case =
            case_of(json!([{"call": tool, "arguments": {"text": "a"}, "upstream": [answer]}]));
        case["finding"] = finding;
        scratch.write("case.json", case.to_string());
        for (server, status) in [("faulty", 1), ("lawful", 0)] {
            scratch
                .run("replay case.json --start-timeout 2s", &courier(server))
                .expect_status(status);
        }
    }
}

#[apply(trial)]
fn the_client_of_go_is_answered() {
    needs::sandbox();
    let scratch = Scratch::new();
    let mut build = Command::new(needs::program("go"));
    build.args([
        "build",
        "-o",
        "callers",
        &in_repository("tests/servers/callers/callers.go"),
    ]);
    assert!(
        build
            .env("CGO_ENABLED", "0")
            .current_dir(scratch.path(""))
            .status()
            .unwrap()
            .success()
    );
    expect_clients_to_be_answered(&scratch, &["./callers".into()], &["with_go"]);
}

#[apply(trial)]
fn a_document_of_ten_megabytes_serves_its_operations() {
    let scratch = Scratch::new();
    let mut text = std::fs::read_to_string(in_repository("tests/fixtures/courier.yaml")).unwrap();
    let member = |index| {
        format!(
            "                  m{index}: {{type: string, description: One of very many members of this answer}}\n"
        )
    };
    let members: String = (0..110).map(member).collect();
    let start = "    get:\n      responses:\n        200:\n          content:\n            application/json:\n              schema:\n                properties:\n";
    let paths: String = (0..1000)
        .map(|index| format!("  /p{index}/{{id}}:\n{start}{members}"))
        .collect();
    text = text.replace("paths:\n", &format!("paths:\n{paths}"));
    assert!(text.len() > 10_000_000);
    scratch.write("api.yaml", text);
    let run = scratch.run(
        "fuzz --seed 1 --cases 40 --tools weight --upstream api.yaml",
        &courier("faulty"),
    );
    assert_eq!(run.only_finding()["tool"], "weight");
}
