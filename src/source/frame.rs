//! Frames and `catch` clauses, as plain data.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::Deserialize;

/// Which text of the server's JavaScript a process runs. Lines are the same in all, and columns are not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Edition {
    Plain,
    /// With the hooks for exceptions and sinks.
    #[default]
    Probed,
    /// Also with the hook for each text that the code puts together.
    Traced,
}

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
    pub(super) guarded: Option<Range<(usize, usize)>>,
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
