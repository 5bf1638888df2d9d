//! Reads the coverage of the search's process, and finds the cases that were the first to reach something.

use std::sync::Arc;
use std::time::Duration;

use super::search::Search;
use crate::case::Case;
use crate::exec::Halt;
use crate::feedback::{News, pool};

/// Cases with news among them are played again in this many parts.
const PARTS: usize = 4;
const MOST_CASES_WITH_NEWS: usize = 8192;
/// Playing them again may cost so much, and beyond that one part in so many of the search.
const FREE_ATTRIBUTION: Duration = Duration::from_millis(500);
const ATTRIBUTION_SHARE: u32 = 8;

impl Search<'_> {
    /// Finds out what the last cases have reached, if that is due or `is_urgent`.
    pub fn read_coverage(&mut self, is_urgent: bool) -> Result<(), Halt> {
        let (now, process) = (self.spent(), &self.processes[self.era]);
        let coverage = self.feedback.coverage.as_mut();
        let due = coverage.filter(|coverage| is_urgent || coverage.is_due(self.era, process, now));
        let Some(news) = due.and_then(|coverage| coverage.read(self.era, process, now)) else {
            return Ok(());
        };
        let played = process
            .history
            .since(news.since, MOST_CASES_WITH_NEWS)
            .into_iter();
        let played = played.map(|case| self.feedback.as_made(case.into()));
        let suspects = played.filter(|case| process.is_alive && pool::is_worth_keeping(case));
        let mut suspects = Vec::from_iter(suspects);
        // On a large server nearly every early case is new, and the first pass would be played several times.
        if suspects.len() > 1 && self.attribution_cost > FREE_ATTRIBUTION + now / ATTRIBUTION_SHARE
        {
            suspects.clear();
        }
        let attributed = self.attribute(&suspects, news);
        self.attribution_cost += self.spent().saturating_sub(now);
        attributed
    }

    /// Plays `suspects` again in ever smaller parts, to keep the ones that reached `news`.
    fn attribute(&mut self, suspects: &[Arc<Case>], news: News) -> Result<(), Halt> {
        let (era, process) = (self.era, self.process().number);
        if suspects.len() > 1 {
            self.feedback
                .coverage
                .iter_mut()
                .for_each(|coverage| coverage.take_back(era));
            for part in suspects.chunks(suspects.len().div_ceil(PARTS)) {
                self.evaluate_batches(&mut part.iter().cloned(), Duration::MAX)?;
                let (now, state) = (self.spent(), &self.processes[era]);
                let coverage = self
                    .feedback
                    .coverage
                    .as_mut()
                    .filter(|_| state.number == process && state.is_alive);
                let Some(coverage) = coverage else { break };
                if let Some(found) = coverage.read(era, state, now) {
                    self.attribute(part, found)?;
                }
                if self
                    .feedback
                    .coverage
                    .as_ref()
                    .is_some_and(|coverage| coverage.knows(&news))
                {
                    break;
                }
            }
        }
        let nearby = self
            .feedback
            .coverage
            .as_mut()
            .map(|coverage| coverage.accept(news));
        if let ([only], Some(nearby)) = (suspects, nearby) {
            self.feedback.keep(only, nearby);
        }
        Ok(())
    }
}
