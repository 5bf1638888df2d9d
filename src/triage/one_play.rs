//! One play of a case, for the questions that are asked of a confirmed finding.

use crate::case::Case;
use crate::check::{Check, Era, OnePlay, Runner, Trial};
use crate::exec::{Executor, Halt, Placement};
use crate::settings::Settings;

pub type Means<'a> = (&'a mut dyn Executor, &'a Settings, &'a Era);

pub fn play(
    case: &Case,
    placement: Placement,
    (executor, settings, era): Means,
) -> Result<Trial, Halt> {
    let mut runner = Runner::new(executor, era, settings.timing);
    runner.placement = placement;
    OnePlay.run(&mut runner, case)
}
