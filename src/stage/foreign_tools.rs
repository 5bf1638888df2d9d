//! Plausible calls of the tools that are other jobs' to test, since this job's tools may need what they make.

use super::boundaries::SharedFamily;
use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::exec::{Halt, Placement};

pub struct ForeignTools {
    /// The next is the last.
    left: Vec<SharedFamily>,
    count: usize,
}

impl ForeignTools {
    pub fn new(mut left: Vec<SharedFamily>) -> Self {
        left.reverse();
        let count = left.len();
        Self { left, count }
    }
}

impl Stage for ForeignTools {
    fn work(&self) -> Work {
        Work::ForeignTools
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let feedback = &search.feedback;
        let own = search.eras[0].callable.len().saturating_sub(self.count);
        // The stand-in takes any id, so the tools of a wrapper need nothing of each other.
        let is_wrapper = feedback.upstream.callers() * 2 > own;
        let Some(next) = self.left.pop().filter(|_| !is_wrapper) else {
            return Ok(Turn::Done);
        };
        let tool = next.family.tool().unwrap_or_default();
        for case in next.family.working_calls() {
            let feedback = &search.feedback;
            if !feedback.knowledge.has_working_call(tool) && !feedback.calls_api(tool) {
                search.evaluate(search.case(case.steps), Placement::Search)?;
            }
        }
        Ok(Turn::Worked)
    }
}
