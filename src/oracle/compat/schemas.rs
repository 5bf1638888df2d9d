//! The places in a list of tools that some client cannot take.

use std::collections::HashSet;

use serde_json::Value;

use crate::protocol::catalog::{Tool, items};
use crate::protocol::clients::{Client, Restriction, restrictions};
use crate::protocol::json::child_pointer;
use crate::protocol::rules::{self, Rule};

const MOST_PLACES_OF_TOOL: usize = 8;
const MOST_SUBSCHEMAS: usize = 20_000;
const BY_NAME: [&str; 5] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
];
const IN_PLACE: [&str; 11] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "contains",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];
const READABLE_DIALECTS: [&str; 4] = ["draft/2020-12", "draft/2019-09", "draft-07", "draft-06"];

/// One rule, and all that breaks it.
pub struct ListedBreach {
    pub rule: &'static Rule,
    pub words: &'static str,
    /// Each tool, with a pointer into its listing.
    pub places: Vec<(String, String)>,
    /// Each restriction that is run into, with the tools that do.
    pub met: Vec<(&'static Restriction, Vec<String>)>,
}

impl ListedBreach {
    pub fn tools(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.places.iter().map(|(tool, _)| tool.as_str()).collect();
        names.dedup();
        names
    }
}

/// A schema inside a tool's listing.
#[derive(Clone)]
struct Part<'s> {
    place: String,
    schema: &'s Value,
    /// The clients whose checks come this far.
    seen_by: Vec<Client>,
}

struct Breaches<'a> {
    tool: &'a str,
    all: Vec<ListedBreach>,
}

pub fn breaches_in(tools: &[Tool]) -> Vec<ListedBreach> {
    let mut found = Breaches {
        tool: "",
        all: Vec::new(),
    };
    for tool in tools {
        found.tool = &tool.name;
        found.check_name(&tool.name);
        found.check_input(&tool.listing["inputSchema"]);
        found.check_output(&tool.listing["outputSchema"]);
        found.add_sized(
            &rules::COMPAT_TOOL_COUNT,
            "There are more tools than some clients take",
            "",
            tools.len(),
            &Client::ALL,
        );
    }
    found.all
}

/// `root` and the schemas in it.
fn subschemas<'s>(root: &'s Value, name: &str) -> Vec<Part<'s>> {
    let whole = Part {
        place: name.into(),
        schema: root,
        seen_by: Client::ALL.into(),
    };
    let (mut all, mut next) = (vec![whole], 0);
    while let Some(outer) = all.get(next).filter(|_| next < MOST_SUBSCHEMAS).cloned() {
        for (word, value) in outer.schema.as_object().into_iter().flatten() {
            let place = || child_pointer(&outer.place, word);
            let part = |place, schema| Part {
                place,
                schema,
                seen_by: Vec::from_iter(
                    outer.seen_by.iter().copied().filter(|one| one.enters(word)),
                ),
            };
            match value {
                Value::Object(members) if BY_NAME.contains(&&**word) => all.extend(
                    members
                        .iter()
                        .map(|(name, one)| part(child_pointer(&place(), name), one)),
                ),
                _ if !IN_PLACE.contains(&&**word) => {}
                Value::Array(list) => all.extend(
                    list.iter()
                        .enumerate()
                        .map(|(at, one)| part(format!("{}/{at}", place()), one)),
                ),
                one => all.push(part(place(), one)),
            }
        }
        next += 1;
    }
    all
}

fn has_only(name: &str, signs: &str) -> bool {
    name.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter))
}

/// Whether what the reference at `place` names holds that reference, or one that leads to it.
fn leads_back(place: &str, target: &str, references: &[(&str, &str)]) -> bool {
    let holds = |outer: &str, inner: &str| {
        let rest = inner
            .strip_prefix(outer)
            .filter(|rest| rest.is_empty() || rest.starts_with('/'));
        rest.is_some_and(|rest| !rest.starts_with("/$defs/") && !rest.starts_with("/definitions/"))
    };
    let (mut reached, mut unvisited) = (HashSet::from([target]), vec![target]);
    while let Some(schema) = unvisited.pop() {
        if holds(schema, place) {
            return true;
        }
        let inner = references.iter().filter(|(at, _)| holds(schema, at));
        unvisited.extend(inner.map(|(_, to)| *to).filter(|to| reached.insert(*to)));
    }
    false
}

impl Breaches<'_> {
    fn add(&mut self, rule: &'static Rule, words: &'static str, place: &str) {
        self.add_sized(rule, words, place, 1, &Client::ALL);
    }

    fn add_sized(
        &mut self,
        rule: &'static Rule,
        words: &'static str,
        place: &str,
        size: usize,
        seen_by: &[Client],
    ) {
        let met = restrictions(rule, size).filter(|one| seen_by.contains(&one.client));
        if met.clone().next().is_none() {
            return;
        }
        let index = self
            .all
            .iter()
            .position(|known| known.rule == rule)
            .unwrap_or(self.all.len());
        if index == self.all.len() {
            self.all.push(ListedBreach {
                rule,
                words,
                places: Vec::new(),
                met: Vec::new(),
            });
        }
        let known = &mut self.all[index];
        for restriction in met {
            match known
                .met
                .iter_mut()
                .find(|(one, _)| std::ptr::eq(*one, restriction))
            {
                Some((_, tools)) if tools.last().is_some_and(|last| last == self.tool) => {}
                Some((_, tools)) => tools.push(self.tool.into()),
                None => known.met.push((restriction, vec![self.tool.into()])),
            }
        }
        let own = known
            .places
            .iter()
            .rev()
            .take_while(|(tool, _)| tool == self.tool);
        if own.count() < MOST_PLACES_OF_TOOL {
            known.places.push((self.tool.into(), place.into()));
        }
    }

    fn check_name(&mut self, name: &str) {
        if !has_only(name, "_-") {
            self.add(
                &rules::COMPAT_NAME_CHARACTERS,
                "A name has a character that model APIs refuse",
                "name",
            );
        }
        if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
            let words = "A name starts with a character that a model API refuses";
            self.add(&rules::COMPAT_NAME_START, words, "name");
        }
        self.add_sized(
            &rules::COMPAT_NAME_LENGTH,
            "A name is too long for some clients",
            "name",
            name.chars().count(),
            &Client::ALL,
        );
    }

    fn check_booleans(&mut self, root: &Value, name: &str) {
        let properties = root["properties"].as_object().into_iter().flatten();
        for (property, _) in properties.filter(|(_, schema)| schema.is_boolean()) {
            let place = child_pointer(&format!("{name}/properties"), property);
            self.add(
                &rules::COMPAT_BOOLEAN_PROPERTY,
                "A property's schema is just true or false",
                &place,
            );
        }
    }

    fn check_input(&mut self, root: &Value) {
        self.check_booleans(root, "inputSchema");
        for word in ["oneOf", "anyOf", "allOf"]
            .into_iter()
            .filter(|word| root.get(word).is_some())
        {
            let words = "An inputSchema has oneOf, anyOf or allOf at its root";
            self.add(
                &rules::COMPAT_ROOT_COMBINATOR,
                words,
                &format!("inputSchema/{word}"),
            );
        }
        let names = root["properties"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.keys());
        for name in names.filter(|name| !has_only(name, "_.-") || !(1..=64).contains(&name.len())) {
            let place = child_pointer("inputSchema/properties", name);
            self.add(
                &rules::COMPAT_PROPERTY_NAME,
                "An argument has a name that some clients refuse",
                &place,
            );
        }
        let all = subschemas(root, "inputSchema");
        all.iter().for_each(|part| self.check_input_part(part));
        let references = all.iter().filter_map(|Part { place, schema, .. }| {
            Some((
                place.strip_prefix("inputSchema")?,
                schema["$ref"].as_str()?.strip_prefix('#')?,
            ))
        });
        let references: Vec<_> = references.take(200).collect();
        if let Some((place, _)) = references
            .iter()
            .find(|(place, to)| leads_back(place, to, &references))
        {
            self.add(
                &rules::COMPAT_RECURSIVE_REF,
                "A $ref leads back to itself",
                &format!("inputSchema{place}/$ref"),
            );
        }
    }

    fn check_input_part(
        &mut self,
        Part {
            place,
            schema,
            seen_by,
        }: &Part,
    ) {
        let mut add = |rule, words, member: &str| {
            self.add_sized(rule, words, &format!("{place}{member}"), 1, seen_by);
        };
        match schema.get("items") {
            Some(Value::Array(_)) => add(
                &rules::COMPAT_INPUT_TUPLE,
                "A tuple has a list as its items",
                "/items",
            ),
            None | Some(Value::Bool(false)) if schema["type"] == "array" => {
                add(&rules::COMPAT_ARRAY_ITEMS, "An array has no items", "")
            }
            _ => {}
        }
        if !items(&schema["enum"]).iter().all(Value::is_string) {
            add(
                &rules::COMPAT_ENUM_STRINGS,
                "An enum has values that are no strings",
                "/enum",
            );
        }
        if schema["type"].is_array() {
            add(&rules::COMPAT_TYPE_LIST, "A type is a list", "/type");
        }
    }

    fn check_output(&mut self, root: &Value) {
        self.check_booleans(root, "outputSchema");
        if let Some(uri) = root["$schema"].as_str() {
            let dialect = uri
                .split_once("://json-schema.org/")
                .map_or("", |cut| cut.1);
            match dialect.trim_end_matches('#').strip_suffix("/schema") {
                Some(known) if READABLE_DIALECTS.contains(&known) => {}
                _ => self.add(
                    &rules::COMPAT_OUTPUT_DIALECT,
                    "An outputSchema declares an old or unknown dialect",
                    "outputSchema/$schema",
                ),
            }
        }
        let all = subschemas(root, "outputSchema");
        let has_ids = all.iter().any(|part| part.schema.get("$id").is_some());
        for Part { place, schema, .. } in &all {
            if !items(&schema["prefixItems"]).is_empty() && schema["items"] == false {
                self.add(
                    &rules::COMPAT_OUTPUT_TUPLE,
                    "A tuple of an outputSchema is closed with items: false",
                    &format!("{place}/items"),
                );
            }
            // With an `$id`, a URL may name a part of the same document. Clients bring the metaschemas along.
            let is_elsewhere = |uri: &str| {
                !uri.starts_with('#') && !has_ids && !uri.contains("://json-schema.org/")
            };
            if schema["$ref"].as_str().is_some_and(is_elsewhere) {
                self.add(
                    &rules::COMPAT_EXTERNAL_REF,
                    "A $ref of an outputSchema names another document",
                    &format!("{place}/$ref"),
                );
            }
        }
    }
}
