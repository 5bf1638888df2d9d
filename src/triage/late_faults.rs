//! Finds the step that caused a fault which showed only while a later one was under way.

use super::investigation::{Investigation, seen_once};
use crate::case::{Action, Case};
use crate::exec::Halt;
use crate::finding::{Finding, Violation};
use crate::protocol::rules::{self, Kind};

/// In milliseconds: how long a timer is given to go off.
pub const LONG_PAUSE: f64 = 1500.0;
const SHORT_PAUSE: f64 = 250.0;
/// In steps: how far back the cause of a late death is sought.
pub const LATE_HISTORY: usize = 4096;

impl Investigation<'_> {
    /// Puts a pause, or the end of input, in place of the steps that only let time pass or flushed a buffer.
    pub fn end_at_cause(&mut self, finding: Finding) -> Result<Finding, Halt> {
        let Some(blamed) = finding.violation.step.filter(|step| *step > 0) else {
            return Ok(finding);
        };
        for ending in endings_for(&finding.violation) {
            let Some(mut best) = self.cut_off(&finding, blamed, &ending)? else {
                continue;
            };
            let (mut too_few, mut enough) = (0, blamed);
            while too_few + 1 < enough && !self.is_late() {
                let middle = too_few.midpoint(enough);
                match self.cut_off(&finding, middle, &ending)? {
                    Some(shorter) => (best, enough) = (shorter, middle),
                    None => too_few = middle,
                }
            }
            return Ok(Finding {
                violation: best.violation,
                case: best.case,
                dialogue: best.dialogue,
                reproduced: best.reproduced,
                ..finding
            });
        }
        Ok(finding)
    }

    /// What so many steps and then `ending` show, if that is the same fault.
    fn cut_off(
        &mut self,
        finding: &Finding,
        count: usize,
        ending: &Action,
    ) -> Result<Option<Finding>, Halt> {
        let steps = finding.case.steps.iter().take(count).cloned();
        let case = Case {
            steps: steps.chain([ending.clone().into()]).collect(),
            ..finding.case
        };
        let (trial, seen) = (self.test(&case, self.hurried)?, &finding.violation);
        // With no request in flight, a wedged server breaks another rule.
        let wedge = trial
            .fatal_violation()
            .filter(|other| [seen.kind, other.kind] == [Kind::Hang; 2]);
        let same = trial.shows(seen.symptom()).or(wedge);
        Ok(same.map(|violation| seen_once(&trial, violation, case)))
    }
}

fn endings_for(violation: &Violation) -> Vec<Action> {
    let pause = |milliseconds| Action::Pause { milliseconds };
    match violation.kind {
        Kind::Crash => vec![pause(LONG_PAUSE)],
        Kind::Hang => vec![pause(SHORT_PAUSE), pause(LONG_PAUSE)],
        _ if *violation.rule == rules::STDIO_STDOUT_CLEAN => {
            vec![pause(SHORT_PAUSE), Action::Close]
        }
        _ => Vec::new(),
    }
}
