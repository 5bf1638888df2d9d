//! The gate and what CI reads: baseline, threshold, overrides, JUnit, SARIF, the summary and the Action.

use std::process::Command;

use crate::common::notes::{checkout, checkout_with, edited, fixture, server};
use crate::common::{PYTHON, SHAKEDOWN, Scratch, in_repository, needs};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use serde_sarif::sarif::Sarif;

const HOSTILE: &str =
    "a|b\n<script>x</script> ![i](http://host.invalid) `**c**` ]]> {0} \u{1b}[2J\u{202e}\0";

/// A checkout with a crash in `find_notes`, and the mismatch in its docs that the golden baseline accepts.
fn faulty_checkout() -> Scratch {
    let scratch = checkout_with(|offer| offer["tools"][1]["exits"] = true.into());
    scratch.write(
        "README.md",
        edited(&fixture("docs/list.md"), "`query`", "`word`"),
    );
    scratch.write("notes.py", fixture("source/decorators.py"));
    scratch.write("pyproject.toml", "");
    scratch.write(
        "shakedown-baseline.toml",
        fixture("formats/baseline-1.toml"),
    );
    scratch
}

fn accept(scratch: &Scratch, id: &Value, reason: &str) {
    scratch.write(
        "accepted.toml",
        format!("[[accepted]]\nid = {id}\nreason = {}", json!(reason)),
    );
}

fn sarif(scratch: &Scratch) -> Vec<serde_sarif::sarif::Result> {
    let mut log: Sarif = serde_json::from_str(&scratch.read("shakedown-out/report.sarif")).unwrap();
    assert_eq!(log.version, "2.1.0");
    let run = log.runs.remove(0);
    let (rules, results) = (run.tool.driver.rules.unwrap(), run.results.unwrap());
    assert!(results.iter().all(|result| {
        rules
            .iter()
            .any(|rule| Some(&rule.id) == result.rule_id.as_ref())
    }));
    results
}

/// The names of the test cases that have a child with this tag.
fn junit_cases(scratch: &Scratch, tag: &str) -> Vec<String> {
    let text = scratch.read("shakedown-out/junit.xml");
    let document = roxmltree::Document::parse(&text).unwrap();
    let marked = document.descendants().filter(|node| node.has_tag_name(tag));
    marked
        .map(|node| node.parent().unwrap().attribute("name").unwrap().to_owned())
        .collect()
}

#[apply(trial)]
fn a_baseline_changes_the_status_and_never_the_verdict() {
    let scratch = faulty_checkout();
    let run = scratch.qa("");
    run.expect_verdict("FAIL", 1);
    assert_eq!(
        run.findings()[1]["accepted"],
        "The README is rewritten for 2.0."
    );
    accept(&scratch, &run.findings()[0]["id"], "Known");
    scratch
        .qa("--baseline accepted.toml")
        .expect_verdict("FAIL", 0);
    assert!(junit_cases(&scratch, "failure").is_empty());
    scratch
        .qa("--baseline accepted.toml --fail-on low")
        .expect_verdict("FAIL", 1);
    scratch
        .qa("--no-config --fail-on critical")
        .expect_verdict("FAIL", 0);
}

#[apply(trial)]
fn fuzzing_misses_no_parity_finding_and_does_not_stop_at_an_accepted_one() {
    let scratch = checkout_with(|offer| {
        for (tool, words) in [(0, "Full disk"), (1, "Broken index")] {
            (offer["tools"][tool]["exits"], offer["tools"][tool]["reply"]) =
                (true.into(), words.into());
        }
    });
    scratch.write(
        "shakedown-baseline.toml",
        fixture("formats/baseline-1.toml"),
    );
    let run = scratch.fuzz("--cases 60", &server());
    assert_eq!(run.report["gate"]["gone"], json!([]));
    for finding in run.findings() {
        accept(&scratch, &finding["id"], "Known");
        let run = scratch.fuzz("--cases 60 --fail-fast --baseline accepted.toml", &server());
        assert_eq!(run.expect_verdict("FAIL", 1).report["interrupted"], false);
    }
}

#[apply(trial)]
fn nothing_accepts_a_server_that_does_not_start_or_a_baseline_with_no_reason() {
    let scratch = checkout();
    scratch.write("server.py", "");
    scratch.qa("--fail-on critical").expect_verdict("FAIL", 1);
    assert_eq!(junit_cases(&scratch, "failure"), ["the run is complete"]);
    accept(&scratch, &json!("crash-00000000"), "");
    scratch
        .qa("--baseline accepted.toml")
        .expect_status(2)
        .expect_words("accepted.toml:3: the reason is blank");
}

#[apply(trial)]
fn an_override_changes_the_severity_and_is_reported_with_its_reason() {
    let scratch = faulty_checkout();
    let settings = "[rules]\nserver-exits = { severity = 'low', reason = 'A supervisor restarts it' }\n\
        parity-arguments = { severity = 'note', reason = 'The docs are for 2.0' }";
    scratch.write("shakedown.toml", settings);
    let run = scratch.qa("");
    assert_eq!(
        run.expect_verdict("PASS", 0).only_finding()["severity"],
        "low"
    );
    assert!(
        run.report["notes"]
            .as_array()
            .unwrap()
            .iter()
            .any(|note| note["check"] == "parity-arguments")
    );
    assert!(
        scratch
            .read("shakedown-out/report.md")
            .contains("Rule server-exits counts as low: A supervisor restarts it")
    );
}

#[apply(trial)]
fn sarif_and_junit_carry_the_findings_with_their_lines_and_fingerprints() {
    let scratch = faulty_checkout();
    let run = scratch.qa("--no-config");
    let results = sarif(&scratch);
    let places: Vec<_> = results
        .iter()
        .map(|result| {
            let place = result.locations.as_ref().unwrap()[0]
                .physical_location
                .clone()
                .unwrap();
            format!(
                "{}:{}",
                place.artifact_location.unwrap().uri.unwrap(),
                place.region.unwrap().start_line.unwrap()
            )
        })
        .collect();
    assert_eq!(places, ["notes.py:22", "README.md:13"]);
    scratch.qa("");
    assert_eq!(sarif(&scratch).len(), 1, "an accepted finding is left out");
    let failures = junit_cases(&scratch, "failure");
    assert!(
        failures.len() == 1 && failures[0].starts_with(run.findings()[0]["id"].as_str().unwrap()),
        "{failures:?}"
    );

    scratch.write(
        "README.md",
        format!("Moved\n\n{}", scratch.read("README.md")),
    );
    scratch.qa("--no-config --corpus another");
    let fingerprints = |results: Vec<serde_sarif::sarif::Result>| {
        results
            .into_iter()
            .map(|result| result.partial_fingerprints.unwrap())
            .collect::<Vec<_>>()
    };
    let earlier = fingerprints(results);
    assert_eq!(fingerprints(sarif(&scratch)), earlier);
    assert!(!earlier[0].contains_key("primaryLocationLineHash"));
    scratch.fuzz("--cases 30", &server());
    assert!(
        scratch
            .read("shakedown-out/report.sarif")
            .contains("notes.py")
    );
}

#[apply(trial)]
fn report_json_fits_its_published_schema_which_names_every_field() {
    let schema: Value = std::fs::read_to_string(in_repository("docs/report.schema.json"))
        .unwrap()
        .parse()
        .unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let scratch = faulty_checkout();
    let golden = fixture("formats/report-1.json").parse().unwrap();
    for report in [
        scratch.qa("--test true").report,
        scratch.fuzz("--cases 30", &server()).report,
        scratch.qa("--build false").report,
        golden,
    ] {
        assert_eq!(
            validator
                .iter_errors(&report)
                .map(|error| error.to_string())
                .collect::<Vec<_>>(),
            [""; 0]
        );
        for (value, described) in [
            (&report, &schema),
            (&report["findings"][0], &schema["$defs"]["finding"]),
        ] {
            for field in value
                .as_object()
                .into_iter()
                .flat_map(|fields| fields.keys())
            {
                assert!(
                    described["properties"].get(field).is_some(),
                    "the schema lacks {field}"
                );
            }
        }
    }
}

#[apply(trial)]
fn hostile_names_and_messages_stay_text_in_every_format() {
    let scratch = checkout_with(|offer| {
        let tool = &mut offer["tools"][1];
        (tool["name"], tool["reply"], tool["exits"]) =
            (HOSTILE.into(), HOSTILE.into(), true.into());
    });
    scratch.write("README.md", fixture("docs/list.md"));
    let first = scratch.qa("");
    accept(&scratch, &first.findings().last().unwrap()["id"], HOSTILE);
    let run = scratch.qa("--baseline accepted.toml");
    assert!(
        run.parity("identifier")
            .contains(&&*format!("tool {HOSTILE}"))
    );

    let file = |name: &str| scratch.read(format!("shakedown-out/{name}"));
    let messages: String = sarif(&scratch)
        .into_iter()
        .map(|result| result.message.text.unwrap())
        .collect();
    assert!(
        messages.contains("{{0}}") && messages.contains(r"!\[i\](http"),
        "{messages}"
    );
    assert!(
        junit_cases(&scratch, "skipped")
            .iter()
            .any(|name| name.contains(r"a|b\n<script>x</script>"))
    );
    for text in [
        &run.stdout,
        &run.stderr,
        &messages,
        &file("report.md"),
        &file("summary.md"),
        &file("junit.xml"),
    ] {
        assert!(!text.contains(['\u{1b}', '\u{202e}', '\0']), "{text}");
    }
    for name in ["report.md", "summary.md"] {
        let (page, mut shown) = (file(name), String::new());
        for event in Parser::new_ext(&page, Options::ENABLE_TABLES) {
            match event {
                Event::InlineHtml(tag) | Event::Html(tag) => assert_eq!(&*tag, "<br>"),
                Event::Start(tag @ (Tag::Link { .. } | Tag::Image { .. })) => {
                    panic!("{tag:?} in {name}")
                }
                Event::Text(text) | Event::Code(text) => shown.push_str(&text),
                _ => {}
            }
        }
        assert!(
            shown.contains(
                r"The tool a|b\n<script>x</script> ![i](http://host.invalid) `**c**` ]]>"
            ),
            "{shown}"
        );
    }
}

#[apply(trial)]
fn the_action_passes_its_inputs_on_as_data_and_writes_the_job_summary() {
    needs::sandbox();
    let scratch = faulty_checkout();
    let output = Command::new(in_repository(".github/action/run"))
        .current_dir(scratch.path(""))
        .envs([
            ("SHAKEDOWN", SHAKEDOWN),
            ("INPUT_CHECK", "qa"),
            ("INPUT_OUT", "shakedown-out"),
        ])
        .envs([
            ("GITHUB_STEP_SUMMARY", "page.md"),
            ("GITHUB_OUTPUT", "outputs"),
        ])
        .env(
            "INPUT_ARGS",
            "--test 'echo two words'\n--skip-tools \"$(touch canary)\"",
        )
        .env(
            "INPUT_SERVER",
            format!("{} server.py ; touch canary", *PYTHON),
        )
        .output()
        .unwrap();
    let run = scratch.finish(output);
    assert_eq!(
        run.expect_verdict("FAIL", 1).report["commands"][1]["output"],
        "two words"
    );
    assert!(
        run.report["command"]
            .as_str()
            .unwrap()
            .contains("--require-sandbox")
            && run.stdout.starts_with("::stop-commands::")
    );
    assert!(!scratch.path("canary").exists());
    assert!(scratch.read("outputs").starts_with("verdict=FAIL\n"));
    assert!(
        scratch
            .read("page.md")
            .contains("| **fails the job** | high |")
    );
}
