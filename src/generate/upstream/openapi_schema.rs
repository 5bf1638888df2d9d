//! Cuts one schema out of an OpenAPI document, as JSON Schema 2020-12.
//!
//! What cannot be taken along becomes `false`, which allows no more than the document does.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::protocol::catalog::items;

/// Every schema of a large API leads to every other.
const MOST_SUBSCHEMAS: usize = 3000;
const KEPT: &str = "type enum const format pattern description default required minimum maximum multipleOf \
    minLength maxLength minItems maxItems uniqueItems minProperties maxProperties";
const SHAPING: &str = "properties additionalProperties allOf anyOf oneOf enum const items";

struct Cutter {
    /// The pointers that are referred to, each by its index.
    targets: Vec<String>,
    subschemas: usize,
}

/// Nothing if the schema says too little for a body to be more than a guess.
pub fn standalone(document: &Value, schema: &Value) -> Option<Value> {
    let target = local_target(schema).and_then(|pointer| document.pointer(&pointer));
    let top = target.unwrap_or(schema).as_object()?;
    let is_scalar = top
        .get("type")
        .is_some_and(|kind| kind != "object" && kind != "array");
    let is_shaping = |word| {
        top.get(word)
            .is_some_and(|part| *part != true && *part != json!({}))
    };
    (is_scalar || top.contains_key("$ref") || SHAPING.split(' ').any(is_shaping)).then_some(())?;
    let mut cutter = Cutter {
        targets: Vec::new(),
        subschemas: 0,
    };
    let (root, mut definitions) = (cutter.convert(schema), Map::new());
    while let Some(pointer) = cutter.targets.get(definitions.len()) {
        let target = document
            .pointer(pointer)
            .filter(|_| cutter.subschemas < MOST_SUBSCHEMAS);
        let converted = target.map_or(false.into(), |target| cutter.convert(target));
        definitions.insert(definitions.len().to_string(), converted);
    }
    Some(json!({"allOf": [root], "$defs": definitions}))
}

impl Cutter {
    fn convert(&mut self, schema: &Value) -> Value {
        let Some(members) = schema.as_object() else {
            return schema.as_bool().unwrap_or(true).into();
        };
        self.subschemas += 1;
        let mut new = Map::new();
        for (word, value) in members {
            let converted = match word.as_str() {
                "$ref" => match local_target(schema) {
                    Some(pointer) => self.reference_to(pointer),
                    None => return false.into(),
                },
                "properties" | "patternProperties" => {
                    let all = value.as_object().into_iter().flatten();
                    let read = all.filter(|(_, one)| one["writeOnly"] != true);
                    read.map(|(name, one)| (name.clone(), self.convert(one)))
                        .collect()
                }
                "items" | "additionalProperties" => self.convert(value),
                "allOf" | "anyOf" | "oneOf" | "prefixItems" => {
                    items(value).iter().map(|one| self.convert(one)).collect()
                }
                "required" => {
                    let is_read = |name: &&Value| {
                        name.as_str()
                            .is_some_and(|name| schema["properties"][name]["writeOnly"] != true)
                    };
                    items(value).iter().filter(is_read).cloned().collect()
                }
                "examples" if value.is_array() => value.clone(),
                "exclusiveMinimum" | "exclusiveMaximum" if value.is_number() => value.clone(),
                "exclusiveMinimum" if *value == true && members.contains_key("minimum") => {
                    schema["minimum"].clone()
                }
                "exclusiveMaximum" if *value == true && members.contains_key("maximum") => {
                    schema["maximum"].clone()
                }
                word if KEPT.split_whitespace().any(|kept| kept == word) => value.clone(),
                _ => continue,
            };
            // Documents use `oneOf` for branches that overlap.
            let is_loosened = word == "oneOf" && !members.contains_key("anyOf");
            new.insert(if is_loosened { "anyOf" } else { word }.into(), converted);
        }
        new.extend(
            members
                .get("example")
                .map(|one| ("examples".into(), json!([one]))),
        );
        if members.contains_key("properties") && !members.contains_key("type") {
            new.insert("type".into(), "object".into());
        }
        match schema["nullable"] == true {
            true => json!({"anyOf": [new, {"type": "null"}]}),
            false => new.into(),
        }
    }

    fn reference_to(&mut self, pointer: String) -> Value {
        let known = self.targets.iter().position(|known| *known == pointer);
        let index = known.unwrap_or(self.targets.len());
        self.targets.extend(known.is_none().then_some(pointer));
        format!("#/$defs/{index}").into()
    }
}

pub(super) fn local_target(part: &Value) -> Option<String> {
    let pointer = part.get("$ref")?.as_str()?.strip_prefix('#')?;
    Some(percent_decode_str(pointer).decode_utf8_lossy().into())
}
