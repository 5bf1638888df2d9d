//! `shakedown export`. Compilers and test runners start slowly, so more of their runs are in the quality suite.

use std::fs;

use serde_json::{Value, json};

use crate::common::cases::PLAY_CORPUS;
use crate::common::exports::*;
use crate::common::{Scratch, needs, specimen};

for_each_row!(
    [SCRIPT, PYTEST, NODE, RUST],
    tells_a_crash_and_overwrites_nothing
);
for_each_row!([SCRIPT], tells_a_crash_over_http);
for_each_row!([SCRIPT], tells_a_hang);
for_each_row!([SCRIPT], tells_each_kind_of_fault);
for_each_row!([NODE], leaves_a_crash_to_shakedown_if_asked);
for_each_row!([NODE], leaves_to_shakedown_what_it_cannot_see);

fn tells_a_crash_and_overwrites_nothing(form: &Form) {
    let (scratch, id) = expect_told_from_report("label", "", form, "the server ended");
    let again = scratch.run(&format!("export {id} -o {}", form.file), &[]);
    again.expect_status(2).expect_words("--force");
}

#[apply(trial)]
fn a_wrong_status_over_http_is_known_again() {
    let foreign =
        json!({"request": "ping", "http": {"headers": {"Origin": "http://other.invalid"}}});
    expect_told_over_http(foreign, &SCRIPT, "origin", "still sends");
}

#[apply(trial)]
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
        expect_rule_told(revision, rule, step, SCRIPT.file, "still sends");
    }
}

for_each_row!([SCRIPT, NODE, RUST], sends_what_a_replay_sends);

fn sends_what_a_replay_sends(form: &Form) {
    needs::sandbox();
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
    let mut replay = scratch.command("replay case.json --allow-write . --env KEY", &faulty);
    scratch
        .finish(replay.env("KEY", "open \"sesame\"").output().unwrap())
        .expect_status(1);
    let replayed = own_lines();
    assert!(replayed.len() > 7);
    let file = form.file;
    expect_telling(
        &scratch,
        "case.json --env KEY=hunter22",
        file,
        [&faulty, &specimen("")],
        "the server ended",
    );
    assert!(scratch.read(file).is_ascii() && !scratch.read(file).contains("hunter22"));
    assert_eq!(own_lines(), replayed);
}

#[apply(trial)]
fn what_a_program_cannot_see_is_refused_as_a_script() {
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
}

#[apply(trial)]
fn a_bug_report_holds_a_reproducer_that_plays_and_no_markup_of_the_server() {
    use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

    let (scratch, server) = (Scratch::new(), specimen("--break shouts"));
    scratch.know("faults/shouts");
    let run = scratch.run(PLAY_CORPUS, &server);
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

#[apply(trial)]
fn a_program_that_may_change_things_comes_with_a_warning() {
    let (scratch, server) = (Scratch::new(), specimen(""));
    scratch.fuzz("--cases 5", &server);
    for (step, warns) in [(json!({"call": "store"}), true), (divide(0), false)] {
        write_crash(&scratch, "server-exits", json!([step]));
        let run = scratch.run("export case.json", &server);
        let said = &run.expect_status(0).stderr;
        assert_eq!(said.contains("with no sandbox"), warns, "{said}");
    }
}

#[apply(trial)]
fn the_name_of_the_file_gives_its_language_or_an_error() {
    let (scratch, server) = (Scratch::new(), specimen(""));
    write_crash(&scratch, "server-exits", json!([divide(0)]));
    scratch
        .run("export case.json -o x.test.ts", &server)
        .expect_status(0);
    let text = scratch.read("x.test.ts");
    assert!(text.starts_with("// @ts-nocheck") && text.contains("node:test"));
    let run = scratch.run("export case.json -o x_test.go", &server);
    run.expect_status(2).expect_words("--format");
}

for_each_row!([SCRIPT, NODE, RUST], gives_the_server_its_variables);

fn gives_the_server_its_variables(form: &Form) {
    let scratch = Scratch::new();
    write_crash(&scratch, "server-exits", json!([divide(0)]));
    let check = r#"test "$MODE" = shop && test -n "$SHOP_TOKEN" && test -n "$KEY" && exec "$@""#;
    scratch.write("start", check);
    let started = |flags| [vec!["sh".into(), "start".into()], specimen(flags)].concat();
    let (faulty, fixed) = (started("--break server-exits"), started(""));
    let arguments = "case.json --env MODE=shop --secret SHOP_TOKEN --env KEY=hunter22";
    expect_telling(
        &scratch,
        arguments,
        form.file,
        [&faulty, &fixed],
        "the server ended",
    );
    let arguments = "case.json --env STORE=pg://me:q81mz07x@db/x";
    scratch
        .run(
            &format!("export {arguments} --force -o {}", form.file),
            &fixed,
        )
        .expect_words("set STORE");
    assert!(!scratch.read(form.file).contains("q81mz07x"));
    let mut command = program(&scratch, form.file);
    let run = scratch.finish(command.current_dir(scratch.path("")).output().unwrap());
    run.expect_words("set STORE, which the server needs");
}
