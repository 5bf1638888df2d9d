//! `shakedown export`: each program is run, on the faulty server and on the fixed one.

mod common;

use std::process::Command;
use std::{env, fs};

use common::warehouse::{QUICK, has_program, warehouse};
use common::{PYTHON, SHAKEDOWN, Scratch, specimen};
use serde_json::{Value, json};

const HANDSHAKE: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";
const TARGET: &str = "--timeout 500ms --tools *";
const ALL: &[&str] = &["repro.py", "test_repro.py", "repro.test.mjs", "repro.rs"];
/// One for each runner.
const RUNNERS: &[&str] = &["repro.py", "repro.test.mjs", "repro.rs"];

/// The command that runs an exported file; none if this machine lacks its tool.
fn program(scratch: &Scratch, file: &str) -> Option<Command> {
    let (tool, flags): (&str, &[&str]) = match file {
        "repro.py" => (&PYTHON, &["-IS"]),
        "test_repro.py" => ("pytest", &["-q", "-p", "no:cacheprovider"]),
        "repro.test.mjs" => ("node", &["--test"]),
        _ => return Some(compiled(scratch, file)),
    };
    let mut command = Command::new(tool);
    command.args(flags).arg(file);
    has_program(tool).then_some(command)
}

/// Builds a Rust test against the serde_json that this test was built with.
fn compiled(scratch: &Scratch, file: &str) -> Command {
    let libraries = env::current_exe().unwrap().with_file_name("");
    let entries = fs::read_dir(&libraries)
        .unwrap()
        .flatten()
        .map(|entry| entry.path());
    let serde_json = entries
        .filter(|path| path.extension().is_some_and(|ending| ending == "rlib"))
        .filter(|path| {
            path.file_name()
                .unwrap()
                .to_string_lossy()
                .starts_with("libserde_json-")
        })
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap());
    let built = Command::new("rustc")
        .args(["--test", "--edition", "2021", "-D", "warnings", "-o"])
        .args([scratch.path("repro"), scratch.path(file)])
        .arg(format!("-Ldependency={}", libraries.display()))
        .arg(format!(
            "--extern=serde_json={}",
            serde_json.unwrap().display()
        ))
        .output()
        .unwrap();
    assert!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
    Command::new(scratch.path("repro"))
}

/// Exports with `arguments`. Each program must fail with these words, and pass when it is given `fixed`.
#[track_caller]
fn expect_telling(
    scratch: &Scratch,
    arguments: &str,
    files: &[&str],
    servers: [&[String]; 2],
    words: &str,
) {
    let [faulty, fixed] = servers;
    for file in files {
        scratch
            .run(&format!("export {arguments} --force -o {file}"), faulty)
            .expect_status(0);
        let Some(mut command) = program(scratch, file) else {
            continue;
        };
        command
            .current_dir(scratch.path(""))
            .env("KEY", "open \"sesame\"");
        let runs_shakedown = scratch.read(file).contains("SHAKEDOWN\"")
            || scratch.read(file).contains("env.SHAKEDOWN");
        assert_eq!(runs_shakedown, words == "FAILS ", "{file} of {arguments}");
        command.env("SHAKEDOWN", SHAKEDOWN);
        let failed = scratch.finish(command.output().unwrap());
        assert_ne!(
            failed.status, 0,
            "{file} of {arguments} passes on the faulty server"
        );
        failed.expect_words(words);
        let passed = scratch.finish(command.env("MCP_SERVER", fixed.join(" ")).output().unwrap());
        assert_eq!(
            passed.status, 0,
            "{file} of {arguments}:\n{}{}",
            passed.stdout, passed.stderr
        );
    }
}

#[test]
fn a_crash_and_a_hang_are_exported_in_every_form_from_the_report_alone() {
    let scratch = Scratch::new();
    let run = scratch.run(
        &format!("fuzz --seed 1 --cases 900 {QUICK}"),
        &warehouse("--fix split --fix weigh"),
    );
    let fixed = warehouse("--fix all");
    expect_telling(
        &scratch,
        run.id_in("label"),
        ALL,
        [&[], &fixed],
        "the server ended",
    );
    expect_telling(
        &scratch,
        run.id_in("locate"),
        ALL,
        [&[], &fixed],
        "no reply to request",
    );
    let arguments = format!("{} --with-shakedown", run.id_in("label"));
    expect_telling(&scratch, &arguments, &ALL[1..], [&[], &fixed], "FAILS ");
    let again = scratch.run(&format!("export {} -o repro.py", run.id_in("label")), &[]);
    again.expect_status(2).expect_words("--force");
}

#[test]
fn reproducers_over_http_are_exported_too() {
    let (scratch, faulty) = (Scratch::new(), warehouse("--port {port}"));
    let target = format!("--url http://127.0.0.1:{{port}}/mcp {TARGET}");
    let export = |step: Value, files: &[&str], fix: &str, words: &str| {
        let file = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": [step]});
        scratch.write("case.json", file.to_string());
        scratch
            .run(&format!("minimize case.json {target}"), &faulty)
            .expect_status(0);
        let fixed = warehouse(&format!("--port {{port}} --fix {fix}"));
        expect_telling(
            &scratch,
            &format!("case.json {target}"),
            files,
            [&faulty, &fixed],
            words,
        );
    };
    let crash = json!({"call": "split", "arguments": {"items": 0, "boxes": 0}});
    export(crash.clone(), &ALL[..2], "split", "the server ended");
    export(crash, &ALL[2..3], "split", "FAILS ");
    let foreign =
        json!({"request": "ping", "http": {"headers": {"Origin": "http://other.invalid"}}});
    export(foreign, &ALL[..1], "origin", "still sends");
}

/// Has `minimize` record what `step` shows on a specimen that breaks `rule`, and exports that.
fn expect_rule_told(revision: &str, rule: &str, step: Value, files: &[&str], words: &str) {
    let (scratch, lawful) = (Scratch::new(), format!("--speaks {revision}"));
    let faulty = specimen(&format!("{lawful} --break {rule}"));
    let file = json!({"shakedown": 1, "protocol": revision, "steps": [step]});
    scratch.write("case.json", file.to_string());
    let recorded = scratch.run(
        &format!("minimize case.json --shrink-time 1s {TARGET}"),
        &faulty,
    );
    recorded.expect_status(0);
    assert!(
        scratch
            .read("case.json")
            .contains(&format!(r#""symptom": "{rule}"#)),
        "{rule}"
    );
    expect_telling(
        &scratch,
        &format!("case.json {TARGET}"),
        files,
        [&faulty, &specimen(&lawful)],
        words,
    );
}

fn divide(b: u32) -> Value {
    json!({"call": "divide", "arguments": {"a": 1, "b": b}})
}

#[test]
fn each_runner_tells_each_kind_of_fault() {
    for (rule, step, words) in [
        (
            "secret-leaked",
            json!({"call": "repeat", "arguments": {"words": "\0"}}),
            "the server sent",
        ),
        ("stack-trace-leaked", divide(0), "tools.py"),
        ("stdio-stdout-clean", divide(1), "not a message"),
        (
            "server-stops-answering",
            json!({"request": "ping", "pad_to": 100_001}),
            "stopped answering",
        ),
        ("tool-input-validated", divide(10), "still sends"),
    ] {
        expect_rule_told(HANDSHAKE, rule, step, RUNNERS, words);
    }
    expect_rule_told(
        STATELESS,
        "stdio-exit-on-eof",
        json!({"close": true}),
        RUNNERS,
        "goes on running",
    );
}

#[test]
fn wrong_replies_are_known_again_wherever_they_come() {
    for (revision, rule, step) in [
        (HANDSHAKE, "ping-empty-result", json!({"request": "ping"})),
        (
            HANDSHAKE,
            "rpc-unknown-method",
            json!({"request": "shakedown-invented"}),
        ),
        (
            HANDSHAKE,
            "rpc-notification-no-id",
            json!({"call": "count", "arguments": {}}),
        ),
        (STATELESS, "tool-output-conforms", divide(0)),
    ] {
        expect_rule_told(revision, rule, step, &ALL[..1], "still sends");
    }
}

fn write_crash(scratch: &Scratch, symptom: &str, steps: Value) {
    let finding = json!({
        "id": "crash-1", "kind": "resource", "rule": null, "severity": "high", "symptom": symptom,
        "title": "''' \"\"\" \"# ` ${x} */ \\ \u{202e}\u{1b}[2J😀", "reproduced": {"times": 3, "of": 3},
    });
    let file =
        json!({"shakedown": 1, "finding": finding, "protocol": "2025-11-25", "steps": steps});
    scratch.write("case.json", file.to_string());
}

#[test]
fn every_runner_sends_what_a_replay_sends() {
    let scratch = Scratch::new();
    let steps = json!([
        {"request": "resources/list", "id": "first", "as": "page"},
        {"request": "resources/list", "params": {"cursor": {"$reply": "page", "at": "/result/nextCursor"}}, "id": "second"},
        {"message": [{"$nest": "array", "depth": 500}, {"$json": "1e999"}]},
        {"raw": ["a", {"$hex": "ff"}], "newline": false},
        {"raw": {"$repeat": "bé", "times": 300}, "split_at": [1]},
        {"together": [{"request": "ping", "id": "a", "pad_to": 9000}, {"request": "ping", "id": "b"}]},
        {"pause_ms": 5},
        {"call": "repeat", "arguments": {"words": {"$join": ["''' \"# ", {"$env": "KEY"}]}}, "id": "c"},
        {"reconnect": true},
        {"call": "divide", "arguments": {"a": 7.0, "b": 0}, "id": "d"},
    ]);
    write_crash(&scratch, "server-exits", steps);
    let faulty = specimen("--break server-exits --log sent");
    let own_lines = || {
        let sent = fs::read(scratch.path("sent")).unwrap();
        fs::remove_file(scratch.path("sent")).unwrap();
        let lines = sent.split(|byte| *byte == b'\n').map(|line| {
            match serde_json::from_slice::<Value>(line) {
                // A runner may write the members of a plain message in another order.
                Ok(mut message) => {
                    message.sort_all_objects();
                    message.to_string().as_bytes().escape_ascii().to_string()
                }
                Err(_) => line.escape_ascii().to_string(),
            }
        });
        // What opens a session or probes it has a number for its id, and differs in how often it comes.
        lines
            .filter(|line| !line.contains(r#"id\":1"#) && !line.contains("initialized"))
            .collect::<Vec<_>>()
    };
    let mut replay = scratch.command("replay case.json --no-sandbox --tools * --env KEY", &faulty);
    scratch
        .finish(replay.env("KEY", "open \"sesame\"").output().unwrap())
        .expect_status(1);
    let replayed = own_lines();
    assert!(replayed.len() > 7);
    for file in RUNNERS {
        expect_telling(
            &scratch,
            "case.json --env KEY=hunter22",
            &[file],
            [&faulty, &specimen("")],
            "the server ended",
        );
        assert!(scratch.read(file).is_ascii() && !scratch.read(file).contains("hunter22"));
        if scratch.path("sent").exists() {
            assert_eq!(own_lines(), replayed, "{file}");
        }
    }
}

#[test]
fn what_a_program_cannot_see_is_refused_as_a_script_and_left_to_shakedown_as_a_test() {
    let (scratch, faulty) = (Scratch::new(), specimen("--break memory-cap-reached"));
    write_crash(
        &scratch,
        "memory-cap-reached",
        json!([{"call": "store", "arguments": {"slot": 9}}]),
    );
    scratch
        .run("export case.json", &faulty)
        .expect_status(2)
        .expect_words("cannot be a standalone script");
    scratch
        .run("export case.json -f node", &[])
        .expect_status(2)
        .expect_words("after `--`");
    expect_telling(
        &scratch,
        "case.json --memory 200MiB --tools *",
        &ALL[1..],
        [&faulty, &specimen("")],
        "FAILS ",
    );
}

#[test]
fn a_bug_report_holds_a_reproducer_that_plays_and_no_markup_of_the_server() {
    use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

    let (scratch, server) = (Scratch::new(), specimen("--break shouts"));
    let run = scratch.fuzz("--cases 900 --fail-fast", &server);
    let report = scratch.run(
        &format!("export {} --as markdown --tools *", run.id_in("repeat")),
        &server,
    );
    report
        .expect_words("| `words = \"\"` | yes |")
        .expect_words("Failing frame");
    let events: Vec<_> = Parser::new_ext(&report.stdout, Options::ENABLE_TABLES).collect();
    assert!(
        !events
            .iter()
            .any(|event| matches!(event, Event::Html(_) | Event::InlineHtml(_)))
    );
    let json = Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced("json".into())));
    let Some(Event::Text(file)) = events.iter().skip_while(|event| **event != json).nth(1) else {
        panic!("no reproducer in:\n{}", report.stdout);
    };
    scratch.write("reproducer.json", file.as_bytes());
    scratch
        .run("replay reproducer.json --tools *", &server)
        .expect_status(1);
}
