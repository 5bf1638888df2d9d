//! Samples text of a wanted length from a regular expression.
//!
//! Samples are proposals: look-around and word boundaries are only approximated, so the caller
//! checks each one against the real pattern.

use arbitrary::Unstructured;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use crate::generate::choices::Choose;
use crate::schema::EcmaRegex;

/// The bytes of output, plus pieces visited, that one sample may take beyond its length.
const SLACK: usize = 40_000;
/// The wanted and the greatest length of a text that stands for a pattern of the server's source.
const SHORT_MATCH: usize = 4;
const LONGEST_MATCH: usize = 64;
const ORDINARY: &str = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LOOKAHEAD: &str = "lookahead_";
const BACKREFERENCE: &str = "backreference_";

pub struct Sampler {
    root: Piece,
    source: String,
    open_start: bool,
    open_end: bool,
}

/// A part of the pattern, with the least and most characters that it matches.
struct Piece {
    form: PieceKind,
    least: usize,
    most: usize,
}

enum PieceKind {
    Text(String),
    Class {
        ranges: Vec<(char, char)>,
        plain: Vec<char>,
    },
    Sequence(Vec<Piece>),
    Choice(Vec<Piece>),
    Repeat(Box<Piece>, usize, usize),
    Group(usize, Box<Piece>),
    Backreference(usize),
    Lookahead(Box<Piece>),
}

impl Sampler {
    pub fn new(pattern: &EcmaRegex) -> Sampler {
        let source = pattern.rust_syntax();
        let hir =
            regex_syntax::parse(&without_backtracking(source)).unwrap_or_else(|_| Hir::empty());
        Sampler {
            root: Piece::of(&hir, &mut 0),
            source: source.to_owned(),
            open_start: !hir.properties().look_set().contains(Look::Start),
            open_end: !hir.properties().look_set().contains(Look::End),
        }
    }

    /// Sorts patterns tied to the start first, and those tied to the end last.
    pub fn place(&self) -> (bool, bool) {
        (self.open_start, !self.open_end)
    }

    /// Whether the pattern itself spells out `text`.
    pub fn spells(&self, text: &str) -> bool {
        self.source.contains(text)
    }

    /// A text as near to `length` characters as the pattern allows; printable ASCII if `plain`.
    pub fn sample(&self, u: &mut Unstructured, length: usize, plain: bool) -> String {
        let mut writer = MatchWriter {
            ordinary: !u.percent(50),
            u,
            plain,
            text: String::new(),
            written: 0,
            groups: Vec::new(),
            steps: length.saturating_mul(4).saturating_add(SLACK),
        };
        writer.write(&self.root, length);
        let padding = "a".repeat(length.saturating_sub(writer.written));
        match (self.open_start, self.open_end) {
            (_, true) => writer.text + &padding,
            (true, false) => padding + &writer.text,
            (false, false) => writer.text,
        }
    }
}

/// A short text that `word` matches, if that is a regular expression with a class of characters.
pub fn match_of(word: &str) -> Option<String> {
    let marks = [r"\w", r"\d", r"\s", r"\S", "]+", "]*", "]{"];
    let source = Some(word).filter(|word| marks.iter().any(|mark| word.contains(mark)))?;
    let pattern = EcmaRegex::new(source).ok()?;
    let text = Sampler::new(&pattern).sample(&mut Unstructured::new(&[]), SHORT_MATCH, true);
    (text.len() <= LONGEST_MATCH && pattern.verdict(&text) == Some(true)).then_some(text)
}

/// Rewrites look-around and back-references as named groups, which `regex-syntax` can parse.
fn without_backtracking(pattern: &str) -> String {
    let mut out = String::new();
    let (mut rest, mut class_depth) = (pattern, 0usize);
    while let Some(c) = rest.chars().next() {
        let mut taken = c.len_utf8();
        let next = rest[taken..].chars().next();
        let look = ["(?=", "(?!", "(?<=", "(?<!"]
            .into_iter()
            .find(|mark| rest.starts_with(mark));
        match (c, next, look) {
            ('\\', Some(digit @ '1'..='9'), _) if class_depth == 0 => {
                out += &format!("(?P<{BACKREFERENCE}{digit}_{}>)", out.len());
                taken += 1;
            }
            ('\\', Some(escaped), _) => {
                taken += escaped.len_utf8();
                out += &rest[..taken];
            }
            // A back-reference comes wrapped in a test of its group, as in `(?(1)\1)`.
            ('(', _, _) if class_depth == 0 && rest.starts_with("(?(") => {
                out += "(?:";
                taken = rest.find(')').map_or(rest.len(), |at| at + 1);
            }
            (_, _, Some(mark)) if class_depth == 0 => {
                let sense = if mark.ends_with('=') { "yes" } else { "no" };
                out += &format!("(?P<{LOOKAHEAD}{sense}_{}>", out.len());
                taken = mark.len();
            }
            _ => {
                class_depth =
                    (class_depth + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                out.push(c);
            }
        }
        rest = &rest[taken..];
    }
    out
}

impl Piece {
    fn text(text: String) -> Piece {
        let length = text.chars().count();
        Piece {
            form: PieceKind::Text(text),
            least: length,
            most: length,
        }
    }

    fn class(ranges: Vec<(char, char)>) -> Piece {
        let others = (' '..='~').filter(|c| !c.is_ascii_alphanumeric());
        let is_member = |c: &char| ranges.iter().any(|(from, to)| (from..=to).contains(&c));
        let plain = ORDINARY.chars().chain(others).filter(is_member).collect();
        Piece {
            form: PieceKind::Class { ranges, plain },
            least: 1,
            most: 1,
        }
    }

    /// `groups` counts the pattern's own capturing groups so far.
    fn of(hir: &Hir, groups: &mut usize) -> Piece {
        let (form, least, most) = match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => return Piece::text(String::new()),
            HirKind::Literal(literal) => {
                return Piece::text(String::from_utf8_lossy(&literal.0).into());
            }
            HirKind::Class(Class::Unicode(class)) => {
                return Piece::class(
                    class
                        .iter()
                        .map(|range| (range.start(), range.end()))
                        .collect(),
                );
            }
            HirKind::Class(Class::Bytes(class)) => {
                return Piece::class(
                    class
                        .iter()
                        .map(|range| (range.start().into(), range.end().into()))
                        .collect(),
                );
            }
            HirKind::Repetition(repetition) => {
                let body = Piece::of(&repetition.sub, groups);
                let (from, to) = (
                    repetition.min as usize,
                    repetition.max.map_or(usize::MAX, |max| max as usize),
                );
                let (least, most) = (
                    body.least.saturating_mul(from),
                    body.most.saturating_mul(to),
                );
                (PieceKind::Repeat(Box::new(body), from, to), least, most)
            }
            HirKind::Capture(capture) => {
                let name = capture.name.as_deref().unwrap_or_default();
                if let Some(tail) = name.strip_prefix(BACKREFERENCE) {
                    let number = tail.chars().next().and_then(|digit| digit.to_digit(10));
                    (PieceKind::Backreference(number.unwrap_or(0) as usize), 0, 0)
                } else if let Some(tail) = name.strip_prefix(LOOKAHEAD) {
                    let body = Box::new(Piece::of(&capture.sub, groups));
                    let form = if tail.starts_with("yes") {
                        PieceKind::Lookahead(body)
                    } else {
                        PieceKind::Text(String::new())
                    };
                    (form, 0, 0)
                } else {
                    *groups += 1;
                    let number = *groups;
                    let body = Piece::of(&capture.sub, groups);
                    let (least, most) = (body.least, body.most);
                    (PieceKind::Group(number, Box::new(body)), least, most)
                }
            }
            HirKind::Concat(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| Piece::of(part, groups)).collect();
                let least = parts
                    .iter()
                    .map(|part| part.least)
                    .fold(0, usize::saturating_add);
                let most = parts
                    .iter()
                    .map(|part| part.most)
                    .fold(0, usize::saturating_add);
                (PieceKind::Sequence(parts), least, most)
            }
            HirKind::Alternation(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| Piece::of(part, groups)).collect();
                let least = parts.iter().map(|part| part.least).min().unwrap_or(0);
                let most = parts.iter().map(|part| part.most).max().unwrap_or(0);
                (PieceKind::Choice(parts), least, most)
            }
        };
        Piece { form, least, most }
    }
}

struct MatchWriter<'a, 'u> {
    u: &'a mut Unstructured<'u>,
    plain: bool,
    /// Whether to keep to letters and digits where a class has any.
    ordinary: bool,
    text: String,
    /// The characters in `text`.
    written: usize,
    groups: Vec<(usize, std::ops::Range<usize>)>,
    steps: usize,
}

impl MatchWriter<'_, '_> {
    fn push(&mut self, text: &str) {
        self.text += text;
        self.written += text.chars().count();
        self.steps = self.steps.saturating_sub(text.len());
    }

    fn write(&mut self, piece: &Piece, wanted: usize) {
        let Some(steps) = self.steps.checked_sub(1) else {
            return;
        };
        self.steps = steps;
        let wanted = wanted.min(piece.most).max(piece.least);
        let end = self.written.saturating_add(wanted);
        match &piece.form {
            PieceKind::Text(text) => self.push(text),
            PieceKind::Class { ranges, plain } => {
                let c = self.member(ranges, plain);
                self.push(c.encode_utf8(&mut [0; 4]));
            }
            PieceKind::Sequence(parts) => {
                for (at, part) in parts.iter().enumerate() {
                    let (later, left) = (&parts[at + 1..], end.saturating_sub(self.written));
                    let (mut from, mut to) = (left, left);
                    if part.least != part.most {
                        from = later
                            .iter()
                            .fold(left, |left, part| left.saturating_sub(part.most))
                            .max(part.least);
                        to = later
                            .iter()
                            .fold(left, |left, part| left.saturating_sub(part.least))
                            .min(part.most);
                    }
                    let length = from + self.u.below(to.saturating_sub(from).saturating_add(1));
                    self.write(part, length);
                }
            }
            PieceKind::Choice(parts) => {
                let start = self.u.below(parts.len());
                let strays = self.u.percent(30);
                let mut turn = parts.iter().cycle().skip(start).take(parts.len());
                let fitting =
                    turn.find(|part| strays || (part.least..=part.most).contains(&wanted));
                if let Some(part) = fitting.or(parts.get(start)) {
                    self.write(part, wanted);
                }
            }
            PieceKind::Repeat(body, from, to) => {
                let fewest = wanted.div_ceil(body.most.max(1)).max(*from).min(*to);
                let most = (wanted / body.least.max(1)).min(*to);
                let count = fewest + self.u.below(most.saturating_sub(fewest).min(8) + 1);
                for left in (1..=count).rev() {
                    if self.steps == 0 {
                        break;
                    }
                    self.write(body, end.saturating_sub(self.written) / left);
                }
            }
            PieceKind::Group(number, body) => {
                let start = self.text.len();
                self.write(body, wanted);
                self.groups.push((*number, start..self.text.len()));
            }
            PieceKind::Backreference(number) => {
                if let Some((_, span)) = self.groups.iter().rfind(|(group, _)| group == number) {
                    let text = self.text[span.clone()].to_owned();
                    self.push(&text);
                }
            }
            // Writing what it looks for often satisfies both it and the pattern that follows.
            PieceKind::Lookahead(body) if self.u.percent(50) => self.write(body, 0),
            PieceKind::Lookahead(_) => {}
        }
    }

    fn member(&mut self, ranges: &[(char, char)], plain: &[char]) -> char {
        if !plain.is_empty() && (self.plain || !self.u.percent(25)) {
            let ordinary = plain.partition_point(char::is_ascii_alphanumeric);
            let count = if self.ordinary && ordinary > 0 {
                ordinary
            } else {
                plain.len()
            };
            return plain[self.u.below(count)];
        }
        let (from, to) = self.u.pick(ranges).copied().unwrap_or(('a', 'a'));
        let within = from as u32 + self.u.below((to as u32 - from as u32) as usize + 1) as u32;
        self.u
            .one_of([from, to, char::from_u32(within).unwrap_or(from)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_of_the_source_gives_a_match_and_other_words_do_not() {
        for source in [r"@(\w+)", r"^#\d{3,}$", "tag:[a-z]+"] {
            let text = match_of(source).unwrap();
            assert!(
                ::regex::Regex::new(source).unwrap().is_match(&text),
                "{text}"
            );
        }
        for word in ["urgent", "a.b", r"(\w", r"\d{5000}"] {
            assert_eq!(match_of(word), None, "{word}");
        }
    }
}
