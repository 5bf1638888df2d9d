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
    mut answer: Answer,
) -> Vec<Step> {
    // A body that is cut short follows the status and the headers of a good answer.
    let usual = upstream
        .usual_of(&route.handler)
        .into_iter()
        .flat_map(|all| all.iter());
    let mut good = usual.filter(|one| one.to.as_ref() == Some(&route.to) && one.status() != 204);
    if let Some(good) = good.next().filter(|_| answer.fault == Some(Fault::Cut)) {
        (answer.status, answer.headers) = (good.status, good.headers.clone());
    }
    let earlier = upstream.earlier(route).into_iter();
    let script = match answer.fault {
        Some(Fault::Refused) => earlier.chain([answer]).collect(),
        _ => {
            let first = earlier.chain([answer.for_endpoint(&route.to)]);
            upstream.script(&route.handler, first.collect())
        }
    };
    if let Some(last) = steps.last_mut() {
        last.delivery.upstream = Some(script);
    }
    steps
}

pub fn placement_for(search: &mut Search, needs_fresh_server: bool) -> Placement {
    match needs_fresh_server {
        true => Placement::Fresh(search.quickest_start()),
        false => Placement::Search,
    }
}

/// Plays the route of this index with `answer`, on a fresh server if a used one does not ask, and says whether it succeeded.
pub fn try_route(search: &mut Search, index: usize, answer: Answer) -> Result<bool, Halt> {
    let upstream = &search.feedback.upstream;
    let (route, is_refusal) = (
        &upstream.routes[index],
        answer.fault == Some(Fault::Refused),
    );
    let (askers, steps) = (
        route.askers,
        with_answer(upstream, route, route.steps.clone(), answer),
    );
    let placement = placement_for(search, askers == Askers::FreshProcesses);
    let case = search.case(steps);
    let mut trial = search.evaluate(case.clone(), placement)?;
    let has_skipped = |search: &Search, trial: &Option<Trial>| {
        let route = &search.feedback.upstream.routes[index];
        let mut calls = trial.iter().flat_map(|one| &one.transcript().upstream);
        trial.is_some() && !is_refusal && !calls.any(|call| route.is_asked_by(call))
    };
    if askers == Askers::AnyProcess && has_skipped(search, &trial) {
        let fresh = Placement::Fresh(search.quickest_start());
        trial = search.evaluate(case, fresh)?;
        let askers = match has_skipped(search, &trial) {
            true => Askers::Unknown,
            false => Askers::FreshProcesses,
        };
        search.feedback.upstream.set_askers(index, askers);
    }
    Ok(trial.is_some_and(|trial| trial.has_succeeded()))
}
