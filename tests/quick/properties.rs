//! Wrong answers: the properties that are inferred, and those that a user states.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::common::notebook::{self, BUDGET, OWN, breaches};
use crate::common::{PYTHON, Run, Scratch, in_repository, needs, reproducer};

const MOVE: &str = r#"
[[property]]
name = "a refused move costs no star"
steps = [
  { call = "create_note", as = "made" },
  { call = "move_star", with = { taker = "nobody" }, from = { giver = "made.result.name" }, may-fail = true },
  { call = "get_note", as = "read", from = { name = "made.result.name" } },
]
holds = "read.result.stars == made.result.stars"
"#;

fn server(flag: &str) -> Vec<String> {
    needs::sandbox();
    let script = in_repository("tests/servers/notebook.py");
    vec![PYTHON.clone(), script, flag.into()]
}

fn with_settings(scratch: &Scratch, settings: &str, flag: &str) -> Run {
    scratch.write("shakedown.toml", settings);
    let tools = "--tools {create_note,get_note,move_star}";
    scratch.run(&format!("fuzz {BUDGET} --cases 300 {tools}"), &server(flag))
}

#[apply(trial)]
fn each_wrong_answer_is_found() {
    notebook::expect_wrong_answers(&Scratch::new(), server);
}

#[apply(trial)]
fn each_inferred_property_holds_on_the_lawful_twin() {
    notebook::expect_right_answers(&Scratch::new(), &server("lawful"));
}

#[apply(trial)]
fn one_user_must_not_reach_the_notes_of_another() {
    notebook::expect_users_kept_apart_only_if_lawful(&Scratch::new(), server);
}

#[apply(trial)]
fn a_stated_property_is_shrunk_with_its_steps_and_given_arguments_kept() {
    let scratch = Scratch::new();
    let settings =
        format!("[tools]\nskip-properties = {{ 'move_*' = ['failure-changes-nothing'] }}\n{MOVE}");
    let run = with_settings(&scratch, &settings, "faulty");
    let found = breaches(&run, &[OWN, "failure-changes-nothing"]);
    assert_eq!(found, [(OWN, "get_note")].into(), "{}", run.stdout);
    let finding = run.findings().iter().find(|it| it["check"] == OWN).unwrap();
    assert_eq!(
        [&finding["kind"], &finding["severity"]],
        ["property", "medium"]
    );
    let evidence = finding["evidence"].as_str().unwrap();
    assert!(
        evidence.contains("but got: made.result.stars = 5, read.result.stars = 4"),
        "{evidence}"
    );
    let steps = reproducer(finding)["steps"].take();
    assert_eq!(
        steps[0]["arguments"].as_object().unwrap().len(),
        1,
        "{steps:#}"
    );
    let given = json!({"giver": {"$from": "made.result.name"}, "taker": "nobody"});
    assert_eq!(steps[1]["arguments"], given);

    let (file, id) = (
        finding["reproducer"].as_str().unwrap(),
        finding["id"].as_str().unwrap(),
    );
    scratch
        .run(&format!("export {id} --format pytest"), &server("faulty"))
        .expect_status(0);
    fs::remove_file(scratch.path("shakedown.toml")).unwrap();
    scratch
        .run(&format!("replay {file}"), &server("faulty"))
        .expect_status(1);
    scratch
        .run(&format!("replay {file}"), &server("lawful"))
        .expect_status(0);

    let lawful = with_settings(&Scratch::new(), MOVE, "lawful");
    assert_eq!(breaches(&lawful, &[OWN]), BTreeSet::new());
    let listed = &lawful.report["properties"][0];
    assert_eq!(
        [&listed["name"], &listed["result"]],
        ["a refused move costs no star", "held"]
    );
}

#[apply(trial)]
fn a_stored_property_still_replays() {
    let replay = format!("replay {}", in_repository("tests/golden/property-v3.json"));
    Scratch::new()
        .run(&replay, &server("faulty"))
        .expect_status(1);
    Scratch::new()
        .run(&replay, &server("lawful"))
        .expect_status(0);
}

#[apply(trial)]
fn a_property_that_never_gets_through_is_no_pass() {
    for (old, new, reason) in [
        (", may-fail = true", "", "step 2 was refused: No such note."),
        ("read.result.stars", "read.result.star", "undefined"),
    ] {
        let run = with_settings(&Scratch::new(), &MOVE.replace(old, new), "lawful");
        run.expect_status(2)
            .expect_words("was never put to the test");
        let gap = run.report["missing_evidence"][0].as_str().unwrap();
        assert!(gap.contains(reason), "{gap}");
    }
}

#[apply(trial)]
fn an_argument_that_counts_only_with_a_switch_set_otherwise_has_an_effect() {
    for (flag, count) in [("faulty", 1), ("lawful", 0)] {
        let fuzz = format!("fuzz {BUDGET} --cases 1200 --tools find_letters");
        let run = Scratch::new().run(&fuzz, &[server(flag), vec!["letters".into()]].concat());
        let found = breaches(run.expect_status(0), &["argument-has-effect"]);
        assert_eq!(found.len(), count, "{}", run.stdout);
    }
}

#[apply(trial)]
fn a_lookup_on_the_way_to_a_list_need_not_carry_its_filter() {
    let fuzz = format!("fuzz {BUDGET} --cases 1200 --tools find_stamps");
    let run = Scratch::new().run(&fuzz, &[server("lawful"), vec!["letters".into()]].concat());
    let found = breaches(run.expect_status(0), &["argument-has-effect"]);
    assert!(found.is_empty(), "{}", run.stdout);
}

#[apply(trial)]
fn a_mistake_in_a_property_is_an_error_with_its_place() {
    for (old, new, words) in [
        ("== made", "== mad", "did you mean `made`?"),
        ("stars ==", "stars = =", "syntax error"),
        (
            "\"get_note\"",
            "\"get_notes\"",
            "the server has no tool get_notes; did you mean `get_note`?",
        ),
        ("taker =", "takr =", "has no argument takr"),
    ] {
        let run = with_settings(&Scratch::new(), &MOVE.replace(old, new), "lawful");
        run.expect_status(2)
            .expect_words("shakedown.toml:2: property")
            .expect_words(words);
    }
    let misspelt = with_settings(
        &Scratch::new(),
        &MOVE.replace("may-fail", "may_fail"),
        "lawful",
    );
    misspelt
        .expect_status(2)
        .expect_words("shakedown.toml:6: unknown key `may_fail`");
}

#[apply(trial)]
fn the_example_that_init_writes_is_of_the_servers_tools_and_holds() {
    let scratch = Scratch::new();
    scratch.run("init", &server("lawful")).expect_status(0);
    let written = scratch.read("shakedown.toml");
    let example = written[written.find("\n# [[property]]").unwrap()..].replace("\n# ", "\n");
    let run = with_settings(&scratch, &example, "lawful");
    let listed = &run.report["properties"][0];
    assert_eq!(
        [&listed["name"], &listed["result"]],
        ["get_note shows what create_note has made", "held"]
    );
}

#[apply(trial)]
fn the_harness_checks_a_sequence() {
    let corpus = tempfile::tempdir().unwrap();
    let check = |flag, key| {
        let sequence = shakedown::Sequence::new("a refused move costs no star")
            .call("create_note", "made")
            .call("move_star", "moved")
            .with("taker", "nobody")
            .from("giver", "made.result.name")
            .may_fail()
            .call("get_note", "read")
            .from("name", key)
            .holds("read.result.stars == made.result.stars");
        let harness =
            shakedown::Harness::command(server(flag)).tools("{create_note,get_note,move_star}");
        let harness = harness
            .tolerate("failure-changes-nothing")
            .seed(1)
            .corpus(corpus.path());
        harness
            .sequence(sequence)
            .try_check()
            .err()
            .map(|it| it.to_string())
            .unwrap_or_default()
    };
    assert_eq!(check("lawful", "made.result.name"), "");
    let untested = check("lawful", "'none'");
    assert!(untested.contains("never put to the test"), "{untested}");
    let broken = check("faulty", "made.result.name");
    assert!(broken.contains("read.result.stars = 4"), "{broken}");
}
