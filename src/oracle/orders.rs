//! Compares calls that were in flight together with the same calls made one at a time.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::review::{Breach, Review};
use super::{Judgement, Oracle, subject};
use crate::case::lookup;
use crate::case::transcript::{Exchange, Form, Received, Transcript};
use crate::finding::Label;
use crate::protocol::json::walk;
use crate::protocol::rules;
use crate::protocol::transport::Transport;
use crate::text;

/// Shorter arguments could be in a reply by chance.
const SHORTEST_MARK: usize = 6;

/// What each request of one play got, in the order of the case as it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct NormalizedReplies(Vec<NormalizedReply>);

#[derive(Clone, Debug)]
struct NormalizedReply {
    /// The reply's words and members, sorted, with what differs from run to run masked.
    words: Vec<String>,
    quote: String,
    is_busy: bool,
    /// Whether it holds an argument of its own request, and one that only another member of the group had.
    has_own_mark: bool,
    has_foreign_mark: bool,
}

impl PartialEq for NormalizedReply {
    fn eq(&self, other: &Self) -> bool {
        self.words == other.words
    }
}

/// The requests of the steps, in the order that they were sent.
fn requests(transcript: &Transcript) -> Vec<&Exchange> {
    let is_request = |sent: &&Exchange| {
        sent.step().is_some() && sent.form == Form::Request && sent.sequel_of.is_none()
    };
    transcript.exchanges.iter().filter(is_request).collect()
}

/// Where each request has a stream, what came on that, whoever else has the same id.
fn reply_to<'t>(transcript: &'t Transcript, sent: &Exchange) -> Option<&'t Received> {
    if !has_stream_per_request(transcript) {
        return transcript.reply_to(sent);
    }
    transcript.received.iter().find(|received| {
        let carried = received
            .via
            .and_then(|call| transcript.calls.get(call)?.exchange);
        let carried = carried.and_then(|index| transcript.exchanges.get(index));
        received.method().is_empty()
            && received.message.get("id").is_some()
            && carried.is_some_and(|one| std::ptr::eq(one, sent))
    })
}

pub fn has_stream_per_request(transcript: &Transcript) -> bool {
    transcript.transport == Transport::Streamable
}

fn marks_of(sent: &Exchange) -> Vec<String> {
    let mut marks = Vec::new();
    walk(&sent.params()["arguments"], &mut |part| {
        let text = part.as_str().filter(|text| text.len() >= SHORTEST_MARK);
        marks.extend(text.map(str::to_owned));
    });
    marks
}

/// `text` with times and ids masked. One that kept a part now and then would pass for a race.
fn without_volatile(text: &str) -> Cow<'_, str> {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        // The first form that fits wins, so digits come after the ids that may begin with them.
        let forms = [
            r"\d\d:\d\d(:\d\d)?([.,]\d+)?",
            r"\d+(\.\d+)? ?(ns|us|ms|s|sec|seconds)\b",
            r"\d+\.\d{3,}(e-\d+)?|\d{9,}\.\d+",
            r"[0-9a-f]{8}-[0-9a-f-]{27}\b|\b[0-9a-f]{7,}\b|[0-9a-f]{12,}|\d{9,}",
        ];
        Regex::new(&format!("(?i-u){}", forms.join("|"))).unwrap()
    });
    VOLATILE.replace_all(text, "_")
}

/// Its words and members, sorted, with times and ids masked.
pub fn words_of(reply: &Received) -> Vec<String> {
    let mut body = reply.result().unwrap_or(&reply.message["error"]).clone();
    body.as_object_mut().map(|members| members.remove("_meta"));
    let mut words = Vec::new();
    walk(&body, &mut |part| {
        let text = match part {
            Value::Object(members) => return words.extend(members.keys().cloned()),
            Value::Array(_) => return,
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let text = without_volatile(&text);
        words.extend(lookup::words(&text).map(|word| text[word].to_owned()));
    });
    words.sort_unstable();
    words
}

impl NormalizedReplies {
    /// The group starts at the request of index `first`, and its members were sent in `order`.
    pub fn of(transcript: &Transcript, first: usize, order: &[usize]) -> Option<Self> {
        static BUSY: LazyLock<Regex> = LazyLock::new(|| {
            let words = r"busy|\block(ed)?\b|in progress|already running|try again|retry|conflict|too many|rate.?limit|concurren|duplicate|in use";
            Regex::new(&format!("(?i){words}")).unwrap()
        });
        let as_sent = requests(transcript);
        let mut sent = as_sent.clone();
        for (position, member) in order.iter().enumerate() {
            *sent.get_mut(first + member)? = as_sent.get(first + position)?;
        }
        let group = first..first + order.len();
        let marks: Vec<_> = sent
            .get(group.clone())?
            .iter()
            .map(|one| marks_of(one))
            .collect();
        let answer = |(index, exchange): (usize, &&Exchange)| {
            let reply = reply_to(transcript, exchange);
            let text = reply.map_or("", |reply| &reply.text);
            let holds = |member: usize, other: usize| {
                let mut only_its = marks[member]
                    .iter()
                    .filter(|mark| !marks[other].contains(mark));
                only_its.any(|mark| text.contains(mark))
            };
            let member = group.contains(&index).then(|| index - first);
            let pairs = || {
                member
                    .into_iter()
                    .flat_map(|own| (0..marks.len()).map(move |other| (own, other)))
            };
            NormalizedReply {
                words: reply.map(words_of).unwrap_or_default(),
                quote: reply.map_or("no reply".into(), |reply| text::clip(&reply.text, 400)),
                is_busy: reply
                    .is_some_and(|reply| reply.success().is_none() && BUSY.is_match(reply.gist())),
                has_own_mark: pairs().any(|(own, other)| holds(own, other)),
                has_foreign_mark: pairs().any(|(own, other)| holds(other, own)),
            }
        };
        Some(Self(sent.iter().enumerate().map(answer).collect()))
    }

    /// The size of each reply in `group`, and how each of so many reads after it differs from the same
    /// read before it: in its size, and in the sum of its numbers.
    pub fn effect(&self, group: std::ops::Range<usize>, reads: usize) -> Vec<i64> {
        let figures = |index: usize| {
            let words = self.0.get(index).map_or(&[][..], |answer| &answer.words);
            let numbers = words.iter().filter_map(|word| word.parse::<i64>().ok());
            [words.len() as i64, numbers.fold(0, i64::wrapping_add)]
        };
        let change = |read: usize| {
            let (before, after) = (
                figures(group.start - reads + read),
                figures(group.end + read),
            );
            [0, 1].map(|figure| after[figure].wrapping_sub(before[figure]))
        };
        let sizes = group.clone().map(|member| figures(member)[0]);
        sizes.chain((0..reads).flat_map(change)).collect()
    }

    /// Whether the play says nothing: a server may turn a call away while another is under way,
    /// and a reply that never comes is a hang.
    pub fn is_moot(&self) -> bool {
        let is_lost = |answer: &NormalizedReply| answer.words.is_empty();
        self.mixed_up().is_none()
            && self
                .0
                .iter()
                .any(|answer| answer.is_busy || is_lost(answer))
    }

    /// The index of a request whose reply has another's argument in place of its own.
    pub fn mixed_up(&self) -> Option<usize> {
        let is_anothers =
            |answer: &NormalizedReply| answer.has_foreign_mark && !answer.has_own_mark;
        self.0.iter().position(is_anothers)
    }

    /// Whether that request got its own argument back, and no other's.
    pub fn is_own(&self, index: usize) -> bool {
        let answer = self.0.get(index);
        answer.is_some_and(|answer| answer.has_own_mark && !answer.has_foreign_mark)
    }

    fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = usize> + 'a {
        (0..self.0.len()).filter(|index| self.0.get(*index) != other.0.get(*index))
    }
}

/// Reports `together` if there are `serial` orders, none of which matches. The group starts at request `first`.
pub fn judge(
    oracle: &Oracle,
    transcript: &Transcript,
    first: usize,
    together: &NormalizedReplies,
    serial: &[NormalizedReplies],
) -> Judgement {
    let mut review = Review::new(oracle, transcript);
    review.pass(&rules::CALLS_SERIALIZE);
    let sent = requests(transcript);
    let nearest = serial
        .iter()
        .min_by_key(|one| together.differences(one).count());
    let mixed_up = together
        .mixed_up()
        .filter(|index| serial.iter().all(|one| one.is_own(*index)));
    let odd = nearest
        .and_then(|nearest| Some((nearest, mixed_up.or(together.differences(nearest).next())?)));
    if let Some((nearest, index)) = odd {
        let group = sent
            .iter()
            .skip(first)
            .take_while(|one| one.step() == sent[first].step());
        let mut names: Vec<_> = group.clone().map(|one| subject::of_request(one)).collect();
        names.sort();
        names.dedup();
        let who = names.join(" and ");
        let mut breach = match mixed_up {
            Some(_) => Breach::new(format!(
                "A call of {who} gets the result of another that is in flight"
            )),
            None => Breach::new(format!(
                "Calls of {who} in flight together give what no order of them does"
            )),
        };
        for member in group {
            breach = breach.line("together", member.quote());
        }
        // Races that show in the same read are about the same state, which wants one lock.
        let shares_id = sent
            .get(first + 1)
            .is_some_and(|next| next.message["id"] == sent[first].message["id"]);
        let witness = sent
            .get(index)
            .filter(|_| !shares_id)
            .map(|one| subject::of_request(one));
        let breach = breach
            .subject(witness.unwrap_or_else(|| "a reused id".into()))
            .needing_proof()
            .sent(sent.get(index).copied())
            .line(Label::Got, &together.0[index].quote)
            .line(
                "one at a time",
                nearest.0.get(index).map_or("", |one| &one.quote),
            );
        review.fail(&rules::CALLS_SERIALIZE, breach);
    }
    review.close()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_and_time_is_masked_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut hex = |length| String::from_iter((0..length).map(|_| random.digit(16)));
            let uuid = [8, 4, 4, 4, 12].map(&mut hex).join("-");
            let ids = format!("{} {} job_{} job_{uuid}", hex(10), hex(16), hex(32));
            let seconds = random.u64(1_700_000_000_000..1_900_000_000_000) as f64 / 1000.0;
            let text = format!("{ids} at {seconds}");
            assert_eq!(without_volatile(&text), "_ _ job__ job__ at _", "{text}");
        }
        assert_eq!(without_volatile("3 notes, 12.50"), "3 notes, 12.50");
    }
}
