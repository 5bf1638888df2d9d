//! Sets of values under JSON Schema's equality: 1 is 1.0, and member order does not matter.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::number::to_f64;

/// Holds only a 64-bit hash of each value. Numbers that round to the same `f64` count as equal,
/// as they do for a JavaScript validator.
#[derive(Default)]
pub struct ValueSet(HashSet<u64>);

impl ValueSet {
    /// Adds `value`, and tells whether it is new.
    pub fn insert(&mut self, value: &Value) -> bool {
        self.0.insert(fingerprint(value))
    }

    pub fn contains(&self, value: &Value) -> bool {
        self.0.contains(&fingerprint(value))
    }
}

impl<'a> FromIterator<&'a Value> for ValueSet {
    fn from_iter<I: IntoIterator<Item = &'a Value>>(values: I) -> Self {
        ValueSet(values.into_iter().map(fingerprint).collect())
    }
}

fn fingerprint(value: &Value) -> u64 {
    fn hash(parts: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        hasher.finish()
    }
    match value {
        Value::Null => 0,
        Value::Bool(flag) => hash((1, flag)),
        // Adding zero turns -0.0 into 0.0.
        Value::Number(number) => hash((2, (to_f64(number) + 0.0).to_bits())),
        Value::String(text) => hash((3, text)),
        Value::Array(items) => items
            .iter()
            .fold(4, |all, item| hash((all, fingerprint(item)))),
        Value::Object(members) => {
            let members = members
                .iter()
                .map(|(name, member)| hash((name, fingerprint(member))));
            members.fold(5, u64::wrapping_add)
        }
    }
}
