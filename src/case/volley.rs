//! Takes the transcript of many calls in flight together apart.

use std::time::Duration;

use super::transcript::{Content, Exchange, Received, Tie, Transcript};

impl Transcript {
    /// Whether each message was a request that got one final reply in time, and nothing else happened.
    pub fn is_plain(&self) -> bool {
        let is_reply = |one: &Received| {
            matches!(one.tie, Tie::Answers(_))
                && matches!(one.content, Content::Json | Content::Lossy)
                && !one.is_interim()
        };
        let is_served = |sent: &Exchange| sent.reply.is_some() && !sent.overdue;
        self.ending.is_none()
            && self.received.len() == self.exchanges.len()
            && self.received.iter().all(is_reply)
            && self.exchanges.iter().all(is_served)
    }

    /// Of a plain transcript: each exchange, as if it had been played alone but not timed.
    pub fn into_calls(self) -> impl Iterator<Item = Self> {
        let mut replies: Vec<_> = self.received.into_iter().map(Some).collect();
        self.exchanges.into_iter().map(move |sent| {
            let reply = sent.reply.and_then(|index| replies[index].take());
            let reply = reply.map(|reply| Received {
                tie: Tie::Answers(0),
                after: 1,
                ..reply
            });
            Self {
                exchanges: vec![Exchange {
                    reply: reply.as_ref().map(|_| 0),
                    waited: Duration::ZERO,
                    ..sent
                }],
                received: reply.into_iter().collect(),
                ..Self::new(self.revision, self.timeout)
            }
        })
    }
}
