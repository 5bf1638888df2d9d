//! What the search learns as it goes: coverage, the inputs worth keeping, and what works for each tool.

mod batch_size;
mod coverage;
mod doubts;
mod exceptions;
mod late_calls;
mod learned;
pub mod pool;
mod upstream;

pub use coverage::{Coverage, CoverageSummary, FileCoverage, HandlerCoverage, News};
pub use learned::Feedback;
pub use upstream::{Askers, KnownUpstream, Route};
