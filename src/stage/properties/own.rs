//! Cases of the properties that the user has stated.

use super::prover::clean_placement;
use crate::case::property::PropertyOutcome;
use crate::exec::{Halt, Placement};
use crate::stage::search::Search;
use crate::stage::work::{Stage, Turn, Work};

/// So many cases belong to the first pass.
const EARLY_CASES: u32 = 48;
const FIRST_PATIENCE: u32 = 24;

pub struct OwnProperties {
    /// Of the property.
    index: usize,
    played: u32,
    /// The cases since the last that got through its steps. After so many, the server's state may be the obstacle.
    refusals: u32,
    patience: u32,
}

impl OwnProperties {
    pub fn new(index: usize) -> Self {
        Self {
            index,
            played: 0,
            refusals: 0,
            patience: FIRST_PATIENCE,
        }
    }
}

impl Stage for OwnProperties {
    fn work(&self) -> Work {
        Work::OwnProperties {
            is_early: self.played < EARLY_CASES,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let (property, knowledge) = (
            &search.settings.properties[self.index],
            &search.feedback.knowledge,
        );
        let Some(steps) = search.entropy.draw(|u| knowledge.steps_of(property, u)) else {
            return Ok(Turn::Done);
        };
        let placement = match clean_placement(search) {
            Placement::Reuse(start) if self.refusals >= self.patience => {
                (self.refusals, self.patience) = (0, self.patience.saturating_mul(2));
                Placement::Fresh(start)
            }
            placement => placement,
        };
        let trial = search.evaluate(search.case(steps), placement)?;
        self.played += 1;
        match trial.as_ref().and_then(|trial| trial.outcome()) {
            Some(PropertyOutcome::Inapplicable(_)) | None => self.refusals += 1,
            Some(_) => self.refusals = 0,
        }
        Ok(Turn::Worked)
    }
}
