//! Starts fresh servers, and keeps a warm spare so that a restart seldom has to wait.

use super::process::Process;
use super::{LaunchError, StreamLink, Target};

/// The source of fresh servers for one session driver.
pub struct Launcher {
    target: Target,
    spare: Option<StreamLink>,
    keeps_spare: bool,
}

impl Launcher {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            spare: None,
            keeps_spare: false,
        }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Only sandboxed servers get a spare: two bare ones could fight over a lock file or a port.
    pub fn keep_spare(&mut self, wanted: bool) {
        self.keeps_spare = wanted && self.target.is_sandboxed();
        self.spare = self.spare.take().filter(|_| self.keeps_spare);
    }

    /// A server that has been sent nothing. Must be called inside a runtime.
    pub fn start(&mut self) -> Result<StreamLink, LaunchError> {
        let link = self.spare.take().map_or_else(|| self.cold_start(), Ok)?;
        if self.keeps_spare {
            self.spare = self.cold_start().ok();
        }
        Ok(link)
    }

    fn cold_start(&self) -> Result<StreamLink, LaunchError> {
        match &self.target {
            Target::InMemory(server) => match server.start() {
                Ok((streams, guest)) => Ok(StreamLink::new(streams, None).hosting(guest)),
                Err(cause) => Err(LaunchError {
                    program: "the server's thread".into(),
                    cause,
                }),
            },
            Target::Command(launch) => match Process::spawn(launch) {
                Ok((process, streams)) => Ok(StreamLink::new(streams, Some(process))),
                Err(cause) => Err(LaunchError {
                    program: launch.program.clone(),
                    cause,
                }),
            },
        }
    }
}
