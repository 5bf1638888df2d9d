//! JSON Schemas made from bytes. Mutated text is seldom JSON, let alone a schema with keywords that interact.

use arbitrary::Unstructured;
use serde_json::{Map, Value, json};

use crate::generate::choices::Choose;

const NAMES: [&str; 6] = ["a", "b", "ab", "url", "a/~", "$repeat"];
const TYPES: [&str; 7] = [
    "object", "string", "integer", "number", "array", "boolean", "null",
];
const PATTERNS: [&str; 7] = [
    "^a",
    "b$",
    "^[a-c]{2,4}$",
    r"^\d+(\.\d+)?$",
    "(?=.*a)b",
    r"^(\p{L}|_)*$",
    "^$",
];
const FORMATS: [&str; 6] = ["date-time", "uri", "email", "uuid", "ipv6", "duration"];
const DIALECTS: [&str; 3] = [
    "https://json-schema.org/draft/2020-12/schema",
    "https://json-schema.org/draft/2019-09/schema",
    "http://json-schema.org/draft-07/schema#",
];

/// A document that is usually a lawful schema, and often a satisfiable one.
pub fn document(u: &mut Unstructured) -> Value {
    let mut root = keywords(u, 3);
    root.insert("$schema".into(), u.one_of(DIALECTS).into());
    root.insert("$defs".into(), json!({"shared": subschema(u, 2)}));
    root.into()
}

fn subschema(u: &mut Unstructured, depth: usize) -> Value {
    match depth.checked_sub(1).filter(|_| !u.percent(10)) {
        Some(depth) => keywords(u, depth).into(),
        None => (!u.percent(30)).into(),
    }
}

fn keywords(u: &mut Unstructured, depth: usize) -> Map<String, Value> {
    let each = (0..u.below(5)).map(|_| keyword(u, depth));
    each.map(|(name, value)| (name.to_owned(), value)).collect()
}

fn keyword(u: &mut Unstructured, depth: usize) -> (&'static str, Value) {
    let by_name = |u: &mut Unstructured, names: &[&str]| -> Value {
        (0..=u.below(3))
            .map(|_| (names[u.below(names.len())], subschema(u, depth)))
            .collect()
    };
    match u.below(16) {
        0 | 1 => ("type", u.one_of(TYPES).into()),
        2 => (
            u.one_of(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]),
            number(u),
        ),
        3 => ("multipleOf", u.one_of([2.0, 3.0, 0.5, 0.01, 1e-9]).into()),
        4 => (
            u.one_of([
                "minLength",
                "maxLength",
                "minItems",
                "maxItems",
                "minProperties",
                "maxProperties",
                "minContains",
                "maxContains",
            ]),
            u.one_of([1, 0, 2, 3, 7, 50]).into(),
        ),
        5 => ("pattern", u.one_of(PATTERNS).into()),
        6 => ("format", u.one_of(FORMATS).into()),
        7 => (
            u.one_of(["enum", "const", "examples"]),
            (0..=u.below(3)).map(|_| constant(u)).collect(),
        ),
        8 => ("required", json!([u.one_of(NAMES)])),
        9 => (
            u.one_of(["properties", "properties", "dependentSchemas"]),
            by_name(u, &NAMES),
        ),
        10 => ("patternProperties", by_name(u, &PATTERNS)),
        11 => (
            u.one_of(["allOf", "anyOf", "oneOf", "prefixItems"]),
            (0..=u.below(3)).map(|_| subschema(u, depth)).collect(),
        ),
        12 => match u.below(4) {
            0 => ("uniqueItems", true.into()),
            1 => ("dependentRequired", json!({"a": [u.one_of(NAMES)]})),
            _ => ("$ref", u.one_of(["#/$defs/shared", "#"]).into()),
        },
        _ => (
            u.one_of([
                "items",
                "contains",
                "not",
                "if",
                "then",
                "else",
                "additionalProperties",
                "propertyNames",
                "unevaluatedItems",
                "unevaluatedProperties",
            ]),
            subschema(u, depth),
        ),
    }
}

fn number(u: &mut Unstructured) -> Value {
    match u.below(4) {
        0 | 1 => u.arbitrary::<i8>().unwrap_or(0).into(),
        2 => u.one_of([i64::MIN, i64::MAX, 1 << 53]).into(),
        _ => u
            .one_of([0.5, -0.1, 5e-324, 1e19, f64::MAX, f64::MIN])
            .into(),
    }
}

fn constant(u: &mut Unstructured) -> Value {
    match u.below(5) {
        0 => number(u),
        1 => u.one_of(NAMES).into(),
        2 => json!([number(u)]),
        3 => json!({u.one_of(NAMES): number(u)}),
        _ => Value::Null,
    }
}
