//! The lines of source around a finding.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::finding::{Place, SourceLine};
use crate::secrets::Redactor;
use crate::text::clip;
use crate::text_file::read_text;

/// On each side of the finding's own.
const NEIGHBOURS: usize = 3;
const LONGEST_LINE: usize = 200;
/// Larger files are bundles, and every checkpoint would read them again.
const LARGEST_FILE: u64 = 1 << 20;
const CODE_ENDINGS: [&str; 13] = [
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "go", "rs", "java", "cs",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct NumberedLine {
    pub line: usize,
    pub text: String,
}

/// Around a place that we found by reading the checkout.
pub fn around(place: &Place, redactor: &Redactor) -> Vec<NumberedLine> {
    numbered(&text_of(Path::new(&place.file)), place.line, redactor)
}

/// Around a frame of a stack. The server names the file, and must not have just any copied into a report.
pub fn around_frame(frame: &SourceLine, redactor: &Redactor) -> Vec<NumberedLine> {
    let path = Path::new(&frame.file).canonicalize().unwrap_or_default();
    let text = code_in(&path);
    let quoted = frame.text.trim().trim_end_matches(crate::text::CUT);
    let is_that_file = match text.lines().nth(frame.line.wrapping_sub(1)) {
        None => false,
        Some(_) if quoted.is_empty() => {
            std::env::current_dir().is_ok_and(|here| path.starts_with(here))
        }
        Some(line) => line.trim().starts_with(quoted),
    };
    match is_that_file {
        true => numbered(&text, frame.line, redactor),
        false => Vec::from_iter((!quoted.is_empty()).then(|| NumberedLine {
            line: frame.line,
            text: redactor.text(&frame.text),
        })),
    }
}

/// For a file that the server names. Empty unless it is source code.
pub fn code_in(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_default();
    let is_code = (CODE_ENDINGS.iter()).any(|ending| path.extension() == Some(ending.as_ref()));
    if is_code {
        text_of(&path)
    } else {
        String::new()
    }
}

pub fn shown_line(text: &str, redactor: &Redactor) -> String {
    clip(&redactor.text(text.trim_end()), LONGEST_LINE)
}

fn text_of(path: &Path) -> String {
    let is_small = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
    is_small
        .then(|| read_text(path).ok())
        .flatten()
        .unwrap_or_default()
}

fn numbered(text: &str, middle: usize, redactor: &Redactor) -> Vec<NumberedLine> {
    let near = (1_usize..)
        .zip(text.lines())
        .filter(|(line, _)| line.abs_diff(middle) <= NEIGHBOURS);
    near.map(|(line, text)| NumberedLine {
        line,
        text: shown_line(text, redactor),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_opens_only_code_that_it_quotes_or_that_is_in_the_checkout() {
        let folder = tempfile::tempdir().unwrap();
        let shown = |name: &str, text: &str| {
            let file = folder.path().join(name);
            std::fs::write(&file, "a = 1\r\n  b = 2\r\nc = 3\r\n").unwrap();
            let (file, text) = (file.to_string_lossy().into(), text.into());
            let lines = around_frame(
                &SourceLine {
                    file,
                    line: 2,
                    text,
                },
                &Redactor::default(),
            );
            Vec::from_iter(lines.into_iter().map(|one| one.text))
        };
        assert_eq!(shown("tool.py", "b = 2"), ["a = 1", "  b = 2", "c = 3"]);
        assert_eq!(shown("tool.py", "as compiled"), ["as compiled"]);
        assert_eq!(shown("keys.env", "b = 2"), ["b = 2"]);
        assert!(shown("tool.py", "").is_empty());
    }
}
