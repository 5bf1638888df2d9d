//! Decides whether a fault behind a guessed answer is the server's. If so, plays it again with answers that say why.

use super::draft::{Draft, Read, can_trace, play_quietly};
use crate::case::Step;
use crate::case::answer::Basis;
use crate::check::Trial;
use crate::exec::Halt;
use crate::generate::upstream::learned::{Endpoint, Variation};
use crate::oracle::nature::Thrown;
use crate::oracle::unexpected::Unexpected;
use crate::stage::search::Search;

/// Each may show one more level of an answer.
const MOST_TRACES: usize = 3;

/// A variation of the answer with this `to`.
#[derive(Clone)]
pub struct Change(pub String, pub Variation);

/// The last of `steps` may have a failure for one of its endpoints, and has no other answer.
pub fn settle(
    search: &mut Search,
    draft: &mut Draft,
    steps: &[Step],
    change: Option<&Change>,
) -> Result<(), Halt> {
    let before = draft.endpoints.clone();
    // Mostly the fault is that the answer lacks what this path through the code reads.
    let mut is_learned = !can_trace(search);
    for _ in 0..MOST_TRACES {
        is_learned = is_learned || !draft.trace(search, steps, change)?;
    }
    let answered = draft.answered(search, steps, change, Endpoint::answers);
    let trial = play_quietly(search, answered.clone())?;
    let has_grown = draft.endpoints != before;
    match trial.filter(|trial| !trial.judgement.doubted.is_empty()) {
        Some(trial) if is_learned => {
            if let Some(basis) = basis_of(search, draft, (steps, change), &trial)? {
                search
                    .feedback
                    .upstream
                    .doubts
                    .settle(&trial.judgement.doubted);
                play_quietly(search, vouched(&trial, change, basis))?;
            }
        }
        None if has_grown => {
            let steps = draft.working_steps.clone().unwrap_or_else(|| bare(steps));
            draft.play(search, &steps)?;
        }
        _ => {}
    }
    draft.fall_back(search, before);
    Ok(())
}

fn bare(steps: &[Step]) -> Vec<Step> {
    let mut steps = steps.to_vec();
    (steps.iter_mut()).for_each(|step| step.delivery.upstream = None);
    steps
}

fn basis_of(
    search: &mut Search,
    draft: &Draft,
    (steps, change): (&[Step], Option<&Change>),
    trial: &Trial,
) -> Result<Option<Basis>, Halt> {
    let doubted = &trial.judgement.doubted;
    let sources = search
        .settings
        .sources
        .in_edition(trial.transcript().edition);
    let raised = Unexpected::among(&trial.execution.events.exceptions, &sources);
    let are_all = |test: fn(&Thrown) -> bool| {
        !raised.is_empty() && raised.iter().all(|one| test(&Thrown::of(one.raw)))
    };
    let reads = draft.reads.as_deref().filter(|_| steps.len() == 1);
    let is_declared = |reads: &[Read]| {
        reads.iter().all(|read| {
            let part = draft
                .endpoint(&read.to)
                .and_then(|it| it.shape.at(&read.path));
            part.is_some_and(|part| part.is_declared())
        })
    };
    // No probe sees a list being read, nor every client's headers, so neither may be what is amiss.
    let is_unread = change.is_none()
        && reads.is_some_and(<[_]>::is_empty)
        && are_all(|one| !one.is_of_absence());
    if are_all(|one| one.is_true_of_any_data()) || is_unread {
        return Ok(Some(Basis::Incidental));
    } else if change.is_none() && !steps.iter().any(|step| step.delivery.upstream.is_some()) {
        let is_of_types = are_all(|one| one.is_about_types()) && reads.is_some_and(is_declared);
        return Ok(is_of_types.then_some(Basis::Declared));
    }
    // The failure or the variation is the cause only if all is well without it.
    let usual = draft.answered(search, &bare(steps), None, Endpoint::answers);
    let is_well = |usual: Trial| {
        let mut own = usual.judgement.doubted.iter();
        usual.has_succeeded() && !own.any(|one| doubted.iter().any(|fault| fault.is_like(one)))
    };
    let basis = change.map_or(Basis::Incidental, |change| change.1.basis());
    Ok(play_quietly(search, usual)?
        .is_some_and(is_well)
        .then_some(basis))
}

/// The steps of `trial`, with `basis` on the answer that was changed, or with no change on all.
fn vouched(trial: &Trial, change: Option<&Change>, basis: Basis) -> Vec<Step> {
    let mut steps = trial.execution.case.steps.clone();
    let last = steps.len().saturating_sub(1);
    for (index, step) in steps.iter_mut().enumerate() {
        let mut answers = Vec::from_iter(step.upstream_answers().cloned());
        for answer in answers.iter_mut().filter(|one| one.invented) {
            let is_cause =
                change.is_none_or(|it| index == last && answer.to.as_ref() == Some(&it.0));
            answer.invented = false;
            answer.learned = Some(if is_cause {
                basis.clone()
            } else {
                Basis::Incidental
            });
        }
        step.delivery.upstream = (!answers.is_empty()).then(|| answers.into());
    }
    steps
}
