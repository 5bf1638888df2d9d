//! The server under test: starting it, confining it, and carrying bytes to and from it.

mod authority;
pub mod canaries;
pub mod coverage;
pub mod environment;
mod event;
mod event_log;
mod exit;
mod folders;
mod forks;
pub mod http;
mod in_memory;
mod launch;
mod launcher;
pub mod layer;
pub mod lines;
mod link;
mod process;
mod process_tree;
mod questions;
mod regular_file;
pub mod sandbox;
mod shared_folders;
pub mod shell;
mod stand_in;
mod startup;
mod stdin_readers;
mod stream_link;
mod streams;
mod target;
#[cfg(target_os = "linux")]
mod template;
mod view;

pub use authority::Authority;
pub use event::LinkEvent;
pub use event_log::EventLog;
pub use folders::Folders;
pub use in_memory::InMemory;
pub use launch::{DEFAULT_MEMORY_CAP, Launch, LaunchError, Start};
pub use launcher::Launcher;
pub use link::Link;
pub use stand_in::StandIn;
pub use startup::Startup;
pub use stream_link::StreamLink;
pub use streams::Streams;
pub use target::Target;
pub use view::ProcessView;
