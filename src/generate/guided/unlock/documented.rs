//! The values that a project's README and tests give to arguments.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::generate::value::words_of;
use crate::secrets::{Redactor, names_a_secret};

const MOST_NAMES: usize = 4096;
const MOST_VALUES: usize = 6;

/// By the words of a name, so that `repoPath` finds `repo_path`.
#[derive(Debug, Default)]
pub struct Documented(HashMap<Vec<String>, Vec<Value>>);

impl Documented {
    /// Takes in each `name="value"`, `"name": 5` or `name: ['value']` of `text`, but for secrets.
    pub fn read(&mut self, text: &str, redactor: &Redactor) {
        static PAIR: LazyLock<Regex> = LazyLock::new(|| {
            let name = r#"([A-Za-z_][A-Za-z0-9_]{0,40})["'`]? ?[:=] ?\[?"#;
            let value = r#"(?:"([^"\\\n]{1,80})"|'([^'\\\n]{1,80})'|(-?[0-9.]{1,12})[,)}\s])"#;
            Regex::new(&format!("{name}{value}")).unwrap()
        });
        for pair in PAIR.captures_iter(text) {
            let quoted = pair.get(2).or(pair.get(3)).map(|text| text.as_str().into());
            let value = quoted.or_else(|| pair.get(4)?.as_str().parse().ok());
            let name = words_of(&pair[1]);
            let has_room = self.0.len() < MOST_NAMES || self.0.contains_key(&name);
            let is_secret = |value: &Value| {
                names_a_secret(&pair[1])
                    || value.as_str().is_some_and(|text| redactor.is_secret(text))
            };
            if let Some(value) = value.filter(|value| has_room && !is_secret(value)) {
                let known = self.0.entry(name).or_default();
                let is_wanted = known.len() < MOST_VALUES && !known.contains(&value);
                known.extend(is_wanted.then_some(value));
            }
        }
    }

    pub fn values_of(&self, name: &str) -> &[Value] {
        self.0.get(&words_of(name)).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn calls_in_any_language_give_their_values() {
        let mut documented = Documented::default();
        documented.read(
            r#"get(item_code="A-1", api_key="k"); {"itemCode": ['B-2'], size: 40}"#,
            &Redactor::default(),
        );
        assert_eq!(documented.values_of("itemCode"), ["A-1", "B-2"]);
        assert_eq!(documented.values_of("size"), [json!(40)]);
        assert!(documented.values_of("api_key").is_empty());
    }
}
