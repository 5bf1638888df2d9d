//! Reads files that people edit by hand: any byte order mark, any line ending, JSON with comments.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde_json::Value;

const LARGEST_MIB: u64 = 32;

/// JSON plus comments and trailing commas. Anything looser would hide typing mistakes.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The system refused.
    #[error("cannot read {path}: {cause}; check the path and its permissions")]
    Unreadable { path: PathBuf, cause: io::Error },
    /// The file is over the size limit.
    #[error("{0} is larger than {LARGEST_MIB} MiB; check that it is the right file")]
    TooLarge(PathBuf),
    /// The bytes are neither UTF-8 nor UTF-16 with a byte order mark.
    #[error("{path}:{line}: this is not text; save the file as UTF-8")]
    NotText { path: PathBuf, line: usize },
    /// There is nothing but space and comments.
    #[error("{0} is empty; put a JSON value in it")]
    Empty(PathBuf),
    /// The text is not JSON.
    #[error("{path}:{line}:{column}: {reason}; correct the JSON there")]
    NotJson {
        path: PathBuf,
        line: usize,
        column: usize,
        reason: String,
    },
}

/// The text of a file, without its byte order mark and with `\n` line endings.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let largest = LARGEST_MIB << 20;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(largest + 1).read_to_end(&mut bytes))
        .map_err(|cause| FileError::Unreadable {
            path: path.into(),
            cause,
        })?;
    if bytes.len() as u64 > largest {
        return Err(FileError::TooLarge(path.into()));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let sound = text
            .split(char::REPLACEMENT_CHARACTER)
            .next()
            .unwrap_or_default();
        let line = 1 + sound.matches('\n').count();
        return Err(FileError::NotText {
            path: path.into(),
            line,
        });
    }
    Ok(text.replace("\r\n", "\n"))
}

/// The one JSON value in a file, which may have comments and trailing commas.
pub fn read_json(path: &Path) -> Result<Value, FileError> {
    let text = read_text(path)?;
    let not_json = |error: jsonc_parser::errors::ParseError| FileError::NotJson {
        path: path.into(),
        line: error.line_display(),
        column: error.column_display(),
        reason: error.kind().to_string(),
    };
    // The parser reads no value at all as null, so ask again which it was.
    let value: Value = jsonc_parser::parse_to_serde_value(&text, &SYNTAX).map_err(not_json)?;
    if value.is_null() && matches!(jsonc_parser::parse_to_value(&text, &SYNTAX), Ok(None)) {
        return Err(FileError::Empty(path.into()));
    }
    Ok(value)
}
