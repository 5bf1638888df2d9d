//! Changes what an API answers, for each endpoint that a handler calls, and probes how its requests are built.

use std::collections::VecDeque;
use std::time::Duration;

use super::canaries::spots_of;
use super::search::Search;
use super::share::Share;
use super::upstream_play::{placement_for, try_route, with_answer};
use super::work::{Stage, Turn, Work};
use crate::case::Step;
use crate::case::answer::Answer;
use crate::exec::{Halt, Placement, Start};
use crate::feedback::{Askers, Route};
use crate::generate::choices::Choose;
use crate::generate::guided::graft;
use crate::generate::guided::probes::Spot;
use crate::generate::upstream::{bad_days, probes};

/// So many tries of each of the first routes belong to the first pass, and so many of each later one.
/// Tools share their code for failures, so the later routes each start at another place in the list of those.
const FIRST_TRIES: (usize, usize) = (16, 4);
const FIRST_ROUTES: usize = 6;
/// A try that takes a process counts for so many, so that it does not hold up the other routes.
const ROUNDS_OF_COSTLY_TRY: usize = 8;
/// So does one of a slow tool, for each stretch of this length.
const TIME_OF_ROUND: Duration = Duration::from_millis(100);
const LONG_START: Duration = Duration::from_secs(2);
const MOST_PROBED_TEXTS: usize = 12;

/// What every endpoint gets once, and then answers at random with other arguments.
pub struct UpstreamAnswers {
    share: Share,
    due: Vec<RouteTries>,
    routes: usize,
    has_begun: bool,
    /// How many tries of the first pass are left.
    first_tries: usize,
}

/// What one route has left.
struct RouteTries {
    route: usize,
    tries: VecDeque<Try>,
    /// The round in which it goes next.
    round: usize,
}

enum Try {
    /// With its place in its list, by which jobs divide those that cost a process.
    Answer(usize, Answer),
    /// The indices of a text of the tool, and of a probe.
    Probe(usize, usize),
}

impl UpstreamAnswers {
    pub fn new(share: Share) -> Self {
        Self {
            share,
            due: Vec::new(),
            routes: 0,
            has_begun: false,
            first_tries: 0,
        }
    }

    fn tries_of(search: &Search, index: usize) -> VecDeque<Try> {
        let routes = &search.feedback.upstream.routes;
        let route = &routes[index];
        let successes = route.successes().to_vec();
        // A request that only follows a success needs probes of its own.
        let is_first = routes[..index]
            .iter()
            .all(|other| other.handler != route.handler);
        let texts = match is_first || route.follows_success() {
            true => texts_of(search, route).len(),
            false => 0,
        };
        let pairs = (0..probes::all("").len())
            .flat_map(|probe| (0..texts).map(move |text| Try::Probe(text, probe)));
        let mut failures = bad_days::failures(route.operation.as_deref());
        let start = 2 * index.saturating_sub(FIRST_ROUTES) % failures.len();
        failures.rotate_left(start);
        let numbered = |all: Vec<Answer>| {
            (0..)
                .zip(all)
                .map(|(at, one)| Try::Answer(at, one))
                .collect()
        };
        let mut kinds: [VecDeque<_>; 3] =
            [numbered(failures), pairs.collect(), numbered(successes)];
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
        let script = upstream.script(&route.handler, upstream.earlier(route));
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
        search
            .evaluate(search.case(steps), Placement::Search)
            .map(drop)
    }

    fn answer(search: &mut Search, index: usize, answer: Answer) -> Result<(), Halt> {
        let route = &search.feedback.upstream.routes[index];
        let (handler, bare) = (route.handler.clone(), route.steps.clone());
        let candidate = Some(answer.clone().for_endpoint(&route.to)).filter(Answer::is_success);
        let has_succeeded = try_route(search, index, answer)?;
        // The fullest success may be one that ends no paging, or that says `"ok": false`.
        let is_wanted = has_succeeded && !search.feedback.knowledge.has_working_call(&handler);
        if let Some(answer) = candidate.filter(|_| is_wanted) {
            search.feedback.upstream.adopt(&handler, [answer]);
            search.evaluate(search.case(bare), Placement::Search)?;
        }
        Ok(())
    }

    /// Also says whether they need a fresh server.
    fn random_steps(search: &mut Search) -> Option<(Vec<Step>, bool)> {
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
            let is_cached = route.askers == Askers::FreshProcesses;
            (!is_slow && (!is_cached || u.percent(1))).then(|| {
                (
                    with_answer(&feedback.upstream, route, steps, answer),
                    is_cached,
                )
            })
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
        let has_begun = self.has_begun;
        match () {
            () if has_begun && self.due.is_empty() => Work::RandomUpstream,
            () if !has_begun || self.first_tries > 0 => Work::FirstUpstream { has_begun },
            () => Work::Upstream,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        self.has_begun = true;
        let known = search.feedback.upstream.routes.len();
        for route in std::mem::replace(&mut self.routes, known)..known {
            if self
                .share
                .owns(&search.feedback.upstream.routes[route].handler)
            {
                let tries = Self::tries_of(search, route);
                let first = if route < FIRST_ROUTES {
                    FIRST_TRIES.0
                } else {
                    FIRST_TRIES.1
                };
                self.first_tries += first.min(tries.len());
                self.due.push(RouteTries {
                    route,
                    tries,
                    round: 0,
                });
            }
        }
        let Some(due) = self.due.iter_mut().min_by_key(|due| due.round) else {
            let Some((steps, is_cached)) =
                (known > 0).then(|| Self::random_steps(search)).flatten()
            else {
                return Ok(Turn::Idle);
            };
            let placement = placement_for(search, is_cached);
            search.evaluate(search.case(steps), placement)?;
            return Ok(Turn::Worked);
        };
        let (upstream, index) = (&search.feedback.upstream, due.route);
        let (route, is_repeat) = (
            &upstream.routes[index],
            upstream.is_cached_for_another(index),
        );
        let is_quick = |one: &Try| match one {
            Try::Answer(_, answer) => {
                route.askers != Askers::FreshProcesses && !upstream.may_be_retried(route, answer)
            }
            Try::Probe(..) => true,
        };
        let is_own = |one: &Try| matches!(one, Try::Answer(at, _) if self.share.of_tool.has(*at));
        // The others cost a process, and so come last.
        due.tries
            .retain(|one| is_quick(one) || (is_own(one) && !is_repeat));
        // Retries that outlast our wait cost a start, for which the first pass has no time if that is long.
        let is_hurried =
            self.first_tries > 0 && search.executor.start_cost(Start::Any) > LONG_START;
        let is_safe =
            |one: &Try| !is_hurried || !matches!(one, Try::Answer(_, it) if it.is_transient());
        let safe = due
            .tries
            .iter()
            .position(|one| is_quick(one) && is_safe(one));
        let quick = safe.or_else(|| due.tries.iter().position(is_quick));
        let before = search.spent();
        match due.tries.remove(quick.unwrap_or(0)) {
            Some(Try::Answer(_, answer)) => Self::answer(search, index, answer)?,
            Some(Try::Probe(text, probe)) => Self::probe(search, index, (text, probe))?,
            None => {}
        }
        let waits = search
            .spent()
            .saturating_sub(before)
            .div_duration_f64(TIME_OF_ROUND);
        due.round += quick.map_or(ROUNDS_OF_COSTLY_TRY, |_| 1 + waits as usize);
        // A client that sleeps between its retries must not hold up the first pass.
        let is_costly = waits > ROUNDS_OF_COSTLY_TRY as f64;
        let count = if is_costly { ROUNDS_OF_COSTLY_TRY } else { 1 };
        self.first_tries = self.first_tries.saturating_sub(count);
        self.due.retain(|due| !due.tries.is_empty());
        Ok(Turn::Worked)
    }
}
