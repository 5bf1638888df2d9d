//! A short pattern or expression that could stall the server, in each argument that takes one.

use super::canaries::spots_of;
use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::exec::{Halt, Placement};
use crate::generate::guided::probes::Spot;
use crate::protocol::catalog::Tool;
use crate::settings::Part;

pub struct CostlyPrograms {
    /// The tools whose arguments are yet to be listed.
    unlisted: Vec<Tool>,
    due: Vec<(Spot, &'static str)>,
}

impl CostlyPrograms {
    pub fn new(tools: &[Tool], part: Part) -> Self {
        let own = tools.iter().enumerate().filter(|(at, _)| part.has(*at));
        Self {
            unlisted: own.map(|(_, tool)| tool.clone()).collect(),
            due: Vec::new(),
        }
    }
}

impl Stage for CostlyPrograms {
    fn work(&self) -> Work {
        Work::RepetitiveTexts { is_early: true }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        for tool in self.unlisted.drain(..) {
            for spot in spots_of(Some(&tool), search) {
                let texts = spot.costly_texts(&search.feedback.knowledge, &tool);
                self.due
                    .extend(texts.into_iter().rev().map(|text| (spot.clone(), text)));
            }
        }
        let Some((spot, text)) = self.due.pop() else {
            return Ok(Turn::Done);
        };
        let knowledge = &search.feedback.knowledge;
        let steps = search
            .entropy
            .draw(|u| spot.probe(knowledge, &text.into(), u));
        let trial = search.evaluate(search.case(steps), Placement::Search)?;
        // One stall says enough of a tool, and each costs seconds.
        if trial.is_none_or(|trial| trial.fatal_violation().is_some()) {
            self.due.retain(|(other, _)| other.owner() != spot.owner());
        }
        Ok(Turn::Worked)
    }
}
