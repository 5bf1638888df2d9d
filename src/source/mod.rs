//! The server's source: where a frame of a running process is in it, and whose code that is.
//!
//! A *script* is JavaScript or TypeScript as Node loads it. A *written* file is what its author edits.
//! They are one file unless a source map leads from the first to the second.

mod change;
mod checkout;
mod disk;
mod former;
mod frame;
mod hooks;
mod lines;
mod map;
mod nodes;
mod outline;
mod ownership;
mod parse;
mod places;
mod script;
mod sources;
#[cfg(test)]
mod tests;
mod types;
mod written;

pub use change::{CodeChange, Hunk};
pub use checkout::Checkout;
pub use disk::{Disk, LARGEST_FILE};
pub use frame::{Act, Edition, Frame, Owner, RawFrame};
pub use ownership::{is_launcher, path_in_package};
pub use places::CoveredFile;
pub use sources::{Sources, Unwatched};
