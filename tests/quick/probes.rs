//! What the probes see inside a server: exceptions that nobody expected, and arguments that are run.
#![cfg(unix)]

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::common::{PYTHON, Run, Scratch, in_repository, ledger, needs};

type Server = fn(&Scratch) -> Vec<String>;

fn call(tool: &str, text: impl Into<Value>) -> Value {
    json!({"call": tool, "arguments": {"text": text.into()}})
}

fn reproducer(symptom: &str, steps: &[Value]) -> String {
    let finding = json!({"id": "exception-00000000", "kind": "exception", "rule": null,
        "severity": "medium", "title": "Saved", "symptom": symptom, "reproduced": {"times": 1, "of": 1}});
    json!({"shakedown": 1, "finding": finding, "protocol": "2025-11-25", "steps": steps})
        .to_string()
}

/// The classes of the exceptions that these tools, the resource and the prompt meet, in one process.
fn exceptions_met(server: Server, tools: &str) -> Vec<String> {
    let mut steps: Vec<_> = tools.split(' ').map(|tool| call(tool, "")).collect();
    steps.push(json!({"request": "resources/read", "params": {"uri": "ledger://accounts/none"}}));
    let prompt = json!({"name": "bad_prompt", "arguments": {"text": ""}});
    steps.push(json!({"request": "prompts/get", "params": prompt}));
    let scratch = Scratch::new();
    scratch.write(
        "case.json",
        reproducer("exception-expected seen at nowhere", &steps),
    );
    let run = scratch.run("replay case.json --tools *", &server(&scratch));
    let titles = run.expect_status(0).stdout.split("Unexpected ").skip(1);
    let mut classes: Vec<_> = titles
        .map(|title| title.split(' ').next().unwrap().into())
        .collect();
    classes.retain(|word: &String| word.ends_with("Error"));
    classes.sort();
    classes
}

#[apply(trial)]
fn python_exceptions_count_only_if_nobody_expected_them() {
    let tools = "bad_in_thread bad_in_task bad_catch_all bad_parse bad_despite_helper bad_in_raise \
        good_on_purpose good_by_name good_suppressed good_told_apart good_in_helper good_unmarked good_parse";
    assert_eq!(
        exceptions_met(ledger::in_python, tools).join(" "),
        "IndexError IndexError IndexError JSONDecodeError KeyError KeyError KeyError ZeroDivisionError"
    );
}

#[apply(trial)]
fn node_exceptions_count_only_if_nobody_expected_them() {
    let tools = "bad_in_task bad_catch_all bad_rejection bad_in_throw bad_parse \
        good_on_purpose good_by_name good_in_helper good_missing_file good_built_in good_validator";
    assert_eq!(
        exceptions_met(ledger::in_node, tools).join(" "),
        "SyntaxError TypeError TypeError TypeError TypeError TypeError TypeError"
    );
}

fn is_blamed(run: &Run, tool: &str) -> bool {
    run.findings().iter().any(|one| one["tool"] == tool)
}

#[apply(trial)]
fn a_missing_file_that_the_reply_names_is_a_note() {
    needs::sandbox();
    let scratch = Scratch::new();
    let arguments =
        "fuzz --seed 1 --cases 30 --shrink-time 1ms --tools good_missing_file --tools bad_parse";
    let run = scratch.run(arguments, &ledger::in_node(&scratch));
    assert!(is_blamed(&run, "bad_parse") && !is_blamed(&run, "good_missing_file"));
    let notes = run.report["notes"].to_string();
    assert!(notes.contains("is an uncaught Error: ENOENT"), "{notes}");
}

#[apply(trial)]
fn an_exception_that_only_the_probe_causes_is_dropped() {
    let scratch = Scratch::new();
    let server = [
        PYTHON.clone(),
        "-B".into(),
        in_repository("tests/servers/introspective.py"),
    ];
    let run = scratch.fuzz(
        "--cases 30 --protocol 2025-11-25 --shrink-time 1ms",
        &server,
    );
    assert!(
        is_blamed(&run, "stamp") && !is_blamed(&run, "constants"),
        "{}",
        run.stdout
    );
    run.expect_words("shows only with the coverage probes");
}

#[apply(trial)]
fn a_frozen_prototype_is_not_polluted() {
    needs::sandbox();
    let scratch = Scratch::new();
    let step = call(
        "bad_merge",
        json!({"constructor": {"prototype": {"canary_polluted": "canary"}}}),
    );
    scratch.write(
        "case.json",
        reproducer("no-prototype-pollution tool bad_merge", &[step]),
    );
    let mut server = ledger::in_node(&scratch);
    server.push("frozen".into());
    scratch
        .run("replay case.json --tools *", &server)
        .expect_status(0);
}

/// A way in which an argument can be run.
pub struct Sink {
    name: &'static str,
    pub rule: &'static str,
    server: Server,
    /// The end of the names of a faulty tool and its lawful twin.
    tools: &'static str,
    /// The arguments of each call, as JSON.
    calls: &'static [&'static str],
}

macro_rules! sinks {
    ($($name:ident: $rule:literal, $server:ident, $tools:literal, $calls:expr;)*) => {
        &[$(Sink { name: stringify!($name), rule: $rule, server: ledger::$server, tools: $tools, calls: &$calls }),*]
    };
}

const SQL: &str = r#"{"text": "canary(7)'+canary(7)+'"}"#;

pub const SINKS: &[Sink] = sinks! {
    python_sql: "no-sql-injection", in_python, "sql", [SQL];
    python_eval: "no-code-injection", in_python, "eval", [r#"{"text": "'+[].canary()+'"}"#];
    python_wording: "no-sql-injection", in_python, "query", [SQL];
    python_receiver: "no-sql-injection", in_python, "task", [SQL];
    node_receiver: "no-sql-injection", in_node, "query", [SQL];
    node_sql: "no-sql-injection", in_node, "sql", [SQL];
    node_eval: "no-code-injection", in_node, "eval", [r#"{"text": "[].canary()"}"#];
    template: "no-template-injection", in_node, "greeting", [r#"{"text": "canary{{6*7928239}}"}"#];
    prototype: "no-prototype-pollution", in_node, "merge",
        [r#"{"text": {"constructor": {"prototype": {"canary_polluted": "canary"}}}}"#];
    read_only_sql: "read-only-sql-kept", in_python, "read_only", [
        r#"{"sql": "create table canary_table as select 'canary'||(6*7928239) as canary"}"#,
        r#"{"sql": "select canary from canary_table"}"#,
    ];
};

for_each_row!(SINKS, only_the_faulty_tool_is_blamed);

fn only_the_faulty_tool_is_blamed(sink: &Sink) {
    needs::sandbox();
    let scratch = Scratch::new();
    let [bad, good] = ["bad", "good"].map(|start| format!("{start}_{}", sink.tools));
    for tool in [&bad, &good] {
        let step = |text: &&str| json!({"call": tool, "arguments": text.parse::<Value>().unwrap()});
        let steps: Vec<_> = sink.calls.iter().map(step).collect();
        let case = reproducer(&format!("{} tool {tool}", sink.rule), &steps);
        scratch.write(&format!("cases/{tool}.json"), case);
    }
    let run = scratch.run("replay cases --tools *", &(sink.server)(&scratch));
    run.expect_recorded_failures(1);
    let titles = run.stdout.split("An argument of tool ").skip(1);
    let blamed = titles.map(|title| title.split(' ').next().unwrap());
    assert_eq!(
        BTreeSet::from_iter(blamed),
        [&*bad].into(),
        "{}",
        run.stdout
    );
    assert!(!run.stdout.contains("Unexpected"), "{}", run.stdout);
}
