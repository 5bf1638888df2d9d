//! A text that takes time out of all proportion to its length.

use std::time::Duration;

use super::review::{Breach, Review};
use super::{Judgement, Oracle, subject};
use crate::case::transcript::{Exchange, Transcript};
use crate::protocol::rules;

/// A reply that comes sooner is never held against a server.
pub const SLOW: Duration = Duration::from_millis(400);
/// Twice the length takes twice the time if all is well, and four times if it is quadratic.
const DISPROPORTION: u32 = 3;

/// The step that waited longest for a reply that came.
pub fn slowest(transcript: &Transcript) -> Option<&Exchange> {
    let answered = transcript.answered().map(|(sent, _)| sent);
    let steps = answered.filter(|sent| sent.step().is_some());
    steps.max_by_key(|sent| sent.waited)
}

/// `whole` and `half` are the best of several times, with the text at full and at half its length.
pub fn judge(
    oracle: &Oracle,
    transcript: &Transcript,
    whole: Duration,
    half: Duration,
) -> Judgement {
    let mut review = Review::new(oracle, transcript);
    let holds = whole < SLOW || whole < half * DISPROPORTION;
    review.expect(&rules::TIME_IN_PROPORTION, holds, || {
        let who = subject::of(slowest(transcript));
        Breach::new(format!(
            "A repetitive text keeps {who} busy out of all proportion"
        ))
        .cause(who)
        .needing_proof()
        .sent(slowest(transcript))
        .line(
            "took",
            format!("{whole:.1?}, and {half:.1?} at half the length"),
        )
    });
    review.close()
}
