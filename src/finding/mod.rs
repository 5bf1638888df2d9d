//! What a run can have to say of a server, as plain data: violations, findings, and gaps in the evidence.

mod affected_tools;
mod confirmed;
pub mod dialogue;
mod evidence;
mod gap;
pub mod insight;
mod origin;
mod place;
mod release_gap;
mod signature;
mod site;
mod violation;

pub use affected_tools::AffectedTools;
pub use confirmed::{Finding, Reproduced, SharedCause};
pub use evidence::{Evidence, Label};
pub use gap::Gap;
pub use origin::{Origin, Sdk, SourceLine};
pub use place::Place;
pub use release_gap::ReleaseGap;
pub use signature::{Anchor, Cause, Signature, Symptom};
pub use site::{Site, Witness};
pub use violation::Violation;
