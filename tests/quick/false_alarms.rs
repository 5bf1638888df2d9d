//! What only looks like a fault is left alone, and one cause gives one finding, at its own step.

use serde_json::{Value, json};

use crate::common::cases::PLAY_CORPUS;
use crate::common::groups::ON_WEB;
use crate::common::misleading::{call, server};
use crate::common::{PYTHON, Run, Scratch, in_repository, needs, reproducer, specimen};

const SHORT_WAITS: &str = "--timeout 500ms --start-timeout 10s";

fn play(steps: &[Value], tools: &str, flag: &str) -> (Scratch, Run) {
    let scratch = Scratch::new();
    let run = scratch.play_steps(steps, tools, SHORT_WAITS, &server(flag));
    (scratch, run)
}

fn notes_of<'r>(run: &'r Run, rule: &str) -> Vec<&'r Value> {
    let notes = run.report["notes"].as_array().unwrap();
    notes.iter().filter(|note| note["check"] == rule).collect()
}

#[apply(trial)]
fn a_tool_that_answers_late_is_slow_and_one_that_never_does_is_hung() {
    let arguments = format!("fuzz --seed 1 --cases 3 --tools render {SHORT_WAITS}");
    let slow = Scratch::new().run(&arguments, &server("lawful"));
    slow.expect_status(0).expect_passed("rpc-request-answered");
    assert_eq!(notes_of(&slow, "silent-timing").len(), 1);
    let hung = Scratch::new().run(&arguments, &server("faulty"));
    assert_eq!(hung.only_finding()["kind"], "hang");
}

/// `cause` is followed by calls that only let time pass.
fn expect_blamed(cause: &str, kind: &str) -> (Scratch, Run) {
    let steps = [
        vec![call("echo"), call(cause)],
        vec![call("echo"); 40],
        vec![json!({"close": true})],
    ]
    .concat();
    let (scratch, run) = play(&steps, &format!("{{echo,{cause}}}"), "faulty");
    let finding = run.only_finding();
    assert_eq!(
        [&finding["kind"], &finding["tool"]],
        [kind, cause],
        "{}",
        run.stdout
    );
    assert_eq!(reproducer(finding)["steps"].as_array().unwrap().len(), 2);
    assert!(
        kind == "protocol" || finding["tools"] == json!([cause]),
        "{finding}"
    );
    (scratch, run)
}

#[apply(trial)]
fn a_late_exit_is_blamed_on_its_cause() {
    let (_scratch, run) = expect_blamed("quit", "crash");
    assert!(run.only_finding().to_string().contains("--skip-tools quit"));
}

#[apply(trial)]
fn a_slow_exit_after_stdin_closes_is_no_crash() {
    let steps = [call("tidy"), json!({"close": true})];
    let run = Scratch::new().play_steps(&steps, "tidy", "--timeout 30s", &server("lawful"));
    run.expect_status(0).expect_passed("server-exits");
    assert!(run.report["stats"]["tools"]["tidy"]["succeeded"].as_u64() > Some(0));
}

#[apply(trial)]
fn a_late_wedge_is_blamed_on_its_cause() {
    expect_blamed("freeze", "hang");
}

#[apply(trial)]
fn output_that_is_flushed_late_is_blamed_on_its_cause() {
    expect_blamed("chat", "protocol");
}

#[apply(trial)]
fn a_foreign_trace_and_a_vendors_key_are_notes() {
    let (steps, tools) = (
        [call("tail"), call("styled"), call("java")],
        "{tail,styled,java}",
    );
    let (_scratch, lawful) = play(&steps, tools, "lawful");
    lawful.expect_status(0);
    for rule in ["stack-trace-leaked", "meta-key-format"] {
        assert_eq!(notes_of(&lawful, rule).len(), 1, "{rule}");
        let lists = &lawful.report["rules"];
        assert!(lists["noted"].as_array().unwrap().contains(&json!(rule)));
    }
    let (_scratch, faulty) = play(&steps, tools, "faulty");
    faulty
        .expect_words("A Python stack trace is sent after tool tail")
        .expect_words("A Java stack trace is sent after tool java")
        .expect_words("The _meta key \"no key\"");
}

#[apply(trial)]
fn what_several_tools_share_is_told_once() {
    let steps = ["parse", "look_up", "internal", "internal_too"].map(call);
    let (_scratch, run) = play(&steps, "{parse,look_up,internal*}", "faulty");
    let leaks = run.findings().iter().filter(|one| one["kind"] == "leak");
    assert_eq!(leaks.count(), 1, "{}", run.stdout);
    let [note] = notes_of(&run, "tool-failure-in-result")[..] else {
        panic!("{:#}", run.report["notes"]);
    };
    assert!(note["title"].as_str().unwrap().ends_with("1 more tool"));
}

#[apply(trial)]
fn an_exception_and_the_catch_all_that_sends_its_trace_are_two_findings() {
    let run = Scratch::new().run("fuzz --cases 3 --tools total", &server("faulty"));
    let [one, other] = run.findings() else {
        panic!("{}", run.stdout);
    };
    let mut kinds = [one, other].map(|finding| finding["kind"].as_str());
    kinds.sort();
    assert_eq!(kinds, [Some("exception"), Some("leak")]);
    assert_ne!(one["location"], other["location"]);
}

#[apply(trial)]
fn writing_to_a_client_that_has_gone_is_no_fault() {
    let mut server = specimen("--speaks 2025-11-25 --port {port} --with writing-late");
    // With `-S` no probe would see it.
    server[1] = "-B".into();
    let run = Scratch::new().run(
        &format!("fuzz --seed 1 --cases 2 --tools repeat {ON_WEB}"),
        &server,
    );
    run.expect_passed("exception-expected");
}

#[apply(trial)]
fn titles_are_true_of_their_evidence() {
    let nested = (0..40).fold(json!(0), |inner, _| json!([inner]));
    let as_task = json!({"request": "tools/call", "params": {"name": "internal", "arguments": {"text": "a"}, "task": {}}});
    let broken = json!({"call": "internal_too", "arguments": {"text": 7}});
    let steps = [json!({"message": nested}), as_task, broken];
    let (_scratch, run) = play(&steps, "{echo,internal*}", "faulty");
    assert_eq!(
        notes_of(&run, "silent-batch")[0]["title"],
        "The server ignored a batch"
    );
    let said = run.report["notes"].to_string() + &run.stdout;
    assert!(
        !said.contains("internal fails on valid") && !said.contains("Give a text"),
        "{said}"
    );
}

#[apply(trial)]
fn a_server_of_both_eras_may_be_held_to_the_stateless_one() {
    let scratch = Scratch::new();
    scratch.suggest("specimen/meta-required-keys");
    let arguments = format!("{PLAY_CORPUS} --protocol 2026-07-28");
    let run = scratch.run(&arguments, &specimen("--speaks 2025-11-25 2026-07-28"));
    assert!(run.findings().is_empty(), "{}", run.stdout);
    assert_eq!(run.report["revisions"], json!(["2026-07-28"]));
    assert_ne!(run.report["stats"]["requests"], 0);
}

#[apply(trial)]
fn a_subscription_may_be_ended_with_a_cancellation() {
    let listen = json!({"request": "subscriptions/listen", "params": {"notifications": {}}});
    let case =
        json!({"shakedown": 1, "protocol": "2026-07-28", "steps": [listen, {"pause_ms": 200}]});
    let scratch = Scratch::new();
    scratch.write("corpus/case.json", case.to_string());
    let server = specimen("--speaks 2026-07-28 --with utilities --with hanging-up");
    scratch
        .run(PLAY_CORPUS, &server)
        .expect_passed("cancel-by-server");
}

#[apply(trial)]
fn a_frame_that_we_hang_up_on_is_not_said_to_be_ignored() {
    for (revision, path) in [("2024-11-05", "sse"), ("2025-11-25", "mcp")] {
        let steps = json!([{"together": [{"raw": "{"}, {"close": true}]}, {"request": "ping"}]);
        let case = json!({"shakedown": 1, "protocol": revision, "steps": steps});
        let scratch = Scratch::new();
        scratch.write("corpus/case.json", case.to_string());
        let arguments = format!("{PLAY_CORPUS} --url http://127.0.0.1:{{port}}/{path}");
        let server = specimen(&format!("--speaks {revision} --port {{port}}"));
        let run = scratch.run(&arguments, &server);
        assert!(run.findings().is_empty(), "{}", run.stdout);
        assert!(notes_of(&run, "silent-malformed-json").is_empty(), "{path}");
    }
}

#[apply(trial)]
fn a_set_may_drop_what_is_repeated() {
    let source = "from mcp.server.mcpserver import MCPServer\nserver = MCPServer('sets')\n\
        @server.tool()\ndef size(items: set[str]) -> int:\n    return len(items)\nserver.run()\n";
    let scratch = Scratch::new();
    scratch.write("sets.py", source);
    let twice = json!({"call": "size", "arguments": {"items": ["a", "a"]}});
    let run = scratch.play_steps(
        &[twice],
        "size",
        "",
        &[needs::python_sdk(), "sets.py".into()],
    );
    assert_eq!(run.only_finding()["severity"], "low");
}

#[apply(trial)]
fn a_folder_that_only_another_tool_names_makes_no_path_an_escape() {
    needs::sandbox();
    let path = json!({"$join": [{"$canary": "folder"}, "/canary.txt"]});
    let copy = json!({"call": "copy", "arguments": {"text": path}});
    let script = in_repository("tests/servers/papers.py");
    let run = Scratch::new().play_steps(
        &[call("browse"), call("begin"), copy],
        "*",
        "--shrink-time 1ms",
        &[PYTHON.clone(), "-SB".into(), script],
    );
    let finding = run.only_finding();
    assert_eq!(
        [&finding["check"], &finding["severity"]],
        ["path-stays-inside", "low"]
    );
}

#[apply(trial)]
fn the_first_message_after_discovery_names_the_revision() {
    needs::sandbox();
    let scratch = Scratch::new();
    // For the canary, the session is opened before the case is played.
    let steps = [
        json!({"notify": "notifications/invented"}),
        json!({"call": "echo", "arguments": {"text": {"$canary": "folder"}}}),
    ];
    let case = json!({"shakedown": 1, "protocol": "2026-07-28", "steps": steps});
    scratch.write("case.json", case.to_string());
    let replay = "replay case.json --tools * --allow-write .";
    scratch
        .run(replay, &specimen("--log sent"))
        .expect_status(0);
    let sent = scratch.read("sent");
    let mut earlier = sent.lines().rev().skip_while(|it| !it.contains("invented"));
    let before = earlier.nth(1).unwrap();
    assert!(before.contains("tools/list"), "{sent}");
}
