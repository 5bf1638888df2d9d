//! Prompts with their arguments present, absent and odd.

use arbitrary::Unstructured;
use serde_json::{Map, Value, json};

use super::choices::Choose;
use super::resources::PARAMETERS;
use super::value::text_for;
use crate::case::{Case, Step, shorthand};
use crate::protocol::catalog::{Catalog, Prompt};
use crate::protocol::messages::INVENTED;
use crate::protocol::revision::Revision;

const MOST_PROMPT_BOUNDARIES: usize = 100;
const MOST_ARGUMENT_BOUNDARIES: usize = 8;

pub struct Prompts {
    revision: Revision,
    listed: Vec<Prompt>,
}

impl Prompts {
    pub fn new(catalog: &Catalog) -> Self {
        Self {
            revision: catalog.revision,
            listed: catalog.prompts.clone(),
        }
    }

    fn get(&self, name: &str, arguments: Map<String, Value>) -> Case {
        let params = json!({"name": name, "arguments": shorthand::literal(arguments.into())});
        Case::new(self.revision, [Step::request("prompts/get", params)])
    }

    /// Each prompt with the arguments that it needs, with all and with none; and one that is not there.
    pub fn essentials(&self) -> Vec<Case> {
        let each = |prompt: &Prompt| {
            let mut cases = self.boundaries_of(prompt);
            cases.truncate(2);
            cases.push(self.get(&prompt.name, Map::new()));
            cases.dedup();
            cases
        };
        let listed = self
            .listed
            .iter()
            .take(MOST_PROMPT_BOUNDARIES)
            .flat_map(each);
        listed.chain([self.get(INVENTED, Map::new())]).collect()
    }

    fn boundaries_of(&self, prompt: &Prompt) -> Vec<Case> {
        let filled = |names: &[String]| -> Map<_, _> {
            names
                .iter()
                .map(|name| (name.clone(), "1".into()))
                .collect()
        };
        let names = [prompt.required.clone(), prompt.optional.clone()].concat();
        let mut sets = vec![
            filled(&prompt.required),
            filled(&names),
            filled(&[names.clone(), vec![INVENTED.into()]].concat()),
        ];
        for name in names.iter().take(MOST_ARGUMENT_BOUNDARIES) {
            let mut without = filled(&names);
            without.shift_remove(name);
            sets.push(without);
            for value in
                PARAMETERS
                    .iter()
                    .map(|text| json!(text))
                    .chain([json!(0), json!(null), json!([])])
            {
                let mut changed = filled(&prompt.required);
                changed.insert(name.clone(), value);
                sets.push(changed);
            }
        }
        let bare = Case::new(
            self.revision,
            [Step::request("prompts/get", json!({"name": prompt.name}))],
        );
        sets.into_iter()
            .map(|arguments| self.get(&prompt.name, arguments))
            .chain([bare])
            .collect()
    }

    pub fn boundaries(&self) -> Vec<Case> {
        let listed = self
            .listed
            .iter()
            .take(MOST_PROMPT_BOUNDARIES)
            .flat_map(|prompt| self.boundaries_of(prompt));
        [self.get(INVENTED, Map::new())]
            .into_iter()
            .chain(listed)
            .collect()
    }

    pub fn random(&self, u: &mut Unstructured) -> Case {
        let Some(prompt) = u.pick(&self.listed) else {
            return self.get(&text_for("name", u), Map::new());
        };
        let mut arguments = Map::new();
        for (names, percent) in [(&prompt.required, 95), (&prompt.optional, 50)] {
            for name in names {
                if !u.percent(100 - percent) {
                    arguments.insert(name.clone(), text_for(name, u).into());
                }
            }
        }
        self.get(&prompt.name, arguments)
    }
}
