//! Turns a reproducer into a program for someone who does not have Shakedown.
//!
//! The program is a *plan*, which is data, and a fixed runner for its language. The plan holds the frames
//! as bytes and says what counts as the fault, so a runner needs no knowledge of the protocol.

mod frames;
mod plan;
mod source;
mod variables;
mod web;
mod wrong;

pub use plan::{ExportPlan, ExportedServer, FaultCheck};
pub use source::{Language, delegating, standalone};
pub use variables::Variables;
pub use web::HttpAccess;
pub use wrong::observe;

/// Why a reproducer cannot stand alone.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Inexpressible(pub String);
