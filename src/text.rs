//! Makes text from a server or a user short enough and safe to show.

use std::fmt::Write;

/// Marks where text was cut.
pub const CUT: char = '…';

/// The start of `bytes` as text, at most `limit` bytes of it.
pub fn head(bytes: &[u8], limit: usize) -> String {
    let mut text = String::new();
    for chunk in bytes[..bytes.len().min(limit)].utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    if bytes.len() > limit {
        text.push(CUT);
    }
    text
}

/// The start of `text`, at most `limit` characters of it.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}{CUT}", &text[..end]),
        None => text.to_owned(),
    }
}

/// The last `count` lines that are not blank, each clipped.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty());
    let mut lines: Vec<_> = lines.take(count).map(|line| clip(line, 240)).collect();
    lines.reverse();
    lines.join("\n")
}

/// Spells out every character that could move the cursor, recolour a terminal or reorder a line.
pub fn one_line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_invisible(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    // A CI runner takes these for commands of the job.
    if shown.trim_start().starts_with("::") {
        shown = shown.replacen("::", ":\\:", 1);
    }
    shown.replace("##[", "##\\[")
}

/// Whether `letter` steers the display instead of showing on it.
pub fn is_invisible(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(
            letter,
            '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// `count` with its noun: "1 tool", "2 tools".
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = if count == "1" { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let likeness = |other: &str| strsim::jaro_winkler(&word.to_lowercase(), other);
    known
        .max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
        .unwrap_or_default()
}

/// The end of a message about a misspelt word. Empty if nothing is known.
pub fn suggestion<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    match nearest(word, known) {
        "" => String::new(),
        guess => format!("; did you mean `{}`?", clip(guess, 200)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_bytes_are_spelled_out() {
        assert_eq!(head(b"a\xffb", 10), "a\\xffb");
        assert_eq!(head(b"abcdef", 3), "abc…");
    }

    #[test]
    fn escapes_and_direction_marks_stay_text() {
        assert_eq!(one_line("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }
}
