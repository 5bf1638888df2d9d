//! Whose code a fault is in, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::secrets::Redactor;
use crate::source::Frame;
use crate::text;

/// Whose code has to change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Own,
    #[default]
    Unknown,
    Sdk,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The library that a server speaks MCP through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sdk {
    /// As its registry has it.
    pub name: String,
    pub version: Option<String>,
}

impl fmt::Display for Sdk {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.version
            .iter()
            .try_for_each(|version| write!(formatter, " {version}"))
    }
}

/// The innermost frame of the server's own code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: String,
    pub line: usize,
    /// Empty if it is not known.
    pub text: String,
}

impl From<&Frame> for SourceLine {
    fn from(frame: &Frame) -> Self {
        Self {
            file: text::clip(&frame.file, 1024),
            line: frame.line,
            text: text::clip(&frame.text, 200),
        }
    }
}

impl SourceLine {
    pub fn masked(&self, redactor: &Redactor) -> Self {
        let [file, text] = [&self.file, &self.text].map(|part| redactor.text(part));
        Self {
            file,
            text,
            ..*self
        }
    }
}
