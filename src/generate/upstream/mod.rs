//! What an API may answer: on a bad day, by its description, and as learned from the server.

pub mod bad_days;
mod description;
mod disguise;
mod har;
mod labels;
pub mod learned;
mod openapi;
mod openapi_schema;
mod operation;
pub mod probes;
pub mod successes;

pub use description::Description;
#[cfg(feature = "cli")]
pub use labels::Labels;
pub use operation::Operation;
