//! Times a case against itself with its repeated texts at half their length.

use std::time::Duration;

use super::Rigour;
use crate::campaign::era::Era;
use crate::campaign::lab::{Lab, Trial};
use crate::case::recipe::{self, Recipe};
use crate::case::{Case, Step};
use crate::oracle::slowdown::{SLOW, judge, slowest};
use crate::session::Halt;

pub fn measure(lab: &mut Lab, era: &Era, case: &Case, rigour: Rigour) -> Result<Trial, Halt> {
    let mut halved = case.clone();
    for payload in halved.flat_steps_mut().filter_map(Step::payload_mut) {
        recipe::bind(payload, &mut |part| match part {
            Recipe::Repeat { unit, times } => {
                recipe::expand(&recipe::repeat((*unit).clone(), times / 2))
            }
            _ => None,
        });
    }
    // Shrinking keeps a margin, so that the final case is slow on a faster machine too.
    let (rounds, least) = match rigour {
        Rigour::Quick => (1, SLOW * 3),
        Rigour::Full => (3, SLOW),
    };
    let time =
        |trial: &Trial| slowest(&trial.transcript).map_or(Duration::ZERO, |sent| sent.waited);
    let (mut whole, mut half) = (Duration::MAX, Duration::MAX);
    let mut trial = lab.play(era, &Case::new(case.revision, []), lab.timing)?;
    for _ in 0..rounds {
        half = half.min(time(&lab.play(era, &halved, lab.timing)?));
        trial = lab.play(era, case, lab.timing)?;
        whole = whole.min(time(&trial));
        if whole < least || !lab.driver.is_running() {
            return Ok(trial);
        }
    }
    let judgement = judge(&era.oracle, &trial.transcript, whole, half);
    lab.add(&mut trial, judgement);
    Ok(trial)
}
