//! What the probes tell, and its form in their log.

use serde_json::Value;

use crate::source::{CoveredFile, Sources};

/// A kind of probe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    Python,
    Node,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Afl,
}

/// What a probe tells.
#[derive(Debug, PartialEq)]
pub enum ProbeRecord {
    Started(Probe),
    /// A source file of the server's, with the numbers of its lines of code, and its constants.
    File {
        path: String,
        lines: Vec<u64>,
        /// How many places it has, if those are counted and not its lines.
        blocks: Option<u64>,
        words: Vec<Value>,
    },
    /// A line, or with a detail some part of it, and the constants there.
    Place {
        path: String,
        line: u64,
        detail: String,
        words: Vec<Value>,
    },
    /// An index into AFL's map.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Edge(usize),
}

/// The byte that keeps the Python probe from telling a place again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlaceFlag {
    pub file: u64,
    pub offset: u64,
}

/// Reads a line in which the Node probe names a script, or places of it, by number.
pub fn parse_numbered(line: &[u8], sources: &Sources) -> Option<Vec<ProbeRecord>> {
    let (kind, script, reached): (&str, usize, Vec<usize>) = serde_json::from_slice(line).ok()?;
    let places = sources.places(script)?;
    let file = |file: &CoveredFile| ProbeRecord::File {
        path: file.path.clone(),
        lines: file
            .lines
            .iter()
            .copied()
            .filter(|_| file.blocks.is_none())
            .collect(),
        blocks: file.blocks,
        words: file.words.clone(),
    };
    let place = |index: usize| {
        let place = places.all.get(index)?;
        let file = &places.files[place.spot.file];
        let is_line = place.is_line && file.blocks.is_none();
        Some(ProbeRecord::Place {
            path: file.path.clone(),
            line: place.spot.line as u64,
            detail: if is_line {
                String::new()
            } else {
                index.to_string()
            },
            words: places.words_ahead_of(place.spot),
        })
    };
    Some(match kind {
        "script" => places.files.iter().map(file).collect(),
        _ => reached
            .into_iter()
            .take(places.all.len())
            .filter_map(place)
            .collect(),
    })
}

/// Reads any other line of the log.
pub fn parse(line: &[u8]) -> Option<(ProbeRecord, Option<PlaceFlag>)> {
    if line.is_empty() {
        return None;
    }
    let mut fields: Vec<Value> = serde_json::from_slice(line).ok()?;
    let words = match fields.pop_if(|last| last.is_array()) {
        Some(Value::Array(words)) => words,
        _ => Vec::new(),
    };
    let text = |at: usize| fields.get(at)?.as_str().filter(|text| text.len() < 1024);
    let number = |at: usize| fields.get(at)?.as_u64();
    let record = match (text(0)?, text(1)?) {
        ("probe", "python") => ProbeRecord::Started(Probe::Python),
        ("probe", "node") => ProbeRecord::Started(Probe::Node),
        ("file", path) => ProbeRecord::File {
            path: path.into(),
            lines: (fields.get(2)?.as_array()?.iter())
                .filter_map(Value::as_u64)
                .collect(),
            blocks: None,
            words,
        },
        ("place", path) => ProbeRecord::Place {
            path: path.into(),
            line: number(2)?,
            detail: text(3)?.into(),
            words,
        },
        _ => return None,
    };
    let flag = number(4).zip(number(5));
    Some((
        record,
        flag.map(|(file, offset)| PlaceFlag { file, offset }),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_no_record_is_skipped() {
        for line in ["", "[", "[]", "[[]]", r#"["place","a",-1,"",[]]"#, "7"] {
            assert_eq!(parse(line.as_bytes()), None, "{line}");
        }
        let record = parse(br#"["file","a.py",[1,3],["x"]]"#);
        assert!(matches!(
            record,
            Some((ProbeRecord::File { lines, .. }, None)) if lines == [1, 3]
        ));
    }

    #[test]
    fn a_place_may_name_its_flag() {
        let flag = |line: &str| parse(line.as_bytes()).unwrap().1;
        let (file, offset) = (2, 40);
        assert_eq!(
            flag(r#"["place","a.py",3,"",2,40,[]]"#),
            Some(PlaceFlag { file, offset })
        );
        assert_eq!(flag(r#"["place","a.py",3,"",null,40,[]]"#), None);
        assert_eq!(flag(r#"["place","a.js",3,"",[]]"#), None);
    }
}
