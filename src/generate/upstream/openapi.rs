//! Reads the operations of an OpenAPI 3.0 or 3.1 document, and what they answer.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;
use serde_json::Value;

use super::openapi_schema::{CutSchema, foreign_reference, local_target, standalone};
use super::operation::{Operation, Source};
use super::successes::{Successes, full_body};
use crate::case::answer::Answer;
use crate::generate::value::{Generator, Hints};
use crate::protocol::catalog::items;
use crate::protocol::json::child_pointer;
use crate::schema::Schema;
use crate::text::clip;

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "patch", "head", "options"];
const LONGEST_CHAIN_OF_REFERENCES: usize = 16;

pub fn operations(document: Arc<Value>) -> Result<Vec<Operation>, String> {
    match &document["openapi"] {
        Value::String(version) if version.starts_with("3.") => {}
        Value::Number(version) if version.to_string().starts_with("3.") => {}
        _ if document.get("swagger").is_some() => {
            return Err("this is Swagger 2.0; convert it to OpenAPI 3".into());
        }
        _ => {
            return Err("it has neither `openapi: 3.x` nor a HAR's `log`; name an OpenAPI 3.0 or 3.1 document, or a HAR recording".into());
        }
    }
    if let Some((place, target)) = dangling_reference(&document, &document) {
        return Err(format!(
            "at {place}, $ref names {}, which is not in the document; correct it",
            clip(target, 200)
        ));
    }
    let object_at = |pointer: &str| {
        let object = document
            .pointer(pointer)
            .and_then(|part| resolved(&document, part).as_object());
        object.ok_or_else(|| format!("{pointer} must be an object; correct it"))
    };
    let (common, mut all) = (bases(&document["servers"]), Vec::new());
    for (path, listed) in object_at("/paths")?
        .iter()
        .filter(|(path, _)| path.starts_with('/'))
    {
        let place = local_target(listed).unwrap_or_else(|| child_pointer("/paths", path));
        let item = object_at(&place)?;
        for method in METHODS
            .into_iter()
            .filter(|method| item.contains_key(*method))
        {
            let responses = format!("{place}/{method}/responses");
            if object_at(&format!("{place}/{method}"))?.contains_key("responses") {
                object_at(&responses)?;
            }
            let own = item[method].get("servers").or(item.get("servers"));
            all.push(Operation {
                method: method.to_uppercase(),
                bases: own.map_or_else(|| common.clone(), bases),
                path: starred(path),
                source: Source::OpenApi(document.clone(), responses),
                successes: OnceLock::new(),
            });
        }
    }
    match all.is_empty() {
        true => Err("/paths has no operation; name the document that has them".into()),
        false => Ok(all),
    }
}

pub(super) fn starred(template: &str) -> String {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{[^}/]*\}").unwrap());
    let path = template.split(['?', '#']).next().unwrap_or_default();
    PARAMETER.replace_all(path, "*").into()
}

/// The paths of the servers' URLs.
fn bases(servers: &Value) -> Arc<[String]> {
    let base = |server: &Value| {
        let url = server["url"].as_str()?;
        let rest = url.split_once("//").map_or(url, |cut| cut.1);
        Some(starred(
            rest[rest.find('/').unwrap_or(rest.len())..].trim_end_matches('/'),
        ))
    };
    items(servers)
        .iter()
        .filter_map(base)
        .chain([String::new()])
        .collect()
}

fn resolved<'a>(document: &'a Value, part: &'a Value) -> &'a Value {
    let next = |part: &&Value| document.pointer(&local_target(part)?);
    let chain = std::iter::successors(Some(part), next);
    chain
        .take(LONGEST_CHAIN_OF_REFERENCES)
        .last()
        .unwrap_or(part)
}

/// Where it is, and what it names.
fn dangling_reference<'a>(document: &Value, part: &'a Value) -> Option<(String, &'a str)> {
    let is_dangling =
        |target: String| target.starts_with('/') && document.pointer(&target).is_none();
    if local_target(part).is_some_and(is_dangling) {
        return Some((String::new(), part["$ref"].as_str()?));
    }
    let within = |name: &str, inner| {
        let (place, target) = dangling_reference(document, inner)?;
        Some((child_pointer("", name) + &place, target))
    };
    let is_data = |name: &str| name.starts_with("x-") || name.starts_with("example");
    match part {
        Value::Array(all) => {
            (all.iter().enumerate()).find_map(|(at, item)| within(&at.to_string(), item))
        }
        Value::Object(all) => (all.iter().filter(|(name, _)| !is_data(name)))
            .find_map(|(name, one)| within(name, one)),
        _ => None,
    }
}

/// The media type that is JSON, and what is said of it.
fn json_content(response: &Value) -> Option<(&String, &Value)> {
    let mut all = response["content"].as_object()?.iter();
    all.find(|(kind, _)| kind.contains("json") || *kind == "*/*")
}

pub fn successes(document: &Value, responses: &str) -> Successes {
    let mut all = Successes::default();
    let listed = document.pointer(responses).and_then(Value::as_object);
    for (code, response) in listed
        .into_iter()
        .flatten()
        .filter(|(code, _)| code.starts_with('2'))
    {
        let place = local_target(response).unwrap_or_else(|| child_pointer(responses, code));
        let response = resolved(document, response);
        if let Some(target) = response["$ref"].as_str() {
            all.problems.push(foreign_reference(&place, target));
        }
        let status = code
            .parse()
            .ok()
            .filter(|status| (200..300).contains(status));
        let mut bare = Answer::of_status(status.unwrap_or(200));
        bare.headers = required_headers(document, response);
        let Some((kind, content)) = json_content(response) else {
            let mut others = response["content"].as_object().into_iter().flatten();
            bare.text = others.find_map(|(_, content)| Some(content["example"].as_str()?.into()));
            // Many documents leave the content out of a 200 that has one.
            all.answers
                .extend((bare.text.is_some() || status == Some(204)).then_some(bare));
            continue;
        };
        if kind.contains("+json") && kind.bytes().all(|byte| byte.is_ascii_graphic()) {
            bare = bare.with_header("content-type", kind);
        }
        let named = content["examples"].as_object().into_iter().flatten();
        let named = named.filter_map(|(_, example)| resolved(document, example).get("value"));
        let examples = content
            .get("example")
            .into_iter()
            .chain(named)
            .filter(|one| !one.is_string());
        let examples: Vec<_> = examples
            .take(4)
            .map(|body| bare.clone().with_json(body.clone()))
            .collect();
        let place = child_pointer(&format!("{place}/content"), kind) + "/schema";
        if let Some(cut) = standalone(document, &content["schema"], &place) {
            all.add_bodies(&bare, &cut);
        }
        all.answers.extend(examples);
    }
    all
}

fn required_headers(document: &Value, response: &Value) -> BTreeMap<String, String> {
    let all = response["headers"].as_object().into_iter().flatten();
    let sendable = all.filter_map(|(name, header)| {
        let header = Some(resolved(document, header)).filter(|it| it["required"] == true)?;
        let made = || likely_value(standalone(document, &header["schema"], "")?);
        let value = match header.get("example").cloned().or_else(made) {
            Some(Value::String(text)) => text,
            Some(other) => other.to_string(),
            None => "1".into(),
        };
        // The specification has a Content-Type here ignored.
        let is_sendable = Answer::default().with_header(name, &value).check().is_ok();
        (is_sendable && !name.eq_ignore_ascii_case("content-type"))
            .then(|| (name.to_lowercase(), value))
    });
    sendable.collect()
}

fn likely_value(cut: CutSchema) -> Option<Value> {
    full_body(&Generator::new(&Schema::compile(&cut.schema).ok()?, &Hints::default()).ok()?)
}

pub fn error_body(document: &Value, responses: &str, status: u16) -> Option<Value> {
    let responses = document.pointer(responses)?;
    let keys = [
        status.to_string(),
        format!("{}XX", status / 100),
        "default".into(),
    ];
    let response = keys.iter().find_map(|key| responses.get(key))?;
    let schema = &json_content(resolved(document, response))?.1["schema"];
    likely_value(standalone(document, schema, "")?)
}

/// The parameters of the query and the members of the JSON body. Nothing if the operation may take others.
pub fn request_names(document: &Value, responses: &str) -> Option<Vec<String>> {
    let (place, _) = responses.rsplit_once('/')?;
    let (operation, item) = (
        document.pointer(place)?,
        document.pointer(place.rsplit_once('/')?.0)?,
    );
    let listed = items(&operation["parameters"])
        .iter()
        .chain(items(&item["parameters"]));
    let mut names = Vec::new();
    for parameter in listed
        .map(|it| resolved(document, it))
        .filter(|it| it["in"] != "path")
    {
        let is_spread = resolved(document, &parameter["schema"])["type"] == "object"
            && parameter["style"] != "deepObject";
        let name = parameter["name"].as_str().filter(|_| !is_spread)?;
        names.push(name.split(['[', '.']).next()?.to_owned());
    }
    if let Some(body) = operation.get("requestBody") {
        let schema = resolved(
            document,
            &json_content(resolved(document, body))?.1["schema"],
        );
        let is_open =
            ["allOf", "anyOf", "oneOf", "patternProperties"].map(|it| schema.get(it).is_some());
        let takes_others = schema
            .get("additionalProperties")
            .is_some_and(|it| it != false);
        let members = schema["properties"].as_object();
        names.extend(
            members
                .filter(|_| !takes_others && !is_open.contains(&true))?
                .keys()
                .cloned(),
        );
    }
    // Many documents leave all of them out.
    (!names.is_empty()).then_some(names)
}

/// Of the body of the first success that has one.
pub fn success_schema(document: &Value, responses: &str) -> Option<Value> {
    let all = document.pointer(responses)?.as_object()?.iter();
    let mut successes = all.filter(|(code, _)| code.starts_with('2'));
    successes.find_map(|(_, response)| {
        let schema = &json_content(resolved(document, response))?.1["schema"];
        Some(standalone(document, schema, "")?.schema)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn successes_of(response: Value, schemas: Value) -> Successes {
        let document = json!({"responses": {"200": response}, "components": {"schemas": schemas}});
        successes(&document, "/responses")
    }

    fn with_schema(schema: Value) -> Value {
        json!({"content": {"application/json": {"schema": schema}}})
    }

    #[test]
    fn a_discriminator_names_the_branch_that_a_body_is_of() {
        let branch = |member: &str| {
            let members = json!({"kind": {"type": "string"}, member: {"type": "integer"}});
            json!({"type": "object", "required": ["kind", member], "properties": members})
        };
        let to = |name| format!("#/components/schemas/{name}");
        let either = json!({
            "oneOf": [{"$ref": to("Box")}, {"$ref": to("Tube")}],
            "discriminator": {"propertyName": "kind", "mapping": {"box": to("Box")}},
        });
        let all = successes_of(
            with_schema(either),
            json!({"Box": branch("side"), "Tube": branch("length")}),
        );
        let mut kinds = Vec::new();
        for body in all.answers.iter().filter_map(|answer| answer.json.as_ref()) {
            let kind = body["kind"].as_str().unwrap();
            assert!(
                body[if kind == "box" { "side" } else { "length" }].is_number(),
                "{body}"
            );
            kinds.extend((!kinds.contains(&kind)).then_some(kind));
        }
        kinds.sort_unstable();
        assert_eq!(kinds, ["Tube", "box"]);
    }

    #[test]
    fn every_success_has_the_required_headers() {
        let mut response = with_schema(json!({"type": "array", "items": {"type": "integer"}}));
        let count = json!({"required": true, "schema": {"type": "integer"}});
        response["headers"] = json!({"X-Count": count, "X-Hint": {"schema": {}}});
        let all = successes_of(response, json!({})).answers;
        assert!(!all.is_empty());
        for answer in all {
            assert!(answer.header("x-count").unwrap().parse::<i64>().is_ok());
            assert_eq!(answer.header("x-hint"), None);
        }
    }

    #[test]
    fn a_part_that_cannot_be_used_is_named_with_its_place() {
        let all = successes_of(with_schema(json!({"$ref": "other.yaml#/Box"})), json!({}));
        let problems = all.problems.concat();
        assert!(
            problems.contains("/responses/200") && problems.contains("other.yaml"),
            "{problems}"
        );
    }
}
