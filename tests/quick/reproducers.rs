//! Reproducers: the demo's corpus, the released format, and `replay` and `minimize`.

use crate::common::cases::PLAY_CORPUS;
use crate::common::{SHAKEDOWN, Scratch, in_repository, specimen};
use serde_json::{Value, json};

fn handwritten(steps: Value) -> String {
    json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps}).to_string()
}

#[apply(trial)]
fn the_corpus_of_the_repository_replays_on_the_demo_server() {
    let scratch = Scratch::new();
    let mut replay = scratch.command("replay --timeout 500ms --start-timeout 8s", &[]);
    let run = scratch.finish(
        replay
            .args([&in_repository("corpus"), "--", SHAKEDOWN, "demo-server"])
            .output()
            .unwrap(),
    );
    run.expect_status(1)
        .expect_words("8 reproducers: 8 failing");
    assert!(
        !run.stdout.contains("not the recorded failure"),
        "{}",
        run.stdout
    );
    // In the sandbox they are played on several servers at once.
    let headlines = run.stdout.lines().filter(|line| line.starts_with("FAILS"));
    assert!(
        headlines.clone().count() == 8 && headlines.is_sorted(),
        "{}",
        run.stdout
    );
}

#[apply(trial)]
fn format_1_sends_the_bytes_that_it_always_has() {
    let scratch = Scratch::new();
    scratch.write(
        "case.json",
        std::fs::read(in_repository("tests/golden/reproducer-v1.json")).unwrap(),
    );
    let flags = "replay case.json --tools * --allow-write . --env KEY=value";
    let run = scratch.run(flags, &specimen("--log sent --break server-exits"));
    assert!(
        !run.expect_status(1)
            .stdout
            .contains("not the recorded failure")
    );
    let sent = std::fs::read(scratch.path("sent"))
        .unwrap()
        .escape_ascii()
        .to_string()
        .replace("\\\"", "\"");
    let padding = "a".repeat(16);
    for frame in [
        r#""id":"second","method":"resources/list","params":{"cursor":"two"}}"#,
        r#""params":{"requestId":1e999}}\n[[[]],{"a":0},[0,0]]\na\xffbbb\n"#,
        &format!(
            r#""id":1,"method":"ping","params":{{"_meta":{{"shakedown/padding":"{padding}"}}}}}}\n{{"jsonrpc":"2.0","id":2"#
        ),
        r#""arguments":{"words":"key value"}"#,
        r#""arguments":{"$env":"KEY"}"#,
    ] {
        assert!(sent.contains(frame), "{frame} is not in {sent}");
    }
    scratch.run(flags, &specimen("")).expect_status(0);
}

#[apply(trial)]
fn replay_fails_for_the_recorded_failure_or_a_crash_and_only_prints_the_rest() {
    let scratch = Scratch::new();
    scratch.suggest("specimen/tool-output-conforms");
    scratch
        .run(PLAY_CORPUS, &specimen("--break tool-output-conforms"))
        .only_finding();
    scratch.forget_suggestions();
    let replay = |server| scratch.run("replay corpus", &specimen(server));
    replay("--break tool-output-conforms").expect_status(1);
    replay("").expect_status(0).expect_words("passes");
    replay("--break server-exits")
        .expect_status(1)
        .expect_words("not the recorded failure");
    replay("--break stack-trace-leaked")
        .expect_status(0)
        .expect_words("also seen: A Python stack trace");
}

#[apply(trial)]
fn a_file_as_editors_save_it_reads_like_a_clean_one() {
    let scratch = Scratch::new();
    let text = "\u{feff}// By hand.\r\n{\"shakedown\": 1, \"protocol\": \"2026-07-28\",\r\n\
        \"steps\": [{\"call\": \"divide\", \"arguments\": {\"a\": 1, \"b\": 0}},],}\r\n";
    scratch.write("corpus/utf8.json", text);
    scratch.write(
        "corpus/utf16.json",
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    scratch
        .run("replay corpus", &specimen("--break server-exits"))
        .expect_status(1)
        .expect_words("2 failing");
}

#[apply(trial)]
fn a_broken_file_is_refused_with_its_cause() {
    let scratch = Scratch::new();
    for (content, words) in [
        ("{\n\"shakedown\": 1 \"steps\"".to_owned(), "case.json:2:"),
        (r#"{"name": "package"}"#.to_owned(), "not a reproducer"),
        (r#"{"shakedown": 4}"#.to_owned(), "needs a newer Shakedown"),
        (
            handwritten(json!([{"request": "ping"}, {"cal": "x"}])),
            "step 2: unknown field `cal`",
        ),
        (
            handwritten(json!([])).replace("2025-11-25", "2025"),
            "use one of 2024-11-05",
        ),
    ] {
        scratch.write("case.json", content);
        scratch
            .run("replay case.json", &specimen(""))
            .expect_status(2)
            .expect_words(words);
    }
}

#[apply(trial)]
fn replay_calls_no_tool_that_fuzzing_would_not() {
    let scratch = Scratch::new();
    scratch.write(
        "case.json",
        handwritten(json!([{"call": "store", "arguments": {"slot": 1}}])),
    );
    scratch
        .run("replay case.json --no-sandbox", &specimen("--log sent"))
        .expect_status(2)
        .expect_words("not marked read-only");
    assert!(!scratch.read("sent").contains("tools/call"));
}

#[apply(trial)]
fn minimize_shrinks_a_handwritten_case_and_keeps_the_original() {
    let scratch = Scratch::new();
    let original = handwritten(json!([
        {"list": "tools/list"},
        {"together": [{"call": "count"}, {"call": "divide", "arguments": {"a": 8, "b": 0}, "id": "mine", "pad_to": 900}]},
    ]));
    scratch.write("case.json", &original);
    scratch
        .run("minimize case.json", &specimen(""))
        .expect_status(2)
        .expect_words("nothing to shrink");
    scratch
        .run("minimize case.json", &specimen("--break server-exits"))
        .expect_status(0);
    let small: Value = scratch.read("case.json").parse().unwrap();
    assert_eq!(
        small["steps"],
        json!([{"call": "divide", "arguments": {"a": 0, "b": 0}}])
    );
    assert_eq!(
        (&small["finding"]["kind"], scratch.read("case.json.orig")),
        (&json!("crash"), original)
    );
}

#[apply(trial)]
fn a_crash_keeps_its_trace_when_the_end_shows_only_a_step_later() {
    let scratch = Scratch::new();
    let cancel = json!({"requestId": {"$id-of": "doomed"}});
    let steps = json!([
        {"call": "store", "arguments": {"slot": 7}},
        {"together": [
            {"call": "count", "arguments": {}, "as": "doomed"},
            {"pause_ms": 300},
            {"notify": "notifications/cancelled", "params": cancel},
        ]},
        {"request": "ping"},
    ]);
    scratch.write("case.json", handwritten(steps));
    let mut server = ["sh", "-c", r#""$@"; sleep 1"#, "sh"]
        .map(String::from)
        .to_vec();
    server.extend(specimen("--break remembers"));
    let run = scratch.run("replay case.json --tools *", &server);
    run.expect_status(1)
        .expect_words("ends on ping: OverflowError");
}
