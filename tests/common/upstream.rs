//! The servers that call an API, and cases for them.

use serde_json::{Value, json};

use super::cases::PLAY_CORPUS;
use super::{PYTHON, Scratch, in_repository, needs};

pub const TOKEN: &str = "q81mz07xw4";

/// A fault that takes a long wait to show.
pub struct Wait {
    /// That of its tool, and of its golden reproducer.
    pub name: &'static str,
    pub rule: &'static str,
}

pub const WAITS: &[Wait] = &[
    Wait {
        name: "wait",
        rule: "upstream-times-out",
    },
    Wait {
        name: "insist",
        rule: "upstream-retries-end",
    },
    Wait {
        name: "redial",
        rule: "upstream-retries-end",
    },
];

pub fn courier(flag: &str) -> Vec<String> {
    needs::sandbox();
    let script = in_repository("tests/servers/courier.py");
    vec![PYTHON.clone(), "-SB".into(), script, flag.into()]
}

pub fn case_of(steps: Value) -> Value {
    json!({"shakedown": 2, "protocol": "2025-11-25", "steps": steps})
}

/// Has each tool fetch a URL of each scheme, on the usual port and on another, and pass the body on.
pub fn expect_clients_to_be_answered(scratch: &Scratch, server: &[String], tools: &[&str]) {
    let origins = [
        "https://a.invalid",
        "https://b.invalid:9443",
        "http://a.invalid",
        "http://c.invalid:7001",
    ];
    let call = |tool: &&str| {
        origins.map(|origin| {
            let answer = json!({"to": "GET /page", "text": format!("{tool} has {origin}")});
            json!({"call": tool, "arguments": {"url": format!("{origin}/page")}, "upstream": [answer]})
        })
    };
    let steps: Value = tools.iter().flat_map(call).collect();
    scratch.write("corpus/case.json", case_of(steps).to_string());
    let run = scratch.run(&format!("{PLAY_CORPUS} --timeout 20s"), server);
    for tool in tools {
        let tally = &run.report["stats"]["tools"][tool];
        // Only the one case of the search, which has no answer, may fail.
        let [calls, succeeded] = ["calls", "succeeded"].map(|name| tally[name].as_u64().unwrap());
        assert!(
            succeeded >= origins.len() as u64 && calls - succeeded <= 1,
            "{tool}: {tally}\n{}",
            run.stdout
        );
        let calls = run.report["session"]["calls"].to_string();
        assert!(
            calls.contains(&format!("{tool} has https://a.invalid")),
            "{calls}"
        );
    }
}
