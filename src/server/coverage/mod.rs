//! Coverage probes that need no change to the server.
//!
//! Every probe is offered through the environment, and the server's runtime takes the one that it
//! understands. So they also work behind `npx`, `uv run` or a shell script.

#[cfg(target_os = "linux")]
mod afl;
#[cfg(unix)]
mod node;
mod offer;
mod python;
mod reader;
mod record;

pub use offer::ProbeOffer;
pub(super) use offer::{offer_scripts, put_in_front};
pub use reader::ProbeReader;
pub use record::{Probe, ProbeRecord};
