//! The release check's way through a run: a fixed list, in each era.

use std::collections::VecDeque;
use std::time::Duration;

use super::search::Search;
use super::unlocking::Unlocking;
use super::work::{Stage, Turn, Work};
use crate::case::transcript::Transcript;
use crate::case::{Case, Step};
use crate::exec::{Halt, Placement, Start};
use crate::finding::Gap;
use crate::generate::checklist::{ChecklistItem, failure_paths, healthy_session};
use crate::settings::Settings;

const LONGEST_UNLOCKING: Duration = Duration::from_secs(60);

pub struct Checklist<'a> {
    failing_call: Option<&'a Step>,
    listener: &'a mut (dyn FnMut(&Transcript) + Send),
    next_era: usize,
    healthy: VecDeque<ChecklistItem>,
    /// Between the two lists, it gets the tools to work that the first did not.
    unlocking: Unlocking,
    failing: VecDeque<ChecklistItem>,
    pub gaps: Vec<Gap>,
    /// Each wrong input, and whether it was served.
    pub wrong_inputs: Vec<(String, bool)>,
}

impl<'a> Checklist<'a> {
    /// `failing_call` is one that the user knows to fail.
    pub fn new(
        settings: &Settings,
        failing_call: Option<&'a Step>,
        listener: &'a mut (dyn FnMut(&Transcript) + Send),
    ) -> Self {
        Self {
            failing_call,
            listener,
            next_era: 0,
            healthy: VecDeque::new(),
            unlocking: Unlocking::new(settings, 0, Default::default()),
            failing: VecDeque::new(),
            gaps: Vec::new(),
            wrong_inputs: Vec::new(),
        }
    }

    fn begin_era(&mut self, search: &mut Search) {
        (search.era, self.next_era) = (self.next_era, self.next_era + 1);
        let era = search.era();
        let objection = self
            .failing_call
            .and_then(|call| era.objection(&Case::new(era.revision(), [call.clone()])));
        let allowed_call = self.failing_call.filter(|_| objection.is_none());
        self.healthy = healthy_session(&era.oracle.catalog, &era.callable).into();
        self.failing = failure_paths(
            &era.oracle.catalog,
            &era.callable,
            search.settings.frame_sizes,
            allowed_call,
        )
        .into();
        self.gaps.extend(objection.map(Gap::FailingCallNotMade));
    }
}

impl Stage for Checklist<'_> {
    fn work(&self) -> Work {
        Work::FixedList
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let mut placement = Placement::Reuse(Start::Plain);
        if self.failing.is_empty() && self.next_era < search.eras.len() {
            self.begin_era(search);
            placement = Placement::Fresh(Start::Plain);
        }
        if self.healthy.is_empty()
            && self.unlocking.is_promising
            && search.spent() < LONGEST_UNLOCKING
        {
            if let (_, Some(trial)) = self.unlocking.play(search, placement)? {
                (self.listener)(trial.transcript());
            }
            return Ok(Turn::Worked);
        }
        let Some(item) = self
            .healthy
            .pop_front()
            .or_else(|| self.failing.pop_front())
        else {
            return Ok(Turn::Done);
        };
        let mut has_succeeded = None;
        for case in item.cases {
            if let Some(trial) = search.evaluate(case, placement)? {
                (self.listener)(trial.transcript());
                has_succeeded = Some(trial.has_succeeded());
            }
            if has_succeeded == Some(true) {
                break;
            }
        }
        self.wrong_inputs
            .extend(item.wrong_input.zip(has_succeeded));
        Ok(Turn::Worked)
    }
}
