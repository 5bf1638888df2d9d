//! The lines that no call ran: with their source for the page, and as `lcov.info`.

use std::fmt::Write;
use std::path::Path;

use serde::Serialize;

use super::excerpt::{code_in, shown_line};
use crate::feedback::{CoverageSummary, FileCoverage};
use crate::secrets::Redactor;
use crate::text::one_line;

/// On each side of a line that was not reached.
const NEIGHBOURS: u64 = 2;
/// In all files together, which keeps the page quick to open.
const MOST_LINES: usize = 6000;

#[derive(Serialize)]
pub struct UnreachedFile {
    pub path: String,
    pub reached: u64,
    pub reachable: Option<u64>,
    /// Each with its number, its text, and whether it is one of them. Empty if the source is not at hand.
    pub lines: Vec<(u64, String, bool)>,
    /// Such as `3-5, 9`.
    pub missed: String,
}

fn name_of(file: &FileCoverage, redactor: &Redactor) -> String {
    let (path, here) = (
        Path::new(&file.path),
        std::env::current_dir().unwrap_or_default(),
    );
    redactor.text(&path.strip_prefix(here).unwrap_or(path).to_string_lossy())
}

/// The least reached first.
pub fn files(coverage: &CoverageSummary, redactor: &Redactor) -> Vec<UnreachedFile> {
    let mut room = MOST_LINES;
    let each = |file: &FileCoverage| {
        let is_missed = |line: &u64| file.lines.get(line) == Some(&false);
        let is_near = |line: u64| {
            (line.saturating_sub(NEIGHBOURS)..=line + NEIGHBOURS).any(|it| is_missed(&it))
        };
        let missed = ranges(file.lines.keys().copied().filter(is_missed));
        let text = match missed.is_empty() || room == 0 {
            true => String::new(),
            false => code_in(Path::new(&file.path)),
        };
        let near = (1..).zip(text.lines()).filter(|(line, _)| is_near(*line));
        let shown = near.map(|(line, text)| (line, shown_line(text, redactor), is_missed(&line)));
        let lines = Vec::from_iter(shown.take(room));
        room -= lines.len();
        UnreachedFile {
            path: name_of(file, redactor),
            reached: file.reached,
            reachable: file.reachable,
            lines,
            missed,
        }
    };
    coverage.files.iter().map(each).collect()
}

/// A probe tells only whether a line ran, so each count is 0 or 1.
pub fn lcov(coverage: &CoverageSummary, redactor: &Redactor) -> String {
    let mut text = String::new();
    for file in coverage.files.iter().filter(|it| !it.lines.is_empty()) {
        let _ = writeln!(text, "SF:{}", one_line(&name_of(file, redactor)));
        for (line, is_reached) in file.lines.iter() {
            let _ = writeln!(text, "DA:{line},{}", u8::from(*is_reached));
        }
        let hit = file.lines.values().filter(|it| **it).count();
        let _ = writeln!(text, "LF:{}\nLH:{hit}\nend_of_record", file.lines.len());
    }
    text
}

/// Such as `3-5, 9`.
pub fn ranges(lines: impl Iterator<Item = u64>) -> String {
    let all = Vec::from_iter(lines);
    let runs = all.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(runs).join(", ")
}
