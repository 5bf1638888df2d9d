//! Finds for each tool a recipe: the calls that end in a success of it.
//!
//! `blame` says which argument an error refuses. `values`, `members` and `setups` propose repairs,
//! from what `clues` and `documented` read. `progress` tries the likeliest for one tool, and proves and shortens
//! what works. `solver` chooses the tool.

mod attempt;
mod blame;
mod clues;
mod documented;
mod members;
mod paths;
mod progress;
mod setups;
mod solver;
mod values;

pub use attempt::ClosestCall;
pub use documented::Documented;
pub use solver::Solver;
