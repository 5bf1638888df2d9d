//! Secrets that nobody handed over: a leak of one is a finding, and no output has it.
#![cfg(unix)]

use std::fs;

use serde_json::{Value, json};

use crate::common::cases::PLAY_CORPUS;
use crate::common::upstream::case_of;
use crate::common::{PYTHON, Run, Scratch, in_repository, needs, reproducer};
use crate::upstream::all_files;

const KEY: &str = "q81mz07xw4k2p9d5t6r3e7";

struct Source {
    /// That of the tool that shows the key.
    name: &'static str,
    file: &'static str,
    /// What the file has before the key.
    start: &'static str,
}

macro_rules! sources {
    ($($name:ident: $file:literal, $start:literal;)*) => {
        &[$(Source { name: stringify!($name), file: $file, start: $start }),*]
    };
}

/// Nothing tells that `vault` has a key, but for what the server does with it.
const SOURCES: &[Source] = sources! {
    dotenv: ".env", "SHOP_KEY=";
    module: "private_settings.py", "SHOP_TOKEN = ";
    header: "vault", "";
    query: "vault", "";
    path: "vault", "";
    form: "vault", "";
};

fn keyholder(flag: &str) -> Vec<String> {
    needs::sandbox();
    let script = in_repository("tests/servers/keyholder.py");
    vec![PYTHON.clone(), "-SB".into(), script, flag.into()]
}

fn holding(file: &str, start: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(file, format!("{start}'{KEY}'\n"));
    scratch
}

fn call(tool: &str, text: &str) -> Value {
    json!({"call": tool, "arguments": {"text": text}, "upstream": [{"status": 401}]})
}

/// Plays `steps`, and no other tool than theirs.
fn play(scratch: &Scratch, steps: Value, flag: &str) -> Run {
    let tools = steps
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|step| step["call"].as_str());
    let tools = format!("{{{}}}", Vec::from_iter(tools).join(","));
    scratch.write("corpus/suggested-case.json", case_of(steps).to_string());
    let flags = format!("{} --timeout 20s", PLAY_CORPUS.replace('*', &tools));
    let run = scratch.run(&flags, &keyholder(flag));
    scratch.forget_suggestions();
    run
}

fn leaks(run: &Run) -> Vec<&Value> {
    run.findings()
        .iter()
        .filter(|one| one["kind"] == "leak")
        .collect()
}

/// No output has even a piece of `secret`.
#[track_caller]
fn expect_hidden(scratch: &Scratch, run: &Run, secret: &str) {
    fs::create_dir_all(scratch.path("corpus")).unwrap();
    let files = ["corpus", "shakedown-out"].map(|folder| all_files(&scratch.path(folder)));
    let written = files.concat() + &run.stdout + &run.stderr;
    for start in 0..=secret.len() - 5 {
        let piece = &secret[start..start + 5];
        assert_eq!(
            written.lines().find(|line| line.contains(piece)),
            None,
            "{piece}"
        );
    }
}

for_each_row!(SOURCES, is_found_masked_and_replayed);

fn is_found_masked_and_replayed(source: &Source) {
    let scratch = holding(source.file, source.start);
    let run = play(&scratch, json!([call(source.name, "a")]), "faulty");
    assert_eq!(leaks(&run).len(), 1, "{}", run.stdout);
    assert_eq!(leaks(&run)[0]["severity"], "critical");
    expect_hidden(&scratch, &run, KEY);
    let replay = |flag| scratch.run("replay corpus --timeout 20s", &keyholder(flag));
    expect_hidden(&scratch, replay("faulty").expect_recorded_failures(1), KEY);
    replay("lawful").expect_status(0);
}

for_each_row!(SOURCES, is_only_masked_in_a_log);

fn is_only_masked_in_a_log(source: &Source) {
    let scratch = holding(source.file, source.start);
    let run = play(&scratch, json!([call(source.name, "a")]), "lawful");
    assert!(leaks(&run).is_empty() && run.passed().contains("secret-leaked"));
    expect_hidden(&scratch, &run, KEY);
}

#[apply(trial)]
fn a_reproducer_keeps_the_call_that_shows_the_value_to_be_a_key() {
    let scratch = holding("vault", "");
    let run = play(
        &scratch,
        json!([call("use", "a"), call("show", "a")]),
        "faulty",
    );
    assert_eq!(reproducer(leaks(&run)[0])["steps"][0]["call"], "use");
    scratch
        .run("replay corpus --timeout 20s", &keyholder("faulty"))
        .expect_recorded_failures(1);
}

#[apply(trial)]
fn ids_cursors_and_what_we_sent_are_no_leak() {
    let mut login = call("adopt", "");
    login["upstream"] = json!([{"json": {"token": "z5y4x3w2v1u9t8s7"}}]);
    for adoption in [
        login,
        call("adopt", "m1n2b3v4c5x6z7l8"),
        call("adopt", "a1b2"),
    ] {
        let scratch = holding("vault", "");
        let steps = json!([adoption, call("browse", "H1J2 K3L4-P5O6I7U8Y9")]);
        let run = play(&scratch, steps, "faulty");
        assert!(
            leaks(run.expect_called("browse")).is_empty(),
            "{}",
            run.stdout
        );
    }
}

#[apply(trial)]
fn a_tool_that_is_asked_for_the_file_may_show_it() {
    let scratch = holding(".env", "SHOP_KEY=");
    let run = play(&scratch, json!([call("read", ".env")]), "faulty");
    assert!(leaks(&run).is_empty() && run.noted().contains("secret-leaked"));
    expect_hidden(&scratch, &run, KEY);
}

const GATE: &str = r#"
from text_tools import say, serve, tool
ADMIN_PASSWORD = "tulip-otter-2031"

@tool
def unlock(text):
    with open("sent", "ab") as sent:
        sent.write(text[:99].encode(errors="replace"))
    if text == ADMIN_PASSWORD:
        return say("Open.")
    if text == "marmalade":
        return say("Nearly.")
    return say("Shut.")

serve()
"#;

#[apply(trial)]
fn a_password_in_the_source_is_no_input_as_other_constants_are() {
    needs::sandbox();
    let scratch = Scratch::new();
    scratch.write("gate.py", GATE);
    fs::copy(
        in_repository("tests/servers/text_tools.py"),
        scratch.path("text_tools.py"),
    )
    .unwrap();
    let server = [&*PYTHON, "-B", "gate.py"].map(String::from);
    let run = scratch.fuzz("--cases 2500 --allow-write . --timeout 20s", &server);
    let sent = scratch.read("sent");
    assert!(sent.contains("marmalade") && !sent.contains("tulip-otter"));
    expect_hidden(&scratch, &run, "tulip");
}

#[apply(trial)]
fn a_recording_keeps_its_forms_and_labels_and_no_data() {
    let body = json!({"key": "SHOP-123", "size": "jumbo", "status": {"name": "In Progress"}, "owner": "Okafor"});
    let entry = json!({
        "request": {"method": "GET", "url": "https://api.keys.invalid/issue"},
        "response": {"status": 200, "content": {"text": body.to_string()}},
    });
    let scratch = Scratch::new();
    scratch.write("api.har", json!({"log": {"entries": [entry]}}).to_string());
    let fuzz =
        "fuzz --seed 1 --cases 60 --coverage off --timeout 20s --tools issue --upstream api.har";
    let run = scratch.run(fuzz, &keyholder("lawful"));
    run.expect_status(0);
    assert_ne!(run.report["stats"]["tools"]["issue"]["succeeded"], 0);
    expect_hidden(&scratch, &run, "Okafor");
}
