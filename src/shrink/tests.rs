//! Planted faults, and the exact case that each must shrink to.

use serde_json::{Value, json};

use super::shrink;
use crate::case::{Action, Case, Step, shorthand};
use crate::generate::value::{Generator, Hints, names_real_host};
use crate::protocol::revision::Revision;
use crate::schema::Schema;

fn case(steps: impl Into<Vec<Step>>) -> Case {
    Case::new(Revision::Nov2025, steps)
}

/// Shrinks one call while `fails` holds for its arguments. Also counts the tries.
fn shrunk(properties: Value, arguments: Value, fails: impl Fn(&Value) -> bool) -> (Value, usize) {
    let schema = Schema::compile(&json!({"type": "object", "properties": properties})).unwrap();
    let generator = Generator::new(&schema, &Hints::default()).unwrap();
    let was_valid = schema.is_valid(&arguments);
    let mut tries = 0;
    let best = shrink(
        case([Step::call("tool", arguments)]),
        &|_| Some(&generator),
        &mut |case| {
            tries += 1;
            let Some(arguments) = case
                .steps
                .first()
                .and_then(Step::tool_call)
                .and_then(|(_, arguments)| shorthand::expand(arguments))
            else {
                return Some(false);
            };
            assert!(
                !was_valid || schema.is_valid(&arguments),
                "{arguments} is no longer valid"
            );
            Some(fails(&arguments))
        },
    );
    (best.steps[0].tool_call().unwrap().1.clone(), tries)
}

#[test]
fn a_store_that_batches_fill_shrinks_to_one_run_in_few_tries() {
    let add = |index: usize| Step::call("add", json!({"name": index}));
    let batch = |start: usize| Action::Together((start..start + 32).map(add).collect()).into();
    let mut tries = 0;
    let best = shrink(case([0, 32, 64, 96].map(batch)), &|_| None, &mut |case| {
        tries += 1;
        Some(case.flat_steps().filter_map(Step::tool_call).count() >= 50)
    });
    assert_eq!(best.steps, vec![best.steps[0].clone(); 50]);
    assert!(tries < 60, "{tries}");
}

#[test]
fn a_number_shrinks_to_its_threshold_in_few_tries() {
    let fails = |arguments: &Value| {
        arguments["n"].as_u64() >= Some(1 << 63) || arguments["n"].as_f64() > Some(1e19)
    };
    let (arguments, tries) = shrunk(
        json!({"n": {"type": "integer"}}),
        json!({"n": 1e308, "x": "noise"}),
        fails,
    );
    assert_eq!(arguments, json!({"n": 1_u64 << 63}));
    assert!(tries < 40, "{tries} tries");
}

#[test]
fn a_number_stops_at_the_bound_of_its_schema() {
    let properties = json!({"n": {"type": "number", "maximum": -37}});
    assert_eq!(
        shrunk(properties, json!({"n": -123456.789}), |arguments| arguments
            ["n"]
            .is_number())
        .0,
        json!({"n": -37})
    );
}

#[test]
fn a_long_text_becomes_a_shorthand_of_the_least_length() {
    let fails = |arguments: &Value| {
        arguments["q"]
            .as_str()
            .is_some_and(|text| text.chars().count() > 255)
    };
    let (arguments, _) = shrunk(
        json!({"q": {"type": "string"}}),
        json!({"q": "né".repeat(900)}),
        fails,
    );
    assert_eq!(arguments, json!({"q": shorthand::repeat("a", 256)}));
}

#[test]
fn only_the_items_and_characters_that_matter_are_left() {
    let properties =
        json!({"list": {"type": "array", "minItems": 2}, "code": {"pattern": "^[A-Z]{2}[0-9]$"}});
    let arguments = json!({"list": ["x", "some\0text", 7.5, true], "code": "QZ7"});
    let fails = |arguments: &Value| {
        arguments["list"].to_string().contains("\\u0000") && arguments["code"].is_string()
    };
    assert_eq!(
        shrunk(properties, arguments, fails).0,
        json!({"list": ["", "\0"], "code": "AA0"})
    );
}

#[test]
fn a_near_miss_keeps_its_one_broken_constraint() {
    let properties = json!({"n": {"type": "integer", "maximum": 10}, "s": {"minLength": 2}});
    let fails =
        |arguments: &Value| arguments["n"].as_i64() > Some(10) && arguments["s"].is_string();
    assert_eq!(
        shrunk(properties, json!({"n": 5000, "s": "word"}), fails).0,
        json!({"n": 11, "s": "aa"})
    );
}

#[test]
fn a_harmless_host_never_becomes_a_real_one() {
    shrunk(
        json!({"url": {"type": "string"}}),
        json!({"url": "https://shop.com.invalid/a"}),
        |arguments| {
            let url = arguments["url"].as_str().unwrap_or_default();
            assert!(!names_real_host(url), "{url}");
            url.starts_with("https://s")
        },
    );
}

#[test]
fn a_long_history_shrinks_to_the_two_steps_that_matter() {
    let steps: Vec<_> = (0..500)
        .map(|number| Step::request(&format!("m{number}"), None))
        .collect();
    let has = |case: &Case, method| case.flat_steps().any(|step| step.method() == Some(method));
    let history = case(
        [Action::Together(steps[..9].to_vec()).into()]
            .into_iter()
            .chain(steps[9..].to_vec())
            .collect::<Vec<_>>(),
    );
    let best = shrink(history, &|_| None, &mut |case| {
        Some(has(case, "m3") && has(case, "m400"))
    });
    assert_eq!(best, case([steps[3].clone(), steps[400].clone()]));
}

#[test]
fn a_large_frame_shrinks_to_a_padded_ping_of_the_threshold() {
    let large = case([Step::call(
        "tool",
        json!({"text": shorthand::repeat("a", 16 << 20)}),
    )]);
    let best = shrink(large, &|_| None, &mut |case| Some(case.size().1 > 10 << 20));
    assert_eq!(
        best,
        case([Step::request("ping", None).delivered(|how| how.pad_to = Some((10 << 20) + 1))])
    );
}
