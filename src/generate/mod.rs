//! Makes and mutates inputs. Nothing here does I/O.
//!
//! `value` makes values for a JSON Schema. The other modules make whole cases.

pub mod answers;
mod callable;
pub mod checklist;
pub mod choices;
pub mod claim;
pub mod complaints;
mod envelopes;
mod family;
pub mod follow_ups;
mod frames;
pub mod guided;
mod http;
mod lifecycle;
mod methods;
mod prompts;
mod resources;
mod tool_calls;
pub mod upstream;
mod utilities;
pub mod value;

pub use callable::Callable;
pub use family::{Family, Topic, families};
pub use frames::FrameSizes;
pub use resources::is_on_real_host;
