//! The stand-in for APIs: whom it answers, what it keeps to itself, and the faults that it shows.
#![cfg(unix)]

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::common::cases::PLAY_CORPUS;
use crate::common::upstream::{
    TOKEN, WAITS, Wait, case_of, courier, expect_clients_to_be_answered,
};
use crate::common::{Run, Scratch, in_repository, needs, reproducer};

pub struct Misuse {
    /// That of its tool.
    pub name: &'static str,
    pub rule: &'static str,
    kind: &'static str,
}

macro_rules! misuses {
    ($($name:ident: $rule:literal, $kind:literal;)*) => {
        &[$(Misuse { name: stringify!($name), rule: $rule, kind: $kind }),*]
    };
}

pub const MISUSES: &[Misuse] = misuses! {
    parcel: "upstream-request-intact", "escape";
    search: "upstream-request-intact", "escape";
    trace: "upstream-request-intact", "escape";
    label: "upstream-secret-kept", "leak";
    peek: "upstream-read-only", "contract";
};

fn search(scratch: &Scratch, tool: &str, flags: &str, server: &str) -> Run {
    let budget = format!("fuzz --seed 1 --cases 100 --coverage off --timeout 20s --tools {tool}");
    scratch.run(
        &format!("{budget} --env COURIER_TOKEN={TOKEN} {flags}"),
        &courier(server),
    )
}

fn play(steps: Value, flags: &str) -> (Scratch, Run) {
    let scratch = Scratch::new();
    let tool = steps[0]["call"].as_str().unwrap().to_owned();
    scratch.write("corpus/case.json", case_of(steps).to_string());
    let play = format!("{} {flags}", PLAY_CORPUS.replace('*', &tool));
    let run = scratch.run(&play, &courier("faulty"));
    (scratch, run)
}

pub fn all_files(folder: &std::path::Path) -> String {
    let text = |entry: fs::DirEntry| match entry.path() {
        inner if inner.is_dir() => all_files(&inner),
        file => String::from_utf8_lossy(&fs::read(file).unwrap()).into(),
    };
    fs::read_dir(folder).unwrap().flatten().map(text).collect()
}

for_each_row!(MISUSES, is_found_and_replays_with_no_flag);

fn is_found_and_replays_with_no_flag(misuse: &Misuse) {
    let scratch = Scratch::new();
    let run = search(&scratch, misuse.name, "", "faulty");
    let finding = run.only_finding();
    assert_eq!(
        ["check", "kind", "origin", "tool"].map(|field| &finding[field]),
        [misuse.rule, misuse.kind, "own", misuse.name]
    );
    assert!(
        finding["evidence"]
            .as_str()
            .unwrap()
            .contains("\nupstream: ")
    );
    assert!(!all_files(&scratch.path("")).contains(TOKEN));
    let replay = format!("replay corpus --timeout 20s --env COURIER_TOKEN={TOKEN}");
    scratch
        .run(&replay, &courier("faulty"))
        .expect_recorded_failures(1);
    scratch.run(&replay, &courier("lawful")).expect_status(0);
}

for_each_row!(MISUSES, is_quiet);

fn is_quiet(misuse: &Misuse) {
    let run = search(&Scratch::new(), misuse.name, "", "lawful");
    assert_eq!(run.findings(), &[] as &[Value]);
    let rules = &run.report["rules"];
    let held = [&rules["passed"], &rules["partly_tested"]].map(Value::to_string);
    assert!(held.concat().contains(misuse.rule), "{rules}");
}

#[apply(trial)]
fn a_description_gives_successes_and_a_shrunk_answer_keeps_to_it() {
    let (scratch, file) = (Scratch::new(), in_repository("tests/fixtures/courier.yaml"));
    let run = search(&scratch, "weight", &format!("--upstream {file}"), "faulty");
    let saved = reproducer(run.only_finding());
    let answer = json!({"to": "GET /v1/scale", "status": 200, "json": {"grams": null}});
    assert_eq!(
        (&saved["shakedown"], &saved["steps"][0]["upstream"]),
        (&json!(2), &json!([answer]))
    );
    let tool = &run.report["stats"]["tools"]["weight"];
    assert_eq!(
        tool["upstream"],
        json!(["GET https://api.courier.invalid/v1/scale"])
    );
    assert_ne!(tool["succeeded"], 0);

    let id = run.only_finding()["id"].as_str().unwrap();
    let export = scratch.run(&format!("export {id} --format pytest"), &courier("faulty"));
    export.expect_words("stand-in");
    let replay = scratch.run("replay corpus --upstream off", &courier("faulty"));
    replay.expect_status(2).expect_words("stand-in");
    let mended = search(
        &Scratch::new(),
        "weight",
        &format!("--upstream {file}"),
        "lawful",
    );
    mended.expect_status(0);
}

#[apply(trial)]
fn an_endpoint_whose_answer_is_kept_gets_its_failures_on_a_fresh_server() {
    let file = in_repository("tests/fixtures/courier.yaml");
    let budget = "fuzz --seed 1 --cases 300 --coverage off --timeout 20s --tools signed";
    let fuzz = format!("{budget} --env COURIER_TOKEN={TOKEN} --upstream {file}");
    let scratch = Scratch::new();
    let run = scratch.run(&fuzz, &courier("faulty"));
    assert_eq!(run.only_finding()["kind"], "leak");
    let answer = &reproducer(run.only_finding())["steps"][0]["upstream"][0];
    assert_eq!(
        (&answer["to"], &answer["status"]),
        (&json!("POST /v1/session"), &json!(401))
    );
}

#[apply(trial)]
fn a_tool_that_keeps_a_learned_answer_has_it_in_its_working_call() {
    let run = search(&Scratch::new(), "remember", "", "lawful");
    let call = &run.expect_status(0).report["stats"]["tools"]["remember"]["working_call"];
    let answer = &call["steps"][0]["upstream"][0];
    assert_eq!(
        (&answer["to"], &answer["invented"]),
        (&json!("POST /v1/session"), &json!(true))
    );
}

#[apply(trial)]
fn answers_that_were_not_tried_are_missing_evidence() {
    let fuzz = "fuzz --seed 1 --cases 15 --coverage off --timeout 20s --tools peek";
    let run = Scratch::new().run(fuzz, &courier("lawful"));
    let gaps = run.report["missing_evidence"].to_string();
    assert!(
        gaps.contains("every kind of answer from its APIs"),
        "{gaps}"
    );
}

#[apply(trial)]
fn a_stored_answer_still_shows_its_fault() {
    let golden = in_repository("tests/golden/upstream/weight.json");
    let run = Scratch::new().run(
        &format!("replay {golden} --timeout 20s"),
        &courier("faulty"),
    );
    run.expect_recorded_failures(1);
}

#[apply(trial)]
fn a_guess_that_a_tool_trips_over_is_no_finding() {
    // With no probe to show what it reads, it meets a KeyError on every guess.
    let run = search(&Scratch::new(), "weight", "", "faulty");
    assert_eq!(run.findings(), &[] as &[Value]);
    assert_eq!(run.report["basis"]["tools_working"], 0);
    run.expect_status(2);
}

#[apply(trial)]
fn with_no_sandbox_a_request_still_goes_to_the_stand_in() {
    let mut server = courier("faulty");
    // The probe redirects a client that heeds no proxy variable.
    server[1] = "-B".into();
    let fuzz = "fuzz --seed 1 --cases 60 --coverage off --timeout 20s --no-sandbox";
    let run = Scratch::new().run(fuzz, &server);
    assert_eq!(run.only_finding()["check"], "upstream-read-only");
    let endpoints = &run.report["stats"]["tools"]["peek"]["upstream"];
    assert_eq!(
        endpoints,
        &json!(["DELETE https://api.courier.invalid/v1/inbox"])
    );
}

#[apply(trial)]
fn a_server_beyond_the_stand_in_has_no_tool_called_unless_it_may_use_the_network() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(&*crate::common::PYTHON, scratch.path("docker")).unwrap();
    let server = [
        "./docker".into(),
        "-SB".into(),
        in_repository("tests/servers/crowd.py"),
    ];
    let fuzz = "fuzz --seed 1 --cases 20 --coverage off --no-sandbox --tools works";
    let held_back = scratch.run(fuzz, &server);
    held_back.expect_status(2).expect_words("give --allow-net");
    assert!(held_back.report["stats"]["tools"]["works"]["calls"].as_u64() < Some(1));
    scratch
        .run(&format!("{fuzz} --allow-net"), &server)
        .expect_called("works");
}

#[apply(trial)]
fn a_recording_gives_its_responses_and_none_of_its_credentials() {
    let (scratch, secrets) = (
        Scratch::new(),
        ["k3x9w1m7p2z8", "c7v2b8n4m1q6", "t5r1e9w3q7y2"],
    );
    let body =
        json!({"grams": null, "owner": format!("key {}", secrets[0]), "accessToken": secrets[2]});
    let entry = json!({
        "request": {"method": "GET", "url": "https://api.courier.invalid/v1/scale",
            "headers": [{"name": "X-Api-Key", "value": secrets[0]}]},
        "response": {"status": 200, "headers": [{"name": "Set-Cookie", "value": format!("id={}", secrets[1])}],
            "content": {"text": body.to_string()}},
    });
    let recording = Scratch::new();
    let file = recording.write(
        "api.har",
        format!("\u{feff}{}", json!({"log": {"entries": [entry]}})),
    );
    let run = search(
        &scratch,
        "weight",
        &format!("--upstream {}", file.display()),
        "faulty",
    );
    let answer = &reproducer(run.only_finding())["steps"][0]["upstream"][0];
    let kept = answer["json"].to_string();
    assert!(
        kept.len() == body.to_string().len() && kept.contains(r#""grams":null"#),
        "{kept}"
    );
    let written = all_files(&scratch.path("")) + &run.stdout;
    assert!(secrets.iter().all(|secret| !written.contains(secret)));
}

#[apply(trial)]
fn a_broken_description_is_refused_with_its_place() {
    let dangling = r##"{"openapi": "3.1.0", "paths": {"/a": {"get": {"responses": {"200": {"$ref": "#/b"}}}}}}"##;
    for (name, text, words) in [
        ("api.yaml", "openapi: 3.0.3\npaths: [\n  a: {", "line 4"),
        ("api.json", "{\n\"openapi\" 3}", "api.json:2:"),
        (
            "api.json",
            dangling,
            "at /paths/~1a/get/responses/200, $ref names #/b",
        ),
        (
            "api.yaml",
            "openapi: 3.0.3\npaths:\n  /a:\n    get: 5",
            "/paths/~1a/get must be an object",
        ),
        ("api.yaml", "swagger: '2.0'", "convert it to OpenAPI 3"),
        (
            "api.har",
            r#"{"log": {"entries": [{}]}}"#,
            "/log/entries/0/request",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.write(name, text);
        let run = scratch.run(&format!("fuzz --upstream {name}"), &["true".into()]);
        run.expect_status(2).expect_words(words);
    }
}

#[apply(trial)]
fn nothing_is_forwarded_and_the_key_is_in_no_file() {
    let outside = TcpListener::bind("127.0.0.1:0").unwrap();
    outside.set_nonblocking(true).unwrap();
    let port = outside.local_addr().unwrap().port().to_string();
    let call =
        json!({"call": "strangers", "arguments": {"text": port}, "upstream": [{"json": {}}]});
    let (scratch, temporary) = (Scratch::new(), Scratch::new());
    scratch.write("corpus/case.json", case_of(json!([call])).to_string());
    let play = format!("{} --timeout 20s", PLAY_CORPUS.replace('*', "peek"));
    let mut command = scratch.command(&format!("{play} --tools strangers"), &courier("lawful"));
    let run = scratch.finish(command.env("TMPDIR", temporary.path("")).output().unwrap());
    assert!(outside.accept().is_err());
    let gaps = run.report["missing_evidence"].to_string();
    for words in [
        "db.courier.invalid:5432 was not tested: it speaks no HTTP",
        "198.51.100.1:443 was not tested: the stand-in answers for names only",
        "pinned.courier.invalid:443 was not tested: its client did not accept",
    ] {
        assert!(gaps.contains(words), "{gaps}");
    }
    assert!(!all_files(&scratch.path("")).contains("PRIVATE KEY"));
    assert_eq!(all_files(&temporary.path("")), "");

    let list = "import os, sys; ours = os.path.dirname(os.environ['SSL_CERT_FILE'])\n\
        texts = [open(f'{ours}/{name}', errors='ignore').read() for name in os.listdir(ours) if '.' in name]\n\
        sys.exit(str([sum(f'BEGIN {kind}' in text for text in texts) for kind in ('CERT', 'PRIV')]))";
    let inside = Scratch::new().run(
        "fuzz",
        &[crate::common::PYTHON.clone(), "-c".into(), list.into()],
    );
    inside.expect_words("[1, 0]");
}

#[apply(trial)]
fn waiting_on_an_api_is_no_hang() {
    let call =
        |tool, answer| json!([{"call": tool, "arguments": {"text": "a"}, "upstream": [answer]}]);
    for (steps, note) in [
        (
            call("wait", json!({"fault": "silent"})),
            "upstream-times-out",
        ),
        (
            call("insist", json!({"status": 503, "json": {}})),
            "upstream-retries-end",
        ),
        (
            call("rest", json!({"status": 429, "json": {}})),
            "upstream-retries-end",
        ),
        (
            call("poll", json!({"json": {"status": "pending"}})),
            "upstream-retries-end",
        ),
    ] {
        let (_scratch, run) = play(steps, "--timeout 1s --start-timeout 4s");
        assert_eq!(run.findings(), &[] as &[Value]);
        assert!(
            run.report["notes"].to_string().contains(note),
            "{}",
            run.stdout
        );
    }
}

#[apply(trial)]
fn polling_a_job_that_has_failed_is_a_hang() {
    let steps = json!([{"call": "poll", "arguments": {"text": "a"}, "upstream": [{"json": {"status": "failed"}}]}]);
    let scratch = Scratch::new();
    scratch.write("case.json", case_of(steps).to_string());
    let replay = "replay case.json --timeout 1s --start-timeout 4s";
    scratch
        .run(replay, &courier("faulty"))
        .expect_status(1)
        .expect_words("tool poll");
}

#[apply(trial)]
fn a_long_pause_before_the_next_try_is_no_hang() {
    let steps = json!([{"call": "linger", "arguments": {"text": "a"}, "upstream": [{"status": 500, "json": {}}]}]);
    let (_scratch, run) = play(steps, "--timeout 1s");
    assert_eq!(run.findings(), &[] as &[Value]);
    let [notes, gaps] = ["notes", "missing_evidence"].map(|part| run.report[part].to_string());
    assert!(notes.contains("tool linger took longer"), "{notes}");
    assert!(!gaps.contains("never on a fresh server"), "{gaps}");
}

for_each_row!(WAITS, has_no_end_until_it_is_mended);

fn has_no_end_until_it_is_mended(wait: &Wait) {
    let golden = in_repository(&format!("tests/golden/upstream/{}.json", wait.name));
    let (scratch, replay) = (
        Scratch::new(),
        format!("replay {golden} --timeout 1s --start-timeout 4s"),
    );
    assert!(fs::read_to_string(&golden).unwrap().contains(wait.rule));
    scratch
        .run(&replay, &courier("faulty"))
        .expect_recorded_failures(1);
    scratch.run(&replay, &courier("lawful")).expect_status(0);
}

#[apply(trial)]
fn a_wait_that_the_caller_asked_for_is_no_fault() {
    let mut case = Scratch::new().json(&in_repository("tests/golden/upstream/insist.json"));
    case["steps"][0]["arguments"]["maxRetries"] = json!(1000);
    let scratch = Scratch::new();
    scratch.write("case.json", case.to_string());
    let replay = "replay case.json --timeout 1s --start-timeout 4s";
    scratch.run(replay, &courier("faulty")).expect_status(0);
}

#[apply(trial)]
fn a_tool_that_backs_off_from_a_refusal_gets_its_answers() {
    let (scratch, file) = (Scratch::new(), in_repository("tests/fixtures/courier.yaml"));
    let flags = "--time 8m --jobs 1 --coverage off --timeout 1s --tools reweigh";
    let _started = scratch.start(
        &format!("fuzz {flags} --upstream {file}"),
        &courier("faulty"),
    );
    let saved = scratch.first_saved("exception");
    assert!(
        saved["steps"].to_string().contains(r#""grams":null"#),
        "{saved}"
    );
}

#[apply(trial)]
fn the_common_python_clients_are_answered() {
    needs::sandbox();
    let server = [
        needs::python_sdk(),
        "-B".into(),
        in_repository("tests/servers/callers/callers.py"),
    ];
    expect_clients_to_be_answered(
        &Scratch::new(),
        &server,
        &["with_httpx", "with_requests", "with_aiohttp"],
    );
}

fn node_callers(scratch: &Scratch) -> [String; 2] {
    needs::sandbox();
    std::os::unix::fs::symlink(needs::node_sdk(), scratch.path("node_modules")).unwrap();
    scratch.write(
        "callers.mjs",
        fs::read(in_repository("tests/servers/callers/callers.mjs")).unwrap(),
    );
    ["node".into(), "callers.mjs".into()]
}

#[apply(trial)]
fn the_common_node_clients_are_answered() {
    let scratch = Scratch::new();
    let server = node_callers(&scratch);
    expect_clients_to_be_answered(&scratch, &server, &["with_fetch", "with_axios"]);
}

#[apply(trial)]
fn a_request_of_a_cancelled_call_is_not_listed_under_the_next_tool() {
    let call = |tool, answer| json!({"call": tool, "arguments": {"url": "http://a.invalid/"}, "upstream": [answer]});
    let location = json!({"location": "http://b.invalid/later"});
    let redirect = json!({"status": 302, "headers": location, "delay_ms": 1000});
    let mut cancelled = call("with_fetch", redirect);
    cancelled["id"] = json!("left");
    let cancel = json!({"notify": "notifications/cancelled", "params": {"requestId": "left"}});
    let steps = json!([
        call("with_fetch", json!({"text": "a"})),
        {"together": [cancelled, {"pause_ms": 300}, cancel]},
        call("with_axios", json!({"text": "a", "delay_ms": 2000})),
    ]);
    let scratch = Scratch::new();
    scratch.write("corpus/case.json", case_of(steps).to_string());
    let play = format!("{PLAY_CORPUS} --timeout 20s");
    let run = scratch.run(&play, &node_callers(&scratch));
    assert_eq!(
        run.report["stats"]["tools"]["with_axios"]["upstream"],
        json!(["GET a URL that an argument names"])
    );
}
