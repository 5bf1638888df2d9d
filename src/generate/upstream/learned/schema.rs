//! A shape as JSON Schema, and back.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::shape::{Evidence, JsonType, Shape};
use crate::generate::upstream::openapi_schema::local_target;
use crate::protocol::catalog::items;

const KEYWORDS: [&str; 8] = [
    "format",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "minItems",
];
const SOURCE: &str = "x-learned-from";
const LEFT_OUT: &str = "x-left-out";
/// Every type of a large API leads to every other, so only required members are followed further.
const DEEPEST_OPTIONAL: usize = 5;
const DEEPEST: usize = 10;
const MOST_PARTS: usize = 1500;
const MOST_STEPS: usize = 20_000;

struct Reader<'d> {
    document: &'d Value,
    source: Evidence,
    /// The references that lead to the part that is being read.
    references: Vec<String>,
    steps: usize,
}

impl Shape {
    /// A part that does not name its own source has `source`.
    pub fn of_schema(schema: &Value, source: Evidence) -> Self {
        let mut reader = Reader {
            document: schema,
            source,
            references: Vec::new(),
            steps: 0,
        };
        reader.read(schema, 0)
    }

    /// Passed as a description, it allows no more than is known to be allowed.
    pub fn to_schema(&self, name: &str) -> Value {
        let sample = self.sample(name);
        let kind = json!(JsonType::of(&sample));
        let mut schema = Map::new();
        let is_null_allowed = self.is_nullable && !sample.is_null();
        let kinds = if is_null_allowed {
            json!([kind, "null"])
        } else {
            kind
        };
        schema.insert("type".into(), kinds);
        if self.kind == Some(JsonType::Number) && !is_null_allowed {
            schema["type"] = "number".into();
        }
        schema.insert(SOURCE.into(), json!(self.source));
        // A stored value is kept under `examples`.
        schema.extend(
            self.keywords
                .clone()
                .into_iter()
                .filter(|it| it.0 != "default"),
        );
        match &sample {
            Value::Object(present) => {
                let (given, left_out): (Vec<_>, Vec<_>) =
                    (self.members.iter()).partition(|(name, _)| present.contains_key(*name));
                let is_required = |one: &Self| !one.is_optional || !one.is_declared();
                let required = given.iter().filter(|(_, one)| is_required(one));
                schema.insert("required".into(), required.map(|it| json!(it.0)).collect());
                let members = given.iter().map(|(name, one)| (*name, one.to_schema(name)));
                schema.insert("properties".into(), members.collect());
                if !left_out.is_empty() {
                    schema.insert(
                        LEFT_OUT.into(),
                        left_out.iter().map(|it| json!(it.0)).collect(),
                    );
                }
            }
            Value::Array(_) => {
                let item = self.item.clone().unwrap_or_default();
                schema.insert("items".into(), item.to_schema(name));
            }
            _ => {
                schema.insert("examples".into(), json!([sample]));
                if !self.choices.is_empty() {
                    let null = is_null_allowed.then_some(Value::Null);
                    schema.insert(
                        "enum".into(),
                        self.choices.iter().cloned().chain(null).collect(),
                    );
                }
            }
        }
        schema.into()
    }

    pub fn is_declared(&self) -> bool {
        self.source == Evidence::DeclaredType
    }
}

impl Reader<'_> {
    fn read(&mut self, schema: &Value, depth: usize) -> Shape {
        self.steps += 1;
        if depth > DEEPEST || self.steps > MOST_STEPS || self.references.len() > 2 * DEEPEST {
            return Shape::default();
        }
        let mut shape = Shape::default();
        if let Some(pointer) = local_target(schema) {
            // A type that holds itself is given in full once, and then with only what it requires.
            let is_repeat = self.references.contains(&pointer);
            let depth = depth.max(if is_repeat { DEEPEST_OPTIONAL } else { 0 });
            let target = self.document.pointer(&pointer).unwrap_or(&Value::Null);
            self.references.push(pointer);
            shape = self.read(target, depth);
            self.references.pop();
        }
        for part in items(&schema["allOf"]) {
            shape.absorb(self.read(part, depth));
        }
        let branches = items(&schema["anyOf"])
            .iter()
            .chain(items(&schema["oneOf"]));
        let (nulls, others): (Vec<_>, Vec<_>) = branches.partition(|one| one["type"] == "null");
        let mut others = others.into_iter().filter(|one| **one != false);
        others
            .next()
            .inspect(|first| shape.absorb(self.read(first, depth)));
        for choice in others.filter_map(|one| one.get("const")) {
            shape.add_choice(choice.clone());
        }
        shape.absorb(self.read_own(schema, depth));
        let kinds = items(&schema["type"]).iter().chain(items(&schema["enum"]));
        shape.is_nullable |= !nulls.is_empty() || { kinds }.any(|it| it == "null" || it.is_null());
        shape
    }

    fn read_own(&mut self, schema: &Value, depth: usize) -> Shape {
        let listed = items(&schema["enum"]).iter().chain(schema.get("const"));
        let choices: Vec<_> = listed.filter(|one| !one.is_null()).collect();
        let named = items(&schema["type"]).iter().find(|one| *one != "null");
        let kind = JsonType::named(named.unwrap_or(&schema["type"]))
            .or(choices.first().map(|first| JsonType::of(first)))
            .or(schema.get("properties").map(|_| JsonType::Object));
        let own_source = Evidence::deserialize(&schema[SOURCE]).ok();
        let mut shape = Shape {
            kind,
            source: own_source.or(kind.map(|_| self.source)).unwrap_or_default(),
            ..Shape::default()
        };
        if own_source.is_some() {
            // A stored answer is given again as it was.
            shape.kind = kind.filter(|_| shape.source != Evidence::Guess || !choices.is_empty());
            shape.choices = choices.iter().copied().cloned().collect();
            shape.kind = shape.kind.or(kind.filter(|kind| *kind != JsonType::String));
            let example = items(&schema["examples"]).first();
            shape
                .keywords
                .extend(example.map(|one| ("default".into(), one.clone())));
        }
        let is_plain = |one: &&Value| !one.is_object() && !one.is_array();
        for choice in choices.into_iter().filter(is_plain) {
            shape.add_choice(choice.clone());
        }
        let keywords = KEYWORDS.map(|word| Some((word.into(), schema.get(word)?.clone())));
        shape.keywords.extend(keywords.into_iter().flatten());
        for (name, member) in schema["properties"].as_object().into_iter().flatten() {
            let is_optional = !items(&schema["required"]).iter().any(|one| one == name);
            let has_room = depth < DEEPEST_OPTIONAL && self.steps < MOST_PARTS;
            if *member != false && (!is_optional || has_room || own_source.is_some()) {
                let mut member = self.read(member, depth + 1);
                member.is_optional = is_optional;
                shape.members.insert(name.clone(), member);
            }
        }
        for name in items(&schema[LEFT_OUT]).iter().filter_map(Value::as_str) {
            shape.members.entry(name.into()).or_default().is_left_out = true;
        }
        let item = schema
            .get("items")
            .or(items(&schema["prefixItems"]).first());
        shape.item = item.map(|item| self.read(item, depth + 1).into());
        shape
    }
}
