//! Follows a distinctive value through a reply, whether that is JSON or prose.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::scope::PlayedStep;
use crate::protocol::json::walk;
use crate::text::clip;

const DEEPEST_LIST: usize = 4;
const LONGEST_CLAIM: usize = 400;

/// The result, and the JSON that its text holds.
fn documents(step: &PlayedStep) -> impl Iterator<Item = Value> {
    let in_text = step.text.parse::<Value>().ok();
    let all = [step.result.clone()].into_iter().chain(in_text);
    all.filter(|one| one.is_object() || one.is_array())
}

/// Each text and number of the reply.
fn texts(step: &PlayedStep) -> Vec<String> {
    let mut all = Vec::new();
    for document in documents(step) {
        walk(&document, &mut |part| match part {
            Value::String(text) => all.push(text.clone()),
            Value::Number(number) => all.push(number.to_string()),
            _ => {}
        });
    }
    // Its JSON has been read, and an escape in that is no part of any value.
    all.push(step.text.clone());
    all.retain(|text| !text.starts_with(['{', '[']) || text.parse::<Value>().is_err());
    all
}

/// What is left of a text however it is quoted, escaped or wrapped for display.
fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\\u[0-9a-fA-F]{4})+|\\U([0-9a-fA-F]{8})").unwrap());
    let decoded = |found: &Captures| match found.get(2) {
        Some(digits) => {
            let number = u32::from_str_radix(digits.as_str(), 16).ok();
            String::from_iter(number.and_then(char::from_u32))
        }
        None => serde_json::from_str(&format!("\"{}\"", &found[0])).unwrap_or_default(),
    };
    let text = ESCAPE.replace_all(text, decoded);
    let is_dropped = |letter: char| letter.is_whitespace() || "\\\"'".contains(letter);
    html_escape::decode_html_entities(&text).replace(is_dropped, "")
}

/// A text that starts as `value` does is the value itself, and has to be exact. Prose may have escaped it.
pub fn shows(step: &PlayedStep, value: &str) -> bool {
    let (start, bare) = (value.split(' ').next().unwrap_or(value), unescaped(value));
    let end = value.rsplit(' ').next().unwrap_or(value);
    texts(step).iter().any(|text| {
        let is_prose = !text.starts_with(start) || !text.trim_end().ends_with(end);
        text.contains(value)
            || (is_prose && bare != value && !bare.is_empty() && unescaped(text).contains(&bare))
    })
}

/// From the first `start` to the next `end`, with both.
pub fn between(step: &PlayedStep, start: &str, end: &str) -> Option<String> {
    texts(step).iter().find_map(|text| {
        let rest = &text[text.find(start)?..];
        Some(rest[..rest.find(end)? + end.len()].into())
    })
}

/// The innermost object with `text` in a member or in a list of texts. In prose, the whole reply.
pub fn record(step: &PlayedStep, text: &str) -> Option<Value> {
    let is_it = |value: &Value| value.as_str().is_some_and(|own| own.contains(text));
    let holds =
        |value: &Value| is_it(value) || value.as_array().is_some_and(|it| it.iter().any(is_it));
    let mut found = None;
    for document in documents(step) {
        walk(&document, &mut |part| {
            if part.as_object().is_some_and(|all| all.values().any(holds)) {
                found = Some(part.clone());
            }
        });
    }
    found.or_else(|| shows(step, text).then(|| step.text.as_str().into()))
}

/// The longest of the outermost lists.
fn list_in(document: &Value) -> Option<&Vec<Value>> {
    let mut level = vec![document];
    for _ in 0..DEEPEST_LIST {
        let lists = level.iter().filter_map(|part| part.as_array());
        if let Some(list) = lists.rev().max_by_key(|list| list.len()) {
            return Some(list);
        }
        let objects = level.iter().filter_map(|part| part.as_object());
        level = objects.flat_map(|members| members.values()).collect();
    }
    None
}

/// What tells apart the items of the reply's list: one of `names`, an id, or the whole item.
/// Of prose, those of `names` that it has, in its order.
pub fn items(step: &PlayedStep, names: &[String]) -> Vec<Value> {
    let identity = |item: &Value| {
        let text = item.to_string();
        let name = names.iter().find(|name| text.contains(*name));
        name.map_or_else(
            || item.get("id").unwrap_or(item).clone(),
            |it| it.as_str().into(),
        )
    };
    let listed = documents(step).find_map(|it| Some(list_in(&it)?.iter().map(identity).collect()));
    listed.unwrap_or_else(|| {
        static NEXT: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?i-u)next|cursor").unwrap());
        let lines = step.text.lines().filter(|line| !NEXT.is_match(line));
        let text = Vec::from_iter(lines).join("\n");
        let mut found = Vec::from_iter(names.iter().filter_map(|it| Some((text.find(it)?, it))));
        found.sort();
        found.into_iter().map(|it| it.1.as_str().into()).collect()
    })
}

/// Whether the reply says that the work is done, and nothing that casts doubt on that.
pub fn claims_success(step: &PlayedStep) -> bool {
    static WORDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#"success|done|\bok\b|(creat|add|updat|edit|chang|sav|stor|delet|remov|mov|post|publish|clos|cancell?|assign|upload|archiv)ed\b|\bsent\b"#,
            r#"\b(not?|nothing|none|never|0|false|but|however)\b|n't|fail|error|denied|forbidden|refus|warn|\b4[0-9][0-9]\b|confirm|dry|would|will|queue|schedul|pending|start|background|later|local|retry"#,
        ]
        .map(|words| Regex::new(&format!("(?i-u){words}")).unwrap())
    });
    let [done, doubt] = &*WORDS;
    let text = clip(&step.text, LONGEST_CLAIM);
    step.ok && done.is_match(&text) && !doubt.is_match(&step.text)
}
