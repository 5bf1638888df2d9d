//! Finds the line at which a fault happens, which tells whether several tools share its cause.

use super::investigation::seen_once;
use super::one_play::{Means, play};
use super::sighting::Sighting;
use super::{own_folder, unchecked_arguments};
use crate::check::{self, Era, Trial};
use crate::exec::{Executor, Halt, Placement, Start};
use crate::finding::{Finding, Origin, SharedCause, SourceLine, Violation};
use crate::oracle::sites;
use crate::protocol::rules::{Effect, Kind};
use crate::settings::Settings;

/// Gives a confirmed finding its location and its shared cause, where a probe can tell them.
pub fn locate(
    finding: &mut Finding,
    executor: &mut dyn Executor,
    settings: &Settings,
    era: &Era,
) -> Result<(), Halt> {
    let violation = &finding.violation;
    let line = match violation.rule.effect {
        Some(Effect::Sink) if violation.location.is_some() => violation.location.clone(),
        _ if violation.kind == Kind::Crash => violation.location.clone(),
        Some(_) if settings.can_probe() => {
            let placement = Placement::Fresh(Start::Traced);
            let trial = play(&finding.case, placement, (executor, settings, era))?;
            line_in(&trial, violation, era)
        }
        _ => None,
    };
    settle(finding, line, (executor, settings, era))
}

/// The finding of a sighting that shows again on a traced process, which is kept from one to the next.
/// It costs no start, and is good enough to tell that a known cause has one more tool.
pub fn confirm_quickly(
    sighting: &Sighting,
    executor: &mut dyn Executor,
    settings: &Settings,
    era: &Era,
) -> Result<Option<Finding>, Halt> {
    let (case, symptom) = (&*sighting.suspect, sighting.violation.symptom());
    // The case is not shrunk, so with several tools the line might be that of another one's fault.
    let alone = (sighting.violation.tool.as_ref()).and_then(|tool| case.with_calls_of(tool));
    let case = alone.as_ref().unwrap_or(case);
    if case.calls_several_tools() || check::showing(symptom, settings).profile().is_experiment {
        return Ok(None);
    }
    let placement = Placement::Reuse(Start::Traced);
    let trial = play(case, placement, (executor, settings, era))?;
    let Some(violation) = trial.shows(symptom) else {
        return Ok(None);
    };
    let mut finding = seen_once(&trial, violation, case.clone());
    let line = line_in(&trial, violation, era);
    settle(&mut finding, line, (executor, settings, era))?;
    Ok(Some(finding))
}

fn line_in(trial: &Trial, violation: &Violation, era: &Era) -> Option<SourceLine> {
    let activities = &trial.execution.activities;
    match violation.rule.effect? {
        Effect::Sink => trial.shows(violation.symptom())?.location.clone(),
        effect => sites::find(effect, activities, &era.oracle, trial.transcript()),
    }
}

fn settle(
    finding: &mut Finding,
    line: Option<SourceLine>,
    (executor, settings, era): Means,
) -> Result<(), Halt> {
    if let Some(line) = line {
        let violation = &mut finding.violation;
        (violation.location, violation.origin) = (Some(line.clone()), Origin::Own);
        // All stray output has one symptom, so its id needs no line.
        let is_by_line = violation.rule.effect != Some(Effect::Stdout);
        finding.shared_cause = is_by_line.then_some(SharedCause::Line(line));
    } else if finding.violation.rule.effect == Some(Effect::Request) {
        finding.shared_cause = Some(SharedCause::Requests);
    }
    unchecked_arguments::weigh(finding, executor, settings, era)?;
    own_folder::weigh(finding, executor, settings, era)
}
