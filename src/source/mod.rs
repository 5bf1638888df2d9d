//! The server's source: where a frame of a running process is in it, and whose code that is.

use std::fs;

use serde::Deserialize;

/// A frame as the runtime has it, in the file that really ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct RawFrame {
    pub file: String,
    /// Both count from 1, and are 0 if the runtime gives none.
    pub line: usize,
    pub column: usize,
    pub function: String,
}

/// A frame in the source as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub file: String,
    pub line: usize,
    /// Empty if it has no name.
    pub function: String,
    /// Its line, trimmed. Empty if that cannot be read.
    pub text: String,
    pub owner: Owner,
}

/// Whose code a frame is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Own,
    Sdk,
    /// By the name of its package.
    Library(String),
    /// The language's built-ins and standard library.
    Runtime,
}

/// Shared by all processes of a run.
#[derive(Clone, Default)]
pub struct Sources {}

impl Sources {
    pub fn resolve(&self, raw: &RawFrame) -> Frame {
        let installed = ["/node_modules/", "/site-packages/"]
            .iter()
            .find_map(|folder| raw.file.rsplit_once(folder));
        let owner = match installed.and_then(|(_, rest)| rest.split('/').next()) {
            Some(package) if package.contains("mcp") || package == "@modelcontextprotocol" => {
                Owner::Sdk
            }
            Some(package) => Owner::Library(package.into()),
            None if !raw.file.starts_with('/') || raw.file.contains("/lib/python3") => {
                Owner::Runtime
            }
            None => Owner::Own,
        };
        let source = (owner == Owner::Own).then(|| fs::read_to_string(&raw.file).ok());
        let source = source.flatten().unwrap_or_default();
        let text = source.lines().nth(raw.line.saturating_sub(1));
        Frame {
            file: raw.file.clone(),
            line: raw.line,
            function: raw.function.clone(),
            text: text.unwrap_or_default().trim().into(),
            owner,
        }
    }
}
