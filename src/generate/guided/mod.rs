//! Cases that build on what the server has answered: chains of calls, probes and mutations.

mod chain;
mod chain_form;
pub mod costly;
mod facts;
pub mod graft;
mod knowledge;
mod known_tool;
mod links;
mod marks;
mod places;
pub mod probes;
pub mod programs;
pub mod sequences;
pub mod sweep;
pub mod timing;
pub mod unlock;

pub use chain::is_reader;
pub use facts::stems;
pub use knowledge::{Knowledge, Surroundings};
pub use known_tool::{KnownTool, shape_of};
pub use links::next_page_in;
pub use marks::{MARK, marked, unmarked};
pub use places::{PayloadLeaf, is_path, places};
