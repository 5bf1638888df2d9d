//! Reads the responses of a HAR recording, and leaves its credentials behind.

use std::sync::{Arc, LazyLock, OnceLock};

use base64::Engine;
use regex::Regex;
use serde_json::Value;
use url::Url;

use super::operation::{Operation, Source};
use crate::case::answer::Answer;
use crate::case::upstream::pattern_of;
use crate::generate::value::words_of;
use crate::protocol::catalog::items;
use crate::protocol::json::walk;
use crate::secrets::{Redactor, names_a_secret};

const MOST_ANSWERS: usize = 16;
const LARGEST_BODY: usize = 256 << 10;
const IN_PLACE_OF_SECRET: &str = "example";

pub fn operations(log: &Value) -> Result<Vec<Operation>, String> {
    let entries = log["entries"].as_array();
    let entries = entries.ok_or("/log/entries must be an array; save the recording again")?;
    let mut credentials = Vec::new();
    entries
        .iter()
        .for_each(|entry| gather_credentials(entry, &mut credentials));
    credentials.sort();
    credentials.dedup();
    let (redactor, bases) = (Redactor::new(&credentials), Arc::from([String::new()]));
    let mut all = Vec::<Operation>::new();
    for (index, entry) in entries.iter().enumerate() {
        let (request, response) = (&entry["request"], &entry["response"]);
        let url = request["url"].as_str().and_then(|url| Url::parse(url).ok());
        let Some((method, url)) = request["method"].as_str().zip(url) else {
            return Err(format!(
                "/log/entries/{index}/request needs a method and a whole URL; correct it"
            ));
        };
        let Some(answer) = answer_of(response, &redactor) else {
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

/// Each value that may be a secret, under a name by which a [`Redactor`] tells.
fn gather_credentials(entry: &Value, all: &mut Vec<(String, String)>) {
    let (request, response) = (&entry["request"], &entry["response"]);
    let lists = [
        &request["headers"],
        &request["queryString"],
        &request["postData"]["params"],
        &response["headers"],
    ];
    let cookies = [&request["cookies"], &response["cookies"]]
        .into_iter()
        .flat_map(items);
    let mut add = |name: &str, value: &Value| {
        let name = words_of(name).join("_");
        let value = value.as_str().filter(|_| names_a_secret(&name));
        all.extend(value.map(|value| (name, value.into())));
    };
    cookies.for_each(|cookie| add("token", &cookie["value"]));
    for pair in lists.into_iter().flat_map(items) {
        add(pair["name"].as_str().unwrap_or_default(), &pair["value"]);
    }
    let query = request["url"]
        .as_str()
        .and_then(|url| Some(url.split_once('?')?.1));
    let form = request["postData"]["text"].as_str();
    for pairs in query.into_iter().chain(form) {
        let pairs = url::form_urlencoded::parse(pairs.as_bytes());
        pairs.for_each(|(name, value)| add(&name, &value.into()));
    }
    let bodies = [text_of(&request["postData"]), text_of(&response["content"])];
    for body in bodies
        .iter()
        .flatten()
        .filter_map(|text| text.parse::<Value>().ok())
    {
        walk(&body, &mut |part| {
            let members = part.as_object().into_iter().flatten();
            members.for_each(|(name, value)| add(name, value));
        });
    }
}

fn answer_of(response: &Value, redactor: &Redactor) -> Option<Answer> {
    static MASK_OR_JWT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\$\{[\w.:+-]+\}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*").unwrap()
    });
    let clean = |text: &str| {
        MASK_OR_JWT
            .replace_all(&redactor.text(text), IN_PLACE_OF_SECRET)
            .into_owned()
    };
    let status = response["status"]
        .as_u64()
        .filter(|status| (200..600).contains(status))?;
    let bare = Answer::of_status(status as u16);
    if status == 204 {
        return Some(bare);
    }
    let text = text_of(&response["content"]).filter(|text| text.len() <= LARGEST_BODY)?;
    Some(match text.parse() {
        Ok(mut json) => {
            clean_texts(&mut json, &clean);
            bare.with_json(json)
        }
        Err(_) => Answer {
            text: Some(clean(&text)),
            ..bare
        },
    })
}

fn clean_texts(value: &mut Value, clean: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = clean(text),
        Value::Array(items) => items.iter_mut().for_each(|item| clean_texts(item, clean)),
        Value::Object(members) => members.values_mut().for_each(|one| clean_texts(one, clean)),
        _ => {}
    }
}
