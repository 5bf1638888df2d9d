//! What an API may answer: on a bad day, and by its description.

pub mod bad_days;
mod description;
mod har;
mod openapi;
mod openapi_schema;
mod operation;
pub mod probes;
pub mod successes;

pub use description::Description;
pub use operation::Operation;
