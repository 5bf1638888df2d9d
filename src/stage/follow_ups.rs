//! Requests again, once they have shown that they ask the client, report progress, log or make a task.

use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::exec::{Halt, Placement};

/// The scripted follow-ups of one era.
pub struct ScriptedFollowUps {
    pub era: usize,
}

/// Random answers to what the server asks.
pub struct RandomAnswers;

impl Stage for ScriptedFollowUps {
    fn work(&self) -> Work {
        Work::FollowUps { is_early: true }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let follow_ups =
            Some(&mut search.feedback.follow_ups[self.era]).filter(|_| search.era == self.era);
        match follow_ups.and_then(|follow_ups| follow_ups.next_scripted()) {
            Some(case) => search
                .evaluate(case, Placement::Search)
                .map(|_| Turn::Worked),
            None => Ok(Turn::Idle),
        }
    }
}

impl Stage for RandomAnswers {
    fn work(&self) -> Work {
        Work::FollowUps { is_early: false }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        match search
            .entropy
            .draw(|u| search.feedback.follow_ups[search.era].random_answer(u))
        {
            Some(case) => search
                .evaluate(case, Placement::Search)
                .map(|_| Turn::Worked),
            None => Ok(Turn::Idle),
        }
    }
}
