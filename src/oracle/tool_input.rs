//! Invalid arguments that a tool accepts, and how much that matters.

use serde_json::Value;

use super::review::{Breach, Review, outcome};
use crate::case::transcript::{Exchange, Received};
use crate::finding::Cause;
use crate::protocol::catalog::items;
use crate::protocol::{code, rules};
use crate::schema::{Schema, SchemaViolation};

/// What it means that a server let a violation pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Laxity {
    /// Validators disagree on it, so the server may well have checked.
    Arguable,
    IgnoredProperty,
    Coerced,
    Unchecked,
}

/// Judges the reply to arguments that break `schema`.
pub fn check(
    review: &mut Review,
    tool: &str,
    schema: &Schema,
    pair @ (exchange, reply): (&Exchange, &Received),
) {
    review.pass(&rules::TOOL_INPUT_VALIDATED);
    if reply.is_interim() || !review.transcript.has_worked(exchange) {
        let code = reply
            .error_code()
            .filter(|_| exchange.params().get("task").is_none());
        let is_of_input = matches!(code, Some(code::INVALID_PARAMS | code::INTERNAL));
        return review.expect_of(&rules::TOOL_INPUT_ERROR_CHANNEL, pair, !is_of_input, || {
            Breach::new(format!(
                "Invalid arguments of tool {tool} get {}, not isError",
                outcome(reply)
            ))
            .cause(outcome(reply))
            .note_if(code == Some(code::INVALID_PARAMS))
        });
    }
    let arguments = &exchange.params()["arguments"];
    let graded = schema
        .violations(arguments)
        .into_iter()
        .map(|violation| (laxity(&violation, arguments, schema), violation));
    let Some((laxity, violation)) = graded.max_by_key(|(laxity, _)| *laxity) else {
        return;
    };
    let missing = violation
        .expected
        .as_str()
        .filter(|_| violation.keyword == "required");
    let breach = match laxity {
        Laxity::Arguable => return,
        Laxity::IgnoredProperty => {
            Breach::new("Tools accept properties that their schemas rule out")
                .cause("extra properties")
        }
        Laxity::Coerced => {
            Breach::new("Tools coerce or default arguments that their schemas rule out")
                .cause("coerced types")
        }
        Laxity::Unchecked => Breach::new(format!(
            "Tool {tool} accepts arguments that break {}",
            violation.keyword
        ))
        // It is mostly one dispatcher that checks none.
        .cause("unchecked arguments")
        .formerly(Cause::Named(format!("tool {tool}")))
        .argument(violation.pointer.split('/').nth(1).or(missing)),
    };
    let broken = format!(
        "{} at arguments{}: {}",
        violation.keyword, violation.pointer, violation.message
    );
    let breach = breach
        .low_if(laxity != Laxity::Unchecked)
        .line("broken", broken);
    review.expect_of(&rules::TOOL_INPUT_VALIDATED, pair, false, || breach);
}

/// Whether `arguments` break `schema` in a way that even a lenient validator refuses.
pub fn is_unchecked(schema: &Schema, arguments: &Value) -> bool {
    let mut all = schema.violations(arguments).into_iter();
    all.any(|violation| laxity(&violation, arguments, schema) == Laxity::Unchecked)
}

fn laxity(violation: &SchemaViolation, arguments: &Value, schema: &Schema) -> Laxity {
    let value = arguments
        .pointer(&violation.pointer)
        .unwrap_or(&Value::Null);
    let expected = &violation.expected;
    let unless = |is_mild: bool, mild| if is_mild { mild } else { Laxity::Unchecked };
    let is_exact = |number: &Value| number.as_f64().is_some_and(|number| number.abs() < 9e15);
    match violation.keyword.as_str() {
        "additionalProperties" | "unevaluatedProperties" => Laxity::IgnoredProperty,
        "type" => unless(can_be_coerced(value, expected), Laxity::Coerced),
        "enum" | "const" => {
            let allowed = if violation.keyword == "enum" {
                items(expected)
            } else {
                std::slice::from_ref(expected)
            };
            let is_same_type =
                |one: &Value| std::mem::discriminant(one) == std::mem::discriminant(value);
            unless(!allowed.iter().any(is_same_type), Laxity::Coerced)
        }
        // An argument that is a set drops what is repeated.
        "uniqueItems" => Laxity::Coerced,
        "required" => unless(has_default(schema.document(), expected), Laxity::Coerced),
        // Regex dialects part ways beyond printable ASCII, and JavaScript counts UTF-16 units.
        "pattern" | "minLength" | "maxLength" => {
            let is_plain = value
                .as_str()
                .is_some_and(|text| text.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            unless(!is_plain, Laxity::Arguable)
        }
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => unless(
            !is_exact(expected) && value.as_f64() == expected.as_f64(),
            Laxity::Arguable,
        ),
        "multipleOf" => {
            let quotient = value
                .as_f64()
                .zip(expected.as_f64())
                .map_or(0.0, |(value, step)| value / step);
            unless((quotient - quotient.round()).abs() < 1e-6, Laxity::Arguable)
        }
        SchemaViolation::UNEXPLAINED => Laxity::Arguable,
        // Most libraries publish oneOf for a union that they read as anyOf.
        "oneOf" if violation.branches.is_empty() => Laxity::Coerced,
        // The server took the branch that is the least wrong.
        "anyOf" | "oneOf" => {
            let worst = |branch: &Vec<SchemaViolation>| {
                branch
                    .iter()
                    .map(|inner| laxity(inner, arguments, schema))
                    .max()
            };
            violation
                .branches
                .iter()
                .filter_map(worst)
                .min()
                .unwrap_or(Laxity::Unchecked)
        }
        _ => Laxity::Unchecked,
    }
}

/// Whether a lenient library could make a value of an expected type out of `value`.
fn can_be_coerced(value: &Value, expected: &Value) -> bool {
    let names = if expected.is_array() {
        items(expected)
    } else {
        std::slice::from_ref(expected)
    };
    names
        .iter()
        .filter_map(Value::as_str)
        .any(|name| match (name, value) {
            (_, Value::Null) => true,
            ("null", _) => false,
            ("number" | "integer", Value::String(text)) => {
                text.trim().is_empty() || text.trim().parse::<f64>().is_ok()
            }
            ("number" | "integer", Value::Object(_))
            | ("object", Value::Number(_) | Value::Bool(_)) => false,
            _ => true,
        })
}

/// Whether some property of this name has a default, as zod publishes for one that it also requires.
fn has_default(document: &Value, name: &Value) -> bool {
    let mut found = false;
    crate::protocol::json::walk(document, &mut |part| {
        found |= name
            .as_str()
            .is_some_and(|name| part["properties"][name].get("default").is_some());
    });
    found
}
