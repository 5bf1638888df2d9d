//! Takes one sighting through confirming and shrinking, to a finding or to the reason that it is none.

use super::investigation::Investigation;
use super::isolate::unconfirmed;
use super::locate::locate;
use super::sighting::{Draft, Sighting};
use super::store::Store;
use crate::check::{Era, SlowCall};
use crate::error::RunError;
use crate::exec::{Executor, Halt};
use crate::finding::{Finding, Gap, Reproduced, Violation};
use crate::protocol::rules::Kind;
use crate::settings::Settings;

/// What one triage came to.
pub enum Conclusion {
    Found(Box<Finding>),
    /// One more tool shows a known cause. It is confirmed, and neither shrunk nor saved.
    Repeat(Box<Finding>),
    /// It is confirmed and saved, and is to be shrunk when the other sightings have been confirmed.
    Draft(Box<Draft>),
    Nothing(Option<Gap>),
    Slow(Box<SlowCall>),
}

/// Confirms and shrinks a sighting. If it is interrupted, the finding is what it had by then.
pub fn investigate(
    executor: &mut dyn Executor,
    (settings, store): (&Settings, &Store),
    (era, first_era): (&Era, &Era),
    sighting: &Sighting,
    are_others_waiting: &dyn Fn() -> bool,
) -> Result<Conclusion, RunError> {
    let seen = &sighting.violation;
    let mut investigation =
        Investigation::new(executor, settings, era, seen, sighting.usual_latency);
    investigation.is_flaky = sighting.draft.as_ref().is_some_and(|it| it.is_flaky);
    // Growth is mostly a cache that fills, so the proof is paid from the budget.
    let is_growth = investigation.check.profile().measures_process;
    investigation.until = sighting.search_ends.filter(|_| is_growth);
    let mut confirm = || {
        let plainer = match &sighting.draft {
            None if !first_era.covers(era.revision()) => {
                investigation.isolate_in(first_era, sighting)?
            }
            draft => draft.as_ref().map(|it| it.finding.clone()),
        };
        let mut finding = plainer.map_or_else(|| investigation.isolate(sighting), Ok)?;
        let is_ours = !finding.has_reproduced()
            && !seen.needs_proof
            && investigation.is_due_to_probes(&mut finding)?;
        Ok((finding, is_ours))
    };
    let mut finding = match confirm() {
        Ok((_, true)) => {
            return Ok(Conclusion::Nothing(Some(Gap::OnlyWithProbes(
                seen.title.clone(),
            ))));
        }
        Ok((finding, _)) if seen.needs_proof && !finding.has_reproduced() => {
            return Ok(Conclusion::Nothing(None));
        }
        Ok((finding, _)) if seen.kind == Kind::Hang && !finding.has_reproduced() => {
            return Ok(unproved(seen, investigation.slow_call));
        }
        Ok((finding, _)) => finding,
        Err(Halt::Interrupted | Halt::BudgetSpent) if is_growth => {
            return Ok(Conclusion::Nothing(Some(Gap::Unsettled(
                seen.title.clone(),
            ))));
        }
        Err(Halt::Interrupted) => unconfirmed(sighting, 0),
        Err(halt) => return Err(halt.into()),
    };
    let is_cut_short = finding.reproduced.of == 0;
    investigation.until = None;
    if sighting.draft.is_none() {
        investigation.identify(&mut finding);
        if finding.has_reproduced() || is_cut_short {
            store.save_draft(&mut finding)?;
        }
        // The wait that it took to see a hang again would be lost meanwhile.
        let can_wait = !investigation.is_server_gone && seen.kind != Kind::Hang;
        if finding.has_reproduced() && can_wait && are_others_waiting() {
            let is_flaky = investigation.is_flaky;
            return Ok(Conclusion::Draft(Draft { finding, is_flaky }.into()));
        }
    }
    if finding.has_reproduced() && !investigation.is_server_gone {
        investigation.share_time_after(sighting.search_ends);
        finding = match investigation.minimize(finding.clone()) {
            Ok(small) => small,
            Err(_) => {
                // Until a silence has been waited out, it may be a slow call.
                if seen.kind == Kind::Hang && !investigation.has_waited_out {
                    finding.reproduced = Reproduced::default();
                }
                return Ok(Conclusion::Found(finding.into()));
            }
        };
        if !finding.has_reproduced() {
            store.remove(&finding.reproducer);
            return Ok(unproved(seen, investigation.slow_call));
        }
        if matches!(investigation.is_caused_by_probes(&finding), Ok(true)) {
            store.remove(&finding.reproducer);
            let gap = Gap::OnlyWithProbes(finding.violation.title);
            return Ok(Conclusion::Nothing(Some(gap)));
        }
        // An interrupt leaves it with no location, and still a finding.
        let _ = locate(
            &mut finding,
            investigation.executor,
            settings,
            investigation.era,
        );
        investigation.identify(&mut finding);
    }
    finding.is_saved &= is_cut_short;
    Ok(Conclusion::Found(finding.into()))
}

/// A silence that was never waited out is no finding, though it may have been a fault.
fn unproved(seen: &Violation, slow_call: Option<SlowCall>) -> Conclusion {
    let gap = (seen.kind == Kind::Hang).then(|| Gap::NotSeenAgain(seen.title.clone()));
    slow_call.map_or(Conclusion::Nothing(gap), |call| {
        Conclusion::Slow(call.into())
    })
}
