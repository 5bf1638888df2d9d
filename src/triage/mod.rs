//! From sightings to findings: telling bugs apart, confirming, shrinking, explaining and replaying.

mod attribution;
mod base;
mod blame;
pub mod breaks;
mod buckets;
mod conclusion;
pub mod explain;
pub mod identity;
mod investigation;
mod isolate;
mod late_faults;
mod locate;
mod minimize;
mod one_play;
mod own_folder;
pub mod past;
mod pattern;
mod probe_effects;
mod queue;
pub mod regressions;
pub mod replay;
mod replayer;
mod sdk;
mod several_servers;
mod sighting;
mod store;
mod unchecked_arguments;

pub use base::Base;
pub use queue::{Scope, TriageQueue};
pub use replayer::{Replayed, Replayer};
pub use several_servers::on_several_servers;
pub use store::Store;
