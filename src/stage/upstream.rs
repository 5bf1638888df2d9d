//! Changes what an API answers, for each endpoint that a handler calls, and probes how its requests are built.

use std::collections::VecDeque;

use super::canaries::spots_of;
use super::search::Search;
use super::work::{Stage, Turn, Work};
use crate::case::Step;
use crate::case::answer::{Answer, Fault};
use crate::exec::{Halt, Placement};
use crate::feedback::{KnownUpstream, Route};
use crate::generate::choices::Choose;
use crate::generate::guided::graft;
use crate::generate::guided::probes::Spot;
use crate::generate::upstream::{bad_days, probes};

/// So many tries of each route belong to the first pass.
const FIRST_TRIES: usize = 16;
const MOST_PROBED_TEXTS: usize = 12;

/// What every endpoint gets once, and then answers at random with other arguments.
#[derive(Default)]
pub struct UpstreamAnswers {
    /// Of each route that has any left, its index and its tries. They take turns.
    due: VecDeque<(usize, VecDeque<Try>)>,
    routes: usize,
    has_begun: bool,
    played: usize,
}

enum Try {
    Answer(Answer),
    /// The indices of a text of the tool, and of a probe.
    Probe(usize, usize),
}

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

/// Plays `steps`, and says whether they succeeded. The search's own process must not remember what we made up.
pub fn play(search: &mut Search, steps: Vec<Step>) -> Result<bool, Halt> {
    let is_invented = steps
        .iter()
        .flat_map(Step::upstream_answers)
        .any(|one| one.invented);
    let (case, start) = (
        search.case(steps),
        is_invented.then(|| search.quickest_start()),
    );
    let trial = match start {
        Some(start) => search.play_on(Placement::Reuse(start), case)?,
        None => search.play(case)?,
    };
    Ok(trial.is_some_and(|trial| trial.has_succeeded()))
}

impl UpstreamAnswers {
    fn tries_of(search: &Search, index: usize) -> VecDeque<Try> {
        let routes = &search.feedback.upstream.routes;
        let route = &routes[index];
        let mut successes = route.successes().to_vec();
        if successes.is_empty() {
            successes.extend(bad_days::invented_successes());
        }
        // A request that only follows a success needs probes of its own.
        let is_first = routes[..index]
            .iter()
            .all(|other| other.handler != route.handler);
        let texts = match is_first || !route.earlier.is_empty() {
            true => texts_of(search, route).len(),
            false => 0,
        };
        let pairs = (0..probes::all("").len())
            .flat_map(|probe| (0..texts).map(move |text| Try::Probe(text, probe)));
        let failures = bad_days::failures(route.operation.as_deref());
        let mut kinds: [VecDeque<_>; 3] = [
            failures.into_iter().map(Try::Answer).collect(),
            pairs.collect(),
            successes.into_iter().map(Try::Answer).collect(),
        ];
        let longest = kinds.iter().map(VecDeque::len).max().unwrap_or(0);
        // The probes are few, and show the worst faults.
        (0..4 * longest)
            .filter_map(|turn| kinds[[0, 1, 2, 1][turn % 4]].pop_front())
            .collect()
    }

    fn probe(search: &mut Search, index: usize, (text, probe): (usize, usize)) -> Result<(), Halt> {
        let (upstream, knowledge) = (&search.feedback.upstream, &search.feedback.knowledge);
        let route = &upstream.routes[index];
        let (spot, payloads) = (
            texts_of(search, route).swap_remove(text),
            probes::all(&route.host).swap_remove(probe),
        );
        let script = upstream.script(&route.handler, route.earlier.clone());
        let mut steps = Vec::new();
        for payload in payloads {
            steps.extend(
                search
                    .entropy
                    .draw(|u| spot.probe(knowledge, &payload.into(), u)),
            );
        }
        let own = steps
            .iter_mut()
            .filter(|step| step.handler() == Some(&route.handler));
        own.for_each(|step| step.delivery.upstream = Some(script.clone()));
        play(search, steps).map(drop)
    }

    fn answer(search: &mut Search, index: usize, answer: Answer) -> Result<(), Halt> {
        let upstream = &search.feedback.upstream;
        let route = &upstream.routes[index];
        let (handler, bare) = (route.handler.clone(), route.steps.clone());
        let candidate = Some(answer.clone().for_endpoint(&route.to)).filter(Answer::is_success);
        let has_succeeded = play(search, with_answer(upstream, route, bare.clone(), answer))?;
        // The fullest success may be one that ends no paging, or that says `"ok": false`.
        let is_wanted = has_succeeded && !search.feedback.knowledge.has_working_call(&handler);
        if let Some(answer) = candidate.filter(|_| is_wanted) {
            search.feedback.upstream.adopt(&handler, answer);
            play(search, bare)?;
        }
        Ok(())
    }

    fn random_steps(search: &mut Search) -> Option<Vec<Step>> {
        let (era, feedback) = (search.era(), &search.feedback);
        search.entropy.draw(|u| {
            let route = u.pick(&feedback.upstream.routes)?;
            let answer = match u.pick(route.successes()).filter(|_| u.percent(70)) {
                Some(success) => success.clone(),
                None => u.pick(&bad_days::failures(None))?.clone(),
            };
            let (mut steps, tool) = (route.steps.clone(), &route.handler);
            if let Some((call, generator)) = steps.last_mut().zip(era.generator(tool)) {
                *call = graft::with_one_of(call, &generator.valid(u), u);
            }
            let is_slow = answer.header("retry-after").is_some()
                || feedback.upstream.may_be_retried(route, &answer);
            (!is_slow).then(|| with_answer(&feedback.upstream, route, steps, answer))
        })
    }
}

/// None for a tool that is meant to reach any address, or that runs what it is given.
fn texts_of(search: &Search, route: &Route) -> Vec<Spot> {
    let mut tools = search.eras[0].oracle.catalog.tools.iter();
    let tool = tools.find(|tool| tool.name == route.handler);
    let mut spots = tool.map_or(Vec::new(), |tool| spots_of(Some(tool), search));
    spots.retain(|spot| spot.takes_request_probes());
    spots.truncate(MOST_PROBED_TEXTS);
    spots
}

impl Stage for UpstreamAnswers {
    fn work(&self) -> Work {
        match () {
            () if !self.has_begun => Work::FirstUpstream,
            () if self.due.is_empty() => Work::RandomUpstream,
            () if self.played < FIRST_TRIES * self.routes => Work::FirstUpstream,
            () => Work::Upstream,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        self.has_begun = true;
        if self.routes < search.feedback.upstream.routes.len() {
            self.due
                .push_front((self.routes, Self::tries_of(search, self.routes)));
            self.routes += 1;
        }
        let Some((index, mut tries)) = self.due.pop_front() else {
            let steps = (self.routes > 0)
                .then(|| Self::random_steps(search))
                .flatten();
            return steps.map_or(Ok(Turn::Idle), |steps| {
                play(search, steps).map(|_| Turn::Worked)
            });
        };
        // Sitting through retries takes seconds and a process, so those answers come last.
        let upstream = &search.feedback.upstream;
        let is_quick = |one: &Try| match one {
            Try::Answer(answer) => !upstream.may_be_retried(&upstream.routes[index], answer),
            Try::Probe(..) => true,
        };
        let next = tries.remove(tries.iter().position(is_quick).unwrap_or(0));
        self.played += 1;
        self.due
            .extend((!tries.is_empty()).then_some((index, tries)));
        match next {
            Some(Try::Answer(answer)) => Self::answer(search, index, answer)?,
            Some(Try::Probe(text, probe)) => Self::probe(search, index, (text, probe))?,
            None => {}
        }
        Ok(Turn::Worked)
    }
}
