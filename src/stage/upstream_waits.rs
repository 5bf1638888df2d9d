//! Answers that take seconds or minutes: a slow one, none at all, and a failure that a tool keeps trying again.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::search::Search;
use super::upstream_play::{try_route, with_answer};
use super::work::{Stage, Turn, Work};
use crate::case::answer::{Answer, Fault};
use crate::check::{self, Rigour};
use crate::exec::Halt;
use crate::feedback::KnownUpstream;
use crate::finding::{Cause, Finding, Symptom};
use crate::generate::upstream::bad_days;
use crate::protocol::rules::{self, Rule};
use crate::settings::Part;

/// A finding takes three long waits to see and to confirm, and the other work needs time too.
const WAITS_IN_LONG_RUN: u32 = 5;

#[derive(Default)]
pub struct UpstreamWaits {
    due: Vec<Wait>,
    /// How many routes, and how many retried failures, have been taken into `due`.
    taken: (usize, usize),
    played: HashMap<WaitKind, usize>,
    is_long_run: bool,
    /// Every other job does, so that two jobs do not sit through the same wait.
    starts_with_silence: bool,
}

struct Wait {
    route: usize,
    answer: Answer,
    /// The rule that a long wait is for. A slow answer needs none.
    rule: Option<&'static Rule>,
    kind: WaitKind,
    /// How many tries the search has seen. A loop with no end mostly has no backoff either.
    tries: u64,
}

/// Tools mostly share their client for a host, so waits of one kind tend to end alike.
#[derive(Clone, PartialEq, Eq, Hash)]
struct WaitKind {
    host: String,
    failure: Option<(u16, Option<Fault>)>,
}

impl UpstreamWaits {
    pub fn new(part: Part) -> Self {
        Self {
            starts_with_silence: part.index % 2 == 1,
            ..Self::default()
        }
    }

    fn take_in(&mut self, upstream: &KnownUpstream) {
        let mut add = |route: usize, rule: Option<&'static Rule>, answer: Answer, tries| {
            let kind = WaitKind {
                host: upstream.routes[route].host.clone(),
                failure: rule.map(|_| (answer.status(), answer.fault)),
            };
            self.due.push(Wait {
                route,
                answer,
                rule,
                kind,
                tries,
            })
        };
        for (index, route) in upstream.routes.iter().enumerate().skip(self.taken.0) {
            let usual = route.successes().first().cloned();
            let slow = bad_days::slow(usual.unwrap_or_else(Answer::not_found));
            add(index, None, slow, 0);
            if !route.follows_guess() {
                let silent = Answer::of_fault(Fault::Silent);
                add(index, Some(&rules::UPSTREAM_TIMES_OUT), silent, 0);
            }
        }
        for retried in &upstream.retried[self.taken.1..] {
            let (rule, failure) = (&rules::UPSTREAM_RETRIES_END, retried.failure.clone());
            add(retried.route, Some(rule), failure, retried.tries);
        }
        self.taken = (upstream.routes.len(), upstream.retried.len());
    }

    /// Each kind has its first wait before any has a second.
    fn next(&mut self) -> Option<Wait> {
        let rank = |wait: &Wait| {
            let is_silence = wait.rule == Some(&rules::UPSTREAM_TIMES_OUT);
            let is_first = is_silence && self.starts_with_silence;
            (self.played.get(&wait.kind), !is_first, Reverse(wait.tries))
        };
        let all = self.due.iter().enumerate();
        let (index, _) = all
            .filter(|(_, wait)| self.is_long_run || wait.rule.is_none())
            .min_by_key(|(_, wait)| rank(wait))?;
        let wait = self.due.remove(index);
        *self.played.entry(wait.kind.clone()).or_default() += 1;
        Some(wait)
    }
}

impl Stage for UpstreamWaits {
    fn work(&self) -> Work {
        Work::UpstreamWaits {
            is_long_run: self.is_long_run,
        }
    }

    fn run(&mut self, search: &mut Search) -> Result<Turn, Halt> {
        let left = search
            .until
            .map(|until| until.saturating_duration_since(search.executor.now()));
        let long_run = check::long_wait(search.settings.timing) * WAITS_IN_LONG_RUN;
        let was_long_run = std::mem::replace(&mut self.is_long_run, left > Some(long_run));
        // A turn is charged at the share that the stage had before it.
        if was_long_run != self.is_long_run || left <= Some(bad_days::SLOW * 4) {
            return Ok(Turn::Idle);
        }
        let upstream = &search.feedback.upstream;
        self.take_in(upstream);
        let Some(wait) = self.next() else {
            return Ok(Turn::Idle);
        };
        let Some(rule) = wait.rule else {
            return try_route(search, wait.route, wait.answer).map(|_| Turn::Worked);
        };
        let route = &upstream.routes[wait.route];
        let steps = with_answer(upstream, route, route.steps.clone(), wait.answer);
        let symptom = Symptom::new(rule, Cause::Named(wait.kind.host));
        let is_same = |one: &Finding| *one.violation.symptom() == symptom;
        if search.sink.count_findings(&is_same) == 0 {
            search
                .sink
                .note_activity(Some("waiting for a tool to give up on an API"));
            let waited = search.experiment(rule, &search.case(steps), Rigour::Full);
            search.sink.note_activity(None);
            waited?;
        }
        Ok(Turn::Worked)
    }
}
