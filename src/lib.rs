//! A fuzzing and property-testing lab for Model Context Protocol servers.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod generate;
mod schema;
mod text_file;
