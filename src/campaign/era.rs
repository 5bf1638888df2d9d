//! One revision of one server: its oracle, and the tools that may be called in it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::settings::Setup;
use crate::case::Case;
use crate::generate::Callable;
use crate::generate::value::{Generator, Hints};
use crate::oracle::Oracle;
use crate::protocol::catalog::Catalog;
use crate::target::environment::Environment;

pub struct Era {
    pub oracle: Oracle,
    pub callable: Vec<Callable>,
    /// The tools that are not called, each with the reason.
    pub left_out: BTreeMap<String, String>,
    /// Those among them that the user has not allowed.
    forbidden: HashSet<String>,
}

impl Era {
    pub fn new(catalog: Catalog, setup: &Setup, hints: &Hints) -> Self {
        let oracle = Oracle::new(
            catalog,
            setup.target.environment().map(Environment::canary_core),
        );
        let (mut callable, mut left_out, mut forbidden, mut seen) =
            (Vec::new(), BTreeMap::new(), HashSet::new(), HashSet::new());
        for tool in oracle
            .catalog
            .tools
            .iter()
            .filter(|tool| seen.insert(&tool.name))
        {
            let mut hints = hints.clone();
            hints.examples.splice(
                ..0,
                setup
                    .examples
                    .get(&tool.name)
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
            let skipping = setup
                .skipped
                .is_match(&tool.name)
                .then_some("among the tools to skip");
            let generator = match (
                skipping.or(setup.tools.objection(tool)),
                oracle.schemas[&tool.name].input(),
            ) {
                (Some(objection), _) => {
                    forbidden.insert(tool.name.clone());
                    Err(objection.to_owned())
                }
                (_, Err(error)) => Err(format!("its inputSchema cannot be used: {error}")),
                (_, Ok(schema)) => Generator::new(schema, &hints)
                    .map_err(|error| format!("no arguments can be made: {error}")),
            };
            match generator {
                Ok(generator) => callable.push(Callable {
                    name: tool.name.clone(),
                    is_read_only: tool.is_read_only(),
                    arguments: Arc::new(generator),
                }),
                Err(reason) => drop(left_out.insert(tool.name.clone(), reason)),
            }
        }
        Self {
            oracle,
            callable,
            left_out,
            forbidden,
        }
    }

    pub fn generator(&self, tool: &str) -> Option<&Generator> {
        self.callable
            .iter()
            .find(|callable| callable.name == tool)
            .map(|callable| &*callable.arguments)
    }

    /// Why `case` must not be played, if it calls a tool that the user has not allowed.
    pub fn objection(&self, case: &Case) -> Option<String> {
        let tool = case
            .tools_called()
            .into_iter()
            .find(|tool| self.forbidden.contains(tool))?;
        Some(format!(
            "it calls tool {tool}, which is {}",
            self.left_out[&tool]
        ))
    }
}
