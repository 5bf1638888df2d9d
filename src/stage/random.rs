//! Random cases of one family; for a tool also changes to its recipe, and to calls that succeeded.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::boundaries::SharedFamily;
use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::case::Case;
use crate::exec::{Halt, MODELLED_CASE, Placement};
use crate::generate::Topic;
use crate::generate::choices::Choose;
use crate::generate::guided::graft;

/// Calls that stand alone seldom get far in a tool that needs a recipe.
const GRAFTED_TO_PLAIN: u32 = 2;
const MUTATION_PERCENT: u8 = 25;
/// A tool's turns start short, so that every tool has one soon, and double.
const TURNS: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(200));

pub struct RandomCases {
    shared: SharedFamily,
    successes: VecDeque<Arc<Case>>,
    most_successes: usize,
    turn: Duration,
    /// The time that has gone to changes of the tool's recipe, and to calls that stand alone.
    grafted: Duration,
    plain: Duration,
}

impl RandomCases {
    pub fn new(shared: SharedFamily, most_successes: usize) -> Self {
        Self {
            shared,
            successes: VecDeque::new(),
            most_successes,
            turn: TURNS.0,
            grafted: Duration::ZERO,
            plain: Duration::ZERO,
        }
    }
}

impl Stage for RandomCases {
    fn tool(&self) -> Option<&str> {
        self.shared.family.tool()
    }

    fn work(&self) -> Work {
        Work::Random(self.shared.family.topic())
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        if !self.shared.eras.contains(&search.era) {
            return Ok(Turn::Idle);
        }
        let (family, revision) = (&self.shared.family, search.era().revision());
        if family.topic() != Topic::Tool {
            let case = search.entropy.draw(|u| family.random(u));
            let placement = match family.topic().reaches_own_code() {
                true => Placement::Search,
                false => search.aside(&case),
            };
            search.evaluate(case, placement)?;
            return Ok(Turn::Worked);
        }
        let (tool, knowledge) = (
            family.tool().unwrap_or_default(),
            &search.feedback.knowledge,
        );
        if self.grafted <= self.plain * GRAFTED_TO_PLAIN
            && let Some(steps) = search.entropy.draw(|u| graft::varied(knowledge, tool, u))
        {
            let before = search.spent();
            search.evaluate(search.case(steps), Placement::Search)?;
            self.grafted += search.spent().saturating_sub(before).max(MODELLED_CASE);
            return Ok(Turn::Worked);
        }
        let before = search.spent();
        let (mut entropy, successes) = (search.entropy.split(), &*self.successes.make_contiguous());
        let mut cases = std::iter::repeat_with(|| {
            let case =
                entropy.draw(
                    |u| match u.pick(successes).filter(|_| u.percent(MUTATION_PERCENT)) {
                        Some(succeeded) => family.mutate(succeeded, u),
                        None => family.random(u),
                    },
                );
            Arc::new(Case { revision, ..case })
        });
        let played = search.evaluate_all(&mut cases, self.turn)?;
        self.plain += search.spent().saturating_sub(before);
        self.successes.extend(played.successes);
        self.successes
            .drain(..self.successes.len().saturating_sub(self.most_successes));
        self.turn = TURNS.1.min(self.turn * 2);
        Ok(Turn::Worked)
    }
}
