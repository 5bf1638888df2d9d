//! Shrinks a confirmed case, and counts how often the result fails on a fresh server.

use std::time::Duration;

use serde_json::json;

use super::investigation::Investigation;
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Case, Step};
use crate::check::{Era, Rigour, SlowCall, Trial};
use crate::exec::{Halt, Placement, Start};
use crate::finding::{Finding, Reproduced, Violation, dialogue};
use crate::protocol::rules::{Kind, Severity, Trait};
use crate::session::Timing;
use crate::shrink;

/// Plays of the final case; more if one of them passes. A hang gets fewer, as each is a long wait.
const FINAL_PLAYS: u32 = 3;
const FINAL_PLAYS_OF_HANG: u32 = 1;
/// On a server that takes longer to start, the play that confirmed the fault stands for one of them.
const SLOW_START: Duration = Duration::from_millis(400);
const FLAKY_PLAYS: u32 = 20;
/// Plays that must all pass before a case that once failed counts as mended by shrinking.
const PLAYS_TO_GIVE_UP: u32 = 12;

impl Investigation<'_> {
    pub fn minimize(&mut self, mut finding: Finding) -> Result<Finding, Halt> {
        // It took the calls before it, so it may be a rate limit. That is settled before any time goes into shrinking.
        let has_many_calls = finding.case.size().0 >= Timing::FEWEST_CALLS_OF_LIMIT;
        if finding.violation.kind == Kind::Hang && self.is_flaky && has_many_calls {
            let lost = finding.violation.step.unwrap_or(usize::MAX);
            finding.case.steps.truncate(lost.saturating_add(1));
            let measured = self.measure(finding.clone())?;
            if self.slow_call.is_some() {
                return Ok(measured);
            }
        }
        // Confirming may have taken long, on a server that is slow to start.
        self.deadline = self.deadline.max(self.executor.now() + self.allowance / 2);
        if self.check.profile().needs_probes {
            // The reply of a server with no probe is compared at the end.
            self.executor.start_ahead(Start::Plain, 1);
        }
        finding = self.end_at_cause(finding)?;
        // Haste saves most of the time, but can mislead: then start over without.
        if finding.reproduced.tries_needed() == 1 {
            let case = self.shrink_in_haste(&finding)?;
            let is_unchanged = case == finding.case;
            // It fails no run, and has just failed on a fresh server.
            if is_unchanged
                && !self.is_flaky
                && finding.severity() == Severity::Low
                && self.starts_slowly()
            {
                return Ok(finding);
            }
            let measured = self.measure(Finding {
                case,
                ..finding.clone()
            })?;
            finding = match measured.reproduced {
                Reproduced { times, of } if times == of => return Ok(measured),
                // Repeats in one process are a better case than one that seldom fails.
                Reproduced { times, of } if times * 8 >= of || is_unchanged => measured,
                _ => self.measure(finding)?,
            };
        } else {
            finding = self.measure(finding)?;
        }
        if !finding.has_reproduced() {
            // It did fail once, when it was isolated. That does not do for a measurement, or a short wait.
            let is_hang = finding.violation.kind == Kind::Hang;
            let times = u32::from(!self.check.profile().is_experiment && !is_hang);
            finding.reproduced = Reproduced {
                times,
                of: finding.reproduced.of + 1,
            };
            return Ok(finding);
        }
        self.deadline = self.deadline.max(self.executor.now() + self.allowance / 2);
        // A cut that is wrongly refused costs little, so fewer tries do than for a replay.
        let tries = finding.reproduced.tries_needed().div_ceil(3);
        let case = self.shrink(
            &finding,
            self.settings.timing,
            &|_| Placement::Fresh(Start::Plain),
            tries,
        )?;
        if case == finding.case {
            return Ok(finding);
        }
        let measured = self.measure(Finding {
            case,
            ..finding.clone()
        })?;
        let Reproduced { times, of } = measured.reproduced;
        let is_as_good =
            times * 8 >= of || times * finding.reproduced.of >= finding.reproduced.times * of;
        Ok(if is_as_good { measured } else { finding })
    }

    fn starts_slowly(&self) -> bool {
        self.executor.start_cost(Start::Plain) > SLOW_START
    }

    /// With short waits, and a kept process or forks in place of fresh starts.
    fn shrink_in_haste(&mut self, finding: &Finding) -> Result<Case, Halt> {
        let (
            Finding {
                case, violation, ..
            },
            profile,
        ) = (finding, self.check.profile());
        let keeps_process = |case: &Case| {
            // One call of a tool may set the scene for another, where only a probe sees the fault.
            let needs_proof = match profile.needs_probes {
                true => case.size().0 > 1,
                false => violation.needs_proof,
            };
            suits_kept_process(case)
                && !needs_proof
                && violation.step.is_some()
                && !profile.is_experiment
        };
        // A fork has no canaries, and a history's are seldom what a fault of another kind needs.
        let has_canary = |step: &Step| {
            let is_canary = |it: &Shorthand| matches!(it, Shorthand::Canary(_));
            let mut payloads = step.members().iter().filter_map(Step::payload);
            payloads.any(|payload| shorthand::holds(payload, &is_canary))
        };
        let (mut start, mut bare) = (Start::Plain, finding.clone());
        bare.case.steps.retain(|step| !has_canary(step));
        let is_last_kept = !case.steps.last().is_some_and(has_canary);
        let suits_forks = profile.suits_forks
            && (bare.case == *case || (is_last_kept && violation.kind != Kind::Escape));
        if (!keeps_process(case) || violation.is_fatal())
            && suits_forks
            && self.executor.can_fork(true)
        {
            let placement = Placement::Fresh(Start::Fork);
            let trial = self.try_out(&bare.case, self.hurried, placement, Rigour::Full)?;
            start = trial
                .shows(violation.symptom())
                .map_or(Start::Plain, |_| Start::Fork);
        }
        let finding = if start == Start::Fork { &bare } else { finding };
        let placement_for = |best: &Case| match keeps_process(best) {
            true => Placement::Reuse(start),
            false => Placement::Fresh(start),
        };
        self.shrink(finding, self.hurried, &placement_for, 1)
    }

    /// `placement_for` says where to try the next cut of the smallest case so far.
    fn shrink(
        &mut self,
        finding: &Finding,
        timing: Timing,
        placement_for: &dyn Fn(&Case) -> Placement,
        tries: u32,
    ) -> Result<Case, Halt> {
        let (era, is_growth, mut halt) = (self.era, self.check.profile().measures_process, None);
        let description = self.settings.description.clone();
        let mut placement = placement_for(&finding.case);
        let mut still_fails = |case: &Case| {
            for _ in 0..tries {
                self.has_run_out = self.is_late();
                if self.has_run_out {
                    return None;
                }
                let fails = self.fails_too(case, &finding.violation, timing, placement);
                if fails.map_err(|error| halt = Some(error)).ok()? {
                    placement = placement_for(case);
                    return Some(true);
                }
            }
            Some(false)
        };
        // What a refusal leaks, it mostly leaks whichever constraint was broken.
        let bare = plainest_refusal(&finding.case, era)
            .filter(|bare| is_growth && still_fails(bare) == Some(true));
        let case = bare.unwrap_or_else(|| finding.case.clone());
        // A property holds its steps in place, and another fault does not need it.
        let is_of_property =
            finding.violation.rule.is(Trait::Inferred) || finding.violation.kind == Kind::Property;
        let case = match is_of_property {
            true => case,
            false => case.without_expectations(),
        };
        // Most calls of other tools are only there in case they matter.
        let alone = (finding.violation.tool.as_ref()).and_then(|tool| case.with_calls_of(tool));
        let case = alone
            .filter(|alone| case.has_properties_of(alone) && still_fails(alone) == Some(true))
            .unwrap_or(case);
        // The answers of a short case are most of its text.
        let case = match case.size().0 {
            ..=2 => shrink::shrink_answers(case, &description, &mut still_fails),
            _ => case,
        };
        let small = shrink::shrink(case, &|tool| era.generator(tool), &mut still_fails);
        let small = shrink::shrink_answers(small, &description, &mut still_fails);
        halt.map_or(Ok(small), Err)
    }

    fn fails_too(
        &mut self,
        case: &Case,
        wanted: &Violation,
        timing: Timing,
        placement: Placement,
    ) -> Result<bool, Halt> {
        // Lingering is for faults that show late; one that is in a reply needs none.
        let profile = self.check.profile();
        let lingers = (wanted.is_fatal() || wanted.needs_proof)
            && !profile.is_experiment
            && !profile.needs_probes;
        let trial = self.try_out(
            case,
            if lingers { timing.thorough() } else { timing },
            placement,
            Rigour::Quick,
        )?;
        let shows = |trial: &Trial| {
            trial
                .shows(wanted.symptom())
                .is_some_and(|one| one.severity >= wanted.severity)
        };
        // On a busy machine a short wait runs out by chance, and the cut would be refused for good.
        let has_timed_out = trial
            .judgement
            .faults()
            .any(|fault| fault.kind == Kind::Hang);
        if has_timed_out
            && !shows(&trial)
            && wanted.kind != Kind::Hang
            && timing != self.settings.timing
        {
            return self.fails_too(case, wanted, self.settings.timing, placement);
        }
        Ok(shows(&trial))
    }

    fn measure(&mut self, mut finding: Finding) -> Result<Finding, Halt> {
        // These repeat the case themselves, and take seconds.
        let measures_process = self.check.profile().measures_process;
        let is_long = finding.violation.kind == Kind::Hang || measures_process;
        let has_group = finding
            .case
            .steps
            .iter()
            .any(|step| step.members().len() > 1);
        let (start, mut count) = (self.executor.now(), Reproduced::default());
        loop {
            let is_first_wait = finding.violation.kind == Kind::Hang && !self.has_waited_out;
            let timing = match is_first_wait {
                true => self.settings.timing.patient_after(finding.case.size().0),
                false => self.settings.timing,
            };
            let trial = self.test(&finding.case, timing)?;
            count.of += 1;
            // On a busy machine a trace can be lost, and a crash with none would pass for another bug.
            let is_crash = |one: &Violation, has_trace: bool| {
                one.kind == Kind::Crash && one.evidence.frame().is_some() == has_trace
            };
            let traced = trial
                .fatal_violation()
                .filter(|other| is_crash(other, true) && is_crash(&finding.violation, false));
            if let Some(violation) = trial.shows(finding.violation.symptom()).or(traced) {
                (finding.violation, finding.dialogue) =
                    (violation.clone(), dialogue::of(trial.transcript()));
                count.times += 1;
                self.has_waited_out = true;
            } else if is_first_wait && let Some(call) = SlowCall::in_trial(&trial) {
                if finding.case.size().0 >= Timing::FEWEST_CALLS_OF_LIMIT {
                    self.settings.slow_calls.note_rate_limit();
                }
                self.slow_call = Some(call);
                break;
            }
            if self.check.is_inconclusive() {
                count.times = 0;
                break;
            }
            let is_overdue = self.executor.now() > start + self.allowance / 2;
            let enough = match count.times {
                times if is_long && times == count.of => FINAL_PLAYS_OF_HANG,
                times if is_overdue && times == count.of && finding.severity() == Severity::Low => {
                    1
                }
                0 if measures_process => FINAL_PLAYS_OF_HANG + 1,
                // A wait that has not run out has cost nothing.
                0 if !is_overdue => PLAYS_TO_GIVE_UP,
                _ if is_long || is_overdue => FINAL_PLAYS,
                times if times < count.of => FLAKY_PLAYS,
                _ if self.is_flaky && self.starts_slowly() => FINAL_PLAYS + 1,
                _ if self.is_flaky || has_group => FINAL_PLAYS * 2,
                _ if self.starts_slowly() && finding.severity() == Severity::Low => 1,
                _ if self.starts_slowly() => FINAL_PLAYS - 1,
                _ => FINAL_PLAYS,
            };
            if count.of >= enough {
                break;
            }
        }
        Ok(Finding {
            reproduced: count,
            ..finding
        })
    }
}

/// Of several tools, one may set the scene for another, which a kept process would hide.
fn suits_kept_process(case: &Case) -> bool {
    let tools = case.tools_called();
    case.steps.len() <= 8 && tools.iter().all(|tool| *tool == tools[0])
}

/// For one call with invalid arguments, the call with none.
fn plainest_refusal(case: &Case, era: &Era) -> Option<Case> {
    let [step] = &case.steps[..] else { return None };
    let (tool, arguments) = step.tool_call()?;
    let is_valid = era.generator(tool)?.schema().is_valid(arguments);
    (!is_valid).then(|| Case::new(case.revision, [Step::call(tool, json!({}))]))
}
