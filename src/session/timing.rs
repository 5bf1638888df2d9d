//! How long to wait for a server.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// For a reply from a server that is up.
    pub reply: Duration,
    /// For the first reply of a process.
    pub start: Duration,
    /// How much longer to wait for an overdue reply, to tell slow from never.
    pub patience: Duration,
    /// If set, the case ends with this pause and a last fence, to catch what comes a moment late.
    pub linger: Option<Duration>,
}

impl Timing {
    pub const DEFAULT_REPLY: Duration = Duration::from_secs(2);
    pub const DEFAULT_START: Duration = Duration::from_secs(30);

    /// A hang that takes fewer requests is not put down to a rate limit.
    pub const FEWEST_CALLS_OF_LIMIT: usize = 4;

    pub fn new(reply: Duration, start: Duration) -> Self {
        Self {
            reply,
            start,
            patience: reply.saturating_mul(2),
            linger: None,
        }
    }

    /// For the verdict on a hang: a call may take as long as a start, as one that loads a model does.
    pub fn patient(self) -> Self {
        Self {
            patience: self.patience.max(self.start.saturating_sub(self.reply)),
            ..self
        }
    }

    /// As [`patient`](Self::patient), for a case of so many requests. The last of several may be
    /// waiting for a rate limit, which is mostly one per minute: twice the usual start timeout.
    pub fn patient_after(self, requests: usize) -> Self {
        let window = match requests {
            Self::FEWEST_CALLS_OF_LIMIT.. => self.start.saturating_mul(2),
            _ => Duration::ZERO,
        };
        Self {
            patience: self.patient().patience.max(window),
            ..self
        }
    }

    /// For a case that is played alone, with no next case to show what it left behind.
    pub fn thorough(self) -> Self {
        Self {
            linger: Some(Duration::from_millis(25)),
            ..self
        }
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self::new(Self::DEFAULT_REPLY, Self::DEFAULT_START)
    }
}
