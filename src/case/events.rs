//! What a probe saw inside a server during one case, as it was recorded. The oracles say what it means.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use super::programs::Language;
use crate::source::{Frame, RawFrame, Sources};

/// The latest first.
#[derive(Debug, Default)]
pub struct ProbeEvents {
    pub exceptions: Vec<RawException>,
    pub sinks: Vec<SinkCall>,
}

/// An exception that a clause has taken, or that has left the code that the probe watches.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RawException {
    pub serial: String,
    /// Its class, and then the base classes. In Python, each has its module in front.
    pub classes: Vec<String>,
    pub code: String,
    pub message: String,
    pub stack: Stack,
    /// Those that have taken it, in order.
    pub clauses: Vec<RawClause>,
    /// In Python, where it went from the last watched function.
    pub callers: Stack,
    /// In Python, the instruction of the innermost watched frame.
    pub opcode: String,
    /// The last SQL statement that the server put together there.
    pub statement: Option<String>,
}

#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(untagged)]
pub enum RawClause {
    /// JavaScript's, which `Sources::clause` describes.
    Numbered(u64),
    /// Python's. `tested` has the classes that its body or a helper asks about.
    Except {
        is_catch_all: bool,
        tested: Vec<String>,
    },
}

/// A text with a canary in it, given to something that may be an interpreter.
#[derive(Debug, Deserialize)]
pub struct SinkCall {
    pub language: Language,
    pub program: String,
    pub stack: Stack,
    /// The names of the members of what was called on. Nothing if the language itself runs the text.
    pub receiver: Option<Vec<String>>,
}

/// A probe sends the frames once, and from then on only the id.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Stack {
    pub id: String,
    #[serde(skip)]
    frames: Arc<Frames>,
}

#[derive(Debug, Default)]
struct Frames {
    raw: Vec<RawFrame>,
    resolved: OnceLock<Vec<Frame>>,
}

impl Stack {
    pub fn new(id: String, raw: Vec<RawFrame>) -> Self {
        let resolved = OnceLock::new();
        let frames = Frames { raw, resolved }.into();
        Self { id, frames }
    }

    /// The innermost first.
    pub fn raw(&self) -> &[RawFrame] {
        &self.frames.raw
    }

    pub fn resolved(&self, sources: &Sources) -> &[Frame] {
        let resolve = || self.raw().iter().map(|raw| sources.resolve(raw)).collect();
        self.frames.resolved.get_or_init(resolve)
    }
}

impl RawException {
    /// `name` has no module.
    pub fn is_of_class(&self, name: &str) -> bool {
        (self.classes.iter()).any(|class| class.rsplit('.').next() == Some(name))
    }
}

/// The same for the repeats of one exception.
impl Hash for RawException {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.stack.id, &self.callers.id, &self.clauses).hash(state);
        (self.classes.first(), &self.message).hash(state);
    }
}
