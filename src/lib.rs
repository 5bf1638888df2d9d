//! A fuzzing and property-testing lab for Model Context Protocol servers.

mod campaign;
mod case;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod corpus;
mod generate;
mod oracle;
mod protocol;
#[cfg(feature = "cli")]
mod qa;
#[cfg(feature = "cli")]
mod report;
mod schema;
mod session;
mod shrink;
mod target;
mod text;
mod text_file;
