//! The raw settings: flags laid over `shakedown.toml`, and how they resolve into `Settings`.
//!
//! [`Options`] is the whole. The groups of flags and the tables of the file are its parts.

mod base;
pub mod client_config;
mod clients;
pub mod file;
mod findings;
mod gate;
mod hints;
mod http;
mod invocation;
mod layered;
mod lists;
pub mod parse;
mod properties;
mod run;
mod server_json;
pub mod shard;
mod target;
pub mod toml_file;
mod upstream;
mod yaml;

pub use base::BaseArgs;
pub use findings::FindingListArgs;
pub use gate::{Baseline, FindingGateArgs, GateArgs, USUAL_BASELINE};
pub use hints::HintArgs;
pub use invocation::invocation;
pub use layered::{Options, ServerArgs, SettingsArgs, USUAL_OUT};
pub use lists::{name_in, or_else};
pub use run::{RunArgs, ensure_writable};
pub use target::TargetArgs;
pub use upstream::document_in;
