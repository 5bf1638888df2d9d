//! Values that one call gives or takes, and how well each suits an argument of another.

use serde_json::{Value, json};

use super::places::{PayloadLeaf, is_path};
use crate::case::lookup::{self, look_up};
use crate::case::shorthand::{self, Shorthand};
use crate::generate::value::{is_among, names_real_host, words_of};
use crate::protocol::catalog::items;
use crate::protocol::json::child_pointer;

const MOST_OUTPUTS: usize = 24;
const LONGEST_VALUE: usize = 200;
const LONGEST_TEXT: usize = 64 << 10;
const IDENTIFIERS: [&str; 8] = ["id", "uuid", "key", "handle", "token", "ref", "sha", "hash"];

/// A place in a tool's result that holds a value worth sending back.
#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub at: String,
    pub after: Option<String>,
    pub sample: Value,
}

/// A value that a later step of the same case can use.
#[derive(Clone, Debug)]
pub struct Fact {
    /// The value or its shorthand, and what that once came to.
    pub value: Value,
    pub sample: Value,
    pub name: Vec<String>,
    /// The words in the name of the tool that gave or took it.
    origin: Vec<String>,
}

/// The values in a reply: in structured content, in JSON text, in links, and the telling words of prose.
pub fn outputs_of(reply: &Value, request: &str) -> Vec<Output> {
    let mut found = Vec::new();
    let result = &reply["result"];
    let structured = "/result/structuredContent";
    gather(&result["structuredContent"], structured, "", &mut found);
    let has_structure = !found.is_empty();
    for (index, block) in items(&result["content"]).iter().enumerate().take(3) {
        let at = format!("/result/content/{index}");
        if !has_structure {
            gather(&block["text"], &format!("{at}/text"), "", &mut found);
        }
        gather(&block["uri"], &format!("{at}/uri"), "uri", &mut found);
        let embedded = &block["resource"]["uri"];
        gather(embedded, &format!("{at}/resource/uri"), "uri", &mut found);
    }
    found.retain(|output| {
        let text = output.sample.to_string();
        let is_echo = match output.after {
            Some(_) => request.contains(text.trim_matches('"')),
            None => output.sample.is_string() && request.contains(&text),
        };
        let is_found_again =
            || look_up(reply, &output.at, output.after.as_deref()).as_ref() == Some(&output.sample);
        !is_echo && !text.contains("canary") && !names_real_host(&text) && is_found_again()
    });
    found
}

fn gather(value: &Value, at: &str, name: &str, found: &mut Vec<Output>) {
    let mut add = |name: &str, after: Option<&str>, sample: Value| {
        found.extend((found.len() < MOST_OUTPUTS).then(|| Output {
            name: name.into(),
            at: at.into(),
            after: after.map(String::from),
            sample,
        }))
    };
    match value {
        Value::Number(number) if number.is_u64() => add(name, None, value.clone()),
        Value::String(text) if text.len() > LONGEST_TEXT => {}
        Value::String(text) => match text.parse() {
            Ok(inner @ (Value::Object(_) | Value::Array(_))) => gather(&inner, at, name, found),
            _ if text.parse::<u64>().is_ok() => {
                let number = look_up(value, "", Some("")).unwrap_or_default();
                add(name, Some(""), number)
            }
            _ if text.contains(char::is_whitespace) => {
                let mut before = 0..0;
                for word in lookup::words(text).take(60) {
                    let is_telling = text[word.clone()]
                        .contains(|letter: char| letter.is_ascii_digit() || "./_".contains(letter));
                    let after = &text[before.start..word.start];
                    if is_telling
                        && word.len() <= LONGEST_VALUE
                        && !after.contains(char::is_numeric)
                    {
                        let sample = look_up(value, "", Some(after)).unwrap_or_default();
                        add(&text[before], Some(after), sample);
                    }
                    before = word;
                }
            }
            _ if (1..=LONGEST_VALUE).contains(&text.len()) => add(name, None, value.clone()),
            _ => {}
        },
        Value::Array(items) => {
            let first = items.first().unwrap_or(&Value::Null);
            gather(first, &format!("{at}/0"), name, found);
        }
        Value::Object(members) => {
            for (name, member) in members.iter().take(32) {
                gather(member, &child_pointer(at, name), name, found);
            }
        }
        _ => {}
    }
}

impl Output {
    /// This output of the step that goes by `step`.
    pub fn of_step(&self, step: &str, tool: &str) -> Fact {
        let mut value = shorthand::reply(step, &self.at);
        if let Some(after) = &self.after {
            value["after"] = json!(after);
        }
        Fact::new(&self.name, tool, value, self.sample.clone())
    }
}

pub fn stems(name: &str) -> Vec<String> {
    let stem = |word: String| match word.strip_suffix("ies") {
        Some(start) => format!("{start}y"),
        None => word.strip_suffix('s').unwrap_or(&word).to_owned(),
    };
    words_of(name).into_iter().map(stem).collect()
}

impl Fact {
    pub fn new(name: &str, tool: &str, value: Value, sample: Value) -> Self {
        Self {
            value,
            sample,
            name: stems(name),
            origin: stems(tool),
        }
    }

    /// Whether a reply gave it under the name that `place` has.
    pub fn is_reply_for(&self, place: &PayloadLeaf) -> bool {
        matches!(Shorthand::of(&self.value), Some(Shorthand::Reply { .. }))
            && self.name == stems(&place.name)
            && place.is_text == self.sample.is_string()
    }

    pub fn is_uri(&self) -> bool {
        self.sample
            .as_str()
            .is_some_and(|text| text.contains("://"))
    }

    /// The weight of each of `facts` as the value of `place` in a call of `tool`.
    pub fn fits(facts: &[Self], place: &PayloadLeaf, tool: &str) -> Vec<usize> {
        let (name, tool, takes_path) = (stems(&place.name), stems(tool), is_path(&place.name));
        let ends_in =
            |words: &[String], cues: &[&str]| words.last().is_some_and(|word| is_among(word, cues));
        let fit = |fact: &Self| {
            let text = fact.sample.as_str();
            if !place.is_text && text.is_some() {
                return 0;
            }
            let is_id = ends_in(&fact.name, &IDENTIFIERS)
                || (fact.value.is_object()
                    && text.is_none_or(|text| text.contains(char::is_numeric)));
            let is_path = text.is_some_and(|text| text.contains(['/', '.'])) && !fact.is_uri();
            let of_one_thing = name.iter().chain(&tool).any(|word| {
                word.len() > 2 && (fact.origin.contains(word) || fact.name.contains(word))
            });
            let by_name = match () {
                () if fact.name == name => 60,
                () if fact.name.last() == name.last() => 30,
                () if takes_path && is_path => 30,
                () if fact.is_uri() && ends_in(&name, &["uri", "url", "link"]) => 30,
                () if is_id && (ends_in(&name, &IDENTIFIERS) || fact.origin.ends_with(&name)) => 20,
                () => 1,
            };
            by_name * if of_one_thing { 2 } else { 1 }
        };
        facts.iter().map(fit).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_found_in_json_text_prose_and_links() {
        let content = json!([
            {"text": r#"{"jobs": [{"job_id": "j7"}], "site": "https://example.com/"}"#},
            {"text": "Created ticket #41 for user7, see notes/a.txt."},
            {"uri": "memo://notes/1"},
        ]);
        let outputs = outputs_of(&json!({"result": {"content": content}}), "user7");
        let found: Vec<_> = outputs
            .iter()
            .map(|one| json!([one.name, one.sample]))
            .collect();
        let expected = json!([
            ["job_id", "j7"],
            ["ticket", 41],
            ["see", "notes/a.txt"],
            ["uri", "memo://notes/1"]
        ]);
        assert_eq!(json!(found), expected);
    }
}
