//! Lets a caller look at the transcript in which a reproducer fails.

use super::replay::{self, Replayer};
use super::{Error, Redactor};
use crate::case::transcript::Transcript;
use crate::corpus::Reproducer;
use crate::oracle::Sign;

impl Replayer {
    /// Nothing, unless the recorded failure happens. The transcript is not redacted.
    pub fn witness<T>(
        &mut self,
        reproducer: &Reproducer,
        look: impl FnOnce(&Transcript, &Sign, &Redactor) -> T,
    ) -> Result<Option<T>, Error> {
        let (lab, era) = self.prepare(reproducer.case.revision)?;
        let (Some(recorded), None) = (&reproducer.finding, era.objection(&reproducer.case)) else {
            return Ok(None);
        };
        let (trial, _) = replay::play(lab, era, reproducer)?;
        let sign = trial.shows(&recorded.symptom);
        Ok(sign.map(|sign| look(&trial.transcript, sign, &lab.redactor)))
    }
}
