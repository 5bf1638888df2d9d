//! A schema's regular expression, and the texts on which regex engines disagree.

use fancy_regex::{Regex, RegexBuilder};

use super::error::{SchemaError, brief};

/// Backtracking steps after which a match counts as undecided.
pub(super) const BACKTRACK_LIMIT: usize = 20_000;
const LONGEST: usize = 16 * 1024;

/// A compiled ECMA-262 pattern.
pub struct EcmaRegex {
    translated: String,
    regex: Regex,
    has_shorthand: bool,
    has_wildcard: bool,
    has_end_anchor: bool,
}

impl EcmaRegex {
    pub(crate) fn new(source: &str) -> Result<EcmaRegex, SchemaError> {
        let unsupported = || {
            SchemaError::Unsupported(format!(
                "our regex engine cannot compile the pattern {}",
                brief(source)
            ))
        };
        if source.len() > LONGEST {
            return Err(unsupported());
        }
        let translated = jsonschema_regex::to_rust_regex(source).map_err(|()| unsupported())?;
        let regex = RegexBuilder::new(&translated)
            .backtrack_limit(BACKTRACK_LIMIT)
            .build()
            .map_err(|_| unsupported())?;
        let uses = |marks: &[&str]| marks.iter().any(|mark| source.contains(mark));
        Ok(EcmaRegex {
            translated: translated.into_owned(),
            regex,
            has_shorthand: uses(&[r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\b", r"\B"]),
            has_wildcard: source.replace(r"\.", "").contains('.') || uses(&["[^"]),
            has_end_anchor: uses(&["$"]),
        })
    }

    /// The pattern in Rust's syntax, perhaps with look-around and back-references.
    pub fn rust_syntax(&self) -> &str {
        &self.translated
    }

    /// Whether `text` matches, or `None` where ECMA-262 and Python may differ.
    pub fn verdict(&self, text: &str) -> Option<bool> {
        // Python's `$` matches before a last newline, and its shorthands cover all of Unicode.
        // JavaScript's `.` stops at more line ends, and may see an astral character as two.
        let disputed = |c: char| {
            (self.has_shorthand && (!c.is_ascii() || ('\x1c'..='\x1f').contains(&c)))
                || (self.has_wildcard
                    && matches!(c, '\r' | '\u{2028}' | '\u{2029}' | '\u{10000}'..))
        };
        if (self.has_end_anchor && text.ends_with('\n')) || text.chars().any(disputed) {
            return None;
        }
        self.regex.is_match(text).ok()
    }
}
