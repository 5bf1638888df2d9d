//! Cuts one schema out of an OpenAPI document, as JSON Schema 2020-12.
//!
//! What cannot be taken along becomes `false`, which allows no more than the document does.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::protocol::catalog::items;
use crate::schema::SchemaError;
use crate::text::clip;

/// Every schema of a large API leads to every other.
const MOST_SUBSCHEMAS: usize = 3000;
const KEPT: &str = "type enum const format pattern description default required minimum maximum multipleOf \
    minLength maxLength minItems maxItems uniqueItems minProperties maxProperties dependentRequired minContains maxContains";
const SHAPING: &str = "properties additionalProperties allOf anyOf oneOf enum const items";

pub struct CutSchema {
    pub schema: Value,
    /// Where it is in the document.
    pub place: String,
    /// The pointers that it refers to, each by the index that it has under `$defs`.
    targets: Vec<String>,
    pub problems: Vec<String>,
}

struct Cutter<'d> {
    document: &'d Value,
    cut: CutSchema,
    /// Of the schema that is being converted.
    place: String,
    subschemas: usize,
}

impl CutSchema {
    /// With the place in the document, and not in the cut.
    pub fn explain(&self, error: &SchemaError) -> String {
        let SchemaError::Invalid { pointer, reason } = error else {
            return format!("at {}, {error}", self.place);
        };
        let mut parts = pointer.splitn(4, '/').skip(1);
        let (section, index) = (parts.next(), parts.next().and_then(|it| it.parse().ok()));
        let target = index.filter(|_| section == Some("$defs"));
        let start = target.and_then(|index: usize| self.targets.get(index));
        let (start, rest) = (
            start.unwrap_or(&self.place),
            parts.next().unwrap_or_default(),
        );
        format!("at {start}/{rest}, {reason}; correct it")
    }
}

pub fn foreign_reference(place: &str, target: &str) -> String {
    let target = clip(target, 200);
    format!(
        "at {place}, $ref names {target}, which is in another file; bundle the description into one"
    )
}

/// Nothing if the schema says too little for a body to be more than a guess.
pub fn standalone(document: &Value, schema: &Value, place: &str) -> Option<CutSchema> {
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
    let cut = CutSchema {
        schema: Value::Null,
        place: place.into(),
        targets: Vec::new(),
        problems: Vec::new(),
    };
    let mut cutter = Cutter {
        document,
        cut,
        place: place.into(),
        subschemas: 0,
    };
    let (root, mut definitions) = (cutter.convert(schema), Map::new());
    while let Some(pointer) = cutter.cut.targets.get(definitions.len()).cloned() {
        let target = document
            .pointer(&pointer)
            .filter(|_| cutter.subschemas < MOST_SUBSCHEMAS);
        cutter.place = pointer;
        let converted = target.map_or(false.into(), |target| cutter.convert(target));
        definitions.insert(definitions.len().to_string(), converted);
    }
    cutter.cut.schema = json!({"allOf": [root], "$defs": definitions});
    Some(cutter.cut)
}

impl Cutter<'_> {
    /// A schema that is named as a whole value has the name that its family's discriminator knows it by.
    fn convert(&mut self, schema: &Value) -> Value {
        let Some(pointer) = local_target(schema) else {
            return self.convert_part(schema);
        };
        let target = self.document.pointer(&pointer).unwrap_or(&Value::Null);
        let bases = items(&target["allOf"]).iter().filter_map(local_target);
        let bases = bases.filter_map(|base| self.document.pointer(&base));
        let mut family = [target].into_iter().chain(bases);
        let is_union = target.get("oneOf").or(target.get("anyOf")).is_some();
        match family
            .find_map(|one| one.get("discriminator"))
            .filter(|_| !is_union)
        {
            // A base stands for any of the schemas that its mapping names.
            Some(discriminator) if target.get("discriminator").is_some() => {
                let mapped = discriminator["mapping"].as_object().into_iter().flatten();
                let mut all =
                    Vec::from_iter(mapped.map(|(_, it)| json!({"$ref": mapped_target(it)})));
                all.extend(all.is_empty().then(|| schema.clone()));
                json!({"anyOf": Vec::from_iter(all.iter().map(|it| self.branch(it, discriminator)))})
            }
            Some(discriminator) => self.branch(schema, discriminator),
            None => self.convert_part(schema),
        }
    }

    fn branch(&mut self, branch: &Value, discriminator: &Value) -> Value {
        let (member, target) = (discriminator["propertyName"].as_str(), local_target(branch));
        let Some((member, target)) = member.zip(target) else {
            return self.convert(branch);
        };
        let mapped = discriminator["mapping"].as_object().into_iter().flatten();
        let is_of_branch = |to: &Value| Some(&*mapped_target(to)) == branch["$ref"].as_str();
        let mut names = Vec::from_iter(mapped.filter(|it| is_of_branch(it.1)).map(|it| &**it.0));
        let own = self
            .document
            .pointer(&target)
            .map(|it| &it["properties"][member]);
        let names_itself = own.is_some_and(|it| it.get("enum").or(it.get("const")).is_some());
        if names.is_empty() && !names_itself {
            names.extend(target.rsplit('/').next());
        }
        let name = if names.is_empty() {
            json!({})
        } else {
            json!({"enum": names})
        };
        json!({"allOf": [self.convert_part(branch), {"required": [member], "properties": {member: name}}]})
    }

    fn is_write_only(&self, property: &Value) -> bool {
        let target = local_target(property).and_then(|pointer| self.document.pointer(&pointer));
        property["writeOnly"] == true || target.is_some_and(|it| it["writeOnly"] == true)
    }

    fn convert_part(&mut self, schema: &Value) -> Value {
        let Some(members) = schema.as_object() else {
            return schema.as_bool().unwrap_or(true).into();
        };
        self.subschemas += 1;
        let mut new = Map::new();
        for (word, value) in members {
            let converted = match word.as_str() {
                "$ref" => match local_target(schema) {
                    Some(pointer) => self.reference_to(pointer),
                    None => {
                        let problem =
                            foreign_reference(&self.place, value.as_str().unwrap_or_default());
                        self.cut.problems.push(problem);
                        return false.into();
                    }
                },
                "properties" | "patternProperties" | "dependentSchemas" => {
                    let all = value.as_object().into_iter().flatten();
                    let read = Vec::from_iter(all.filter(|(_, one)| !self.is_write_only(one)));
                    read.into_iter()
                        .map(|(name, one)| (name.clone(), self.convert(one)))
                        .collect()
                }
                "items"
                | "additionalProperties"
                | "not"
                | "if"
                | "then"
                | "else"
                | "contains"
                | "propertyNames"
                | "unevaluatedItems"
                | "unevaluatedProperties" => self.convert(value),
                "allOf" => items(value)
                    .iter()
                    .map(|one| self.convert_part(one))
                    .collect(),
                "anyOf" | "oneOf" | "prefixItems" => {
                    let all = items(value).iter();
                    all.map(|one| self.branch(one, &schema["discriminator"]))
                        .collect()
                }
                "required" => {
                    let is_read = |name: &&Value| {
                        name.as_str()
                            .is_some_and(|name| !self.is_write_only(&schema["properties"][name]))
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
        let targets = &mut self.cut.targets;
        let known = targets.iter().position(|known| *known == pointer);
        let index = known.unwrap_or(targets.len());
        targets.extend(known.is_none().then_some(pointer));
        format!("#/$defs/{index}").into()
    }
}

/// A mapping has a reference, or the bare name of a schema.
fn mapped_target(to: &Value) -> String {
    match to.as_str().unwrap_or_default() {
        reference if reference.contains(['#', '/']) => reference.into(),
        name => format!("#/components/schemas/{name}"),
    }
}

pub(super) fn local_target(part: &Value) -> Option<String> {
    let pointer = part.get("$ref")?.as_str()?.strip_prefix('#')?;
    Some(percent_decode_str(pointer).decode_utf8_lossy().into())
}
