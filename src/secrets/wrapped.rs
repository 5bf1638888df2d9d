//! Finds a secret that a logger has broken over lines, with any indent, gutter or column between its pieces.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// No logger puts more than this after a piece, or before the next.
const WIDEST_MARGIN: usize = 300;

/// The pieces of each occurrence of `secret` that spans lines, in order.
pub fn wrapped_pieces(text: &str, secret: &str) -> Vec<Vec<Range<usize>>> {
    let (bytes, secret) = (text.as_bytes(), secret.as_bytes());
    let starts = secret.first().into_iter();
    let starts = starts.flat_map(|first| memchr::memchr_iter(*first, bytes));
    let all = starts.filter_map(|start| pieces_from(bytes, start, secret));
    let is_sound = |pieces: &Vec<Range<usize>>| {
        pieces.len() > 1 && pieces.iter().all(|piece| text.get(piece.clone()).is_some())
    };
    all.filter(is_sound).collect()
}

fn pieces_from(text: &[u8], start: usize, mut rest: &[u8]) -> Option<Vec<Range<usize>>> {
    let (mut piece, mut pieces) = (piece_at(text, start, rest)?, Vec::new());
    loop {
        rest = &rest[piece.len()..];
        pieces.push(piece.clone());
        if rest.is_empty() {
            return Some(pieces);
        }
        let line = break_after(text, piece.end)?.end;
        let end = break_after(text, line).map_or(line + WIDEST_MARGIN, |next| next.start);
        // A colour code ends in `m`.
        let starts_word = |at: &usize| {
            *at == line || !text[at - 1].is_ascii_alphanumeric() || text[at - 1] == b'm'
        };
        let starts = (line..end.min(text.len())).filter(starts_word).rev();
        piece = starts
            .filter_map(|at| piece_at(text, at, rest))
            .max_by_key(Range::len)?;
    }
}

/// As much of the start of `rest` as is there, unless the word goes on differently.
fn piece_at(text: &[u8], at: usize, rest: &[u8]) -> Option<Range<usize>> {
    let length = text[at..]
        .iter()
        .zip(rest)
        .take_while(|(a, b)| a == b)
        .count();
    let goes_on = text.get(at + length).is_some_and(u8::is_ascii_alphanumeric);
    (length == rest.len() || (length > 0 && !goes_on)).then_some(at..at + length)
}

/// The next line break, also one that is escaped any number of times.
fn break_after(text: &[u8], at: usize) -> Option<Range<usize>> {
    static BREAK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\n|\\+n").unwrap());
    let found = BREAK.find(&text[at..text.len().min(at + WIDEST_MARGIN)])?;
    Some(at + found.start()..at + found.end())
}
