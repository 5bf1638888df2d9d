//! Tells a fault that a probe has seen from one that it has caused, by the reply of a server with no probe.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::investigation::Investigation;
use crate::case::transcript::Transcript;
use crate::check::Runner;
use crate::exec::{Halt, Placement, Start};
use crate::finding::Finding;
use crate::oracle::orders::words_of;
use crate::protocol::rules;

/// A reply that tosses a coin differs in this many rounds, and never within one side, once in 128 times.
const ROUNDS: usize = 4;

type Words = BTreeSet<String>;

impl Investigation<'_> {
    /// Whether some word is in every reply with the probes and in none without, or the other way round.
    pub fn is_caused_by_probes(&mut self, finding: &Finding) -> Result<bool, Halt> {
        // The probe keeps a key from reaching the prototype, so there the replies may well differ.
        let is_comparable = self.check.profile().needs_probes
            && self.settings.can_probe()
            && *finding.violation.rule != rules::NO_PROTOTYPE_POLLUTION;
        let Some(step) = finding.violation.step.filter(|_| is_comparable) else {
            return Ok(false);
        };
        let (mut probed, mut plain) = (Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            for (start, replies) in [(Start::Probed, &mut probed), (Start::Plain, &mut plain)] {
                let mut runner = Runner::new(self.executor, self.era, self.settings.timing);
                // The replies mostly agree, which the process that is at hand can show as well.
                runner.placement = match (round, start) {
                    (0, Start::Probed) => Placement::Reuse(start),
                    _ => Placement::Fresh(start),
                };
                match reply_words(runner.fresh(&finding.case)?.transcript(), step) {
                    Some(words) => replies.push(words),
                    None => return Ok(false),
                }
            }
            if !has_own_word(&probed, &plain) && !has_own_word(&plain, &probed) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn has_own_word(replies: &[Words], others: &[Words]) -> bool {
    replies.iter().flatten().any(|word| {
        replies.iter().all(|reply| reply.contains(word))
            && !others.iter().any(|reply| reply.contains(word))
    })
}

/// Without the frames of a trace, whose columns a probe moves.
fn reply_words(transcript: &Transcript, step: usize) -> Option<Words> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r":[0-9]+:[0-9]+").unwrap());
    let mut sent = transcript.exchanges.iter();
    let reply = transcript.reply_to(sent.rfind(|sent| sent.step() == Some(step))?)?;
    let words = words_of(reply).into_iter();
    Some(words.filter(|word| !FRAME.is_match(word)).collect())
}
