//! One secret, and the places in a text that give any of it away.

use std::ops::Range;

use super::credentials::{SHORTEST_CREDENTIAL, SHORTEST_SECRET, is_distinctive, looks_generated};
use super::spellings::{escaped, spellings_of_secret};
use super::wrapped::wrapped_pieces;
use crate::text::CUT;

#[derive(Clone)]
pub(super) struct Secret {
    pub name: String,
    pub value: String,
    /// It could be in a text by chance, so it is masked only as a whole word.
    pub is_weak: bool,
    /// In lower case.
    spellings: Vec<String>,
}

impl Secret {
    pub fn new(name: String, value: String) -> Self {
        let is_weak = !is_distinctive(&value);
        let mut spellings = vec![escaped(&escaped(&value)), escaped(&value), value.clone()];
        if value.len() >= SHORTEST_CREDENTIAL {
            spellings.extend(spellings_of_secret(&value));
        }
        // An escape that we do not know leaves these as they are.
        let runs = value.split(|letter: char| !letter.is_ascii_alphanumeric());
        spellings.extend(runs.filter(|run| is_distinctive(run)).map(String::from));
        spellings
            .iter_mut()
            .for_each(|form| form.make_ascii_lowercase());
        spellings.sort_unstable();
        spellings.dedup();
        Self {
            name,
            value,
            is_weak,
            spellings,
        }
    }

    pub fn as_written(name: String, value: String) -> Self {
        let spellings = vec![value.to_ascii_lowercase()];
        Self {
            name,
            value,
            is_weak: false,
            spellings,
        }
    }

    /// Whether `word` is it, holds it, or is enough of it to matter.
    pub fn is_in(&self, word: &str) -> bool {
        let overlaps =
            || word.contains(&self.value) || (self.value.contains(word) && is_distinctive(word));
        word == self.value || (!self.is_weak && overlaps())
    }

    /// Pieces whose other lines are not quoted.
    fn stray_pieces(&self, lower: &str) -> Vec<Range<usize>> {
        let (value, mut spans, mut at) = (self.value.to_ascii_lowercase(), Vec::new(), 0);
        for run in lower
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric())
        {
            // Without the `n` of an escaped line break.
            let span = at + usize::from(lower[..at].ends_with('\\'))..at + run.len();
            at += run.len();
            let word = lower
                .get(span.clone())
                .filter(|word| word.len() >= SHORTEST_CREDENTIAL);
            spans.extend(
                word.filter(|word| value.contains(word) && is_distinctive(word))
                    .map(|_| span),
            );
        }
        spans
    }

    pub fn spans_in(&self, lower: &str) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if !self.is_weak && looks_generated(&self.value) {
            spans = self.stray_pieces(lower);
        }
        let may_be_wrapped = !self.is_weak && (lower.contains('\n') || lower.contains("\\n"));
        for form in &self.spellings {
            if may_be_wrapped {
                spans.extend(wrapped_pieces(lower, form).into_iter().flatten());
            }
            let is_encoded = form.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && !self.value.to_ascii_lowercase().contains(form);
            // In Base64, the letters on either side hold some of its bits.
            let is_digit = |letter: char| is_encoded && letter.is_ascii_alphanumeric();
            spans.extend(lower.match_indices(form).map(|(at, _)| {
                let rest = lower[at + form.len()..].trim_start_matches(is_digit);
                lower[..at].trim_end_matches(is_digit).len()..lower.len() - rest.len()
            }));
            for (cut, mark) in lower.match_indices(CUT).filter(|_| !self.is_weak) {
                let after = cut + mark.len();
                let lengths = || (SHORTEST_SECRET..form.len()).rev();
                let ends_before = |length: &usize| {
                    form.get(..*length)
                        .is_some_and(|start| lower[..cut].ends_with(start))
                };
                let starts_after = |length: &usize| {
                    form.get(form.len() - length..)
                        .is_some_and(|end| lower[after..].starts_with(end))
                };
                spans.extend(lengths().find(ends_before).map(|length| cut - length..cut));
                spans.extend(
                    lengths()
                        .find(starts_after)
                        .map(|length| after..after + length),
                );
            }
        }
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        spans.retain(|span| {
            let before = lower[..span.start].trim_end_matches("\\n");
            let is_alone = !before.ends_with(is_word) || before.len() < span.start;
            !self.is_weak || (is_alone && !lower[span.end..].starts_with(is_word))
        });
        spans
    }
}
