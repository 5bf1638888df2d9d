//! The kinds of server that can be tested.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use super::environment::Environment;
use super::folders::Folders;
use super::http::Endpoint;
use super::in_memory::InMemory;
use super::launch::Launch;
use super::sandbox::Sandbox;
use super::startup::Startup;
use crate::source::Sources;

/// How to get a fresh server.
#[derive(Clone)]
pub enum Target {
    Command(Arc<Launch>),
    /// A server with no process of its own.
    InMemory(InMemory),
    /// An HTTP server that is already running.
    Attached(Arc<Endpoint>),
}

impl Target {
    pub fn environment(&self) -> Option<&Environment> {
        match self {
            Self::Command(launch) => Some(&launch.environment),
            Self::InMemory(_) | Self::Attached(_) => None,
        }
    }

    pub fn endpoint(&self) -> Option<&Arc<Endpoint>> {
        match self {
            Self::Command(launch) => launch.endpoint.as_ref(),
            Self::Attached(endpoint) => Some(endpoint),
            Self::InMemory(_) => None,
        }
    }

    /// Nothing for a server that is no process of ours.
    pub fn folders(&self) -> Option<Folders> {
        match self {
            Self::Command(launch) => Some(Folders::of(launch)),
            _ => None,
        }
    }

    pub fn sources(&self) -> Sources {
        match self {
            Self::Command(launch) => launch.sources.clone(),
            _ => Sources::default(),
        }
    }

    /// The program of its command, and the arguments.
    pub fn words(&self) -> Vec<&OsStr> {
        let Self::Command(launch) = self else {
            return Vec::new();
        };
        let words = [&launch.program].into_iter().chain(&launch.arguments);
        words.map(OsString::as_os_str).collect()
    }

    /// Those of its words that are files, the program last.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let mut words = self.words();
        let first = words.len().min(1);
        words.rotate_left(first);
        words
            .into_iter()
            .map(PathBuf::from)
            .filter(|path| path.is_file())
            .collect()
    }

    pub fn sandbox(&self) -> Option<&Sandbox> {
        match self {
            Self::Command(launch) => launch.sandbox.as_ref(),
            Self::InMemory(_) | Self::Attached(_) => None,
        }
    }

    pub fn has_stand_in(&self) -> bool {
        matches!(self, Self::Command(launch) if launch.proxy_authority.is_some())
            || self.sandbox().is_some_and(|sandbox| sandbox.has_stand_in)
    }

    pub fn startup(&self) -> Option<&Startup> {
        match self {
            Self::Command(launch) => Some(&launch.startup),
            Self::InMemory(_) | Self::Attached(_) => None,
        }
    }

    pub fn can_be_restarted(&self) -> bool {
        !matches!(self, Self::Attached(endpoint) if endpoint.restart.is_none())
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox().is_some()
    }
}
