//! The release check's way through a run: a fixed list in place of the schedule.

use super::Search;
use crate::campaign::{Error, Event};
use crate::case::{Case, Step};
use crate::generate::checklist::checklist;

impl Search<'_> {
    pub(super) fn go_through_checklist(
        &mut self,
        failing_call: Option<&Step>,
    ) -> Result<(), Error> {
        (self.listener)(Event::Stage("going through the checklist"));
        for index in 0..self.eras.len() {
            let era = &self.eras[index];
            let catalog = &era.oracle.catalog;
            let objection = failing_call
                .and_then(|call| era.objection(&Case::new(catalog.revision, [call.clone()])));
            let allowed_call = failing_call.filter(|_| objection.is_none());
            let checks = checklist(
                catalog,
                &era.callable,
                self.settings.frame_sizes,
                allowed_call,
            );
            if let Some(objection) = objection {
                self.outcome.add_gap(format!(
                    "The configured failing call was not made: {objection}"
                ));
            }
            for check in checks {
                let mut has_succeeded = false;
                let sent_before = self.outcome.stats.cases;
                for case in &check.cases {
                    if self.is_aborted {
                        return Ok(());
                    }
                    if !has_succeeded {
                        let (_, trial) = self.play_case(case, index)?;
                        has_succeeded = trial.is_some_and(|trial| trial.has_succeeded());
                    }
                }
                if let Some(input) = check
                    .wrong_input
                    .filter(|_| self.outcome.stats.cases > sent_before)
                {
                    let fate = if has_succeeded {
                        "a success"
                    } else {
                        "no success"
                    };
                    self.outcome
                        .negative_paths
                        .entry(input)
                        .or_default()
                        .insert(fate.into());
                }
            }
        }
        Ok(())
    }
}
