//! Which answer each call of a step gets, and the record of the calls.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::case::answer::{Answer, Fault};
use crate::case::upstream::{Fate, Obstacle, UpstreamCall, UpstreamRequest};
use crate::server::Startup;

const MOST_CALLS_OF_STEP: usize = 24;
const MOST_KNOWN_PORTS: usize = 256;
/// A success that names a next page would do so for ever. Requests for different things get more.
const MOST_REPEATS_OF_REQUEST: usize = 32;
const MOST_REPEATS_OF_SUCCESS: u32 = 256;

/// So long after its step, a handler is no longer taken to be at work.
const LONGEST_AFTERMATH: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Script {
    startup: Arc<Startup>,
    /// Ends the connections that are kept open. Each holds a copy.
    hang_up: Arc<Notify>,
    /// The handler that was called last, and when its step ended.
    last_handler: Option<(Arc<str>, Option<Instant>)>,
    /// Another that was called just before this step.
    follows: Option<Arc<str>>,
    /// Its index, and when it began.
    step: Option<(usize, Instant)>,
    /// Each with how often it has been given.
    answers: Vec<(Answer, u32)>,
    /// The targets of the step's requests that have had a success.
    served: Vec<String>,
    /// Each with a sign of whether the server still waits.
    calls: Vec<(UpstreamCall, Weak<()>)>,
    /// What a host and port have turned out to be: nothing for HTTP.
    known: Vec<(String, u16, Option<Obstacle>)>,
}

impl Script {
    pub fn new(startup: Arc<Startup>) -> Self {
        Self {
            startup,
            ..Self::default()
        }
    }

    pub fn is_on(&self) -> bool {
        self.step.is_some() || self.startup.admits()
    }

    pub fn hang_up(&self) -> Arc<Notify> {
        self.hang_up.clone()
    }

    /// Only a new connection can be refused, so this ends the others if the step is to refuse one. Says whether any is left.
    pub fn end_kept_connections(&self) -> bool {
        let is_refusal = |(answer, _): &(Answer, u32)| answer.fault == Some(Fault::Refused);
        let refuses = self.answers.is_empty() || self.answers.iter().any(is_refusal);
        let must_end = self.step.is_some() && refuses && Arc::strong_count(&self.hang_up) > 1;
        if must_end {
            self.hang_up.notify_waiters();
        }
        must_end
    }

    /// A step that calls no handler, and has no answers, is answered as the start is.
    pub fn begin(&mut self, step: usize, handler: Option<&str>, answers: Vec<Answer>) {
        let (now, has_work) = (Instant::now(), handler.is_some() || !answers.is_empty());
        (self.step, self.served) = (has_work.then_some((step, now)), Vec::new());
        self.answers = answers.into_iter().map(|answer| (answer, 0)).collect();
        let is_recent =
            |ended: Option<Instant>| ended.is_none_or(|it| now < it + LONGEST_AFTERMATH);
        let last = self
            .last_handler
            .clone()
            .filter(|(_, ended)| is_recent(*ended));
        self.follows = last.map(|it| it.0).filter(|last| Some(&**last) != handler);
        if let Some(handler) = handler {
            self.last_handler = Some((handler.into(), None));
        }
    }

    pub fn end(&mut self) -> Vec<UpstreamCall> {
        (self.step, self.answers) = (None, Vec::new());
        if let Some((_, ended @ None)) = &mut self.last_handler {
            *ended = Some(Instant::now());
        }
        let settled = |(call, waiting): (UpstreamCall, Weak<()>)| UpstreamCall {
            is_waiting: waiting.strong_count() > 0,
            ..call
        };
        self.calls.drain(..).map(settled).collect()
    }

    fn knowledge_of(&self, host: &str, port: u16) -> Option<Option<Obstacle>> {
        let mut all = self.known.iter();
        all.find_map(|known| ((&*known.0, known.1) == (host, port)).then_some(known.2))
    }

    fn learn(&mut self, host: &str, port: u16, obstacle: Option<Obstacle>) {
        self.known
            .retain(|known| (&*known.0, known.1) != (host, port));
        self.known.truncate(MOST_KNOWN_PORTS);
        self.known.insert(0, (host.into(), port, obstacle));
    }

    /// Whether a connection is taken. A refusal waits until each answer with a `to` has been given.
    pub fn admits(&mut self, host: &str, port: u16) -> bool {
        let is_due = |(answer, uses): &(Answer, u32)| answer.to.is_some() && *uses == 0;
        let next = self.next(&|answer| answer.to.is_none());
        let refusal = next.filter(|index| self.answers[*index].0.fault == Some(Fault::Refused));
        let fate = match (self.knowledge_of(host, port), refusal) {
            (Some(Some(obstacle @ Obstacle::OtherProtocol)), _) => Fate::Unserved(obstacle),
            _ if self.step.is_none() => return self.is_on(),
            _ if self.answers.is_empty() => Fate::Unanswered,
            (_, Some(index)) if !self.answers.iter().any(is_due) => {
                Fate::Answered(self.give(index).into())
            }
            _ => return true,
        };
        self.note(host, port, None, fate, Weak::new());
        false
    }

    /// Of the answers that fit, the first that is unused, or else the last.
    fn next(&self, fits: &dyn Fn(&Answer) -> bool) -> Option<usize> {
        let all = self.answers.iter().enumerate();
        let mut fitting = all.filter(|(_, (answer, _))| fits(answer));
        let unused = fitting.clone().find(|(_, (_, uses))| *uses == 0);
        let (index, (answer, uses)) = unused.or(fitting.next_back())?;
        (!answer.is_success() || *uses < MOST_REPEATS_OF_SUCCESS).then_some(index)
    }

    fn give(&mut self, index: usize) -> Answer {
        let (answer, uses) = &mut self.answers[index];
        *uses = uses.saturating_add(1);
        answer.clone()
    }

    /// The server counts as waiting for as long as `waiting` lives.
    pub fn answer(
        &mut self,
        (host, port): (&str, u16),
        request: UpstreamRequest,
        waiting: &Arc<()>,
    ) -> Option<Answer> {
        self.learn(host, port, None);
        if self.step.is_none() {
            return Some(self.startup.answer(&request));
        }
        let own = self.next(&|answer| answer.is_for(&request.method, request.path()));
        let index = own.or_else(|| self.next(&|answer| answer.to.is_none()));
        let answer = index.map(|index| self.give(index));
        let answer = answer.and_then(|answer| self.as_real_api(answer, &request));
        let fate = answer
            .clone()
            .map_or(Fate::Unanswered, |it| Fate::Answered(it.into()));
        self.note(host, port, Some(request), fate, Arc::downgrade(waiting));
        answer
    }

    /// No API has what a canary names, nor pages without end.
    fn as_real_api(&mut self, answer: Answer, request: &UpstreamRequest) -> Option<Answer> {
        let is_meant = answer.to.as_ref().is_some_and(|to| to.contains("canary"));
        if !answer.is_success() {
            return Some(answer);
        } else if request.looks_up_canary() && !is_meant {
            return Some(Answer::not_found());
        }
        let repeats = self.served.iter().filter(|one| **one == request.target);
        (repeats.count() < MOST_REPEATS_OF_REQUEST).then(|| {
            self.served.push(request.target.clone());
            answer
        })
    }

    /// A client that has spoken HTTP there before has merely given a connection up.
    pub fn note_obstacle(&mut self, host: &str, port: u16, obstacle: Obstacle) {
        if self.knowledge_of(host, port) != Some(None) {
            self.learn(host, port, Some(obstacle));
            self.note(host, port, None, Fate::Unserved(obstacle), Weak::new());
        }
    }

    fn note(
        &mut self,
        host: &str,
        port: u16,
        request: Option<UpstreamRequest>,
        fate: Fate,
        waiting: Weak<()>,
    ) {
        let Some((step, began)) = self.step else {
            return;
        };
        let of_step = self
            .calls
            .iter()
            .rev()
            .take_while(|(call, _)| call.step == step);
        let is_full = of_step.count() >= MOST_CALLS_OF_STEP;
        let replaced = self.calls.pop_if(|_| is_full);
        let call = UpstreamCall {
            step,
            host: host.into(),
            port,
            request,
            fate,
            at: began.elapsed(),
            left_out: replaced.map_or(0, |(call, _)| call.left_out + 1),
            is_waiting: false,
            follows: self.follows.clone(),
        };
        self.calls.push((call, waiting));
    }
}
