//! What an API may answer: on a bad day, and by its description.

pub mod bad_days;
mod description;
mod disguise;
mod har;
mod labels;
mod openapi;
mod openapi_schema;
mod operation;
pub mod probes;
pub mod successes;

pub use description::Description;
#[cfg(feature = "cli")]
pub use labels::Labels;
pub use operation::Operation;
