//! Other answers to try when neither the server's reads nor its complaints say what is wrong with one.

use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::shape::{Evidence, JsonType, Path, Shape};
use crate::generate::value::{likely_text, words_of};

/// The fault is mostly in what the server read last.
const MOST_SUSPECTS: usize = 3;
const MOST_WORDS: usize = 3;
const TEXTS: [(&str, &str); 3] = [
    ("text/plain", "example"),
    (
        "text/html",
        "<html><head><title>Example</title></head><body><p>An example.</p></body></html>",
    ),
    ("application/xml", "<result><item>example</item></result>"),
];

/// The likeliest first. `reads` are the parts that the server read, in order, and `message` is what it then said.
pub fn other_guesses(
    endpoint: &Endpoint,
    sibling: Option<Shape>,
    reads: &[Path],
    message: &str,
) -> Vec<Endpoint> {
    let mut all = Vec::new();
    let mut guess = |change: &dyn Fn(&mut Endpoint)| {
        let mut other = endpoint.clone();
        change(&mut other);
        if other != *endpoint && !all.contains(&other) {
            all.push(other);
        }
    };
    let at = |path: &Path, change: &dyn Fn(&mut Shape), it: &mut Endpoint| {
        let is_there = it.shape.at(path).is_some();
        (is_there
            .then(|| it.shape.reach(path, Evidence::Guess))
            .flatten())
        .map(change);
    };
    let lower = message.to_lowercase();
    guess(&|it| {
        it.headers
            .extend(it.wanted_headers.clone().into_iter().map(header))
    });
    guess(&|it| it.status = status_in(&lower).or(it.status));
    guess(&|it| it.shape = sibling.clone().unwrap_or(it.shape.clone()));
    guess(&|it| {
        it.shape
            .change_all(&|one| one.is_left_out |= one.is_optional)
    });
    for (name, word) in wanted_words(&lower) {
        guess(&|it| set(&mut it.shape, name, word.as_str().into()));
    }
    for (path, part) in endpoint.shape.parts() {
        for turns in 1..part.choices.len().min(MOST_WORDS) {
            guess(&|it| at(&path, &|one| one.choices.rotate_left(turns), it));
        }
    }
    let is_leaf = |path: &&Path| {
        let part = endpoint.shape.at(path).filter(|_| !path.is_empty());
        part.is_some_and(|one| one.members.is_empty() && one.item.is_none())
    };
    for path in reads.iter().rev().filter(is_leaf).take(MOST_SUSPECTS) {
        guess(&|it| at(path, &|one| one.is_left_out = true, it));
        for value in [json!(1), json!(true), json!("1"), json!(likely_text("at"))] {
            guess(&|it| at(path, &|one| *one = constant(value.clone()), it));
        }
        for kind in [JsonType::Object, JsonType::Array] {
            guess(&|it| at(path, &|one| one.retype(kind, Evidence::Guess), it));
        }
    }
    let is_untyped = |one: &Shape| one.kind.is_none();
    guess(&|it| {
        let members = |one: &mut Shape| one.members.retain(|_, member| !is_untyped(member));
        it.shape.change_all(&members)
    });
    guess(&|it| it.shape = Shape::of_schema(&json!({"type": "array"}), Evidence::Guess));
    guess(&|it| {
        it.shape
            .absorb(Shape::of_schema(&envelope(), Evidence::Guess))
    });
    guess(&|it| it.shape = Shape::default());
    guess(&|it| it.status = it.to.starts_with("POST").then_some(201));
    guess(&|it| (it.status, it.text) = (Some(204), Some(Default::default())));
    for (kind, body) in TEXTS {
        guess(&|it| it.text = Some((kind.into(), body.into())));
    }
    all
}

fn header(name: String) -> (String, String) {
    let value = match &*name {
        "location" => likely_text("url"),
        name if name.contains("limit") => "100",
        _ => "1",
    };
    (name, value.into())
}

/// A client that is generated from a description says so when it wants another success than 200.
fn status_in(message: &str) -> Option<u16> {
    let mut numbers = message.split(|letter: char| !letter.is_ascii_digit());
    numbers.find_map(|number| number.parse().ok().filter(|one| (201..=204).contains(one)))
}

/// The members that a message may be about, each with the words that it seems to ask for.
fn wanted_words(message: &str) -> Vec<(&'static str, String)> {
    let words = words_of(message);
    let cues = ["expected", "not", "want", "be", "only", "supported"];
    let is_filler = |word: &&String| ["a", "an", "the", "of", "type", "types"].contains(&&***word);
    let after_cues = (0..words.len()).filter(|at| cues.contains(&&*words[*at]));
    let wanted = after_cues.filter_map(|at| words[at + 1..].iter().find(|one| !is_filler(one)));
    let wanted: Vec<_> = wanted.rev().take(MOST_WORDS).collect();
    let names = ["type", "kind", "status", "state"].into_iter();
    let named = names.filter(|name| words.iter().any(|word| word == name));
    named
        .flat_map(|name| wanted.iter().map(move |word| (name, (*word).clone())))
        .collect()
}

fn constant(value: Value) -> Shape {
    Shape {
        kind: Some(JsonType::of(&value)),
        choices: vec![value],
        ..Shape::default()
    }
}

/// Gives the body, or each item of it, that member.
fn set(shape: &mut Shape, name: &str, value: Value) {
    let in_items = (shape.kind == Some(JsonType::Array)).then_some(None);
    let path = Path::from_iter(in_items.into_iter().chain([Some(name.into())]));
    if let Some(member) = shape.reach(&path, Evidence::Guess) {
        *member = constant(value);
    }
}

/// The members that many APIs wrap a result in.
fn envelope() -> Value {
    let list = json!({"type": "array", "items": {"type": "object"}});
    let members = json!({
        "id": {"type": "integer"}, "ok": {}, "success": {}, "status": {"const": "success"},
        "access_token": {}, "data": list, "items": list, "results": list,
    });
    let names = Vec::from_iter(members.as_object().into_iter().flat_map(|all| all.keys()));
    json!({"type": "object", "required": names, "properties": members})
}
