//! What a sandbox lets through.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::source::Checkout;

/// The holes that the user asked for.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Policy {
    pub allow_net: bool,
    /// Leaves its own network with nobody to answer.
    pub without_stand_in: bool,
    /// In bytes. The layer that holds the writes is in memory too, and gets half as much.
    pub memory_cap: u64,
    /// Folders, in canonical form, where writes reach the real disk.
    pub writable: Vec<PathBuf>,
    /// Paths, in canonical form, under which the user's credential files are not hidden.
    pub readable: Vec<PathBuf>,
    /// Paths that the server is likely to write under, such as those on its command line.
    pub workplaces: Vec<PathBuf>,
    /// Folders, in canonical form, that the server sees as empty.
    pub hidden: Vec<PathBuf>,
    pub checkout: Option<Checkout>,
    pub services: Option<Services>,
}

/// What runs beside the server, such as its database.
#[derive(Clone, Debug)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Services {
    /// For `sh`.
    pub commands: Vec<String>,
    /// Each as `NAME=VALUE`.
    pub variables: Vec<OsString>,
    /// The server starts once all are open, or after `patience`.
    pub ports: Vec<u16>,
    pub patience: Duration,
}

impl Services {
    pub const MOST: usize = 16;
}
