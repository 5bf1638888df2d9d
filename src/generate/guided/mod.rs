//! Cases that build on what the server has answered: chains of calls, probes and mutations.

mod chain;
mod chain_form;
pub mod costly;
mod facts;
pub mod graft;
mod knowledge;
mod known_tool;
mod marks;
mod places;
pub mod probes;
mod programs;
pub mod sequences;
pub mod sweep;
pub mod timing;
pub mod unlock;

pub use knowledge::{Knowledge, Surroundings};
pub use known_tool::shape_of;
pub use marks::unmarked;
