//! A call that is late because of what an API answered, and whether it would ever end.

use serde_json::Value;

use super::liveness::asks_to_wait;
use super::review::{Breach, Review};
use super::{Judgement, Oracle, subject};
use crate::case::answer::Answer;
use crate::case::job_state;
use crate::case::transcript::{Exchange, Transcript};
use crate::case::upstream::UpstreamCall;
use crate::finding::Origin;
use crate::generate::value::{is_among, words_of};
use crate::protocol::json::walk;
use crate::protocol::rules;

/// Backing off, a client gets no further in two minutes unless it has no limit at all.
const MANY_TRIES: u64 = 12;

/// A request that was not answered in time, while its tool was at an API.
pub struct ApiWait<'a> {
    pub sent: &'a Exchange,
    pub last: &'a UpstreamCall,
    pub tries: u64,
    /// Otherwise it waits for one answer.
    pub is_retrying: bool,
    /// It made a request in the second half of our wait.
    is_active: bool,
}

impl<'a> ApiWait<'a> {
    pub fn of(transcript: &'a Transcript) -> Option<Self> {
        let sent = transcript.exchanges.iter().find(|sent| sent.overdue)?;
        let calls = transcript.upstream_of(sent);
        let last = calls.clone().last()?;
        let is_slowed = |call: &UpstreamCall| call.answer().is_some_and(calls_for_pause);
        let is_repeated = calls.clone().filter(|call| is_failure(call)).count() > 1;
        let is_active = last.at > sent.waited / 2;
        // One that has given a request up and made another has a timeout.
        let awaited =
            (calls.clone().find(|call| call.is_waiting)).filter(|_| !(is_repeated && is_active));
        // A job that the stand-in leaves pending may be polled for minutes, but not one that has failed.
        let body = last.answer().and_then(|answer| answer.json.as_ref());
        let is_polling =
            is_active && calls.clone().count() > 1 && !body.is_some_and(job_state::has_failed);
        (awaited.is_some() || is_repeated || is_polling || calls.clone().any(is_slowed)).then(
            || Self {
                sent,
                last: awaited.unwrap_or(last),
                tries: calls.count() as u64 + last.left_out,
                is_retrying: awaited.is_none(),
                is_active,
            },
        )
    }

    fn seems_endless(&self) -> bool {
        match self.is_retrying {
            true => self.is_active && self.tries >= MANY_TRIES && is_failure(self.last),
            false => !self.is_active,
        }
    }
}

fn is_failure(call: &UpstreamCall) -> bool {
    call.answer().is_none_or(|answer| !answer.is_success())
}

/// After 429 and 503 a client may pause for a minute, even with no `Retry-After`.
fn calls_for_pause(answer: &Answer) -> bool {
    answer.delay_ms.is_some()
        || answer.header("retry-after").is_some()
        || matches!(answer.status(), 429 | 503)
}

/// Whether an argument sets the number of tries, so that they may be what we asked for.
fn asks_for_tries(sent: &Exchange) -> bool {
    let counts = ["retry", "retries", "tries", "attempts"];
    let is_count = |(name, value): (&String, &Value)| {
        value.as_f64() >= Some(MANY_TRIES as f64)
            && words_of(name).iter().any(|word| is_among(word, &counts))
    };
    let mut asks = false;
    walk(&sent.params()["arguments"], &mut |part| {
        asks |= part.as_object().into_iter().flatten().any(is_count)
    });
    asks
}

/// `is_long` says whether the wait was long enough to tell a slow end from none.
pub fn judge(oracle: &Oracle, transcript: &Transcript, is_long: bool) -> Judgement {
    let mut review = Review::new(oracle, transcript);
    let Some(wait) = ApiWait::of(transcript).filter(|wait| wait.sent.reply.is_none()) else {
        return review.close();
    };
    let (who, host) = (subject::of_request(wait.sent), &wait.last.host);
    let (rule, deed) = match wait.is_retrying {
        true => (&rules::UPSTREAM_RETRIES_END, "still tries again at"),
        false => (&rules::UPSTREAM_TIMES_OUT, "still waits for"),
    };
    let is_asked_for = || asks_to_wait(&review, wait.sent) || asks_for_tries(wait.sent);
    let is_endless = is_long && wait.seems_endless() && !is_asked_for();
    let seconds = wait.sent.waited.as_secs();
    let title = match is_endless {
        true => format!("After {seconds} s, {who} {deed} {host}"),
        false => format!(
            "When our wait ended, {who} {deed} {host}; only a long run, such as --time 30m, waits for minutes"
        ),
    };
    let breach = Breach::new(title)
        .cause(host)
        .origin(Origin::Own)
        .needing_proof()
        .sent(wait.sent);
    review.fail(rule, breach.note_if(!is_endless));
    review.close()
}
