//! A property as data: steps, and an expression that must hold of them.

mod definition;
mod language;
mod outline;
mod replies;
mod scope;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use definition::{PropertyDefinition, StepDefinition};
pub use language::quoted;
pub use outline::{Outline, without_ids};
pub use scope::{PlayedStep, Scope};

use super::shorthand::Shorthand;
use super::transcript::Transcript;
use super::{Action, Case, Step};
use crate::protocol::rules::{self, Rule, Trait};
use crate::text;

const LONGEST_VALUE: usize = 300;

/// The step that ends a property. It sends nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    /// The user's name for it, or the id of the rule of an inferred one.
    pub property: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inferred: Option<Inference>,
    /// The names of the steps just before it. With any others there, it says nothing.
    pub steps: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub may_fail: Vec<String>,
    /// The arguments that shrinking must leave alone, each with the name of its step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<(String, String)>,
    /// Further names for its expressions.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// Unless this is true, it says nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub given: Option<String>,
    pub holds: String,
}

/// What a finding says of a property that no user wrote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Inference {
    /// To blame for a breach: a tool, or the method of another request.
    pub tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    pub title: String,
    pub proof: Proof,
    /// Two expressions, for the evidence.
    pub expected: String,
    pub got: String,
}

/// How much a breach of an inferred property proves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Proof {
    #[default]
    Certain,
    /// A low finding.
    Suspicion,
    /// A note.
    Hint,
    /// Nothing: the case only asks whether the relation holds.
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PropertyOutcome {
    Held,
    Broken {
        expected: String,
        got: String,
    },
    /// The case says nothing, for this reason.
    Inapplicable(String),
    /// An expression could not be evaluated, for this reason.
    Mistaken(String),
}

impl PropertyOutcome {
    pub fn is_broken(&self) -> bool {
        matches!(self, Self::Broken { .. })
    }
}

impl Expectation {
    pub fn rule(&self) -> Option<&'static Rule> {
        match self.inferred {
            Some(_) => rules::all().find(|it| it.is(Trait::Inferred) && it.id == self.property),
            None => Some(&rules::OWN_PROPERTY_HOLDS),
        }
    }

    pub fn check(&self) -> Result<(), String> {
        let unknown = || format!("there is no inferred property {:?}", self.property);
        self.rule().ok_or_else(unknown)?;
        let names = Vec::from_iter(self.steps.iter().chain(self.values.keys()).cloned());
        let mut expressions = self.given.iter().chain([&self.holds]);
        expressions.try_for_each(|source| language::check(source, &names))
    }

    /// Its steps, if they are the last of `before`.
    fn steps_in<'c>(&self, before: &'c [Step]) -> Option<&'c [Step]> {
        let own = before.get(before.len().checked_sub(self.steps.len())?..)?;
        let names = own.iter().map(|step| step.name.as_ref());
        names.eq(self.steps.iter().map(Some)).then_some(own)
    }

    /// `before` are the steps of the case up to this one.
    pub fn outcome(&self, before: &[Step], transcript: &Transcript) -> PropertyOutcome {
        let Some(own) = self.steps_in(before) else {
            return PropertyOutcome::Inapplicable("a step is missing".into());
        };
        let mut scope = Scope::default();
        self.values
            .iter()
            .for_each(|(name, value)| scope.add(name, value));
        for ((step, name), index) in own.iter().zip(&self.steps).zip(before.len() - own.len()..) {
            if step.payload().is_none() && step.method().is_none() {
                continue;
            }
            let Some(played) = PlayedStep::at(index, transcript) else {
                return PropertyOutcome::Inapplicable(format!("step {name} was not answered"));
            };
            if let Some(obstacle) = obstacle_to_sending(step, &played, &scope) {
                return obstacle;
            } else if !played.ok && !self.may_fail.contains(name) {
                let words = text::clip(&played.text, LONGEST_VALUE);
                return PropertyOutcome::Inapplicable(format!("step {name} was refused: {words}"));
            }
            scope.add(name, &played);
        }
        self.evaluate(&scope)
            .unwrap_or_else(PropertyOutcome::Mistaken)
    }

    fn evaluate(&self, scope: &Scope) -> Result<PropertyOutcome, String> {
        if let Some(given) = &self.given
            && !scope.is_true(given)?
        {
            return Ok(PropertyOutcome::Inapplicable(format!("{given} was false")));
        } else if scope.is_true(&self.holds)? {
            return Ok(PropertyOutcome::Held);
        }
        let shown = |source: &str| {
            let value = scope.value_of(source).ok()?;
            Some(text::clip(&value.to_string(), LONGEST_VALUE))
        };
        let (expected, got) = match &self.inferred {
            Some(it) => (
                shown(&it.expected).unwrap_or_default(),
                shown(&it.got).unwrap_or_default(),
            ),
            None => {
                let paths = language::paths_in(&self.holds).into_iter();
                let values = paths.filter_map(|path| Some(format!("{path} = {}", shown(&path)?)));
                (self.holds.clone(), Vec::from_iter(values).join(", "))
            }
        };
        Ok(PropertyOutcome::Broken { expected, got })
    }

    /// Whether `new` in the place of `old` still puts the same property to the test.
    fn allows_change(&self, old: &Step, new: &Step) -> bool {
        let is_kept = |(step, argument): &(String, String)| {
            let value = |step: &Step| step.tool_call().map(|call| call.1[argument].clone());
            old.name.as_ref() != Some(step) || value(old) == value(new)
        };
        old.delivery.as_other_user == new.delivery.as_other_user
            && match self.inferred {
                Some(_) => old.action == new.action,
                None => old.handler() == new.handler() && self.fixed.iter().all(is_kept),
            }
    }
}

/// A `$from` that comes to nothing, or to what must not be sent, is sent as null.
fn obstacle_to_sending(step: &Step, played: &PlayedStep, scope: &Scope) -> Option<PropertyOutcome> {
    let mut arguments = step.tool_call()?.1.as_object()?.iter();
    arguments.find_map(|(name, value)| {
        let Some(Shorthand::From(source)) = Shorthand::of(value) else {
            return None;
        };
        match scope.value_of(source) {
            Err(mistake) => Some(PropertyOutcome::Mistaken(mistake)),
            Ok(value) if value != Value::Null && played.arguments[name].is_null() => {
                let reason = format!("{source} names a real host, or is not safe with no sandbox");
                Some(PropertyOutcome::Inapplicable(reason))
            }
            Ok(_) => None,
        }
    })
}

impl Case {
    /// Each with the index of its step.
    pub(crate) fn expectations(&self) -> impl Iterator<Item = (usize, &Expectation)> {
        let numbered = self.steps.iter().enumerate();
        numbered.filter_map(|(index, step)| match &step.action {
            Action::Expect(expectation) => Some((index, &**expectation)),
            _ => None,
        })
    }

    pub(crate) fn has_expectation(&self) -> bool {
        self.expectations().next().is_some()
    }

    /// For a case that others are built on: a changed step would make its property false.
    pub(crate) fn without_expectations(mut self) -> Self {
        (self.steps).retain(|step| !matches!(step.action, Action::Expect(_)));
        self
    }

    /// Whether each property of `smaller` has all its steps, and is one of this case's.
    pub(crate) fn has_properties_of(&self, smaller: &Self) -> bool {
        smaller.expectations().all(|(index, expectation)| {
            let new = expectation.steps_in(&smaller.steps[..index]);
            let alike = self.expectations().filter(|(_, it)| *it == expectation);
            let mut old = alike.filter_map(|(at, it)| it.steps_in(&self.steps[..at]));
            new.is_some_and(|new| {
                old.any(|old| (old.iter().zip(new)).all(|(a, b)| expectation.allows_change(a, b)))
            })
        })
    }

    /// The tool that its inferred property is about, or else the one that it calls last.
    pub(crate) fn main_tool(&self) -> Option<&str> {
        let inferred = self.expectations().find_map(|it| it.1.inferred.as_ref());
        let tool = inferred.map(|it| &*it.tool).filter(|it| !it.contains('/'));
        tool.or(self.last_tool())
    }
}

#[cfg(test)]
mod tests;
