//! A run: survey the server, replay the corpus, and have jobs search while triage goes on beside them.

mod budget;
mod combine;
mod compare;
pub mod comparison;
mod inputs;
mod job;
pub mod merge;
mod mirror;
pub mod outcome;
pub mod property_tally;
mod run;
mod shared;
pub mod state;
mod stored;
mod successes;
#[cfg(test)]
mod tests;
pub mod tool_errors;
mod tool_upstream;
mod worker;

pub use budget::Deadline;
pub use outcome::Outcome;
pub use run::{Plan, Watcher};
pub use shared::{Campaign, Earlier};
