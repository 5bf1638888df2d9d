//! Picks the lines that say why a server did not start.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{clip, last_lines};

const LAST_LINES: usize = 20;
const EARLIER_COMPLAINTS: usize = 6;

/// Whether a line says that something is wrong or missing.
pub fn is_complaint(line: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let words = "fatal|missing|requires?|required|must|needs?|needed|unset|undefined|invalid|empty|failed|please\
            |cannot|unable|(not|n't) (be )?(set|defined|found|provided|configured|present|specified)";
        Regex::new(&format!(
            r"(?i:error\b|exception\b|\b({words})\b)|\b(?i:set|export|no) \W?[A-Z]{{2}}"
        ))
        .unwrap()
    });
    SIGNS.is_match(line)
}

/// The end of `output`, after the first complaints, which a long usage text or stack would push out.
pub fn last_words(output: &str) -> String {
    let lines: Vec<_> = output
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let earlier = lines[..lines.len().saturating_sub(LAST_LINES)].iter();
    let complaints = earlier
        .filter(|line| is_complaint(line))
        .take(EARLIER_COMPLAINTS);
    let mut shown: Vec<_> = complaints.map(|line| clip(line, 240)).collect();
    shown.extend((!shown.is_empty()).then(|| "...".into()));
    shown.push(last_lines(output, LAST_LINES));
    shown.join("\n")
}
