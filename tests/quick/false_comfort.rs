//! A verdict says what it rests on, and nothing unfinished, stale or merely moved passes for mended.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::cases::PLAY_CORPUS;
use crate::common::misleading::{call, server};
use crate::common::{Scratch, needs, specimen};

/// It crashes on any call, in a line that a test can move.
const CRASHING: &str = r#"
const results = {
  initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "a", version: "1" } },
  "tools/list": { tools: [{ name: "open", inputSchema: { type: "object" } }] },
  ping: {},
};
require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  if (method === "tools/call") results.missing.open();
  const answer = results[method] ? { result: results[method] } : { error: { code: -32601, message: "no" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
"#;

fn start_until(scratch: &Scratch, arguments: &str, file: &str) -> Child {
    let mut command = scratch.command(arguments, &server("lawful"));
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !scratch.path(file).exists() {
        assert!(
            child.try_wait().unwrap().is_none(),
            "it ended before it wrote {file}"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
    child
}

fn terminate(mut child: Child) -> Option<i32> {
    let sent = Command::new("kill").arg(child.id().to_string()).status();
    assert!(sent.unwrap().success());
    child.wait().unwrap().code()
}

fn expect_unfinished(scratch: &Scratch) {
    let read = |name: &str| scratch.read(format!("shakedown-out/{name}"));
    let sarif: Value = read("report.sarif").parse().unwrap();
    assert_eq!(
        sarif["runs"][0]["invocations"][0]["executionSuccessful"],
        false
    );
    assert!(
        read("junit.xml").contains("<error")
            && read("summary.md").starts_with("## Shakedown: FAIL")
    );
    for name in ["report.json", "report.md", "report.html", "summary.md"] {
        assert!(read(name).contains("the run is unfinished"), "{name}");
    }
}

#[apply(trial)]
fn an_unfinished_run_looks_so_in_every_file() {
    let scratch = Scratch::new();
    let child = start_until(
        &scratch,
        "fuzz --time 10m --jobs 1 --tools echo",
        "shakedown-out/report.sarif",
    );
    expect_unfinished(&scratch);
    assert_eq!(terminate(child), Some(2));
    expect_unfinished(&scratch);
}

#[apply(trial)]
fn a_signal_ends_the_setup_command_too() {
    let scratch = Scratch::new();
    scratch.write(
        "shakedown.toml",
        "[target]\nsetup = 'echo $$ > id; mv id pid; exec sleep 600'",
    );
    assert_eq!(terminate(start_until(&scratch, "fuzz", "pid")), Some(2));
    let probed = Command::new("kill")
        .args(["-0", scratch.read("pid").trim()])
        .output();
    assert!(!probed.unwrap().status.success());
}

#[apply(trial)]
fn a_run_that_cannot_start_leaves_no_earlier_pass() {
    let scratch = Scratch::new();
    for (arguments, program) in [("fuzz", "./absent"), ("qa --baseline absent.toml", "true")] {
        scratch
            .run("fuzz --cases 3 --tools echo", &server("lawful"))
            .expect_status(0);
        assert!(!scratch.path("shakedown-out/junit.xml.old").exists());
        scratch.run(arguments, &[program.into()]).expect_status(2);
        assert!(!scratch.path("shakedown-out/junit.xml").exists());
        assert!(scratch.path("shakedown-out/junit.xml.old").exists());
    }
}

#[apply(trial)]
fn a_pass_says_what_it_rests_on_and_a_gate_can_ask_for_more() {
    let scratch = Scratch::new();
    let fuzz = |flags: &str| {
        scratch.run(
            &format!("fuzz --seed 1 --cases 12 --tools {{echo,internal*}} {flags}"),
            &server("lawful"),
        )
    };
    let run = fuzz("--min-working 33%");
    run.expect_status(0)
        .expect_words("% of the first pass")
        .expect_words("lines reached");
    assert_eq!(run.report["basis"]["tools_working"], 1);
    assert_eq!(run.report["rules"]["passed"], json!([]));
    let page = scratch.read("shakedown-out/report.html");
    assert!(page.contains("1 of 3 tools worked"), "{page}");
    for name in ["report.md", "summary.md", "junit.xml"] {
        assert!(
            scratch
                .read(format!("shakedown-out/{name}"))
                .contains(" tools working"),
            "{name}"
        );
    }
    let run = fuzz("--min-working 34%");
    assert_eq!(run.expect_status(2).report["verdict"], "FAIL");
    assert!(scratch.read("shakedown-out/junit.xml").contains("<error"));
    fuzz("--min-working half")
        .expect_status(2)
        .expect_words("such as 50%");
}

#[apply(trial)]
fn a_crash_keeps_its_id_its_reproducer_and_its_baseline_when_lines_move() {
    let (scratch, node) = (
        Scratch::new(),
        [needs::program("node"), "server.cjs".into()],
    );
    let fuzz = |source: &str, flags: &str| {
        scratch.write("server.cjs", source);
        scratch.run(&format!("{PLAY_CORPUS} {flags}"), &node)
    };
    let first = fuzz(CRASHING, "").only_finding().clone();
    let entry = format!(
        "[[accepted]]\nid = {}\nreason = 'Known'",
        first["former_id"]
    );
    scratch.write("former.toml", entry);
    let moved = format!("\n\n{CRASHING}");
    assert_eq!(
        fuzz(&moved, "--corpus another").only_finding()["id"],
        first["id"]
    );
    assert_eq!(fuzz(&moved, "").only_finding()["status"], "known");
    assert_eq!(
        fuzz(&moved, "--baseline former.toml").only_finding()["status"],
        "accepted"
    );
    let other = fuzz(
        &CRASHING.replace("missing.open", "missing.shut"),
        "--corpus a-third",
    );
    assert_ne!(other.only_finding()["id"], first["id"]);
}

#[apply(trial)]
fn nothing_is_fixed_while_it_fails_or_gone_while_its_tool_is_left_out() {
    let scratch = Scratch::new();
    let fuzz = |tools: &str, flag: &str| {
        scratch.run(&format!("fuzz --cases 2 --tools {tools}"), &server(flag))
    };
    let id = fuzz("die", "faulty").only_finding()["id"].clone();
    scratch.write(
        "shakedown-baseline.toml",
        format!("[[accepted]]\nid = {id}\nreason = 'Known'"),
    );
    assert_eq!(fuzz("echo", "faulty").report["gate"]["gone"], json!([]));
    let changed = fuzz("die", "lawful").report;
    assert_eq!(
        [&changed["absent"][0]["id"], &changed["absent"][0]["status"]],
        [&id, &json!("known")]
    );
    assert_eq!(changed["gate"]["gone"], json!([]));
    let elsewhere = scratch.run("replay corpus --tools *", &specimen(""));
    elsewhere
        .expect_status(0)
        .expect_words("stale")
        .expect_words("tool die is gone");
}

#[apply(trial)]
fn what_is_written_has_the_plain_settings_and_no_secret() {
    let (scratch, flags) = (
        Scratch::new(),
        "--env MODE=settings --env DEBUG=false --env DB_PASSWORD=k3/v9+é71x",
    );
    scratch
        .play_steps(&[call("settings")], "settings", flags, &server("faulty"))
        .expect_status(1);
    let files =
        ["corpus", "shakedown-out"].map(|folder| fs::read_dir(scratch.path(folder)).unwrap());
    let paths = files
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let all: String = paths.flat_map(fs::read_to_string).collect();
    assert!(all.contains(r#""call":"settings""#) && all.contains("${mailToken}"));
    for unwanted in ["7d1e04b9c3aa", "k3/v9", ":${DEBUG}", "$env"] {
        assert!(!all.contains(unwanted), "{unwanted}");
    }
}

#[apply(trial)]
fn a_secret_in_a_result_is_the_tools_however_it_was_called() {
    let mut odd = call("connect");
    odd["id"] = json!("odd");
    let flags = "--env DB_PASSWORD=k3v9x71q5w";
    let run = Scratch::new().play_steps(&[odd], "connect", flags, &server("lawful"));
    let findings = run.report["findings"].as_array().unwrap();
    let titles = Vec::from_iter(findings.iter().map(|found| &found["title"]));
    assert_eq!(
        titles,
        ["The secret in DB_PASSWORD is sent after tool connect"]
    );
}

#[apply(trial)]
fn a_servers_words_command_neither_a_terminal_nor_a_ci_runner() {
    let scratch = Scratch::new();
    let run = scratch.run("fuzz --cases 1 --tools die", &server("faulty"));
    let id = run.only_finding()["id"].as_str().unwrap();
    let mut said = run.stdout.clone();
    for (format, file, program) in [
        ("script", "case.py", "python3"),
        ("node", "case.mjs", "node"),
    ] {
        let exported = scratch.run(
            &format!("export {id} --format {format} --tools die"),
            &server("faulty"),
        );
        let script = scratch.write(file, &exported.expect_status(0).stdout);
        let played = Command::new(needs::program(program))
            .arg(script)
            .output()
            .unwrap();
        said.extend([played.stdout, played.stderr].map(|bytes| String::from_utf8(bytes).unwrap()));
    }
    assert!(said.contains(":error::"), "{said}");
    let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
    assert!(
        !said.contains('\u{1b}') && !said.lines().any(is_command),
        "{said}"
    );
}

#[apply(trial)]
fn an_example_that_does_not_fit_is_named() {
    let scratch = Scratch::new();
    for (example, words) in [("text = 7", "at /text"), ("txet = 'a'", "no argument txet")] {
        scratch.write(
            "shakedown.toml",
            format!("[examples]\necho = [{{ {example} }}]"),
        );
        let run = scratch.run("fuzz --cases 2 --tools echo", &server("lawful"));
        run.expect_words("an example for echo was not used")
            .expect_words(words);
    }
}

#[apply(trial)]
fn a_task_is_named_in_its_requests_and_makes_no_progress_after_its_end() {
    let params = json!({"name": "ferment", "arguments": {"slot": 1}, "task": {}, "_meta": {"progressToken": "p"}});
    let steps = [
        json!({"request": "tools/call", "params": params}),
        json!({"pause_ms": 300}),
    ];
    let play = |faults: &str| {
        let server = specimen(&format!(
            "--speaks 2025-11-25 --with tasks --with busy-tasks {faults}"
        ));
        Scratch::new().play_steps(&steps, "ferment", "--coverage off", &server)
    };
    play("")
        .expect_passed("progress-stops")
        .expect_passed("task-related-meta");
    play("--break progress-after-task --break unrelated-request")
        .expect_words("follows the end of its task")
        .expect_words("A task's sampling/createMessage does not name the task");
}
