//! Plays a case so that one endpoint of an API gets the answer that is meant for it.

use super::search::Search;
use crate::case::Step;
use crate::case::answer::{Answer, Fault};
use crate::check::Trial;
use crate::exec::{Halt, Placement};
use crate::feedback::{Askers, KnownUpstream, Route};

/// The steps of `route`, or `steps` in their place, with `answer` for its endpoint.
pub fn with_answer(
    upstream: &KnownUpstream,
    route: &Route,
    mut steps: Vec<Step>,
    answer: Answer,
) -> Vec<Step> {
    let script = match answer.fault {
        Some(Fault::Refused) => route.earlier.iter().cloned().chain([answer]).collect(),
        _ => {
            let first = route
                .earlier
                .iter()
                .cloned()
                .chain([answer.for_endpoint(&route.to)]);
            upstream.script(&route.handler, first.collect())
        }
    };
    if let Some(last) = steps.last_mut() {
        last.delivery.upstream = Some(script);
    }
    steps
}

/// The search's own process must not remember what we made up.
pub fn play(search: &mut Search, steps: Vec<Step>) -> Result<Option<Trial>, Halt> {
    let is_invented = (steps.iter().flat_map(Step::upstream_answers)).any(|one| one.invented);
    match is_invented.then(|| search.quickest_start()) {
        Some(start) => search.play_on(Placement::Reuse(start), search.case(steps)),
        None => search.play(search.case(steps)),
    }
}

pub fn play_afresh(search: &mut Search, steps: Vec<Step>) -> Result<Option<Trial>, Halt> {
    let start = search.quickest_start();
    search.play_on(Placement::Fresh(start), search.case(steps))
}

/// Plays the route of this index with `answer`, on a fresh server if a used one does not ask, and says whether it succeeded.
pub fn play_route(search: &mut Search, index: usize, answer: Answer) -> Result<bool, Halt> {
    let upstream = &search.feedback.upstream;
    let (route, is_refusal) = (
        &upstream.routes[index],
        answer.fault == Some(Fault::Refused),
    );
    let (askers, steps) = (
        route.askers,
        with_answer(upstream, route, route.steps.clone(), answer),
    );
    let mut trial = match askers {
        Askers::FreshProcesses => play_afresh(search, steps.clone())?,
        _ => play(search, steps.clone())?,
    };
    let has_skipped = |search: &Search, trial: &Option<Trial>| {
        let route = &search.feedback.upstream.routes[index];
        let mut calls = trial.iter().flat_map(|one| &one.transcript().upstream);
        trial.is_some() && !is_refusal && !calls.any(|call| route.is_asked_by(call))
    };
    if askers == Askers::AnyProcess && has_skipped(search, &trial) {
        trial = play_afresh(search, steps)?;
        let askers = match has_skipped(search, &trial) {
            true => Askers::Unknown,
            false => Askers::FreshProcesses,
        };
        search.feedback.upstream.set_askers(index, askers);
    }
    Ok(trial.is_some_and(|trial| trial.has_succeeded()))
}
