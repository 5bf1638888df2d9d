//! A violation that is waiting for triage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::case::Case;
use crate::exec::History;
use crate::finding::{Finding, Violation};

pub struct Sighting {
    pub violation: Violation,
    /// The case that showed it or, of a batch, the call that most likely did.
    pub suspect: Arc<Case>,
    /// All that its process had seen by then.
    pub history: History,
    /// The longest that this server takes to answer, as far as is known.
    pub usual_latency: Duration,
    /// When the search ends. What is only a suspicion gets no time past that.
    pub search_ends: Option<Instant>,
    pub draft: Option<Draft>,
}

/// What this run or an earlier one has confirmed, and has yet to shrink.
pub struct Draft {
    pub finding: Finding,
    /// Whether it took more than one play to confirm.
    pub is_flaky: bool,
}
