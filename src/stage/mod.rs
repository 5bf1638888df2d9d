//! The ways of making cases: one trait, and a file for each.

mod batching;
pub mod bench;
mod boundaries;
mod canaries;
mod catalogue;
mod change_reach;
pub mod checklist;
mod costly_programs;
mod eras;
mod follow_ups;
mod foreign_tools;
mod growth;
mod learning;
mod mutation;
mod new_coverage;
mod properties;
mod races;
mod random;
mod repetition;
mod search;
mod sequences;
mod share;
mod sink;
mod unlocking;
mod upstream;
mod upstream_play;
mod upstream_waits;
mod work;
mod writes;

pub use catalogue::{all_stages, stages_of_base};
pub use search::Search;
pub use share::Share;
pub use sink::{Provenance, Sink};
pub use work::{Stage, Turn, Work};
