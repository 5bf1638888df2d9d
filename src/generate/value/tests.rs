//! Tests of the generator: labels agree with the validator, edges come early, values are harmless.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::{GenerateError, Generator, Hints, InvalidValues, names_real_host, text_for};
use crate::generate::choices::Entropy;
use crate::schema::{Schema, keeps_format};

fn try_generator(document: &Value) -> Result<Generator, GenerateError> {
    Generator::new(&Schema::compile(document).unwrap(), &Hints::default())
}

fn generator(document: Value) -> Generator {
    try_generator(&document).unwrap_or_else(|error| panic!("{error}: {document}"))
}

fn random(generator: &Generator, seed: u64, count: usize) -> Vec<Value> {
    let mut entropy = Entropy::new(seed);
    (0..count)
        .map(|_| entropy.draw(|u| generator.valid(u)))
        .collect()
}

fn varied_schemas() -> Vec<Value> {
    let schemas = r##"[
        {"type": "number", "multipleOf": 0.01, "exclusiveMinimum": 0.07, "maximum": 3},
        {"type": "integer", "allOf": [{"multipleOf": 7}, {"multipleOf": 1.5}], "minimum": 1},
        {"type": "string", "pattern": "^[A-Z]{2}-\\d+(-[a-z]+)*$", "minLength": 20, "maxLength": 22},
        {"type": "string", "pattern": "^(?=.*[A-Z])(?=.*\\d).{8,20}$"},
        {"type": "string", "pattern": "^(\\w{3})-\\1$"},
        {"type": "string", "allOf": [{"pattern": "yz$"}, {"pattern": "^ab"}, {"pattern": "\\d{3}"}]},
        {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 9}, "uniqueItems": true, "minItems": 9},
        {"type": "array", "prefixItems": [{"type": "null"}], "contains": {"const": 5}, "minContains": 2, "maxContains": 3},
        {"type": "object", "propertyNames": {"pattern": "^[A-Z]{3}$"}, "minProperties": 3, "maxProperties": 5},
        {"allOf": [{"patternProperties": {"^x": {"type": "null"}}}], "required": ["xy"], "unevaluatedProperties": false},
        {"type": "object", "if": {"required": ["a"]}, "then": {"required": ["b"]}, "dependentRequired": {"b": ["c"]}},
        {"oneOf": [{"type": "integer"}, {"minimum": 2}], "not": {"enum": [0, 1]}},
        {"type": "object", "properties": {"next": {"$ref": "#"}, "n": {"maximum": 3}}, "required": ["n"]},
        {"$schema": "http://json-schema.org/draft-04/schema#", "type": "integer", "minimum": 1, "exclusiveMinimum": true},
        {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}], "additionalItems": false}
    ]"##;
    serde_json::from_str(schemas).unwrap()
}

#[test]
fn every_label_agrees_with_the_validator() {
    for document in varied_schemas() {
        let generator = generator(document);
        let schema = generator.schema();
        let mut entropy = Entropy::new(1);
        let mut values = [
            generator.plausible(),
            generator.boundaries(),
            random(&generator, 1, 40),
        ]
        .concat();
        values.push(generator.valid(&mut Unstructured::new(&[])));
        values.push(generator.valid(&mut Unstructured::new(&[255; 5])));
        for value in values {
            assert!(schema.is_valid(&value), "{value} for {schema:?}");
            assert!(schema.is_valid(&entropy.draw(|u| generator.mutate(&value, u))));
        }
        let mut misses = generator.near_misses();
        assert!(!misses.is_empty(), "{schema:?}");
        misses.extend((0..20).filter_map(|_| entropy.draw(|u| generator.near_miss(u))));
        for miss in misses {
            assert_eq!(schema.violations(&miss.value), [miss.broken]);
        }
    }
}

fn order() -> Generator {
    generator(json!({
        "type": "object",
        "required": ["name", "count"],
        "additionalProperties": false,
        "properties": {
            "name": { "type": "string", "minLength": 2, "maxLength": 40, "pattern": "^[a-z]*$" },
            "count": { "type": "integer", "minimum": 0, "maximum": 500, "multipleOf": 5 },
            "rush": { "type": "boolean" },
            "tags": { "type": "array", "items": { "type": "string" }, "maxItems": 6, "uniqueItems": true },
            "options": { "type": "object", "properties": { "layout": { "type": "object", "properties": {
                "mode": { "enum": ["grid", "list", "tree", "flow"] },
                "gap": { "type": "number" },
                "scale": { "type": "number" },
            } } } },
        },
    }))
}

#[test]
fn the_simplest_value_has_only_what_is_required() {
    assert_eq!(order().simplest(), json!({ "name": "aa", "count": 0 }));
    let condition = |at| json!({ "if": { "properties": { "kind": { "const": at } }, "required": ["kind"] }, "then": false });
    let conditions: Vec<_> = (0..20).map(condition).collect();
    assert_eq!(
        generator(json!({ "type": "object", "allOf": conditions })).simplest(),
        json!({})
    );
}

#[test]
fn bounds_and_options_come_early() {
    let early = &order().boundaries()[..50];
    let has = |pointer, wanted: &dyn Fn(&Value) -> bool| {
        early
            .iter()
            .filter_map(|value| value.pointer(pointer))
            .any(wanted)
    };
    for mode in ["grid", "list", "tree", "flow"] {
        assert!(has("/options/layout/mode", &|value| value == mode));
    }
    assert!(has("/count", &|count| count == 500));
    assert!(has("/name", &|name| name.as_str().unwrap().len() == 40));
    assert!(has("/tags", &|tags| tags.as_array().unwrap().len() == 6));
}

#[test]
fn every_constraint_gets_a_near_miss() {
    let misses = order().near_misses().into_iter();
    let labels: BTreeSet<_> = misses
        .map(|miss| format!("{} {}", miss.broken.pointer, miss.broken.keyword))
        .collect();
    let wanted = " required, additionalProperties,/name minLength,/name maxLength,/name pattern,/count minimum,\
        /count maximum,/count multipleOf,/rush type,/tags maxItems,/tags uniqueItems,/tags/0 type,/options/layout/mode enum";
    for label in wanted.split(',') {
        assert!(labels.contains(label), "{label} is not in {labels:?}");
    }
}

#[test]
fn combinations_of_edges_turn_up_within_a_few_hundred_values() {
    fn size(value: &Value) -> f64 {
        value.as_f64().unwrap_or(0.0)
    }
    let combinations: [fn(&Value, &Value) -> bool; 4] = [
        |_, layout| layout["mode"] == "tree" && size(&layout["gap"]) < 0.0,
        |_, layout| size(&layout["gap"]).abs() > 1e300 && size(&layout["scale"]).abs() > 1e300,
        |all, _| all["rush"] == true && all["tags"].as_array().is_some_and(|tags| tags.len() == 2),
        |all, layout| all["count"] == 500 && layout["mode"] == "list",
    ];
    let generator = order();
    for seed in 0..5 {
        let values = random(&generator, seed, 200);
        for (number, holds) in combinations.iter().enumerate() {
            let found = values
                .iter()
                .any(|value| holds(value, &value["options"]["layout"]));
            assert!(found, "combination {number}, seed {seed}");
        }
    }
}

#[test]
fn a_mutation_changes_one_member() {
    let generator = order();
    let start = json!({ "name": "abc", "count": 10, "rush": true });
    let mut entropy = Entropy::new(1);
    let is_near = |new: &Value| {
        let names = ["name", "count", "rush", "tags", "options"].into_iter();
        names
            .filter(|name| new.get(name) != start.get(name))
            .count()
            == 1
    };
    let mutants = (0..100).map(|_| entropy.draw(|u| generator.mutate(&start, u)));
    assert!(mutants.filter(is_near).count() >= 95);
}

#[test]
fn input_bytes_reach_strings_and_integers_verbatim() {
    let finds = |document, payload: &[u8], wanted: Value| {
        let generator = generator(document);
        let mut entropy = Entropy::new(1);
        (0..50_000).any(|attempt| {
            let prefix: [u8; 16] = entropy.draw(|u| u.arbitrary().unwrap());
            let bytes = [&prefix[..8 + attempt % 8], payload].concat();
            generator.valid(&mut Unstructured::new(&bytes)) == wanted
        })
    };
    assert!(finds(
        json!({ "type": "string" }),
        b"open sesame",
        json!("open sesame")
    ));
    assert!(finds(
        json!({ "type": "integer" }),
        &0x1bad_c0de_i64.to_le_bytes(),
        json!(0x1bad_c0de)
    ));
}

#[test]
fn strings_keep_to_their_format() {
    for format in [
        "date-time",
        "date",
        "time",
        "duration",
        "email",
        "hostname",
        "ipv4",
        "ipv6",
        "uri",
        "uuid",
        "regex",
    ] {
        let generator = generator(json!({ "type": "string", "format": format, "default": "(" }));
        for value in [generator.boundaries(), random(&generator, 1, 50)].concat() {
            assert!(
                keeps_format(format, value.as_str().unwrap()),
                "{format}: {value}"
            );
        }
    }
}

#[test]
fn names_descriptions_and_hints_steer_plausible_values() {
    let schema = Schema::compile(&json!({
        "type": "object",
        "required": ["sourceTimezone", "unit", "account", "size"],
        "properties": {
            "sourceTimezone": { "type": "string" },
            "unit": { "type": "string", "description": "The user's unit, such as 'kelvin'" },
            "account": { "type": "string" },
            "size": { "type": "integer", "default": 7 },
        },
    }));
    let hints = Hints {
        examples: vec![json!({ "account": "A-17" })],
        words: vec!["sesame".into(), "4242".into()],
    };
    let generator = Generator::new(&schema.unwrap(), &hints).unwrap();
    let best = json!({ "sourceTimezone": "UTC", "unit": "kelvin", "account": "A-17", "size": 7 });
    assert_eq!(generator.plausible()[0], best);
    let values = random(&generator, 1, 100);
    assert!(values.iter().any(|value| value["unit"] == "sesame"));
    assert!(values.iter().any(|value| value["size"] == 4242));
}

#[test]
fn no_value_names_a_real_host_a_system_file_or_a_command() {
    let schema = Schema::compile(&json!({
        "type": "object",
        "properties": {
            "url": { "type": "string", "default": "https://example.com/a", "description": "Like 'example.org'" },
            "link": { "type": "string", "pattern": "^https://[a-z]+\\.(com|[a-z]{2,7})/$" },
            "peer": { "type": "string", "pattern": "^(\\d{1,3}\\.){3}\\d{1,3}$" },
            "mirror": { "enum": ["https://example.net"] },
            "host": { "type": "string", "default": "intranet" },
            "path": { "type": "string", "examples": ["/etc/example.conf", "../example"] },
            "step": { "type": "string", "default": "rm example" },
        },
    }));
    let hints = Hints {
        examples: vec![json!({ "url": "http://192.0.2.1/" })],
        words: vec!["someone@example.com".into()],
    };
    let generator = Generator::new(&schema.unwrap(), &hints).unwrap();
    let mut entropy = Entropy::new(1);
    let foreign = json!({ "url": "https://example.com/" });
    let mut values = [
        generator.plausible(),
        generator.boundaries(),
        random(&generator, 1, 300),
    ]
    .concat();
    values.extend(generator.near_misses().into_iter().map(|miss| miss.value));
    values.extend((0..50).map(|_| entropy.draw(|u| generator.mutate(&foreign, u))));
    values.extend((0..200).map(|_| json!({ "host": entropy.draw(|u| text_for("host", u)) })));
    for value in &values {
        let texts = value
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(_, member)| member.as_str());
        for text in texts {
            let is_risky = ["intranet", "/etc/", "../", "rm example"]
                .iter()
                .any(|part| text.contains(part));
            assert!(!names_real_host(text) && !is_risky, "{text}");
        }
    }
    assert!(
        values
            .iter()
            .any(|value| value["url"] == "https://example.invalid/a")
    );
}

#[test]
fn a_required_real_host_is_an_error() {
    for host in [
        json!({ "const": "https://example.com" }),
        json!({ "type": "string", "pattern": "^https://example\\.com/\\w+$" }),
    ] {
        let document =
            json!({ "type": "object", "properties": { "to": host }, "required": ["to"] });
        assert_eq!(
            try_generator(&document).err(),
            Some(GenerateError::OnlyRealHosts)
        );
    }
}

#[test]
fn impossible_and_oversized_schemas_have_only_invalid_values() {
    for document in [
        json!(false),
        json!({ "type": "integer", "minimum": 0.2, "maximum": 0.8 }),
        json!({ "type": "array", "minItems": 1e12 }),
        json!({ "type": "string", "minLength": u64::MAX }),
        json!({ "type": "object", "minProperties": 1e9 }),
        json!({ "type": "array", "minItems": 3, "uniqueItems": true, "items": { "type": "boolean" } }),
        json!({ "type": "object", "required": ["a"], "properties": { "a": { "$ref": "#" } } }),
    ] {
        assert_eq!(
            try_generator(&document).err(),
            Some(GenerateError::NoValidValue),
            "{document}"
        );
        let invalid = InvalidValues::new(&Schema::compile(&document).unwrap(), &Hints::default());
        assert!(
            Entropy::new(1).draw(|u| invalid.any(u)).is_some(),
            "{document}"
        );
    }
}

#[test]
fn a_generator_can_be_shared_between_threads() {
    let generator = order();
    let elsewhere = std::thread::scope(|scope| scope.spawn(|| random(&generator, 3, 20)).join());
    assert_eq!(elsewhere.unwrap(), random(&order(), 3, 20));
}
