//! Finds out which tools run the lines that differ from the base, by calling each on a process of its own.

use std::collections::{BTreeSet, HashMap};

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::case::Step;
use crate::exec::{Halt, Placement, Start};
use crate::server::coverage::{ProbeReader, ProbeRecord};

const TOOLS_IN_TURN: usize = 32;

/// The index of a hunk, and the distance of a line that leads to it.
type Reach = BTreeSet<(usize, usize)>;

#[derive(Default)]
pub struct ChangeReach {
    by_tool: HashMap<String, Reach>,
    /// With the number of its process.
    reader: Option<(u64, ProbeReader)>,
}

impl ChangeReach {
    /// What the steps have run. Nothing on a new process, whose reading has the server's start in it too.
    fn play(&mut self, search: &mut Search, steps: Vec<Step>) -> Result<Option<Reach>, Halt> {
        let trial = search.evaluate(search.case(steps), Placement::Reuse(Start::Probed))?;
        let process = trial.as_ref().map(|trial| &trial.execution.process);
        let Some((process, view)) = process.and_then(|it| Some((it, it.view.as_ref()?))) else {
            return Ok(None);
        };
        let Some((_, reader)) = self.reader.as_mut().filter(|it| it.0 == process.number) else {
            let mut reader = ProbeReader::attach(view.clone());
            reader.read();
            self.reader = Some((process.number, reader));
            return Ok(None);
        };
        let mut reach = Reach::new();
        for record in reader.read() {
            if let ProbeRecord::Place { path, line, .. } = record {
                reach.extend(search.settings.change.hunks_near(&path, line));
            }
        }
        reader.take_back();
        Ok(Some(reach))
    }
}

impl Stage for ChangeReach {
    fn work(&self) -> Work {
        Work::ChangeReach
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let knowledge = &search.feedback.knowledge;
        let tools = knowledge.tools().iter().map(|known| &known.tool.name);
        let mut due = Vec::from_iter(
            (tools.filter(|tool| !self.by_tool.contains_key(*tool)))
                .filter_map(|tool| Some((tool.clone(), knowledge.working_steps(tool)?))),
        );
        if due.is_empty() || !search.feedback.sees_code() {
            return Ok(Turn::Idle);
        }
        // What a set-up call runs is not the last call's doing, so those tools go first.
        due.sort_by_key(|(_, steps)| steps.len());
        self.play(search, Vec::new())?;
        for (tool, steps) in due.into_iter().take(TOOLS_IN_TURN) {
            let number = (1000 + self.by_tool.len()).to_string();
            let steps = search.feedback.knowledge.marked(&steps, &number);
            let others = steps.iter().filter_map(Step::handler);
            let of_set_up = others.filter_map(|it| self.by_tool.get(it)).flatten();
            let of_set_up = Reach::from_iter(of_set_up.copied());
            let reach = &self.play(search, steps)?.unwrap_or_default() - &of_set_up;
            (reach.iter()).for_each(|it| search.settings.change.note_reach(&tool, *it));
            self.by_tool.insert(tool, reach);
        }
        Ok(Turn::Worked)
    }
}
