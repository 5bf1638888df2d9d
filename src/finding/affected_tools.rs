//! The tools that show one fault.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::violation::Violation;
use crate::secrets::Redactor;

const MOST_TOOLS: usize = 1000;
const MOST_ARGUMENTS: usize = 32;

/// By each tool's name, the arguments that are known to set the fault off.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AffectedTools(pub BTreeMap<String, BTreeSet<String>>);

impl AffectedTools {
    pub fn add(&mut self, seen: &Violation) {
        if let Some(tool) = &seen.tool {
            self.insert(tool, &seen.argument);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (tool, arguments) in &other.0 {
            self.insert(tool, arguments);
        }
    }

    fn insert<'a>(&mut self, tool: &str, arguments: impl IntoIterator<Item = &'a String>) {
        if !self.0.contains_key(tool) && self.0.len() < MOST_TOOLS {
            self.0.insert(tool.into(), BTreeSet::new());
        }
        if let Some(known) = self.0.get_mut(tool) {
            let room = MOST_ARGUMENTS.saturating_sub(known.len());
            known.extend(arguments.into_iter().take(room).cloned());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For output.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        let hide = |name: &String| redactor.text(name);
        let each = |(tool, arguments): (_, &BTreeSet<_>)| {
            (hide(tool), arguments.iter().map(hide).collect())
        };
        Self(self.0.iter().map(each).collect())
    }
}
