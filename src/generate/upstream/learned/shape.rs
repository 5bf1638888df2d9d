//! What is known of one part of an answer's body, and how the server's reads and complaints add to that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::case::activity::ReadKind;
use crate::generate::complaints::Complaint;

const MOST_MEMBERS: usize = 200;
const MOST_CHOICES: usize = 8;
const DEEPEST: usize = 12;
const LONGEST_NAME: usize = 100;

/// Names of members, and nothing for the items of a list.
pub type Path = Vec<Option<String>>;

/// Where a fact is from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    #[default]
    Guess,
    Sibling,
    /// A GraphQL query.
    Request,
    Reading,
    Complaint,
    DeclaredType,
    InstalledDescription,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JsonType {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    Null,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    /// Nothing until a use shows it.
    pub kind: Option<JsonType>,
    pub source: Evidence,
    pub members: BTreeMap<String, Shape>,
    pub item: Option<Box<Shape>>,
    /// The values that the server allows, or compares it with. A good answer has the first.
    pub choices: Vec<Value>,
    /// Such as `format` and `minItems`, as in JSON Schema.
    pub keywords: Map<String, Value>,
    /// By a declaration, or by how the code asks for it.
    pub is_optional: bool,
    pub is_nullable: bool,
    /// The tool works only without it.
    pub is_left_out: bool,
}

impl JsonType {
    pub fn named(name: &Value) -> Option<Self> {
        Self::deserialize(name).ok()
    }
}

impl Shape {
    pub fn at(&self, path: &[Option<String>]) -> Option<&Self> {
        path.iter().try_fold(self, |shape, step| match step {
            Some(name) => shape.members.get(name),
            None => shape.item.as_deref(),
        })
    }

    /// The part at `path`, which is made if it is not there.
    pub fn reach(&mut self, path: &[Option<String>], source: Evidence) -> Option<&mut Self> {
        (path.len() <= DEEPEST).then_some(())?;
        path.iter().try_fold(self, |shape, step| match step {
            Some(name) => {
                let has_room = shape.members.len() < MOST_MEMBERS && name.len() <= LONGEST_NAME;
                (has_room || shape.members.contains_key(name)).then_some(())?;
                shape.retype(JsonType::Object, source);
                Some(shape.members.entry(name.clone()).or_default())
            }
            None => {
                shape.retype(JsonType::Array, source);
                Some(&mut **shape.item.get_or_insert_default())
            }
        })
    }

    pub fn retype(&mut self, kind: JsonType, source: Evidence) {
        if self.kind != Some(kind) {
            *self = Self {
                kind: Some(kind),
                source,
                item: self.item.take().filter(|_| kind == JsonType::Array),
                is_optional: self.is_optional,
                ..Self::default()
            };
        }
    }

    /// Each part with its path, the outer ones first.
    pub fn parts(&self) -> Vec<(Path, &Self)> {
        let (mut all, mut next) = (vec![(Path::new(), self)], 0);
        while let Some((path, shape)) = all.get(next).cloned() {
            let members = (shape.members.iter()).map(|(name, one)| (Some(name.clone()), one));
            let inner = members.chain(shape.item.as_deref().map(|item| (None, item)));
            all.extend(inner.map(|(step, one)| ([&path[..], &[step]].concat(), one)));
            next += 1;
        }
        all
    }

    pub fn change_all(&mut self, change: &impl Fn(&mut Self)) {
        change(self);
        let inner = self.members.values_mut().chain(self.item.as_deref_mut());
        inner.for_each(|one| one.change_all(change));
    }

    /// Takes the facts of `newer`, and keeps the members that it does not speak of.
    pub fn absorb(&mut self, mut newer: Self) {
        if newer.kind.is_none() && self.kind.is_some() {
            return;
        }
        let old = std::mem::take(self);
        if old.kind == newer.kind {
            for (name, mut member) in old.members {
                if let Some(new) = newer.members.remove(&name) {
                    member.absorb(new);
                }
                newer.members.insert(name, member);
            }
            if let Some(mut item) = old.item {
                (newer.item.take().into_iter()).for_each(|new| item.absorb(*new));
                newer.item = Some(item);
            }
            // A declared `string` says less than the constant that the code compares it with.
            if newer.choices.is_empty() || old.choices.iter().all(|one| newer.choices.contains(one))
            {
                let others = std::mem::replace(&mut newer.choices, old.choices);
                others.into_iter().for_each(|one| newer.add_choice(one));
            }
        }
        *self = newer;
    }

    pub fn note_read(&mut self, path: &Path, kind: ReadKind, value: &Value) {
        let is_new = self.at(path).is_none();
        let is_plural = match path.last() {
            Some(Some(name)) => name.ends_with('s') || ["data", "children"].contains(&&**name),
            last => last.is_none(),
        };
        let Some(part) = self.reach(path, Evidence::Reading) else {
            return;
        };
        let hinted = JsonType::named(value).filter(|_| part.kind.is_none());
        match kind {
            ReadKind::Member if part.source != Evidence::DeclaredType => part.is_optional = false,
            ReadKind::Optional => part.is_optional |= is_new,
            // A text has a length too, so only a plural is taken for a list.
            ReadKind::As if value == "sized" && part.kind.is_none() && is_plural => {
                part.retype(JsonType::Array, Evidence::Guess)
            }
            ReadKind::As => {
                JsonType::named(value).inspect(|kind| part.retype(*kind, Evidence::Reading));
            }
            ReadKind::Tested => _ = hinted.inspect(|kind| part.retype(*kind, Evidence::Reading)),
            ReadKind::Equals if part.members.is_empty() && !path.is_empty() => {
                part.retype(JsonType::of(value), Evidence::Reading);
                part.add_choice(value.clone());
            }
            ReadKind::Declared => part.absorb(Self::of_schema(value, Evidence::DeclaredType)),
            ReadKind::Installed => {
                part.absorb(Self::of_schema(value, Evidence::InstalledDescription))
            }
            _ => {}
        }
    }

    pub fn note_complaint(&mut self, complaint: &Complaint) {
        let path = self.resolved(complaint);
        let Some(part) = self.reach(&path, Evidence::Complaint) else {
            return;
        };
        (part.is_optional, part.is_left_out) = (false, false);
        if complaint.expected.is_object() {
            part.absorb(Self::of_schema(&complaint.expected, Evidence::Complaint));
        }
    }

    /// Go leaves the lists out of a path, and takes a name in any case.
    fn resolved(&self, complaint: &Complaint) -> Path {
        if complaint.is_exact {
            return complaint.path.clone();
        }
        let enter_lists = |path: &mut Path| {
            while (self.at(path)).is_some_and(|part| part.kind == Some(JsonType::Array)) {
                path.push(None);
            }
        };
        let mut path = Path::new();
        for step in complaint.path.iter().flatten() {
            enter_lists(&mut path);
            let mut names = self.at(&path).into_iter().flat_map(|it| it.members.keys());
            let spelled = names.find(|name| name.eq_ignore_ascii_case(step));
            path.push(Some(spelled.unwrap_or(step).clone()));
        }
        if !complaint.is_of_list {
            enter_lists(&mut path);
        }
        path
    }

    /// A word of failure goes last.
    pub(super) fn add_choice(&mut self, choice: Value) {
        if self.choices.len() < MOST_CHOICES && !self.choices.contains(&choice) {
            self.choices.push(choice);
            self.choices.sort_by_key(super::samples::is_of_failure);
        }
    }
}

impl JsonType {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_f64() => Self::Number,
            Value::Number(_) => Self::Integer,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }
}
