//! The distinct errors of one tool, with counts.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::json::walk;
use crate::text::CUT;

const MOST_ERRORS: usize = 16;
const MOST_INPUTS: usize = 16;
const LONGEST_TEXT: usize = 120;
const LONGEST_WORD: usize = 40;
/// Only so much of a message, and of an argument, is looked at.
const SEARCHED_BYTES: usize = 400;
const MASK: &str = "*";
const REFUSED_BY_VALIDATOR: &str = "(arguments refused by the validator)";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolErrors(Vec<ErrorCount>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorCount {
    /// With `*` for numbers and for what we sent.
    pub text: String,
    pub count: u64,
    /// The first of them, as the server worded it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub example: String,
}

impl ToolErrors {
    pub fn record(&mut self, message: &str, arguments: &Value) {
        static VALIDATOR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("Input validation error|Invalid arguments for tool|validation errors? for")
                .unwrap()
        });
        let start = start_of(message);
        // A secret that lost its end could no longer be found and hidden.
        let example = match start.len() < message.len() {
            true => start.trim_end_matches(|it: char| !it.is_whitespace() && !"\",".contains(it)),
            false => start,
        };
        match VALIDATOR.is_match(start) {
            true => self.add(REFUSED_BY_VALIDATOR, 1, example),
            false => self.add(&without_input(start, arguments), 1, example),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|one| self.add(&one.text, one.count, &one.example));
    }

    /// A full table gives up an entry that is no more common than the new one.
    fn add(&mut self, text: &str, count: u64, example: &str) {
        if let Some(known) = self.0.iter_mut().find(|known| known.text == text) {
            return known.count += count;
        }
        if self.0.len() >= MOST_ERRORS {
            let Some(rare) = self.0.iter().position(|known| known.count <= count) else {
                return;
            };
            self.0.remove(rare);
        }
        let (text, example) = (text.into(), example.into());
        self.0.push(ErrorCount {
            text,
            count,
            example,
        });
    }

    pub fn commonest_first(&self) -> Vec<ErrorCount> {
        let mut all = self.0.clone();
        all.sort_by_key(|one| std::cmp::Reverse(one.count));
        all
    }

    pub fn masked(&self, hide: impl Fn(&str) -> String) -> Self {
        let mut masked = Self::default();
        self.0
            .iter()
            .for_each(|one| masked.add(&hide(&one.text), one.count, &hide(&one.example)));
        masked
    }
}

fn start_of(text: &str) -> &str {
    let mut ends = (0..=SEARCHED_BYTES.min(text.len())).rev();
    ends.find_map(|end| text.get(..end)).unwrap_or_default()
}

/// A word is kept or masked whole: a secret that lost a part could no longer be found and hidden.
pub fn without_input(message: &str, arguments: &Value) -> String {
    let mut inputs = Vec::new();
    walk(arguments, &mut |part| {
        let text = part.as_str().filter(|_| inputs.len() < MOST_INPUTS);
        inputs.extend(text.map(start_of).filter(|text| !text.is_empty()));
    });
    let (mut shape, mut follows_colon) = (String::new(), false);
    for word in message.split_whitespace() {
        let core = word.trim_matches(|letter: char| !letter.is_ascii_alphanumeric());
        // A short input, such as "a", is also a word of many messages.
        let is_set_off = follows_colon || word.starts_with(['"', '\'', '`']) || core.len() > 3;
        let is_input = |input: &&str| {
            (is_set_off && input.contains(core)) || (input.len() > 3 && word.contains(input))
        };
        let is_number = core.starts_with(|letter: char| letter.is_ascii_digit());
        let is_odd = word.len() > LONGEST_WORD || word.contains(['\\', '\0']);
        let is_masked = core.is_empty() || is_number || is_odd || inputs.iter().any(is_input);
        follows_colon = word.ends_with(':');
        if is_masked && shape.ends_with(MASK) {
            continue;
        } else if shape.len() > LONGEST_TEXT {
            shape.push(CUT);
            break;
        }
        shape.extend((!shape.is_empty()).then_some(' '));
        shape.push_str(if is_masked { MASK } else { word });
    }
    shape
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn errors_that_differ_only_in_the_input_are_one() {
        let mut errors = ToolErrors::default();
        for (line, name) in ["a", "two words", "é", ""].into_iter().enumerate() {
            let message = format!("Not a city: '{name}' (line {line})");
            errors.record(&message, &json!({"name": name}));
        }
        (0..100).for_each(|number| errors.record(&format!("e{number}"), &Value::Null));
        let all = errors.commonest_first();
        assert_eq!((&*all[0].text, all[0].count), ("Not a city: * (line *", 4));
        assert_eq!(all.len(), MOST_ERRORS);
    }
}
