//! A server's command, and the ways in which starting it can fail.

use std::ffi::OsString;
use std::io;
use std::sync::Arc;

use super::authority::Authority;
use super::environment::Environment;
use super::http::Endpoint;
use super::sandbox::Sandbox;
use super::start_cache::StartCache;
use super::startup::Startup;
use crate::source::{Disk, Sources};

/// The default cap on the resident memory of a server's processes.
pub const DEFAULT_MEMORY_CAP: u64 = 2 << 30;

/// A command, and the conditions that it runs under.
pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub environment: Environment,
    pub sandbox: Option<Sandbox>,
    pub memory_cap: u64,
    /// Set if the server is spoken to over HTTP.
    pub endpoint: Option<Arc<Endpoint>>,
    pub sources: Sources,
    pub startup: Arc<Startup>,
    /// Only a sandboxed server has one.
    pub cache: Option<Arc<StartCache>>,
    /// Set if it has no sandbox, and its requests are to go to a stand-in all the same.
    pub proxy_authority: Option<Arc<Authority>>,
}

impl Launch {
    /// On stdio, with the default cap on memory.
    pub fn new(
        program: &OsString,
        arguments: &[OsString],
        environment: Environment,
        sandbox: Option<Sandbox>,
    ) -> Self {
        let command: Vec<_> = [program]
            .into_iter()
            .chain(arguments)
            .map(|word| &**word)
            .collect();
        let disk = Disk {
            hidden: sandbox.iter().flat_map(|it| it.hidden.clone()).collect(),
            checkout: sandbox.as_ref().and_then(|it| it.checkout.clone()),
        };
        Self {
            sources: Sources::new(&command, disk),
            program: program.clone(),
            arguments: arguments.to_vec(),
            environment,
            cache: sandbox
                .as_ref()
                .and_then(|_| Some(StartCache::new().ok()?.into())),
            sandbox,
            memory_cap: DEFAULT_MEMORY_CAP,
            endpoint: None,
            startup: Arc::default(),
            proxy_authority: None,
        }
    }

    pub fn has_services(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|it| it.has_services)
    }
}

/// How a fresh server comes about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// As its user would start it. Only this proves what shows from outside.
    Plain,
    /// With the probes, unless the user has ruled them out.
    Probed,
    /// Whichever of those two is at hand.
    Any,
    /// From a template or, if there is none, as `Any`.
    Fork,
    /// With probes that also record what it does, and where. That is slow, so it is only for finding a line.
    Traced,
    /// With probes that record only its requests, and how it reads their answers.
    Reading,
}

impl Start {
    /// What the probes are told to record.
    pub fn trace(self) -> Option<&'static str> {
        match self {
            Self::Traced => Some("all"),
            Self::Reading => Some("reads"),
            _ => None,
        }
    }
}

/// The server's command could not be run at all.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(
        "cannot run {program:?}: {cause}. Check the command after `--`, and that it is on PATH"
    )]
    Spawn { program: OsString, cause: io::Error },
    #[error(
        "port {0} is taken, so another server would be fuzzed. Stop that one, write {{port}} in --url \
         and in the command, or leave the command out to attach to it"
    )]
    PortTaken(u16),
    #[error("the restart command failed; correct --restart-command: {0}")]
    Restart(String),
}
