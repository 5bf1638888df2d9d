//! Repairs that add, drop or flip a member, lengthen a list, or follow the paths in a validator's error.

use serde_json::{Map, Value, json};

use super::attempt::{Repair, Situation};
use super::blame::is_named;
use super::clues::clues;
use crate::case::shorthand::Shorthand;
use crate::generate::complaints::complaints_in;
use crate::generate::guided::marks::MARK;
use crate::generate::upstream::learned::{Evidence, Shape};
use crate::generate::value::is_harmless_as;
use crate::protocol::json::child_pointer;

const DEEPEST: usize = 4;
const MOST_MEMBERS: usize = 40;

struct Changes<'a> {
    situation: &'a Situation<'a>,
    message: String,
    all: Vec<Repair>,
}

pub fn repairs(situation: &Situation) -> Vec<Repair> {
    let Some((_, arguments)) = situation.attempt.call.tool_call() else {
        return Vec::new();
    };
    let mut changes = Changes {
        situation,
        message: situation.attempt.message.to_lowercase(),
        all: Vec::new(),
    };
    changes.walk(arguments, "", "", 0);
    changes.add_unlisted(arguments);
    changes.follow_paths(arguments);
    changes.keep_one_of_named(arguments);
    changes.all
}

impl Changes<'_> {
    fn propose(&mut self, pointer: &str, value: Value, weight: f64) {
        let mut call = self.situation.attempt.call.clone();
        let params = call.payload_mut();
        if let Some(place) = params.and_then(|all| all["arguments"].pointer_mut(pointer)) {
            *place = value;
            self.all.push(Repair::of_call(call, weight));
        }
    }

    fn weight(&self, name: &str, if_named: f64, otherwise: f64) -> f64 {
        let is_said = is_named(&self.message, name)
            || is_named(
                &self.message,
                &crate::generate::value::words_of(name).join(" "),
            );
        if is_said { if_named } else { otherwise }
    }

    fn walk(&mut self, value: &Value, pointer: &str, name: &str, depth: usize) {
        match value {
            _ if depth > DEEPEST || Shorthand::of(value).is_some() => {}
            Value::Bool(flag) => self.propose(pointer, json!(!flag), self.weight(name, 9.0, 0.8)),
            Value::Array(items) => {
                let longer = items.iter().chain(items.last()).cloned().collect();
                let is_counted = self.message.contains(char::is_numeric);
                let if_named = if is_counted { 16.0 } else { 3.0 };
                self.propose(pointer, longer, self.weight(name, if_named, 0.5));
                if let Some(first) = items.first() {
                    self.walk(first, &format!("{pointer}/0"), name, depth + 1);
                }
            }
            Value::Object(members) => {
                self.add_optional(value, pointer);
                for (name, member) in members.iter().take(MOST_MEMBERS) {
                    let mut fewer = members.clone();
                    fewer.shift_remove(name);
                    self.propose(pointer, fewer.into(), self.weight(name, 5.0, 0.6));
                    self.walk(member, &child_pointer(pointer, name), name, depth + 1);
                }
            }
            _ => {}
        }
    }

    /// The generator's fuller calls show which members an object may have, and a likely value for each.
    fn add_optional(&mut self, object: &Value, pointer: &str) {
        let plausible = self.situation.known.plausible().iter();
        let fuller = plausible.filter_map(|arguments| arguments.pointer(pointer)?.as_object());
        let is_empty = *object == json!({});
        for (rank, members) in fuller.filter(|members| !members.is_empty()).enumerate() {
            let absent = members
                .iter()
                .filter(|(name, _)| object.get(name).is_none());
            for (name, member) in absent.take(MOST_MEMBERS) {
                let weight = self.weight(name, 12.0, if is_empty { 4.0 } else { 1.2 });
                let mut more = object.clone();
                more[name] = match member {
                    Value::Bool(_) => json!(true),
                    Value::Object(inner) => inner.clone().into_iter().take(1).collect(),
                    other => other.clone(),
                };
                let is_cut = more[name] != *member;
                self.propose(pointer, more.clone(), weight / (1.0 + rank as f64 / 10.0));
                if is_cut {
                    more[name] = member.clone();
                    self.propose(pointer, more, weight / 3.0);
                }
            }
        }
    }

    /// A validator says which members are wrong, and what they should be.
    fn follow_paths(&mut self, arguments: &Value) {
        let complaints = complaints_in(&self.situation.attempt.message);
        let mut repaired = arguments.clone();
        for complaint in &complaints {
            let name = complaint
                .path
                .iter()
                .flatten()
                .last()
                .map_or("", String::as_str);
            let value = Shape::of_schema(&complaint.expected, Evidence::Complaint).sample(name);
            let place = complaint
                .path
                .iter()
                .try_fold(&mut repaired, |part, step| match step {
                    Some(name) if part.is_object() || part.is_null() => Some(&mut part[name]),
                    Some(_) => None,
                    None => part.get_mut(0),
                });
            let is_harmless = value.as_str().is_none_or(|text| is_harmless_as(text, name));
            if let Some(place) = place.filter(|_| is_harmless && !name.is_empty()) {
                *place = value;
            }
        }
        if repaired != *arguments {
            self.propose("", repaired, 30.0);
        }
    }

    /// For "exactly one of a or b", and for an argument that wins over another.
    fn keep_one_of_named(&mut self, arguments: &Value) {
        let plausible = self.situation.known.plausible().iter();
        let mut named = Map::new();
        for (name, value) in [arguments]
            .into_iter()
            .chain(plausible)
            .filter_map(Value::as_object)
            .flatten()
        {
            if self.weight(name, 1.0, 0.0) > 0.0 {
                named.entry(name).or_insert_with(|| value.clone());
            }
        }
        let Some(given) = arguments.as_object().filter(|_| named.len() > 1) else {
            return;
        };
        for (name, value) in &named {
            let mut one = given.clone();
            one.retain(|other, _| !named.contains_key(other));
            one.insert(name.clone(), value.clone());
            self.propose("", one.into(), 20.0);
        }
    }

    /// The message may quote an argument that the schema does not list.
    fn add_unlisted(&mut self, arguments: &Value) {
        let is_name = |name: &str| name.chars().all(|one| one.is_alphanumeric() || one == '_');
        for (name, weight) in clues(&self.situation.attempt.message) {
            let is_new = arguments.is_object() && arguments.get(&name).is_none();
            if weight < 0.5 || !is_new || !is_name(&name) || name.contains(MARK) {
                continue;
            }
            let values = [json!(true), json!(MARK), json!(1)];
            for value in values.into_iter().filter(|_| is_harmless_as(MARK, &name)) {
                let mut more = arguments.clone();
                more[&name] = value;
                self.propose("", more, 0.7);
            }
        }
    }
}
