//! Converts between the three ways to name a place in a text. The parser counts bytes, V8's coverage counts
//! UTF-16 units, and frames and source maps count lines and then units.

use std::sync::LazyLock;

use regex::Regex;

/// A line and a column, both from 1.
pub type Position = (usize, usize);

/// A longer line is minified.
pub const LONGEST_LINE: usize = 400;
const QUOTED_LETTERS: usize = 200;

pub struct Lines {
    pub text: String,
    /// The first byte of each line.
    starts: Vec<usize>,
    /// The byte and the unit that follow each character outside ASCII.
    wide: Vec<(usize, usize)>,
}

impl Lines {
    /// JavaScript has more ways to end a line than other languages.
    pub fn new(text: String, is_script: bool) -> Self {
        static MARK: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\r\n?|[\n[^\x00-\x7f]]").unwrap());
        let (mut starts, mut wide, mut surplus) = (vec![0], Vec::new(), 0);
        for found in MARK.find_iter(&text) {
            let mark = found.as_str();
            if !mark.is_ascii() {
                surplus += mark.len() - mark.encode_utf16().count();
                wide.push((found.end(), found.end() - surplus));
            }
            if mark.is_ascii() || (is_script && matches!(mark, "\u{2028}" | "\u{2029}")) {
                starts.push(found.end());
            }
        }
        Self { text, starts, wide }
    }

    pub fn unit_of(&self, byte: usize) -> usize {
        let before = self.wide.partition_point(|wide| wide.0 <= byte);
        let (known_byte, known_unit) = self.wide[..before].last().unwrap_or(&(0, 0));
        known_unit + (byte - known_byte)
    }

    pub fn byte_of(&self, unit: usize) -> usize {
        let before = self.wide.partition_point(|wide| wide.1 <= unit);
        let (known_byte, known_unit) = self.wide[..before].last().unwrap_or(&(0, 0));
        (self.text).floor_char_boundary(known_byte.saturating_add(unit - known_unit))
    }

    /// The first unit of a line.
    pub fn start_of(&self, line: usize) -> Option<usize> {
        Some(self.unit_of(*self.starts.get(line.checked_sub(1)?)?))
    }

    pub fn position_of(&self, byte: usize) -> Position {
        let line = self.starts.partition_point(|start| *start <= byte);
        let start = self.unit_of(self.starts[line - 1]);
        (line, self.unit_of(byte) - start + 1)
    }

    /// A column beyond the line stands for its end.
    pub fn byte_at(&self, (line, column): Position) -> Option<usize> {
        let unit = self
            .start_of(line)?
            .saturating_add(column.saturating_sub(1));
        let end = self.starts[line - 1] + self.line(line).len();
        Some(self.byte_of(unit).min(end))
    }

    /// Empty if there is no such line.
    pub fn line(&self, line: usize) -> &str {
        let start_of = |index| self.starts.get(index).copied().unwrap_or(self.text.len());
        let whole = &self.text[start_of(line.saturating_sub(1))..start_of(line)];
        whole.trim_end_matches(['\n', '\r'])
    }

    /// The line, for a person to read. Of a minified one, only what follows the column.
    pub fn quote(&self, position: Position) -> String {
        let whole = self.line(position.0).trim();
        let part = match self.byte_at(position) {
            Some(byte) if whole.len() > LONGEST_LINE && position.1 > 0 => &self.text[byte..],
            _ => whole,
        };
        let letters = part.chars().take_while(|letter| *letter != '\n');
        letters.take(QUOTED_LETTERS).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_units_and_no_position_is_out_of_range() {
        let lines = Lines::new("a\r\né😀x\u{2028}y".into(), true);
        let x = lines.text.find('x').unwrap();
        assert_eq!(lines.position_of(x), (2, 4));
        assert_eq!(lines.byte_at((2, 4)), Some(x));
        assert_eq!(lines.line(3), "y");
        for line in [0, 1, 2, 4, usize::MAX] {
            for column in [0, 3, usize::MAX] {
                lines.quote((line, column));
            }
        }
    }
}
