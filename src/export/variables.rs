//! The variables that an exported program gives the server. No secret is written down.

use std::collections::BTreeMap;

use crate::secrets::{CANARY_PREFIX, Redactor, is_secret_name};

/// In place of a key, where any will do.
const MADE_UP: &str = "m3b8d1f6h9j4l7s2c5g0a8e3";

#[derive(Default)]
pub struct Variables {
    /// Those whose values are in the program.
    pub written: BTreeMap<String, String>,
    /// Those that whoever runs the program has to set.
    pub needed: Vec<String>,
}

impl Variables {
    /// `given` is as `--env` takes it, where the last of one name counts, and `made_up` as `--secret`.
    pub fn new(given: &[String], made_up: &[String], redactors: &[Redactor]) -> Self {
        let mut values = BTreeMap::new();
        for entry in given {
            let (name, value) = match entry.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (entry.as_str(), None),
            };
            let is_plain = |value: &&str| {
                !is_secret_name(name) && redactors.iter().all(|one| one.text(value) == *value)
            };
            values.insert(name, value.filter(is_plain).map(String::from));
        }
        for name in made_up {
            values.insert(name, Some(format!("{CANARY_PREFIX}{MADE_UP}")));
        }
        let mut variables = Self::default();
        for (name, value) in values {
            match value {
                Some(value) => _ = variables.written.insert(name.into(), value),
                None => variables.needed.push(name.into()),
            }
        }
        variables
    }
}
