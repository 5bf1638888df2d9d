//! The successes of one operation: a full one, and then those that a careless reader trips over.

use serde_json::{Value, json};

use super::openapi_schema::CutSchema;
use crate::case::answer::Answer;
use crate::case::{job_state, shorthand};
use crate::generate::value::{Generator, Hints};
use crate::protocol::json::{child_pointer, footprint, walk};
use crate::schema::Schema;

const MOST_BODIES: usize = 600;
const MOST_PAIRS: usize = 24;
const LARGEST_BODY: usize = 256 << 10;
/// No API sends the longest text or the largest number that its schema allows.
const LONGEST_TEXT: usize = 80;
const LARGEST_NUMBER: f64 = 2e9;

#[derive(Default)]
pub struct Successes {
    /// The likeliest to work comes first.
    pub answers: Vec<Answer>,
    /// The parts of the description that could not be used, each with its place.
    pub(super) problems: Vec<String>,
    /// By status.
    schemas: Vec<(u16, Schema)>,
}

impl Successes {
    pub(super) fn recorded(answers: &[Answer]) -> Self {
        Self {
            answers: answers
                .iter()
                .filter(|one| one.is_success())
                .cloned()
                .collect(),
            ..Self::default()
        }
    }

    /// Adds `bare` with each body that is worth a try.
    pub(super) fn add_bodies(&mut self, bare: &Answer, cut: &CutSchema) {
        self.problems.extend(cut.problems.iter().cloned());
        let schema = match Schema::compile(&cut.schema) {
            Ok(schema) => schema,
            Err(error) => return self.problems.push(cut.explain(&error)),
        };
        let bodies = Generator::new(&schema, &Hints::default()).map(|one| bodies(&one));
        let bodies =
            bodies.map_err(|error| self.problems.push(format!("at {}, {error}", cut.place)));
        let bodies = bodies.into_iter().flatten();
        self.answers
            .extend(bodies.map(|body| bare.clone().with_json(body)));
        self.schemas.push((bare.status(), schema));
    }

    pub(super) fn allows(&self, answer: &Answer) -> bool {
        let mut all = self
            .schemas
            .iter()
            .filter(|(status, _)| *status == answer.status());
        all.any(|(_, schema)| {
            answer
                .json
                .as_ref()
                .is_some_and(|body| schema.is_valid(body))
        })
    }
}

/// The fullest of the likely values.
pub(super) fn full_body(generator: &Generator) -> Option<Value> {
    let count = |body: &Value| {
        let mut count = 0;
        walk(body, &mut |part| count += usize::from(!part.is_null()));
        count
    };
    let likely = generator.plausible().into_iter().filter(is_sendable);
    likely.rev().max_by_key(count)
}

fn is_sendable(body: &Value) -> bool {
    shorthand::is_plain(body) && footprint(body) <= LARGEST_BODY
}

fn bodies(generator: &Generator) -> Vec<Value> {
    let Some(full) = full_body(generator) else {
        return Vec::new();
    };
    let mut given = Vec::new();
    walk(generator.schema().document(), &mut |part| {
        given.extend(part.as_str())
    });
    let full = finished(&full, &given, generator.schema()).unwrap_or(full);
    walk(&full, &mut |part| given.extend(part.as_str()));
    let is_ordinary = |body: &Value| {
        let mut is_ordinary = is_sendable(body);
        walk(body, &mut |part| {
            is_ordinary &= match part {
                Value::String(text) => {
                    let is_word = text.len() <= LONGEST_TEXT && text.starts_with("example");
                    is_word || given.contains(&&**text)
                }
                Value::Number(number) => number
                    .as_f64()
                    .is_some_and(|one| (0.0..=LARGEST_NUMBER).contains(&one)),
                Value::Array(items) => items.len() <= 3,
                _ => true,
            }
        });
        is_ordinary
    };
    let places = pointers(&full);
    let changed = |change| {
        places
            .iter()
            .filter_map(|place| changed_at(&full, place, change))
            .collect::<Vec<_>>()
    };
    let changes = Change::ALL.into_iter().flat_map(changed);
    let changes = changes.chain(flagged_empty_lists(&full, &places).take(MOST_PAIRS));
    let likely = generator.plausible().into_iter().filter(is_ordinary);
    let options = generator.boundaries().into_iter().filter(is_ordinary);
    let mut all = vec![full.clone()];
    for body in changes.chain(likely).chain(options) {
        if all.len() < MOST_BODIES && !all.contains(&body) && generator.schema().is_valid(&body) {
            all.push(body);
        }
    }
    all
}

/// `body` as that of a job that is over, in one of the schema's `words`. A tool would poll on every variation of another.
fn finished(body: &Value, words: &[&str], schema: &Schema) -> Option<Value> {
    let place = job_state::place_in(body)?;
    let words = words.iter().filter(|word| job_state::is_done(word));
    let mut bodies = words.filter_map(|word| {
        let mut body = body.clone();
        *body.pointer_mut(&place)? = json!(word);
        Some(body)
    });
    bodies.find(|body| schema.is_valid(body))
}

/// Each list emptied with a flag beside it flipped, as in an empty page that says more will come.
fn flagged_empty_lists<'a>(full: &'a Value, places: &'a [String]) -> impl Iterator<Item = Value> {
    let of_type = move |is_of: fn(&Value) -> bool| {
        let all = places.iter();
        all.filter(move |place| full.pointer(place).is_some_and(is_of))
    };
    of_type(Value::is_array).flat_map(move |list| {
        let (parent, emptied) = (
            list.rsplit_once('/').map_or("", |cut| cut.0),
            changed_at(full, list, Change::Emptied),
        );
        let flags = of_type(Value::is_boolean).filter(move |flag| flag.starts_with(parent));
        flags.filter_map(move |flag| changed_at(emptied.as_ref()?, flag, Change::Other))
    })
}

#[derive(Clone, Copy)]
pub enum Change {
    Null,
    Emptied,
    Absent,
    Other,
}

impl Change {
    const ALL: [Self; 4] = [Self::Null, Self::Emptied, Self::Absent, Self::Other];
}

/// Of `body` and its parts, the outer ones first.
pub fn pointers(body: &Value) -> Vec<String> {
    let (mut all, mut next) = (vec![(String::new(), body)], 0);
    while let Some((pointer, value)) = all.get(next).filter(|_| all.len() < MOST_BODIES).cloned() {
        let members = value.as_object().into_iter().flatten();
        all.extend(members.map(|(name, member)| (child_pointer(&pointer, name), member)));
        let items = value.as_array().into_iter().flatten().enumerate();
        all.extend(items.map(|(index, item)| (format!("{pointer}/{index}"), item)));
        next += 1;
    }
    all.into_iter().map(|(pointer, _)| pointer).collect()
}

pub fn changed_at(body: &Value, pointer: &str, change: Change) -> Option<Value> {
    let mut body = body.clone();
    if let Change::Absent = change {
        let (parent, name) = pointer.rsplit_once('/')?;
        match body.pointer_mut(parent)? {
            Value::Array(items) if items.len() > 1 => {
                drop(items.remove(name.parse().ok().filter(|at| *at < items.len())?))
            }
            Value::Object(members) => {
                drop(members.shift_remove(&name.replace("~1", "/").replace("~0", "~"))?)
            }
            _ => return None,
        }
        return Some(body);
    }
    let place = body.pointer_mut(pointer)?;
    *place = match (change, &*place) {
        (Change::Null, _) => Value::Null,
        (Change::Emptied, Value::Array(_)) => json!([]),
        (Change::Other, Value::Bool(flag)) => json!(!flag),
        (Change::Other, Value::Number(_)) => json!(0),
        (Change::Other, Value::Array(items)) => items.iter().chain(items).cloned().collect(),
        _ => return None,
    };
    Some(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bodies_of(properties: Value) -> Vec<Value> {
        let required: Vec<_> = properties.as_object().unwrap().keys().collect();
        let schema = json!({"type": "object", "required": required, "properties": properties});
        let mut successes = Successes::default();
        let cut = super::super::openapi_schema::standalone(&Value::Null, &schema, "");
        successes.add_bodies(&Answer::of_status(200), &cut.unwrap());
        successes
            .answers
            .into_iter()
            .flat_map(|one| one.json)
            .collect()
    }

    #[test]
    fn a_job_is_first_of_all_finished() {
        let bodies = bodies_of(json!({"status": {"enum": ["QUEUED", "FAILED", "SUCCEEDED"]}}));
        assert_eq!(bodies[0]["status"], "SUCCEEDED");
        assert!(bodies.iter().any(job_state::has_failed));
    }

    #[test]
    fn an_empty_page_comes_with_either_flag() {
        let list = json!({"type": "array", "items": {"type": "integer"}});
        let bodies = bodies_of(json!({"more": {"type": "boolean"}, "data": list}));
        for more in [false, true] {
            assert!(
                bodies.contains(&json!({"more": more, "data": []})),
                "{more}"
            );
        }
    }
}
