//! Finds a secret in what a server sends.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use regex::Regex;

use crate::secrets::{spellings_of_secret, wrapped_pieces};

const MOST_COMPILED: usize = 256;

/// Recognises one secret: plain, in a common encoding, or broken over lines.
pub struct SecretFinder {
    secret: String,
    spellings: Regex,
}

impl SecretFinder {
    pub fn new(secret: &str) -> Option<Self> {
        let forms = spellings_of_secret(secret);
        let escaped: Vec<_> = forms.iter().map(|form| regex::escape(form)).collect();
        let spellings = Regex::new(&format!("(?i-u){}", escaped.join("|"))).ok()?;
        let secret = secret.into();
        Some(Self { secret, spellings })
    }

    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        let wrapped = || {
            // Lines are wider than half a key, so one half is whole.
            let (start, end) = self.secret.split_at_checked(self.secret.len() / 2)?;
            (text.contains(start) || text.contains(end)).then_some(())?;
            let pieces = wrapped_pieces(text, &self.secret).into_iter().next()?;
            Some(pieces.first()?.start..pieces.last()?.end)
        };
        self.spellings
            .find(text)
            .map(|found| found.range())
            .or_else(wrapped)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.find(text).is_some()
    }
}

/// A secret that must not reach a client.
#[derive(Clone)]
pub struct Guarded {
    /// Of its setting. The canary has none.
    pub name: Arc<str>,
    pub finder: Arc<SecretFinder>,
    /// The name of the server's file that it was read from.
    pub file: Option<Arc<str>>,
}

impl Guarded {
    pub fn new(name: &str, secret: &str, file: Option<&str>) -> Option<Self> {
        Some(Self {
            name: name.into(),
            finder: SecretFinder::new(secret)?.into(),
            file: file.map(Arc::from),
        })
    }
}

/// Compiles each secret that a run comes upon once. Clones share them.
#[derive(Clone, Default)]
pub struct Compiled(Arc<Mutex<HashMap<String, Option<Guarded>>>>);

impl Compiled {
    pub fn of(&self, name: &str, secret: &str) -> Option<Guarded> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() >= MOST_COMPILED {
            all.clear();
        }
        let new = || Guarded::new(name, secret, None);
        all.entry(secret.into()).or_insert_with(new).clone()
    }
}
