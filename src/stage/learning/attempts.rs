//! The plays that get one route of a handler to work: first by its reads and complaints, then by guesses.

use std::collections::VecDeque;

use super::doubts::settle;
use super::draft::{Draft, can_trace, message_of};
use crate::case::Step;
use crate::check::Trial;
use crate::exec::Halt;
use crate::feedback::Route;
use crate::generate::upstream::learned::{Endpoint, other_guesses};
use crate::stage::search::Search;

/// A decoder may complain of one member at a time, and a tool may call a dozen endpoints in turn.
const MOST_DIRECTED: u32 = 40;
const MOST_BLIND: u32 = 40;
/// An earlier answer is at fault less often than the last.
const MOST_GUESSES_FOR_EARLIER: usize = 6;

pub struct Attempts {
    pub handler: String,
    steps: Vec<Step>,
    directed: u32,
    blind: u32,
    wants_trace: bool,
    /// Whether the last traced play showed something new, so that another may get further.
    may_trace_again: bool,
    /// The answers that evidence has led to, and what to put in the place of one of them.
    best: Vec<Endpoint>,
    guesses: VecDeque<(usize, Endpoint)>,
    /// How the handler fared with `best`.
    is_best_harmful: bool,
    is_best_doubted: bool,
    requests_with_best: usize,
}

pub enum Progress {
    Directed,
    Blind,
    Over,
}

impl Attempts {
    pub fn new(route: &Route) -> Self {
        Self {
            handler: route.handler.clone(),
            steps: route.steps.clone(),
            directed: 0,
            blind: 0,
            wants_trace: false,
            may_trace_again: true,
            best: Vec::new(),
            guesses: VecDeque::new(),
            is_best_harmful: false,
            is_best_doubted: false,
            requests_with_best: 0,
        }
    }

    pub fn is_for(&self, route: &Route) -> bool {
        self.steps == route.steps
    }

    pub fn has_begun(&self) -> bool {
        self.directed > 0
    }

    pub fn advance(&mut self, draft: &mut Draft, search: &mut Search) -> Result<Progress, Halt> {
        match self.guesses.pop_front() {
            Some(guess) => self.guess(draft, search, guess),
            None => self.follow_evidence(draft, search),
        }
    }

    fn follow_evidence(
        &mut self,
        draft: &mut Draft,
        search: &mut Search,
    ) -> Result<Progress, Halt> {
        self.directed += 1;
        let has_turns = self.directed < MOST_DIRECTED;
        // A wrong guess might stay in a cache of the search's process, so an unknown endpoint is traced first.
        self.wants_trace |= draft.catch_up(search) == Some(false);
        if std::mem::take(&mut self.wants_trace) && can_trace(search) {
            self.may_trace_again = draft.trace(search, &self.steps, None)?;
            self.wants_trace = draft.catch_up(search) == Some(false);
            if self.wants_trace && has_turns {
                return Ok(Progress::Directed);
            }
        }
        let trial = draft.play(search, &self.steps)?;
        if self.calls_more(draft, search) && has_turns {
            return Ok(Progress::Directed);
        } else if trial.as_ref().is_some_and(Trial::has_succeeded) {
            // Such as an `undefined` in the result.
            return self.settle_if(has_doubt(&trial), draft, search);
        } else if has_turns && trial.as_ref().is_some_and(|trial| draft.heed(trial)) {
            return Ok(Progress::Directed);
        } else if has_turns && self.may_trace_again && can_trace(search) && trial.is_some() {
            self.wants_trace = true;
            return Ok(Progress::Directed);
        }
        self.best.clone_from(&draft.endpoints);
        self.is_best_harmful = (trial.as_ref()).is_none_or(|one| !one.execution.process.is_alive);
        self.is_best_doubted = has_doubt(&trial);
        self.requests_with_best = requests_in(&trial);
        self.guesses = guesses_for(draft, search, trial.as_ref());
        self.after_guess(draft, search)
    }

    fn calls_more(&mut self, draft: &mut Draft, search: &Search) -> bool {
        let are_known = draft.catch_up(search);
        self.wants_trace = are_known == Some(false);
        self.may_trace_again |= are_known.is_some();
        are_known.is_some()
    }

    fn guess(
        &mut self,
        draft: &mut Draft,
        search: &mut Search,
        (index, guess): (usize, Endpoint),
    ) -> Result<Progress, Halt> {
        self.blind += 1;
        draft.endpoints.clone_from(&self.best);
        draft.endpoints[index] = guess;
        let trial = draft.play(search, &self.steps)?;
        let is_further = self.calls_more(draft, search)
            || (requests_in(&trial) > self.requests_with_best && !self.is_best_harmful);
        if is_further && self.directed < MOST_DIRECTED {
            self.guesses.clear();
            return Ok(Progress::Directed);
        } else if trial.as_ref().is_some_and(Trial::has_succeeded) {
            return self.settle_if(has_doubt(&trial), draft, search);
        } else if trial.is_none() {
            // Each further guess may cost a wait.
            self.blind += MOST_BLIND / 4;
        }
        self.after_guess(draft, search)
    }

    fn after_guess(&mut self, draft: &mut Draft, search: &mut Search) -> Result<Progress, Halt> {
        // The arguments may be at fault, and other stages get further behind a success than behind a 404.
        let kept = self.best.iter().filter(|_| !self.is_best_harmful);
        draft.fall_back(search, kept.cloned().collect());
        if self.guesses.is_empty() || self.blind >= MOST_BLIND {
            return self.settle_if(self.is_best_doubted, draft, search);
        }
        Ok(Progress::Blind)
    }

    fn settle_if(
        &self,
        is_doubted: bool,
        draft: &mut Draft,
        search: &mut Search,
    ) -> Result<Progress, Halt> {
        if is_doubted {
            settle(search, draft, &self.steps, None)?;
        }
        Ok(Progress::Over)
    }
}

fn has_doubt(trial: &Option<Trial>) -> bool {
    (trial.iter()).any(|one| !one.judgement.doubted.is_empty())
}

/// How many different endpoints have answered.
fn requests_in(trial: &Option<Trial>) -> usize {
    let calls = trial.iter().flat_map(|one| &one.transcript().upstream);
    let endpoints = calls.filter_map(|call| call.answer()?.to.as_ref());
    std::collections::HashSet::<_>::from_iter(endpoints).len()
}

fn guesses_for(
    draft: &Draft,
    search: &Search,
    trial: Option<&Trial>,
) -> VecDeque<(usize, Endpoint)> {
    let last = match trial {
        Some(trial) => draft.last_served(trial),
        None => draft.endpoints.len().checked_sub(1),
    };
    let of = |index: usize| {
        let endpoint = &draft.endpoints[index];
        let own = draft
            .reads
            .iter()
            .flatten()
            .filter(|it| it.to == endpoint.to);
        let reads = Vec::from_iter(own.map(|read| read.path.clone()));
        let sibling = search.settings.learned_api.sibling_of(endpoint);
        let all = other_guesses(endpoint, sibling, &reads, trial.map_or("", message_of));
        all.into_iter().map(move |guess| (index, guess))
    };
    let earlier = (0..last.unwrap_or(0)).rev();
    let earlier = earlier.flat_map(|index| of(index).take(MOST_GUESSES_FOR_EARLIER));
    let mut all = VecDeque::from_iter(last.into_iter().flat_map(of));
    // Every other guess is for an earlier answer, since the last may only bring its fault to light.
    for (guess, at) in earlier.zip((1..).step_by(2)) {
        all.insert(at.min(all.len()), guess);
    }
    all
}
