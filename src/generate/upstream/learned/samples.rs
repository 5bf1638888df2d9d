//! The body that a shape stands for: that of a good answer, with no error and no next page.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use serde_json::{Map, Value, json};

use super::shape::{JsonType, Shape};
use crate::case::answer::UNSET_MEMBERS;
use crate::generate::value::{Generator, Hints, is_among, likely_text, words_of};
use crate::schema::Schema;

const MOST_ITEMS: u64 = 4;
const TRUE_FLAGS: &str = "ok success successful active enabled valid last done complete completed \
    ready exists found available verified allowed";
const FALSE_FLAGS: &str = "archived deleted disabled failed hidden locked private draft deprecated";
const COUNTS: [&str; 8] = [
    "count", "total", "size", "amount", "price", "score", "lat", "lng",
];
const TIMES: [&str; 4] = ["created", "updated", "modified", "started"];

fn is_unset(name: &str) -> bool {
    static UNSET: LazyLock<Regex> = LazyLock::new(|| {
        let mut builder = RegexBuilder::new(UNSET_MEMBERS.trim());
        builder
            .case_insensitive(true)
            .unicode(false)
            .build()
            .unwrap()
    });
    UNSET.is_match(name)
}

pub(super) fn is_of_failure(choice: &Value) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        let words = "err|fail|invalid|denied|cancel|pending|running|progress|queued|unknown|not_?found|zero|none|null|undefined|^$";
        Regex::new(&format!("(?i-u){words}")).unwrap()
    });
    choice.as_str().is_some_and(|word| FAILURE.is_match(word))
}

impl Shape {
    /// `name` is that of its member, which hints at a value.
    pub fn sample(&self, name: &str) -> Value {
        self.value(name, false)
    }

    /// For a traced process, which tells a text of unknown type by a tab at its end.
    pub fn traced_sample(&self) -> Value {
        self.value("", true)
    }

    fn value(&self, name: &str, is_traced: bool) -> Value {
        match self.kind {
            _ if !self.choices.is_empty() => self.choices[0].clone(),
            None if name.is_empty() => self.object(is_traced),
            Some(JsonType::Object) => self.object(is_traced),
            Some(JsonType::Array) => {
                let least = self.keywords.get("minItems").and_then(Value::as_u64);
                let item = self.item.clone().unwrap_or_default().value(name, is_traced);
                vec![item; least.unwrap_or(1).clamp(1, MOST_ITEMS) as usize].into()
            }
            _ => match self.leaf(name) {
                Value::String(text) if is_traced && self.kind.is_none() => (text + "\t").into(),
                other => other,
            },
        }
    }

    fn object(&self, is_traced: bool) -> Value {
        let mut object = Map::new();
        for (name, member) in self.members.iter().filter(|(_, one)| !one.is_left_out) {
            let value = match member.kind {
                _ if !is_unset(name) => member.value(name, is_traced),
                _ if member.is_optional => continue,
                Some(JsonType::Boolean) => false.into(),
                _ if member.is_nullable => Value::Null,
                Some(JsonType::String) => "".into(),
                Some(JsonType::Array) => json!([]),
                Some(JsonType::Integer | JsonType::Number) => 0.into(),
                Some(JsonType::Object) => member.value(name, is_traced),
                _ => Value::Null,
            };
            object.insert(name.clone(), value);
        }
        // Python takes an empty object for no answer.
        if self.members.is_empty() && self.kind.is_none() && !is_traced {
            object.insert("name".into(), "example".into());
        }
        object.into()
    }

    fn leaf(&self, name: &str) -> Value {
        let words = words_of(name);
        let last = words.last().map_or("", String::as_str);
        let is_true = TRUE_FLAGS.split_whitespace().any(|flag| flag == last);
        let is_flag = is_true
            || FALSE_FLAGS.split_whitespace().any(|flag| flag == last)
            || (words.len() > 1 && is_among(&words[0], &["is", "has", "can"]));
        let likely = match self.kind {
            _ if self.keywords.contains_key("default") => return self.keywords["default"].clone(),
            Some(JsonType::Null) => Value::Null,
            Some(JsonType::Boolean) => is_true.into(),
            Some(JsonType::Integer | JsonType::Number) => 1.into(),
            None if is_flag => is_true.into(),
            None if is_among(last, &COUNTS) => 1.into(),
            _ if is_among(last, &TIMES) => likely_text("at").into(),
            _ => likely_text(name).into(),
        };
        (!self.keywords.is_empty())
            .then(|| self.constrained(&likely))
            .flatten()
            .unwrap_or(likely)
    }

    fn constrained(&self, likely: &Value) -> Option<Value> {
        let mut schema = self.keywords.clone();
        schema.insert("type".into(), json!(JsonType::of(likely)));
        let examples = (!schema.contains_key("format")).then(|| json!([likely]));
        schema.extend(examples.map(|all| ("examples".into(), all)));
        let schema = Schema::compile(&schema.into()).ok()?;
        let generator = Generator::new(&schema, &Hints::default()).ok()?;
        generator.plausible().into_iter().next()
    }
}
