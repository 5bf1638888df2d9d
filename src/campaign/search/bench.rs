//! A benchmark's way through a run: its own cases in place of the schedule.

use super::Search;
use crate::campaign::bench::Bench;
use crate::campaign::{Error, Event};

impl Search<'_> {
    pub(super) fn go_through_bench(&mut self, bench: &Bench) -> Result<(), Error> {
        (self.listener)(Event::Stage("measuring"));
        // A spare would hide the time of a start, and compete with the server that is measured.
        self.lab.driver.keep_spare(false);
        while let Some(case) = bench.next(&self.eras[0]).filter(|_| !self.is_aborted) {
            if case.steps.is_empty() {
                self.lab.driver.reset();
            }
            self.play_case(&case, 0)?;
        }
        Ok(())
    }
}
