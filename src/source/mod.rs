//! The server's source: where a frame of a running process is in it, and whose code that is.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::sync::Arc;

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
    pub column: usize,
    /// Empty if it has no name. In JavaScript, the nearest named function, tool or branch around it.
    pub function: String,
    /// Its line, trimmed. Empty if that cannot be read.
    pub text: String,
    pub owner: Owner,
    /// Known only for the server's own JavaScript and TypeScript.
    pub act: Act,
}

/// What the expression at a frame does. One that is nested in its arguments has an act of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Act {
    /// The operand of `throw`, or a call or `new` of something that is named as an error.
    MakesError,
    /// Any other `new`. It has made the error if no frame is below it.
    Constructs,
    /// A call of `eval`, `Function` or `vm`.
    RunsCode,
    #[default]
    Other,
}

/// A `catch` clause of JavaScript, or a callback that takes a rejection.
#[derive(Debug)]
pub struct Clause {
    /// Its owner is the server or the SDK.
    pub at: Frame,
    /// The lines and columns of its `try` block. A callback has none.
    guarded: Option<Range<(usize, usize)>>,
    /// The classes and strings that its body names, also in the helpers that it hands the error to.
    pub tested: BTreeSet<String>,
}

impl Clause {
    /// Whether the frame is inside its `try` block.
    pub fn guards(&self, frame: &Frame) -> bool {
        let is_inside = |range: &Range<_>| range.contains(&(frame.line, frame.column));
        frame.file == self.at.file && self.guarded.as_ref().is_some_and(is_inside)
    }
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
    /// By the number that the instrumented code gives to `__shakedownCatch(error, number)`. It is the same in all processes.
    ///
    /// The other hooks are `__shakedownSql(program, receiver, method)`, `__shakedownCode(program)` and
    /// `__shakedownText(value)`. Each returns its first argument.
    pub fn clause(&self, _number: u64) -> Option<Arc<Clause>> {
        None
    }

    /// The frame as 18f4810 named it: in the file that ran, with no map. Stored symptoms have this form.
    pub fn former(&self, raw: &RawFrame) -> Frame {
        self.resolve(raw)
    }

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
            column: raw.column,
            function: raw.function.clone(),
            text: text.unwrap_or_default().trim().into(),
            owner,
            act: Act::Other,
        }
    }
}
