//! The calls that have succeeded once. A tool works only when one of them succeeds again.

use std::collections::BTreeMap;

use super::outcome::ToolTally;
use crate::case::Case;
use crate::check::{Trial, WorkingCall};
use crate::generate::guided::unmarked;

/// For each tool: its first successes, which have the likeliest arguments, and its latest.
const MOST_OF_TOOL: usize = 3;

/// In the order in which they came, since a later one may need what an earlier one made.
#[derive(Default)]
pub struct FirstSuccesses(Vec<(String, Case)>);

impl FirstSuccesses {
    pub fn take_in(&mut self, trial: &Trial, tools: &mut BTreeMap<String, ToolTally>) {
        for sent in &trial.transcript().exchanges {
            let Some((tool, tally)) = sent
                .tool()
                .and_then(|tool| Some((tool, tools.get_mut(tool)?)))
            else {
                continue;
            };
            let call = (!tally.is_working()).then(|| WorkingCall::of(trial, sent));
            let Some(call) = call.flatten().filter(|call| tally.would_work_with(call)) else {
                continue;
            };
            let case = Case::new(trial.execution.case.revision, call.steps.clone());
            // A call that makes something is repeated under a new name.
            let last_call = |case: &Case| {
                let step = unmarked(case.steps.last()?);
                step.tool_call().map(|(_, arguments)| arguments.clone())
            };
            let (again, mut own) = (last_call(&case), Vec::new());
            own.extend((0..self.0.len()).filter(|index| self.0[*index].0 == tool));
            if own
                .iter()
                .any(|index| last_call(&self.0[*index].1) == again)
            {
                tally.working_call = Some(call);
                self.0.retain(|(other, _)| other != tool);
                continue;
            }
            if let Some(latest) = own.get(MOST_OF_TOOL - 1) {
                self.0.remove(*latest);
            }
            self.0.push((tool.into(), case));
        }
    }

    pub fn all(&self) -> Vec<(String, Case)> {
        self.0.clone()
    }

    pub fn has_any_of(&self, tool: &str) -> bool {
        self.0.iter().any(|(other, _)| other == tool)
    }
}
