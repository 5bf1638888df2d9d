//! Plays cases, and says what happened and what it cost. Processes, their histories and the clock are kept here.

mod clock;
mod executor;
#[cfg(test)]
pub mod fake;
mod history;
pub mod last_words;
mod running;
mod server_executor;
mod slots;
pub mod survey;
mod waiting;

pub use clock::MODELLED_CASE;
pub use executor::{Execution, Executor, Halt, Mode, Placement, ProcessState, Totals};
pub use history::History;
pub use server_executor::ServerExecutor;

pub use crate::server::Start;

/// For a thread that plays cases. As much as a main thread has: deep values are walked by recursion.
pub const STACK_BYTES: usize = 8 << 20;
