//! The calls that have been answered long after the timeout, and so are slow and not hung.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::timing::Timing;
use crate::case::Case;
use crate::case::transcript::{Exchange, Transcript};

/// A call gets so many times the longest that it has taken.
const MARGIN: u32 = 2;

/// Clones share what they learn.
#[derive(Clone, Default)]
pub struct SlowCalls {
    /// By the tool, or else the method.
    longest: Arc<Mutex<HashMap<String, Duration>>>,
    has_rate_limit: Arc<AtomicBool>,
}

impl SlowCalls {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Duration>> {
        self.longest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_rate_limit(&self) {
        self.has_rate_limit.store(true, Ordering::Relaxed);
    }

    /// Whether the server has made a call wait for the many before it. Its other tools may share that limit.
    pub fn has_rate_limit(&self) -> bool {
        self.has_rate_limit.load(Ordering::Relaxed)
    }

    /// Takes in the first reply that `usual` would not have waited for. Later ones may have waited their turn.
    pub fn learn(&self, transcript: &Transcript, usual: Timing) {
        let mut answered = transcript.answered().map(|(sent, _)| sent);
        let is_slow = |sent: &&Exchange| sent.overdue && sent.waited > usual.reply + usual.patience;
        if let Some(slow) = answered.find(is_slow).filter(|sent| sent.step().is_some()) {
            let mut known = self.lock();
            let longest = known.entry(name_of(slow).into()).or_default();
            *longest = slow.waited.max(*longest);
        }
    }

    /// `timing`, with the patience that the slowest call of `case` needs.
    pub fn stretch(&self, case: &Case, timing: Timing) -> Timing {
        let known = self.lock();
        if known.is_empty() {
            return timing;
        }
        let names = case
            .flat_steps()
            .filter_map(|step| step.tool_call().map(|(tool, _)| tool).or(step.method()));
        let longest = names.filter_map(|name| known.get(name)).max();
        let needed = longest.map_or(Duration::ZERO, |longest| *longest * MARGIN);
        Timing {
            patience: timing.patience.max(needed.min(timing.start)),
            ..timing
        }
    }

    /// Whether `transcript` gave up on a call sooner than that has since been seen to take.
    pub fn explain(&self, transcript: &Transcript) -> bool {
        let mut all = transcript.exchanges.iter();
        all.find(|sent| sent.overdue && sent.reply.is_none())
            .is_some_and(|lost| self.lock().get(name_of(lost)) > Some(&lost.waited))
    }
}

fn name_of(sent: &Exchange) -> &str {
    sent.tool().unwrap_or(sent.method())
}
