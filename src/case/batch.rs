//! Calls of a tool that are in flight together only to save time, and taking their transcript apart.

use std::sync::Arc;
use std::time::Duration;

use super::answer::Answer;
use super::http::{HttpCall, Role};
use super::shorthand;
use super::transcript::{Content, Exchange, Purpose, Received, Tie, Transcript};
use super::upstream::{Fate, UpstreamCall};
use super::{Action, Case, Delivery, Step};
use crate::protocol::json::depth;
use crate::protocol::revision::Revision;

const HEAVIEST_CALL: usize = 4 << 10;
/// Well within what the parser reads back.
const DEEPEST_CALL: usize = 64;

impl Step {
    /// A small tool call that stands alone and travels as usual.
    fn is_plain_call(&self) -> bool {
        let Action::Request {
            method,
            params: Some(params),
            id: None,
        } = &self.action
        else {
            return false;
        };
        method == "tools/call"
            && self.name.is_none()
            && self.delivery == Delivery::default()
            && shorthand::is_plain(params)
            && self.weight() <= HEAVIEST_CALL
            && depth(params) < DEEPEST_CALL
    }
}

impl Case {
    pub(crate) fn batch(
        revision: Revision,
        calls: Vec<Step>,
        answers: Option<Arc<[Answer]>>,
    ) -> Self {
        let group = Step::from(Action::Together(calls));
        Self::new(revision, [group.delivered(|how| how.upstream = answers)])
    }

    /// A call of this batch as a case, with the batch's answers.
    pub(crate) fn alone(&self, call: &Step) -> Self {
        let answers = self.steps[0].delivery.upstream.clone();
        Self::new(
            self.revision,
            [call.clone().delivered(|how| how.upstream = answers)],
        )
    }

    /// Whether it is one call that could be part of a batch.
    pub(crate) fn is_plain_call(&self) -> bool {
        matches!(&self.steps[..], [call] if self.open && call.is_plain_call())
    }

    pub(crate) fn batched_calls(&self) -> Option<&[Step]> {
        let [
            Step {
                action: Action::Together(calls),
                name: None,
                delivery,
            },
        ] = &self.steps[..]
        else {
            return None;
        };
        let usual = Delivery {
            upstream: delivery.upstream.clone(),
            ..Delivery::default()
        };
        let is_batch = self.open && *delivery == usual && calls.iter().all(Step::is_plain_call);
        is_batch.then_some(calls)
    }
}

impl Transcript {
    /// Whether each message was a request that got one final reply in time, and nothing else happened.
    pub fn is_plain(&self) -> bool {
        let is_reply = |one: &Received| {
            matches!(one.tie, Tie::Answers(_))
                && matches!(one.content, Content::Json | Content::Lossy)
                && !one.is_interim()
        };
        let is_served = |sent: &Exchange| {
            sent.reply.is_some() && !sent.overdue && sent.purpose != Purpose::Opening
        };
        let is_own_request = |(index, call): (usize, &HttpCall)| {
            call.role == Role::Message && call.exchange == Some(index) && !call.was_turned_away()
        };
        self.ending.is_none()
            && (self.upstream.iter()).all(|call| call.fate != Fate::Unanswered && !call.is_waiting)
            && self.received.len() == self.exchanges.len()
            && self.received.iter().all(is_reply)
            && self.exchanges.iter().all(is_served)
            && self.calls.iter().enumerate().all(is_own_request)
    }

    /// Of a batch: the indices of the calls that got no reply. The first is the likeliest cause.
    pub fn unanswered_members(&self) -> impl Iterator<Item = usize> {
        let members = self
            .exchanges
            .iter()
            .filter(|sent| sent.step().is_some() && sent.sequel_of.is_none());
        members
            .enumerate()
            .filter_map(|(index, sent)| sent.reply.is_none().then_some(index))
    }

    /// Of a plain transcript: each exchange, as if it had been played alone but not timed.
    ///
    /// Nothing says whose request to an API was whose, so each call is taken to have had every answer.
    pub fn into_calls(self) -> impl Iterator<Item = Self> {
        let mut replies: Vec<_> = self.received.into_iter().map(Some).collect();
        let (mut requests, mut answered) = (self.calls.into_iter(), Vec::<UpstreamCall>::new());
        for call in self.upstream {
            if answered.iter().all(|other| other.fate != call.fate) {
                answered.push(UpstreamCall {
                    request: None,
                    follows: None,
                    left_out: 0,
                    ..call
                });
            }
        }
        self.exchanges.into_iter().map(move |sent| {
            let reply = sent.reply.and_then(|index| replies[index].take());
            let reply = reply.map(|reply| Received {
                tie: Tie::Answers(0),
                after: 1,
                via: reply.via.map(|_| 0),
                ..reply
            });
            let request = requests.next().map(|request| HttpCall {
                exchange: Some(0),
                ..request
            });
            Self {
                exchanges: vec![Exchange {
                    reply: reply.as_ref().map(|_| 0),
                    waited: Duration::ZERO,
                    ..sent
                }],
                received: reply.into_iter().collect(),
                calls: request.into_iter().collect(),
                upstream: answered.clone(),
                has_invented_success: self.has_invented_success,
                started_on_guess: self.started_on_guess,
                credentials: self.credentials.clone(),
                transport: self.transport,
                has_channel: self.has_channel,
                url: self.url.clone(),
                edition: self.edition,
                ..Self::new(self.revision, self.timeout)
            }
        })
    }
}
