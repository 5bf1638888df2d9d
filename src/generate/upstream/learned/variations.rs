//! Changes to a good answer that a careless reader trips over.

use serde_json::{Value, json};

use super::shape::{JsonType, Path, Shape};
use crate::case::answer::{Answer, Basis};

#[derive(Clone, Debug, PartialEq)]
pub struct Variation {
    /// What takes the place of each part. Nothing leaves it out.
    value: Option<Value>,
    pub paths: Vec<Path>,
    /// Whether the server's own types allow it.
    is_declared: bool,
}

impl Variation {
    pub(super) fn emptying(paths: impl Iterator<Item = Path>) -> Self {
        Self {
            value: Some(json!([])),
            paths: paths.collect(),
            is_declared: false,
        }
    }

    pub fn without(path: Path) -> Self {
        Self {
            value: None,
            paths: vec![path],
            is_declared: false,
        }
    }

    /// Empty lists, and what the declared types allow. Parts of one depth change together, since most do no harm.
    pub fn all_of(shape: &Shape) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for (path, part) in shape.parts() {
            let is_declared = part.is_declared();
            let may_be_empty = part.kind == Some(JsonType::Array)
                && (part.keywords.get("minItems")).is_none_or(|least| *least == 0);
            let is_member = path.last().is_some_and(Option::is_some);
            let values = [
                may_be_empty.then_some(Some(json!([]))),
                (is_declared && part.is_optional && is_member).then_some(None),
                (is_declared && part.is_nullable).then_some(Some(Value::Null)),
            ];
            for value in values.into_iter().flatten() {
                let is_alike = |one: &&mut Self| {
                    (&one.value, one.is_declared, one.paths[0].len())
                        == (&value, is_declared, path.len())
                };
                match all.iter_mut().find(is_alike) {
                    Some(group) => group.paths.push(path.clone()),
                    None => all.push(Self {
                        value,
                        paths: vec![path.clone()],
                        is_declared,
                    }),
                }
            }
        }
        all
    }

    pub fn halves(&self) -> [Self; 2] {
        let (first, second) = self.paths.split_at(self.paths.len() / 2);
        [first, second].map(|paths| Self {
            paths: paths.into(),
            ..self.clone()
        })
    }

    pub fn applied_to(&self, answer: &Answer) -> Answer {
        let mut answer = answer.clone();
        // A traced process would make up a member that is absent.
        let value = self.value.clone().or(answer.mark.map(|_| Value::Null));
        for path in &self.paths {
            answer
                .json
                .iter_mut()
                .for_each(|json| change(json, path, value.as_ref()));
        }
        answer
    }

    /// Why a fault that it sets off is the server's.
    pub fn basis(&self) -> Basis {
        let steps = self.paths[0].iter().map(|step| match step {
            Some(name) => format!(".{name}"),
            None => "[]".into(),
        });
        let place = format!("body{}", String::from_iter(steps));
        match &self.value {
            _ if self.is_declared => Basis::Declared,
            Some(_) => Basis::Assumes(format!("{place} can be an empty list")),
            None => Basis::Assumes(format!("{place} can be absent, as another tool expects")),
        }
    }
}

fn change(part: &mut Value, path: &[Option<String>], value: Option<&Value>) {
    match (path, part, value) {
        ([], part, Some(value)) => part.clone_from(value),
        ([Some(name)], Value::Object(members), None) => _ = members.shift_remove(name),
        ([Some(name), rest @ ..], Value::Object(members), _) => {
            (members.get_mut(name).into_iter()).for_each(|one| change(one, rest, value))
        }
        ([None, rest @ ..], Value::Array(items), _) => {
            items.iter_mut().for_each(|one| change(one, rest, value))
        }
        _ => {}
    }
}
