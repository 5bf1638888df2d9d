//! A fuzzing and property-testing lab for Model Context Protocol servers.
//!
//! | To | Use |
//! |---|---|
//! | Run cases against a server in a `#[test]` | [`Harness`] |
//! | Draw values of a JSON Schema in proptest | [`valid_values`], [`near_misses`] |
//! | Draw and play whole cases in proptest | [`Server::cases`], [`Server::play`] |
//! | Fuzz a Rust server with cargo-fuzz | [`Server::fuzz`], [`Script`] |
//!
//! ```no_run
//! shakedown::Harness::command(["node", "server.js"])
//!     .property(|call| assert!(call.is_valid() || !call.succeeded()))
//!     .check();
//! ```
//!
//! The default feature `cli` builds the command line; the library needs none of it.

// Much of what a run records is read only by the command line's reports.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod campaign;
mod case;
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod corpus;
#[cfg(feature = "cli")]
mod demo_server;
mod error;
mod exec;
#[cfg(feature = "cli")]
mod export;
mod feedback;
mod finding;
mod generate;
mod interrupt;
#[cfg(feature = "cli")]
mod options;
mod oracle;
mod panics;
mod protocol;
#[cfg(feature = "cli")]
mod qa;
#[cfg(feature = "cli")]
mod report;
mod schedule;
mod schema;
mod secrets;
mod server;
mod server_files;
mod session;
mod settings;
mod shrink;
#[cfg(feature = "cli")]
mod signals;
mod source;
mod stage;
mod testing;
mod text;
mod text_file;
mod triage;
#[cfg(feature = "cli")]
mod workflow;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub use testing::internals;
pub use testing::{
    Call, Case, Error, Harness, Script, Sequence, Server, near_misses, valid_values,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/library.md")]
struct LibraryGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/fuzz-targets.md")]
struct FuzzGuide;
