//! Runs on `tests/servers/stored.py`, beside a service.

use std::process::Command;

use serde_json::json;

use super::{Run, Scratch, in_repository, needs};

pub const SCRIPT: &str = "tests/servers/stored.py";

/// The server with this one tool.
pub fn stored(tool: &str) -> Vec<String> {
    needs::sandbox();
    vec![
        needs::python_sdk(),
        "-B".into(),
        in_repository(SCRIPT),
        tool.into(),
    ]
}

/// A search of one case, after so many calls of `tool`. The service listens on the port of Redis.
pub fn after_calls(scratch: &Scratch, service: Option<&str>, tool: &str, count: usize) -> Command {
    let steps = vec![json!({"call": tool, "arguments": {}}); count];
    let case = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps});
    scratch.write("corpus/case.json", case.to_string());
    let mut command = scratch.command(
        "fuzz --seed 1 --cases 1 --protocol 2025-11-25 --timeout 20s",
        &[],
    );
    if let Some(service) = service {
        command.args(["--service-port", "6379", "--service", service]);
    }
    command.arg("--").args(stored(tool));
    command
}

/// Only the third visit fails, so it shows again only if the service is reset with the server.
#[track_caller]
pub fn expect_third_visit_to_fail(run: &Run) {
    let finding = run.expect_status(1).only_finding();
    assert!(
        finding["title"]
            .as_str()
            .unwrap()
            .contains("ZeroDivisionError"),
        "{finding}"
    );
    assert_ne!(finding["status"], "flaky", "{finding}");
}
