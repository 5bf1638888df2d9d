//! Cases of properties: the user's own, and those that follow from what tools are called and how they link.

mod changes;
mod own;
mod pages;
mod prover;
mod read_only_sql;
mod record;
mod roles;
mod texts;
mod users;
mod wrappers;

use std::collections::HashMap;

use super::search::Search;
use super::share::Share;
use super::work::{Stage, Turn, Work};
use crate::exec::{Halt, Placement};
use crate::generate::guided::KnownTool;
pub use own::OwnProperties;
use prover::Prover;
use record::Store;

/// Examines each tool of one kind, once it works.
pub struct InferredProperties {
    kind: ToolKind,
    share: Share,
    /// Those that run SQL and must only read, if a write could not leave the sandbox.
    sql_tools: Vec<String>,
    /// By tool, whether it had its recipe by then. One that had none, and showed nothing, gets a second turn.
    examined: HashMap<String, bool>,
    /// Counts the plays, which makes the values of each new to the server.
    plays: u32,
    has_work: bool,
    has_listed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ToolKind {
    /// It keeps data itself.
    Local,
    /// It calls an API.
    Wrapper,
}

impl InferredProperties {
    pub fn new(kind: ToolKind, share: Share, sql_tools: Vec<String>) -> Self {
        Self {
            kind,
            sql_tools,
            share,
            examined: HashMap::new(),
            plays: 0,
            has_work: false,
            has_listed: false,
        }
    }

    fn next_tool(&self, search: &Search) -> Option<(String, bool)> {
        let is_due = |(index, known): &(usize, &KnownTool)| {
            let name = &known.tool.name;
            let is_new = (self.examined.get(name)).is_none_or(|had| !had && known.recipe.is_some());
            is_new
                && self.share.owns(name)
                && self.share.of_tool.has(*index)
                && (!known.chains.is_empty() || self.sql_tools.contains(name))
                && match self.kind {
                    ToolKind::Local => {
                        (known.works_locally && roles::creates(known))
                            || self.sql_tools.contains(name)
                    }
                    ToolKind::Wrapper => search.feedback.calls_api(name),
                }
        };
        let mut all = search.feedback.knowledge.tools().iter().enumerate();
        let (_, known) = all.find(is_due)?;
        Some((known.tool.name.clone(), known.recipe.is_some()))
    }

    /// Says whether that is the end of it.
    fn examine(&mut self, search: &mut Search, tool: &str) -> Result<bool, Halt> {
        let placement = match self.kind {
            ToolKind::Local => prover::clean_placement(search),
            ToolKind::Wrapper => Placement::Search,
        };
        let prover = &mut Prover::new(search, placement, &mut self.plays);
        if self.kind == ToolKind::Wrapper {
            return wrappers::examine(prover, tool);
        } else if self.sql_tools.iter().any(|it| it == tool) {
            return read_only_sql::examine(prover, tool);
        }
        let Some(store) = Store::find(prover, tool)? else {
            return Ok(false);
        };
        pages::examine(prover, Some(&store))?;
        users::examine(prover, &store)?;
        changes::examine(prover, &store)?;
        texts::examine(prover, &store)?;
        Ok(true)
    }
}

impl Stage for InferredProperties {
    fn work(&self) -> Work {
        match self.has_work {
            true => Work::InferredProperties,
            false => Work::Watching,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let has_lists =
            self.kind == ToolKind::Local && !self.has_listed && self.share.of_server.has(0);
        let next = self.next_tool(search);
        // The scheduler has to know of the work before it is charged for.
        if !std::mem::replace(&mut self.has_work, has_lists || next.is_some()) || !self.has_work {
            return Ok(if self.has_work {
                Turn::Worked
            } else {
                Turn::Idle
            });
        } else if has_lists {
            // What the server comes with is listed before anything is added to it.
            self.has_listed = true;
            let placement = prover::clean_placement(search);
            pages::examine(&mut Prover::new(search, placement, &mut self.plays), None)?;
        } else if let Some((tool, has_recipe)) = next {
            let is_over = self.examine(search, &tool)?;
            self.examined.insert(tool, has_recipe || is_over);
        }
        self.has_work = self.next_tool(search).is_some();
        Ok(Turn::Worked)
    }
}
