//! Which endpoints each handler calls, and the answers that its calls usually get.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::doubts::Doubts;
use super::late_calls::{Dispute, LateCallers};
use crate::case::answer::Answer;
use crate::case::transcript::{Exchange, Transcript};
use crate::case::upstream::{UpstreamCall, keeps_urls_whole, pattern_of};
use crate::case::{Action, Case, Step};
use crate::generate::upstream::learned::{Endpoint, LearnedApi};
use crate::generate::upstream::{Description, Operation};
use crate::oracle::upstream_waits::ApiWait;

const MOST_ROUTES_OF_HANDLER: usize = 12;
const MOST_HANDLERS: usize = 20_000;
const MOST_SHARED: usize = 3;
const LONGEST_ROUTE: usize = 8;
const HEAVIEST_ROUTE: usize = 8 << 10;

/// A way to make a handler call one endpoint.
pub struct Route {
    pub handler: String,
    /// The last is the handler's.
    pub steps: Vec<Step>,
    /// The successes that it took for the call to get that far.
    earlier: Vec<Answer>,
    pub to: String,
    pub host: String,
    pub operation: Option<Arc<Operation>>,
    /// Set if no description has a success for it, so that one is to be learned.
    pub first_guess: Option<Endpoint>,
    pub askers: Askers,
}

/// Which processes ask an endpoint when its route is played.
#[derive(Clone, Copy, PartialEq)]
pub enum Askers {
    AnyProcess,
    /// The server keeps the answer, as it does a token.
    FreshProcesses,
    /// It takes some state that the route does not set up.
    Unknown,
}

impl Route {
    pub fn is_asked_by(&self, call: &UpstreamCall) -> bool {
        let endpoint = Answer::default().for_endpoint(&self.to);
        let mut request = call.request.iter();
        call.host == self.host && request.all(|one| endpoint.is_for(&one.method, one.path()))
    }

    pub fn follows_success(&self) -> bool {
        !self.earlier.is_empty()
    }

    pub fn follows_guess(&self) -> bool {
        self.earlier.iter().any(|answer| answer.invented)
    }

    pub fn successes(&self) -> &[Answer] {
        self.operation
            .as_ref()
            .map_or(&[], |one| &one.successes().answers)
    }
}

/// A failure that a handler was still trying again after when our wait ended.
pub struct Retried {
    /// Its index.
    pub route: usize,
    pub failure: Answer,
    pub tries: u64,
}

/// The last of `steps` and those that it may build on, with no answers. Other tries of its handler are left out.
fn needed(steps: &[Step], transcript: &Transcript) -> Vec<Step> {
    let last = steps.len() - 1;
    let has_worked = |at| {
        let mut own = (transcript.exchanges.iter()).filter(|sent| sent.step() == Some(at));
        own.any(|sent| transcript.has_worked(sent))
    };
    let is_needed = |(at, step): &(usize, &Step)| {
        *at == last
            || step.name.is_some()
            || (step.handler() != steps[last].handler() && has_worked(*at))
    };
    let kept = steps.iter().enumerate().filter(is_needed);
    Vec::from_iter(kept.map(|(_, step)| step.clone().delivered(|how| how.upstream = None)))
}

#[derive(Default)]
pub struct KnownUpstream {
    description: Arc<Description>,
    learned: LearnedApi,
    pub doubts: Doubts,
    late: LateCallers,
    /// By handler: a success for each endpoint, and a failure for the rest.
    usual: HashMap<String, Arc<[Answer]>>,
    /// Once one handler has called an API, another's first call gets this, and so shows its endpoint at once.
    for_first_call: Option<Arc<[Answer]>>,
    called: HashSet<String>,
    /// Successes such as a token, which any handler may ask for on a fresh server.
    shared: Vec<Answer>,
    /// In the order in which they were found.
    pub routes: Vec<Route>,
    pub retried: Vec<Retried>,
    /// Counts up when the usual answers of a handler change.
    pub changes: u64,
}

impl KnownUpstream {
    pub fn new(description: Arc<Description>, learned: LearnedApi) -> Self {
        Self {
            description,
            learned,
            ..Self::default()
        }
    }

    pub fn usual_of(&self, handler: &str) -> Option<&Arc<[Answer]>> {
        self.usual.get(handler)
    }

    fn usual_for(&self, step: &Step) -> Option<&Arc<[Answer]>> {
        let handler = step.handler()?;
        let first = || (self.for_first_call.as_ref()).filter(|_| !self.called.contains(handler));
        self.usual.get(handler).or_else(first)
    }

    /// How many handlers call an API.
    pub fn callers(&self) -> usize {
        self.usual.len()
    }

    /// Whether calls in flight together get what each would get alone.
    pub fn is_same_for_all_calls(&self, handler: &str) -> bool {
        let usual = self.usual.get(handler).map_or(&[][..], |all| all);
        let endpoints = HashSet::<_>::from_iter(usual.iter().map(|answer| &answer.to));
        endpoints.len() == usual.len() && !self.late.has(handler)
    }

    /// Gives each call that has no answers its usual ones.
    pub fn answered(&self, mut case: Arc<Case>) -> Arc<Case> {
        if !self.usual.is_empty() && case.flat_steps().any(|step| self.usual_for(step).is_some()) {
            for step in Arc::make_mut(&mut case).flat_steps_mut() {
                let usual = self.usual_for(step).cloned();
                step.delivery.upstream = step.delivery.upstream.take().or(usual);
            }
        }
        self.late.with_pause(case)
    }

    /// The opposite, for what is kept to build other cases on.
    pub fn bare(&self, mut case: Arc<Case>) -> Arc<Case> {
        if case.has_answers() {
            for step in Arc::make_mut(&mut case).flat_steps_mut() {
                let usual = self.usual_for(step);
                step.delivery.upstream.take_if(|own| Some(&*own) == usual);
            }
        }
        self.late.without_pause(case)
    }

    /// `first`, and for all other requests of the handler what they usually get.
    pub fn script(&self, handler: &str, first: Vec<Answer>) -> Arc<[Answer]> {
        let usual = self
            .usual
            .get(handler)
            .into_iter()
            .flat_map(|all| all.iter());
        let rest = usual.filter(|usual| first.iter().all(|own| own.to != usual.to));
        first.iter().chain(rest).cloned().collect()
    }

    /// Makes `answers` the usual ones for their endpoint.
    pub fn adopt(&mut self, handler: &str, answers: impl Into<Vec<Answer>>) {
        let usual = self.script(handler, answers.into());
        self.usual.insert(handler.into(), usual);
        self.changes += 1;
    }

    /// Puts `answers` in the place of all that were guessed for the handler.
    pub fn adopt_learned(&mut self, handler: &str, answers: Vec<Answer>) {
        let old = self.usual.get(handler).cloned().unwrap_or_default();
        let others = old.iter().filter(|one| !one.invented).cloned();
        let usual = Arc::from_iter(answers.into_iter().chain(others));
        self.changes += u64::from(usual != old);
        self.usual.insert(handler.into(), usual);
    }

    /// The successes that it takes for the route to get as far as its endpoint. A guess may have changed since.
    pub fn earlier(&self, route: &Route) -> Vec<Answer> {
        let usual = self.usual.get(&route.handler).map_or(&[][..], |all| all);
        let current = |old: &Answer| match old.invented {
            true => usual.iter().find(|one| one.to == old.to).cloned(),
            false => Some(old.clone()),
        };
        route.earlier.iter().filter_map(current).collect()
    }

    pub fn learn(&mut self, case: &Case, transcript: &Transcript) {
        let (suspicion, changes) = (self.late.learn(case, transcript), self.changes);
        for calls in transcript.upstream.chunk_by(|a, b| a.step == b.step) {
            let index = calls[0].step;
            let step = case
                .steps
                .get(index)
                .filter(|_| calls.iter().any(UpstreamCall::is_served));
            let mut handlers = step.into_iter().flat_map(Step::members).map(Step::handler);
            let first = handlers.next().flatten();
            // Of a group of several handlers, nothing tells which one called.
            let Some(handler) = first.filter(|_| handlers.all(|other| other == first)) else {
                continue;
            };
            let mut own = transcript.exchanges.iter();
            let sent = own.find(|one| one.step() == Some(index));
            let is_new = sent.is_some_and(|sent| sent.reply.is_some() || sent.overdue)
                && !self.usual.contains_key(handler);
            let steps = &case.steps[..=index];
            let params = sent.map(Exchange::params);
            let params = params.filter(|params| self.shows_routes(handler, (case, steps), params));
            let is_known = |call: &&UpstreamCall| {
                let mut own = self.routes.iter().filter(|route| route.handler == handler);
                own.any(|route| route.is_asked_by(call))
            };
            let mut unknown = calls.iter().filter(|call| !is_known(call));
            let earlier = unknown.find_map(UpstreamCall::other_claimant);
            if let Some(earlier) = earlier.filter(|_| is_new || params.is_some()) {
                match self.late.dispute((handler, earlier), &suspicion) {
                    Dispute::Dropped => {}
                    Dispute::Lost => continue,
                    Dispute::Open => {
                        self.changes += 1;
                        continue;
                    }
                }
            }
            if is_new {
                self.adopt(handler, [Answer::not_found()]);
                self.share_with(handler);
                self.for_first_call = Some([Answer::not_found()].into());
            }
            if let Some(params) = params {
                self.learn_routes(handler, &needed(steps, transcript), params, calls);
            }
        }
        let handlers = case.flat_steps().filter_map(Step::handler);
        for handler in handlers.filter(|_| self.changes == changes) {
            if !self.called.contains(handler) && self.called.len() < MOST_HANDLERS {
                self.called.insert(handler.into());
            }
        }
        if let Some(retried) = self.new_retried(case, transcript) {
            self.retried.push(retried);
        }
    }

    /// Whether the requests of the last of `steps` go where the handler's usually do, and there is room for more.
    fn shows_routes(&self, handler: &str, (case, steps): (&Case, &[Step]), params: &Value) -> bool {
        let is_request = |step: &Step| matches!(step.action, Action::Request { id: None, .. });
        let own = self.routes.iter().filter(|route| route.handler == handler);
        own.count() < MOST_ROUTES_OF_HANDLER
            && steps.len() <= LONGEST_ROUTE
            && case.size().1 <= HEAVIEST_ROUTE
            && steps.iter().all(is_request)
            && !case.holds(&|shorthand| !shorthand.is_ordinary())
            && !case.has_request_canary()
            && !case.has_program_canary()
            && params.get("arguments").is_none_or(keeps_urls_whole)
    }

    pub fn set_askers(&mut self, index: usize, askers: Askers) {
        self.routes[index].askers = askers;
        let to = Some(&self.routes[index].to);
        let mut earlier = self.routes.iter().flat_map(|route| &route.earlier);
        let success = earlier.find(|one| one.to.as_ref() == to && !one.invented);
        let is_new =
            self.shared.len() < MOST_SHARED && self.shared.iter().all(|one| one.to.as_ref() != to);
        if let Some(success) = success.filter(|_| is_new && askers == Askers::FreshProcesses) {
            self.shared.push(success.clone());
            for handler in Vec::from_iter(self.usual.keys().cloned()) {
                self.share_with(&handler);
            }
        }
    }

    fn share_with(&mut self, handler: &str) {
        for success in self.shared.clone() {
            let mut usual = self
                .usual
                .get(handler)
                .into_iter()
                .flat_map(|all| all.iter());
            if usual.all(|own| own.to != success.to) {
                self.adopt(handler, [success]);
            }
        }
    }

    /// Whether several handlers have this endpoint's answer from one cache, and another tries it out.
    pub fn is_cached_for_another(&self, index: usize) -> bool {
        let own = &self.routes[index];
        let mut cached = self.routes.iter().enumerate().filter(|(_, route)| {
            route.askers == Askers::FreshProcesses
                && (&route.host, &route.to) == (&own.host, &own.to)
        });
        own.askers == Askers::FreshProcesses && cached.next().is_some_and(|first| first.0 != index)
    }

    /// Whether `answer` is likely to set off retries that outlast our wait.
    pub fn may_be_retried(&self, route: &Route, answer: &Answer) -> bool {
        let mut hosts = self.retried.iter().map(|one| &self.routes[one.route].host);
        answer.is_transient() && hosts.any(|host| *host == route.host)
    }

    fn new_retried(&self, case: &Case, transcript: &Transcript) -> Option<Retried> {
        let wait = ApiWait::of(transcript).filter(|wait| {
            let mut given = transcript.upstream.iter().filter_map(UpstreamCall::answer);
            wait.is_retrying && wait.sent.reply.is_none() && !given.any(|one| one.invented)
        })?;
        let (call, handler) = (wait.last, case.steps.get(wait.last.step)?.handler()?);
        let answer = call.answer()?;
        let failure = Answer {
            to: None,
            ..answer.clone()
        };
        let is_its_route = |route: &Route| route.handler == handler && route.is_asked_by(call);
        let route = self.routes.iter().position(is_its_route)?;
        let is_other = |known: &Retried| (known.route, &known.failure) != (route, &failure);
        let is_new = !failure.is_success()
            && failure.delay_ms.is_none()
            && self.retried.iter().all(is_other);
        is_new.then_some(Retried {
            route,
            failure,
            tries: wait.tries,
        })
    }

    fn learn_routes(
        &mut self,
        handler: &str,
        steps: &[Step],
        params: &Value,
        calls: &[UpstreamCall],
    ) {
        let (arguments, mut earlier) = (params.get("arguments").unwrap_or(params), Vec::new());
        for call in calls {
            let Some(request) = &call.request else {
                return;
            };
            let (method, path) = (&request.method, request.path());
            let described = self
                .description
                .find(method, path)
                .filter(|_| !call.is_named_by(arguments));
            let (operation, to) = match described {
                Some((operation, to)) => (Some(operation.clone()), to),
                None => (None, format!("{method} {}", pattern_of(path, arguments))),
            };
            // An argument may spell a fixed part of the path by chance.
            let is_other = |route: &Route| route.to != to && route.to != format!("{method} {path}");
            let mut own = self.routes.iter().filter(|route| route.handler == handler);
            if own.clone().count() < MOST_ROUTES_OF_HANDLER && own.all(is_other) {
                let success = operation
                    .as_ref()
                    .and_then(|one| one.successes().answers.first());
                let known = self.learned.get(&to).map(|known| known.answers());
                match (success, known) {
                    (Some(success), _) => self.adopt(handler, [success.clone().for_endpoint(&to)]),
                    (None, Some(known)) => self.adopt(handler, known),
                    (None, None) => {}
                }
                let first_guess = success
                    .is_none()
                    .then(|| self.learned.first_guess(&to, call));
                self.routes.push(Route {
                    handler: handler.into(),
                    steps: steps.into(),
                    earlier: earlier.clone(),
                    to,
                    host: call.host.clone(),
                    operation,
                    first_guess,
                    askers: Askers::AnyProcess,
                });
            }
            // What follows a failure is a retry, or the target of our redirect.
            match call
                .answer()
                .filter(|answer| answer.is_success() && answer.delay_ms.is_none())
            {
                Some(success) if !earlier.contains(success) => earlier.push(success.clone()),
                Some(_) => {}
                None => return,
            }
        }
    }
}
