//! Reads the responses of a HAR recording, and keeps only the form of their values.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use base64::Engine;
use serde_json::Value;
use url::Url;

use super::disguise::Disguise;
use super::labels::{Labels, Role};
use super::operation::{Operation, Source};
use crate::case::answer::Answer;
use crate::case::upstream::pattern_of;
use crate::protocol::json::walk;

const MOST_ANSWERS: usize = 16;
const LARGEST_BODY: usize = 256 << 10;

pub fn operations(log: &Value, labels: &Labels) -> Result<Vec<Operation>, String> {
    let entries = log["entries"].as_array();
    let entries = entries.ok_or("/log/entries must be an array; save the recording again")?;
    let bodies = entries
        .iter()
        .filter_map(|entry| text_of(&entry["response"]["content"]));
    let mut disguise = Disguise::new(labels, routes_of(entries), bodies);
    let bases = Arc::from([String::new()]);
    let mut all = Vec::<Operation>::new();
    for (index, entry) in entries.iter().enumerate() {
        let (request, response) = (&entry["request"], &entry["response"]);
        let url = request["url"].as_str().and_then(|url| Url::parse(url).ok());
        let Some((method, url)) = request["method"].as_str().zip(url) else {
            return Err(format!(
                "/log/entries/{index}/request needs a method and a whole URL; correct it"
            ));
        };
        let Some(answer) = answer_of(response, &mut disguise) else {
            continue;
        };
        let path = pattern_of(url.path(), &Value::Null);
        match all
            .iter_mut()
            .find(|one| one.method == method && one.path == path)
        {
            Some(Operation {
                source: Source::Recorded(answers),
                ..
            }) => {
                let is_wanted = answers.len() < MOST_ANSWERS && !answers.contains(&answer);
                answers.extend(is_wanted.then_some(answer));
            }
            _ => all.push(Operation {
                method: method.into(),
                bases: Arc::clone(&bases),
                path,
                source: Source::Recorded(vec![answer]),
                successes: OnceLock::new(),
            }),
        }
    }
    match all.is_empty() {
        true => Err(
            "/log/entries has no response with its content; save the recording with content".into(),
        ),
        false => Ok(all),
    }
}

fn text_of(content: &Value) -> Option<String> {
    let text = content["text"].as_str()?;
    match content["encoding"] == "base64" {
        true => String::from_utf8(base64::prelude::BASE64_STANDARD.decode(text).ok()?).ok(),
        false => Some(text.into()),
    }
}

/// The hosts and the words of the paths, but for a word that a body has as a value: that is someone's name.
fn routes_of(entries: &[Value]) -> HashSet<String> {
    let mut routes = HashSet::new();
    let urls = entries
        .iter()
        .filter_map(|entry| Url::parse(entry["request"]["url"].as_str()?).ok());
    for url in urls {
        routes.extend(url.host_str().map(String::from));
        routes.extend(
            pattern_of(url.path(), &Value::Null)
                .split('/')
                .map(String::from),
        );
    }
    let bodies = entries
        .iter()
        .filter_map(|entry| text_of(&entry["response"]["content"]));
    for body in bodies.filter_map(|text| text.parse::<Value>().ok()) {
        walk(&body, &mut |part| {
            for (name, value) in part.as_object().into_iter().flatten() {
                if let Some(text) = value
                    .as_str()
                    .filter(|_| !Role::Plain.of_member(name).is_label())
                {
                    routes.remove(text);
                }
            }
        });
    }
    routes
}

fn answer_of(response: &Value, disguise: &mut Disguise) -> Option<Answer> {
    let status = response["status"]
        .as_u64()
        .filter(|status| (200..600).contains(status))?;
    let bare = Answer::of_status(status as u16);
    if status == 204 {
        return Some(bare);
    }
    let content = &response["content"];
    let text = text_of(content).filter(|text| text.len() <= LARGEST_BODY)?;
    let is_table = content["mimeType"]
        .as_str()
        .is_some_and(|kind| kind.contains("csv"));
    Some(match text.parse() {
        Ok(mut json) => {
            disguise.json(&mut json, Role::Plain);
            bare.with_json(json)
        }
        Err(_) => Answer {
            text: Some(disguise.body(&text, is_table)),
            ..bare
        },
    })
}
