//! A reply as the values at each of its paths, which is the form in which two versions are compared.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::scope::PlayedStep;
use crate::protocol::catalog::items;

const MOST_VALUES: usize = 20_000;
const DEEPEST: usize = 12;

/// By a path such as `structuredContent.tasks[].title`, where `[]` is any item of a list.
#[derive(Default)]
pub struct Outline {
    pub parts: BTreeMap<String, OutlinePart>,
    /// False if the reply was too large, so that a missing path says nothing.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct OutlinePart {
    /// For a member, the path of its object and its name.
    pub member_of: Option<(String, String)>,
    /// An object stands here as `{}`, and a list as its length in brackets.
    pub values: Vec<Value>,
}

impl Outline {
    /// A block whose text is JSON has that as its member `json`. The requests to APIs are under `requests`.
    pub fn of(step: &PlayedStep) -> Self {
        let mut outline = Self::default();
        let document = document_of(step);
        let (mut waiting, mut count) = (VecDeque::from([(String::new(), None, &document, 0)]), 0);
        while let Some((path, member_of, value, depth)) = waiting.pop_front() {
            count += 1;
            if count > MOST_VALUES {
                return outline;
            }
            for (name, member) in value.as_object().into_iter().flatten() {
                let inner = format!("{path}.{name}").trim_start_matches('.').into();
                let member_of = Some((path.clone(), name.clone()));
                waiting.extend((depth < DEEPEST).then_some((inner, member_of, member, depth + 1)));
            }
            let all = items(value).iter().filter(|_| depth < DEEPEST);
            waiting.extend(all.map(|item| (format!("{path}[]"), None, item, depth + 1)));
            let part = outline.parts.entry(path).or_default();
            part.member_of = member_of;
            part.values.push(match value {
                Value::Object(_) => json!({}),
                Value::Array(all) => json!([all.len()]),
                Value::String(text) => without_ids(text).into(),
                plain => plain.clone(),
            });
        }
        outline.is_whole = true;
        outline
    }

    pub fn values_at(&self, path: &str) -> &[Value] {
        self.parts.get(path).map_or(&[], |part| &part.values)
    }

    pub fn types_at(&self, path: &str) -> BTreeSet<&'static str> {
        let name = |value: &Value| match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        self.values_at(path).iter().map(name).collect()
    }
}

/// `text` with `#` for whatever looks like a time or a random id.
pub fn without_ids(text: &str) -> String {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"\d{4}-\d\d-\d\d([T ][\d:.]+Z?)?|\d+:\d\d(:[\d.]+)?";
        Regex::new(&format!(r"(?i-u){time}|\b[0-9a-f][0-9a-f-]{{7,}}\b")).unwrap()
    });
    VOLATILE.replace_all(text, "#").into()
}

fn document_of(step: &PlayedStep) -> Value {
    let mut document = json!({});
    for name in ["structuredContent", "content", "contents", "messages"] {
        let part = step.reply.get(name).filter(|part| !part.is_null());
        part.inspect(|part| document[name] = Value::clone(part));
    }
    for name in ["content", "contents"] {
        let blocks = document.get_mut(name).and_then(Value::as_array_mut);
        for block in (blocks.into_iter().flatten()).filter_map(Value::as_object_mut) {
            block.retain(|name, value| {
                !["_meta", "annotations"].contains(&&**name) && !value.is_null()
            });
            let parsed = block
                .get("text")
                .and_then(|it| it.as_str()?.parse::<Value>().ok());
            if let Some(parsed) = parsed.filter(|it| it.is_object() || it.is_array()) {
                block.extend([("text".into(), "(JSON)".into()), ("json".into(), parsed)]);
            }
        }
    }
    let requests = step.requests.iter();
    let requests = requests.map(|it| format!("{} {} {}", it.method, it.url, it.body));
    let mut requests = Vec::from_iter(requests.map(|line| line.trim_end().to_owned()));
    // Those that are made together arrive in any order.
    requests.sort();
    document["requests"] = requests.into();
    document
}
