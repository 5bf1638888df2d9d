//! The library's face: a harness for tests, proptest strategies, and cases for libFuzzer.
//!
//! Everything public here is opaque, so that the modules below can change freely.

mod call;
mod error;
mod harness;
#[cfg(feature = "internals")]
pub mod internals;
mod offer;
mod script;
mod sequence;
mod server;
mod tree;
mod values;
mod verdict;

use std::{panic, thread};

pub use call::Call;
pub use error::Error;
pub use harness::Harness;
pub use script::Script;
pub use sequence::Sequence;
pub use server::{Case, Server};
pub use values::{near_misses, valid_values};

/// Runs `work` where it may block on a runtime of its own, which a `#[tokio::test]` forbids.
fn outside_any_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if tokio::runtime::Handle::try_current().is_err() {
        return work();
    }
    thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|cause| panic::resume_unwind(cause))
}
