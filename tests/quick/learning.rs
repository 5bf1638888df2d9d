//! Good answers are learned from the server, and a fault behind one counts only if something vouches for it.
#![cfg(unix)]

use std::fs;

use serde_json::{Value, json};

use crate::common::{PYTHON, Run, Scratch, in_repository, needs, reproducer};

pub const STRICT_READER: &str = "upstream-answer-accepted";
const FUZZ: &str = "fuzz --seed 1 --protocol 2025-11-25 --max-frame 128KiB --timeout 20s";
const LEARNED: &str = "corpus/apis/learned.json";

fn in_python(flags: &str) -> Vec<String> {
    needs::sandbox();
    let script = in_repository("tests/servers/readers.py");
    let flags = flags.split(' ').map(String::from);
    [PYTHON.clone(), "-B".into(), script]
        .into_iter()
        .chain(flags)
        .collect()
}

fn in_typescript(scratch: &Scratch, flag: &str) -> Vec<String> {
    needs::sandbox();
    std::os::unix::fs::symlink(needs::node_sdk(), scratch.path("node_modules")).unwrap();
    scratch.write("package.json", r#"{"type": "module"}"#);
    let source = fs::read(in_repository("tests/servers/typed/readers.ts"));
    scratch.write("readers.ts", source.unwrap());
    Vec::from(["node", "--import", "tsx", "readers.ts", flag].map(String::from))
}

fn search(scratch: &Scratch, tools: &str, flags: &str, server: &[String]) -> Run {
    let flags = format!("--cases 300 --tools {tools} {flags}");
    scratch.run(&format!("{FUZZ} {flags}"), server)
}

fn of_tools(run: &Run) -> Vec<&Value> {
    let all = run.findings().iter();
    all.filter(|finding| !finding["tool"].is_null()).collect()
}

#[track_caller]
fn only_of_tools(run: &Run) -> &Value {
    assert_eq!(of_tools(run).len(), 1, "{}", run.stdout);
    of_tools(run)[0]
}

#[track_caller]
fn expect_working_and_quiet(run: &Run, count: u64) {
    let basis = &run.report["basis"];
    let counts = [&basis["tools_working"], &basis["tools_on_learned_answers"]];
    assert_eq!(counts, [count; 2], "{}", run.stdout);
    assert_eq!(of_tools(run), [] as [&Value; 0]);
}

fn schema_in<'d>(document: &'d Value, path: &str) -> &'d Value {
    &document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
}

#[apply(trial)]
fn what_python_reads_is_learned_and_kept_for_the_next_run() {
    let (scratch, server) = (Scratch::new(), in_python("lawful"));
    expect_working_and_quiet(&search(&scratch, "{total,count}", "", &server), 2);
    let document = scratch.json(LEARNED);
    let order = &schema_in(&document, "/order")["properties"]["order"];
    assert_eq!(order["x-learned-from"], "reading", "{document:#}");
    assert!(order["properties"]["state"].to_string().contains("packed"));

    // With no probe, nothing else could tell it the state.
    let blind = "--coverage off";
    expect_working_and_quiet(&search(&scratch, "total", blind, &server), 1);
    assert_eq!(
        schema_in(&scratch.json(LEARNED), "/order"),
        schema_in(&document, "/order")
    );
    let unaided = search(&Scratch::new(), "total", blind, &server);
    assert_eq!(unaided.report["basis"]["tools_working"], 0);
    assert_eq!(of_tools(&unaided), [] as [&Value; 0]);

    let vouched = format!("{blind} --upstream {}", scratch.path(LEARNED).display());
    let basis = &search(&Scratch::new(), "total", &vouched, &server).report["basis"];
    assert_eq!(
        [&basis["tools_working"], &basis["tools_on_learned_answers"]],
        [1, 0]
    );
}

#[apply(trial)]
fn a_stored_document_still_opens_and_a_newer_one_is_refused() {
    let (scratch, server) = (Scratch::new(), in_python("lawful"));
    let golden = fs::read_to_string(in_repository("tests/golden/learned-v1.json")).unwrap();
    scratch.write(LEARNED, &golden);
    expect_working_and_quiet(&search(&scratch, "total", "--coverage off", &server), 1);
    let newer = golden.replace(r#""x-shakedown": 1"#, r#""x-shakedown": 2"#);
    scratch.write(LEARNED, &newer);
    let refused = search(&scratch, "total", "", &server);
    refused
        .expect_status(2)
        .expect_words("needs a newer Shakedown");
    assert_eq!(scratch.read(LEARNED), newer);
}

#[apply(trial)]
fn a_complaint_teaches_with_no_probe() {
    let run = search(
        &Scratch::new(),
        "decode",
        "--coverage off",
        &in_python("lawful"),
    );
    expect_working_and_quiet(&run, 1);
}

#[apply(trial)]
fn an_installed_description_is_the_first_guess() {
    let scratch = Scratch::new();
    for name in ["readers.py", "text_tools.py"] {
        scratch.write(
            name,
            fs::read(in_repository(&format!("tests/servers/{name}"))).unwrap(),
        );
    }
    let schema = json!({"type": "array", "items": {"type": "object", "required": ["gate"], "properties": {"gate": {"type": "integer"}}}});
    let response = json!({"200": {"content": {"application/json": {"schema": schema}}}});
    let document =
        json!({"openapi": "3.1.0", "paths": {"/docks": {"get": {"responses": response}}}});
    scratch.write("spec/openapi.json", document.to_string());
    let mut server = in_python("lawful");
    server[2] = "readers.py".into();
    expect_working_and_quiet(&search(&scratch, "decode", "", &server), 1);
    let gate = &schema_in(&scratch.json(LEARNED), "/docks")["items"]["properties"]["gate"].clone();
    assert_eq!(gate["x-learned-from"], "installed-description");
}

#[apply(trial)]
fn an_empty_list_is_low_and_says_what_it_assumes() {
    let run = search(&Scratch::new(), "oldest", "", &in_python("faulty"));
    let finding = only_of_tools(&run);
    assert_eq!(
        [&finding["kind"], &finding["severity"]],
        ["exception", "low"]
    );
    let evidence = finding["evidence"].as_str().unwrap();
    assert!(
        evidence.contains("assumes: body.crates can be an empty list"),
        "{evidence}"
    );
    expect_working_and_quiet(
        &search(&Scratch::new(), "oldest", "", &in_python("lawful")),
        1,
    );
}

#[apply(trial)]
fn a_member_is_left_out_only_if_another_tool_does_without_it() {
    let both = format!("{FUZZ} --cases 600 --tools {{carrier,plate}}");
    let run = Scratch::new().run(&both, &in_python("faulty"));
    let finding = only_of_tools(&run);
    assert_eq!([&finding["tool"], &finding["severity"]], ["plate", "low"]);
    assert!(
        finding["evidence"]
            .to_string()
            .contains("body.van can be absent")
    );
    expect_working_and_quiet(
        &search(&Scratch::new(), "plate", "", &in_python("faulty")),
        1,
    );
}

#[apply(trial)]
fn what_a_python_type_allows_counts_as_usual() {
    let scratch = Scratch::new();
    let run = search(&scratch, "greet", "", &in_python("faulty"));
    let finding = only_of_tools(&run);
    assert_eq!(
        [&finding["kind"], &finding["severity"]],
        ["exception", "medium"]
    );
    let saved = reproducer(finding);
    let answer = &saved["steps"][0]["upstream"][0];
    assert_eq!(
        (&saved["shakedown"], &answer["learned"]),
        (&json!(3), &json!("declared"))
    );
    assert!(
        answer["json"].to_string().contains(r#""nickname":null"#),
        "{answer}"
    );
    expect_working_and_quiet(
        &search(&Scratch::new(), "greet", "", &in_python("lawful")),
        1,
    );
}

#[apply(trial)]
fn a_stored_learned_answer_still_shows_its_fault() {
    let replay = format!(
        "replay {} --timeout 20s",
        in_repository("tests/golden/reproducer-v3.json")
    );
    Scratch::new()
        .run(&replay, &in_python("faulty"))
        .expect_recorded_failures(1);
    Scratch::new()
        .run(&replay, &in_python("lawful"))
        .expect_status(0);
}

#[apply(trial)]
fn a_server_that_needs_its_api_to_start_gets_an_answer() {
    let run = search(
        &Scratch::new(),
        "decode",
        "--coverage off",
        &in_python("lawful signs-in"),
    );
    expect_working_and_quiet(&run, 1);
    let gaps = run.report["missing_evidence"].to_string();
    assert!(gaps.contains("came up only on a made-up answer"), "{gaps}");
}

#[apply(trial)]
fn reads_and_types_of_typescript_are_learned() {
    let scratch = Scratch::new();
    let run = search(
        &scratch,
        "{total,town,weight}",
        "",
        &in_typescript(&scratch, "lawful"),
    );
    expect_working_and_quiet(&run, 3);
    let document = scratch.json(LEARNED);
    for (path, member) in [("/v1/sender", "address"), ("/v1/scale", "grams")] {
        let part = &schema_in(&document, path)["properties"][member];
        assert_eq!(part["x-learned-from"], "declared-type", "{document:#}");
    }
}

#[apply(trial)]
fn a_member_that_an_interface_makes_optional_is_left_out() {
    let scratch = Scratch::new();
    let run = search(&scratch, "town", "", &in_typescript(&scratch, "faulty"));
    let finding = only_of_tools(&run);
    assert_eq!(
        [&finding["kind"], &finding["severity"]],
        ["exception", "medium"]
    );
    assert!(
        finding["location"]["file"]
            .as_str()
            .unwrap()
            .ends_with("readers.ts")
    );
}

#[apply(trial)]
fn a_validator_has_to_take_what_the_description_allows() {
    let flags = format!(
        "--coverage off --upstream {}",
        in_repository("tests/fixtures/courier.yaml")
    );
    let [strict, lawful] = ["faulty", "lawful"].map(|flag| {
        let scratch = Scratch::new();
        search(&scratch, "weight", &flags, &in_typescript(&scratch, flag))
    });
    let own = strict
        .findings()
        .iter()
        .filter(|one| one["origin"] == "own");
    let titles = Vec::from_iter(own.map(|one| (&one["check"], one["title"].as_str().unwrap())));
    assert!(
        matches!(titles[..], [(check, title)] if check == STRICT_READER && title.ends_with("grams is null")),
        "{titles:?}"
    );
    assert!(lawful.passed().contains(STRICT_READER), "{}", lawful.stdout);
}
