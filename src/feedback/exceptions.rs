//! The exceptions that the search has already traced to a case.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::case::events::ProbeEvents;
use crate::oracle::unexpected::Unexpected;
use crate::source::Sources;

/// The server could make up new ones for ever.
const MOST_KNOWN: usize = 1024;

pub struct KnownExceptions {
    sources: Sources,
    keys: HashSet<u64>,
}

impl KnownExceptions {
    pub fn new(sources: Sources) -> Self {
        let keys = HashSet::new();
        Self { sources, keys }
    }

    fn new_keys(&self, events: &ProbeEvents) -> Vec<u64> {
        let hash =
            |one: &Unexpected| BuildHasherDefault::<DefaultHasher>::new().hash_one(one.key());
        let all = Unexpected::among(&events.exceptions, &self.sources);
        let is_new = |key: &u64| self.keys.len() < MOST_KNOWN && !self.keys.contains(key);
        all.iter().map(hash).filter(is_new).collect()
    }

    pub fn has_new(&self, events: &ProbeEvents) -> bool {
        !self.new_keys(events).is_empty()
    }

    /// Says whether any was new.
    pub fn add(&mut self, events: &ProbeEvents) -> bool {
        let new = self.new_keys(events);
        self.keys.extend(&new);
        !new.is_empty()
    }
}
