//! Where each finding stands against earlier runs and the baseline.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finding::Reproduced;
use crate::triage::past::Past;

/// In the order in which they want attention.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// First found by this run
    #[default]
    New,
    /// It fails only some of the time
    Flaky,
    /// It was seen in a search, and never on a fresh server
    Unconfirmed,
    /// Its reproducer was in the corpus, and still fails
    Known,
    /// Its reproducer passes, but its tool is gone or has another schema
    Stale,
    /// Its reproducer passes
    Fixed,
    /// It is in the baseline
    Accepted,
}

impl Status {
    /// Of a finding that shows, whatever the baseline says.
    pub fn of_present(reproduced: Option<Reproduced>, past: Option<&Past>) -> Self {
        let mut rates = reproduced
            .into_iter()
            .chain(past.map(|past| past.recorded.reproduced));
        match past {
            _ if reproduced.is_some_and(|rate| rate.times == 0) => Self::Unconfirmed,
            _ if rates.any(|rate| rate.times < rate.of) => Self::Flaky,
            Some(_) => Self::Known,
            None => Self::New,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
