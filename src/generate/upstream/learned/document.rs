//! What has been learned as an OpenAPI 3.1 document, and back.

use serde_json::{Map, Value, json};

use super::endpoint::Endpoint;
use super::shape::{Evidence, Shape};
use crate::generate::upstream::openapi::starred;

const FORMAT: u64 = 1;
const JSON: &str = "application/json";
const EMPTY_PAGE: &str = "x-ends-with-empty-page";

/// `endpoints` come in a fixed order, so that the same facts give the same text.
pub fn of<'e>(endpoints: impl Iterator<Item = &'e Endpoint>) -> Value {
    let mut endpoints = Vec::from_iter(endpoints);
    endpoints.sort_by_key(|one| one.path());
    let mut paths = json!({});
    for endpoint in endpoints {
        let mut pieces = endpoint.path().split('*');
        let (mut path, mut parameters) = (pieces.next().unwrap_or("/").to_owned(), Vec::new());
        for (piece, number) in pieces.zip(1..) {
            path += &format!("{{p{number}}}{piece}");
            parameters.push(
                json!({"name": format!("p{number}"), "in": "path", "required": true, "schema": {}}),
            );
        }
        if !parameters.is_empty() {
            paths[&path]["parameters"] = parameters.into();
        }
        let method = endpoint.to.split(' ').next().unwrap_or_default();
        paths[&path][method.to_lowercase()] = json!({
            "servers": [{"url": endpoint.origin}],
            "responses": {endpoint.status.unwrap_or(200).to_string(): response_of(endpoint)},
        });
    }
    let about = "Learned by Shakedown from the server that calls it. To vouch for it, correct a copy and pass that as --upstream.";
    json!({
        "openapi": "3.1.0",
        "x-shakedown": FORMAT,
        "info": {"title": "The APIs that the server calls", "version": "learned", "description": about},
        "paths": paths,
    })
}

fn response_of(endpoint: &Endpoint) -> Value {
    let mut response = json!({"description": "A good answer"});
    for (name, value) in &endpoint.headers {
        response["headers"][name] = json!({"required": true, "schema": {}, "example": value});
    }
    match &endpoint.text {
        None => response["content"][JSON]["schema"] = endpoint.shape.to_schema(""),
        Some((_, body)) if body.is_empty() => {}
        Some((kind, body)) => response["content"][kind]["example"] = body.as_str().into(),
    }
    if endpoint.ends_with_empty_page {
        response[EMPTY_PAGE] = true.into();
    }
    response
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flat_map(Map::iter)
}

pub fn endpoints(document: &Value) -> Result<impl Iterator<Item = Endpoint>, String> {
    match document["x-shakedown"].as_u64() {
        Some(FORMAT) => {}
        Some(newer @ FORMAT..) => {
            return Err(format!(
                "it is of format {newer}, which needs a newer Shakedown"
            ));
        }
        _ => return Err("Shakedown has not written it; move it, and pass it as --upstream".into()),
    }
    let paths = members(&document["paths"]).filter(|(path, _)| path.starts_with('/'));
    Ok(paths.flat_map(|(path, item)| {
        members(item).filter_map(move |(method, operation)| {
            let (status, response) = members(&operation["responses"]).next()?;
            let headers = members(&response["headers"]);
            let headers = headers.filter_map(|(name, it)| Some((name, it["example"].as_str()?)));
            let text = match members(&response["content"]).next() {
                Some((kind, _)) if kind == JSON => None,
                Some((kind, it)) => Some((kind.clone(), it["example"].as_str()?.into())),
                None => Some(Default::default()),
            };
            let endpoint = Endpoint {
                to: format!("{} {}", method.to_uppercase(), starred(path)),
                origin: operation["servers"][0]["url"].as_str()?.into(),
                status: Some(status.parse().ok()?).filter(|status| *status != 200),
                headers: headers
                    .map(|(name, it)| (name.clone(), it.into()))
                    .collect(),
                shape: Shape::of_schema(&response["content"][JSON]["schema"], Evidence::Guess),
                text,
                ends_with_empty_page: response[EMPTY_PAGE] == true,
                ..Endpoint::default()
            };
            let is_sendable = |answer: &crate::case::answer::Answer| answer.check().is_ok();
            endpoint
                .answers()
                .iter()
                .all(is_sendable)
                .then_some(endpoint)
        })
    }))
}
