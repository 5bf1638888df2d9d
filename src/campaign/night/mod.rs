//! A campaign that outlasts one search: jobs side by side, state on disk, resuming and merging.

mod combine;
pub mod crew;
mod ledger;
pub mod state;
mod stored;
mod tally;

pub use ledger::{Earlier, Ledger};
pub use tally::Tally;
