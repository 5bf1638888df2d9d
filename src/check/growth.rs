//! Repeats one case, and measures what the server's processes hold.

use std::time::Duration;

use super::runner::{Check, Profile, Rigour, Runner};
use super::trial::Trial;
use crate::case::effects::Resource;
use crate::case::{Action, Case, Step};
use crate::exec::{Halt, Placement, ProcessState, Start};
use crate::oracle::growth::{Curve, Trend};
use crate::protocol::rules;

/// Each phase ends after so many calls or so much time.
const WARM_UP: (u64, Duration) = (100, Duration::from_millis(500));
const BATCH: (u64, Duration) = (16, Duration::from_millis(20));
const CONTROL: (u64, Duration) = (1000, Duration::from_secs(2));
/// A collection is too costly to follow every batch of that size.
const WEIGHED_BATCH: (u64, Duration) = (64, Duration::from_millis(250));
/// A server that waits for others can take so many calls at once.
const CALLS_AT_ONCE: usize = 8;
/// What is only slow to be let go of is gone after this.
const REST: f64 = 1000.0;

#[derive(Clone, Copy)]
pub struct Growth {
    pub resource: Resource,
    /// Whether a probe weighs the heap, where the system would count garbage too.
    weighs_heap: bool,
}

/// The case that does the least.
pub fn control_for(case: &Case) -> Case {
    Case::new(
        case.revision,
        [Step::request(case.revision.cheapest_method(), None)],
    )
}

/// How often `case` was played, and its last trial. Nothing if the server did not last.
pub fn repeat(
    runner: &mut Runner,
    case: &Case,
    (most, longest): (u64, Duration),
) -> Result<Option<(u64, Trial)>, Halt> {
    let (end, mut calls) = (runner.executor.now() + longest, 0);
    loop {
        let trial = runner.again(case)?;
        calls += 1;
        if !trial.has_kept_its_process() {
            return Ok(None);
        } else if calls >= most || runner.executor.now() >= end {
            return Ok(Some((calls, trial)));
        }
    }
}

impl Growth {
    pub fn of(resource: Resource) -> Self {
        Self {
            resource,
            weighs_heap: false,
        }
    }

    pub fn amount(self, process: &ProcessState) -> Option<f64> {
        let view = process.view.as_ref()?;
        match self.weighs_heap {
            true => view.live_bytes(),
            false => Some(view.usage()?[self.resource]),
        }
    }

    /// Says whether its time ran out before its calls did. Nothing if the server did not last.
    fn warm_up(
        self,
        runner: &mut Runner,
        process: &ProcessState,
        case: &Case,
    ) -> Result<Option<bool>, Halt> {
        // A call that takes much of a resource would use up the warm-up's worth at once.
        let amount = || Self::of(self.resource).amount(process);
        let (end, first) = (runner.executor.now() + WARM_UP.1, amount().unwrap_or(0.0));
        for _ in 0..WARM_UP.0 / 4 {
            if !process.is_alive || repeat(runner, case, (4, WARM_UP.1))?.is_none() {
                return Ok(None);
            } else if amount().is_none_or(|now| now > first * 8.0) {
                break;
            } else if runner.executor.now() > end {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
    }

    /// Whether the live heap stays level under `case`. False if no probe can weigh it.
    pub fn is_only_garbage(
        self,
        runner: &mut Runner,
        process: &ProcessState,
        case: &Case,
    ) -> Result<bool, Halt> {
        let weighed = Self {
            weighs_heap: true,
            ..self
        };
        Ok(self.resource == Resource::Memory
            && weighed.amount(process).is_some()
            && weighed.follow(runner, process, case)?.is_none())
    }

    /// Repeats `case` on the running `process` until the trend is plain. Nothing if it levels off.
    pub fn follow(
        self,
        runner: &mut Runner,
        process: &ProcessState,
        case: &Case,
    ) -> Result<Option<(Curve, Trial)>, Halt> {
        let Some(first) = self.amount(process) else {
            return Ok(None);
        };
        let (mut curve, start) = (
            Curve::new(self.resource, case.size().1, first),
            runner.executor.now(),
        );
        curve.is_of_live_heap = self.weighs_heap;
        let at_once = if self.weighs_heap && case.is_plain_call() {
            CALLS_AT_ONCE
        } else {
            1
        };
        let calls = || vec![case.steps[0].clone(); at_once];
        let together = (at_once > 1).then(|| Case::batch(case.revision, calls(), None));
        let (case, batch) = (
            together.as_ref().unwrap_or(case),
            if self.weighs_heap {
                WEIGHED_BATCH
            } else {
                BATCH
            },
        );
        loop {
            let Some(((calls, trial), now)) =
                repeat(runner, case, batch)?.zip(self.amount(process))
            else {
                return Ok(None);
            };
            curve.add(curve.calls() + calls * at_once as u64, now);
            match curve.trend(runner.executor.now() - start) {
                Trend::Level => return Ok(None),
                Trend::Rising if runner.rigour == Rigour::Quick => return Ok(Some((curve, trial))),
                Trend::Unbounded => return Ok(Some((curve, trial))),
                _ => {}
            }
        }
    }
}

impl Check for Growth {
    fn profile(&self) -> Profile {
        Profile {
            suits_forks: false,
            measures_process: true,
            ..Profile::EXPERIMENT
        }
    }

    fn run(&mut self, runner: &mut Runner, case: &Case) -> Result<Trial, Halt> {
        let mut trial = runner.fresh(case)?;
        let process = trial.execution.process.clone();
        let Some(is_slow) = self.warm_up(runner, &process, case)? else {
            return Ok(trial);
        };
        // Too few calls fit into a run for growth to stand out from garbage.
        if is_slow && self.resource == Resource::Memory && !self.weighs_heap {
            let placement =
                std::mem::replace(&mut runner.placement, Placement::Fresh(Start::Probed));
            let weighed = Self {
                weighs_heap: true,
                ..*self
            }
            .run(runner, case);
            runner.placement = placement;
            let weighed = weighed?;
            if weighed
                .judgement
                .faults()
                .any(|fault| *fault.rule == rules::GROWTH_BOUNDED)
            {
                return Ok(weighed);
            }
            trial = runner.fresh(case)?;
            self.warm_up(runner, &trial.execution.process, case)?;
        }
        let process = trial.execution.process.clone();
        let start = runner.executor.now();
        let Some((curve, _)) = self.follow(runner, &process, case)? else {
            return Ok(trial);
        };
        let time_per_call = (runner.executor.now() - start).div_f64(curve.calls() as f64);
        let mut control = None;
        if runner.rigour == Rigour::Full {
            runner.again(&Case::new(
                case.revision,
                [Action::Pause { milliseconds: REST }.into()],
            ))?;
            let rested = self.amount(&process).unwrap_or(0.0);
            if rested < curve.at(0.75) {
                return Ok(trial);
            }
            // Growth that time alone brings is no request's, and what every request brings is not this one's.
            let by_time = (rested - curve.at(1.0)) * time_per_call.as_secs_f64() * 1e3 / REST;
            let least = control_for(case);
            let repeated = if *case == least {
                None
            } else {
                repeat(runner, &least, CONTROL)?
            };
            let both = repeated.zip(self.amount(&process));
            let by_request = both.map(|((calls, _), now)| (now - rested) / calls as f64);
            control = Some(by_time.max(by_request.unwrap_or(0.0)));
        }
        let judgement = curve.judge(control, &runner.era.oracle, trial.transcript());
        trial.judgement.put_first(judgement);
        Ok(trial)
    }
}
