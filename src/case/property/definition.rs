//! A property as its author states it, in `shakedown.toml` or in a test.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Expectation, language};
use crate::case::{Action, Step, shorthand};
use crate::protocol::catalog::Catalog;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PropertyDefinition {
    pub name: String,
    pub steps: Vec<StepDefinition>,
    pub holds: String,
    /// Such as "shakedown.toml:12: ", to start a message with.
    #[serde(skip)]
    pub place: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct StepDefinition {
    pub call: String,
    #[serde(rename = "as")]
    pub name: Option<String>,
    #[serde(default)]
    pub with: Map<String, Value>,
    #[serde(default)]
    pub from: BTreeMap<String, String>,
    #[serde(default)]
    pub may_fail: bool,
}

impl StepDefinition {
    fn given_arguments(&self) -> impl Iterator<Item = &String> {
        self.with.keys().chain(self.from.keys())
    }

    /// Puts what the author gave over the generated arguments of `call`.
    pub fn complete(&self, call: &mut Step) {
        let payload = call.payload_mut();
        let Some(all) = payload.and_then(|params| params["arguments"].as_object_mut()) else {
            return;
        };
        for (name, value) in &self.with {
            all.insert(name.clone(), shorthand::literal(value.clone()));
        }
        for (name, source) in &self.from {
            all.insert(name.clone(), shorthand::from(source));
        }
    }
}

impl PropertyDefinition {
    /// A step that its author did not name gets a name that no expression can spell.
    pub fn step_names(&self) -> Vec<String> {
        let numbered = self.steps.iter().zip(1..);
        let name = |(step, number): (&StepDefinition, u32)| {
            (step.name.clone()).unwrap_or_else(|| number.to_string())
        };
        numbered.map(name).collect()
    }

    pub fn expectation(&self) -> Step {
        let names = self.step_names();
        let named = || self.steps.iter().zip(names.iter().cloned());
        let fixed = named().flat_map(|(step, name)| {
            (step.given_arguments()).map(move |argument| (name.clone(), argument.clone()))
        });
        let expectation = Expectation {
            property: self.name.clone(),
            may_fail: Vec::from_iter(named().filter(|it| it.0.may_fail).map(|it| it.1)),
            fixed: fixed.collect(),
            holds: self.holds.clone(),
            steps: names.clone(),
            ..Expectation::default()
        };
        Action::Expect(expectation.into()).into()
    }

    /// Finds the mistakes that take no server to see. `earlier` are the properties before it.
    pub fn check(&self, earlier: &[Self]) -> Result<(), String> {
        let names = self.step_names();
        let check_step = |(index, step): (usize, &StepDefinition)| {
            let (name, before) = (&names[index], &names[..index]);
            if before.contains(name) {
                return Err(format!("two steps are named {name}; rename one"));
            } else if step.name.is_some() && !language::is_name(name) {
                return Err(format!(
                    "an expression cannot spell the step {name:?}; use letters, digits and _"
                ));
            }
            step.from.iter().try_for_each(|(argument, source)| {
                if step.with.contains_key(argument) {
                    return Err(format!("{argument} is in both `with` and `from`; keep one"));
                }
                language::check(source, before).map_err(|it| format!("in `from`, {it}"))
            })
        };
        let checked = match () {
            () if self.name.trim().is_empty() => Err("give it a name".into()),
            () if earlier.iter().any(|other| other.name == self.name) => {
                Err("another property has that name; rename one".into())
            }
            () if self.steps.is_empty() => Err("give it at least one step".into()),
            () => (self.steps.iter().enumerate().try_for_each(check_step)).and_then(|()| {
                language::check(&self.holds, &names).map_err(|it| format!("in `holds`, {it}"))
            }),
        };
        checked.map_err(|mistake| self.placed(&mistake))
    }

    /// Finds a tool or an argument that the server does not have.
    pub fn check_against(&self, catalog: &Catalog) -> Result<(), String> {
        for step in &self.steps {
            let Some(tool) = catalog.tools.iter().find(|tool| tool.name == step.call) else {
                let names = catalog.tools.iter().map(|tool| &*tool.name);
                let advice = crate::text::suggestion(&step.call, names);
                return Err(self.placed(&format!("the server has no tool {}{advice}", step.call)));
            };
            let schema = &tool.listing["inputSchema"];
            let is_open = schema
                .get("additionalProperties")
                .is_some_and(|it| it != false);
            let known = schema["properties"].as_object().filter(|_| !is_open);
            let is_unknown = |name: &&String| known.is_some_and(|all| !all.contains_key(*name));
            if let Some(name) = step.given_arguments().find(is_unknown) {
                let names = known.into_iter().flat_map(Map::keys).map(String::as_str);
                let advice = crate::text::suggestion(name, names);
                let mistake = format!("tool {} has no argument {name}{advice}", tool.name);
                return Err(self.placed(&mistake));
            }
        }
        Ok(())
    }

    fn placed(&self, mistake: &str) -> String {
        format!("{}property {:?}: {mistake}", self.place, self.name)
    }
}
