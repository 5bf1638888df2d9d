//! Ways into the tools that have only refused.

use std::collections::HashSet;
use std::sync::Arc;

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::check::Trial;
use crate::exec::{Halt, Placement};
use crate::feedback::Coverage;
use crate::generate::guided::unlock::Solver;
use crate::settings::Settings;

/// For each tool, so many cases count as early.
const EARLY_CASES: usize = 40;

pub struct Unlocking {
    solver: Solver,
    tools: usize,
    played: usize,
    /// Whether the answers of a tool still change.
    pub is_promising: bool,
}

impl Unlocking {
    pub fn new(settings: &Settings, tools: usize, foreign: Arc<HashSet<String>>) -> Self {
        Self {
            solver: Solver::new(settings.documented.clone(), foreign),
            tools,
            played: 0,
            is_promising: true,
        }
    }

    /// Plays the solver's next case, and gives its trial if it has one.
    pub fn play(
        &mut self,
        search: &mut Search,
        placement: Placement,
    ) -> Result<(Turn, Option<Trial>), Halt> {
        let (knowledge, sink, era) = (&search.feedback.knowledge, search.sink, search.era());
        let stored = |tool: &str| Some(sink.recipe_in(era, tool)?.steps);
        let next = (search.entropy).draw(|u| self.solver.next(knowledge, &stored, u));
        let Some(mut next) = next else {
            self.is_promising = self.solver.is_promising(knowledge);
            return Ok((Turn::Idle, None));
        };
        let reached = |search: &Search| search.feedback.coverage.as_ref().map(Coverage::reached);
        let before = reached(search);
        let trial = search.evaluate(search.case(std::mem::take(&mut next.steps)), placement)?;
        search.read_coverage(next.is_blind)?;
        let has_new_coverage =
            next.is_blind && search.feedback.sees_code() && reached(search) > before;
        let cost = trial.as_ref().map(|trial| trial.execution.cost);
        let lesson = self.solver.learn(
            &mut search.feedback.knowledge,
            next,
            // A secret that is sent back would be found again where it has no cause.
            trial
                .as_ref()
                .filter(|trial| !trial.has_leaked_secret())
                .map(Trial::transcript),
            (cost.unwrap_or_default(), has_new_coverage),
        );
        if let Some((steps, is_final)) = lesson.recipe {
            let steps = search.feedback.knowledge.portable(steps);
            sink.offer_recipe(&lesson.tool, search.case(steps), is_final);
        }
        if let Some(trial) = trial.as_ref().filter(|_| lesson.has_played_recipe) {
            sink.note_recipe_play(&lesson.tool, trial);
        }
        if let Some(call) = lesson.closest {
            sink.note_closest_call(&lesson.tool, call);
        }
        self.played += 1;
        self.is_promising = self.solver.is_promising(&search.feedback.knowledge);
        Ok((Turn::Worked, trial))
    }
}

impl Stage for Unlocking {
    fn work(&self) -> Work {
        match self.is_promising {
            true => Work::FirstUnlocking,
            false => Work::Unlocking {
                is_early: self.played < EARLY_CASES * (8 + self.tools),
            },
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        Ok(self.play(search, Placement::Search)?.0)
    }
}
