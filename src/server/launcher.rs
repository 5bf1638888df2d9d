//! Starts fresh servers, and keeps a warm spare so that a restart seldom has to wait.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::time::{Duration, Instant};

use super::forks::Forks;
use super::http::HttpLink;
use super::process::Process;
use super::shell::ShellCommand;
use super::{Launch, LaunchError, Link, Start, StreamLink, Target};

/// A server that has been sent nothing.
pub struct Started {
    pub link: Link,
    /// How long it has been running.
    pub age: Duration,
    pub is_fork: bool,
}

/// The source of fresh servers for one executor. Starting one must happen inside a runtime.
pub struct Launcher {
    target: Target,
    /// With no probes, and with them.
    spares: [VecDeque<(Link, Instant)>; 2],
    keeps_spares: bool,
    /// Whether `Any` last came to a server with probes.
    is_any_probed: bool,
    allows_probes: bool,
    needs_restart: bool,
    forks: Forks,
}

impl Launcher {
    /// Spares and templates run beside the server, so it must not be able to trip over them.
    pub fn new(target: Target, keeps_spares: bool, allows_probes: bool) -> Self {
        Self {
            target,
            spares: Default::default(),
            keeps_spares,
            is_any_probed: false,
            needs_restart: false,
            forks: Forks::new(allows_probes),
            allows_probes,
        }
    }

    pub fn keeps_spares(&self) -> bool {
        self.keeps_spares
    }

    pub fn can_fork(&mut self, start_time: Duration, waits: bool) -> bool {
        let Target::Command(launch) = &self.target else {
            return false;
        };
        self.keeps_spares
            && launch.endpoint.is_none()
            // A fork would find the services as the last one left them.
            && !launch.has_services()
            && self.forks.are_on_offer(launch, start_time, waits)
    }

    fn is_probed(&self, start: Start) -> bool {
        self.allows_probes
            && (start == Start::Probed || (start != Start::Plain && self.is_any_probed))
    }

    pub fn start(&mut self, start: Start) -> Result<Started, LaunchError> {
        if let Some(fork) = (start == Start::Fork).then(|| self.forks.take()).flatten() {
            let link = Link::Stream(fork.into());
            return Ok(Started {
                link,
                age: Duration::ZERO,
                is_fork: true,
            });
        }
        if let Target::Command(launch) = &self.target
            && start.trace().is_some()
            && self.allows_probes
        {
            return Ok(Started {
                link: spawn(launch, start)?,
                age: Duration::ZERO,
                is_fork: false,
            });
        }
        let is_probed = self.is_probed(start);
        self.is_any_probed = is_probed;
        let (link, age) = match self.spares[usize::from(is_probed)].pop_front() {
            Some((link, spawned)) => (link, spawned.elapsed()),
            None => (self.cold_start(is_probed)?, Duration::ZERO),
        };
        Ok(Started {
            link,
            age,
            is_fork: false,
        })
    }

    /// Starts spares until there are so many, if they are wanted.
    pub fn restock(&mut self, start: Start, count: usize) {
        let is_probed = self.is_probed(start);
        while self.keeps_spares && self.spares[usize::from(is_probed)].len() < count {
            let Ok(link) = self.cold_start(is_probed) else {
                return;
            };
            self.spares[usize::from(is_probed)].push_back((link, Instant::now()));
        }
    }

    pub fn drop_spares(&mut self) {
        self.spares = Default::default();
    }

    /// For when a server that came about by `start` would not open: starting it ahead is the likely cause.
    pub fn start_plainly(&mut self, start: Start) {
        self.forks.give_up();
        if start != Start::Fork {
            (self.spares, self.keeps_spares) = (Default::default(), false);
        }
    }

    /// Notes that the server is gone or stuck.
    pub fn note_failure(&mut self) {
        self.needs_restart = true;
    }

    fn cold_start(&mut self, is_probed: bool) -> Result<Link, LaunchError> {
        match &self.target {
            Target::InMemory(server) => match server.start() {
                Ok((streams, server_thread)) => Ok(Link::Stream(
                    StreamLink::new(streams, None)
                        .with_thread(server_thread)
                        .into(),
                )),
                Err(cause) => Err(LaunchError::Spawn {
                    program: "the server's thread".into(),
                    cause,
                }),
            },
            Target::Command(launch) if is_probed => spawn(launch, Start::Probed),
            Target::Command(launch) => spawn(launch, Start::Plain),
            Target::Attached(endpoint) => {
                let restart = endpoint
                    .restart
                    .as_ref()
                    .filter(|_| std::mem::take(&mut self.needs_restart));
                restart.map(run_restart).transpose()?;
                Ok(Link::Http(
                    HttpLink::attached(endpoint.clone(), restart.is_some()).into(),
                ))
            }
        }
    }
}

fn has_own_network(launch: &Launch) -> bool {
    launch
        .sandbox
        .as_ref()
        .is_some_and(|sandbox| sandbox.has_own_network)
}

fn spawn(launch: &Launch, start: Start) -> Result<Link, LaunchError> {
    let failed = |cause| LaunchError::Spawn {
        program: launch.program.clone(),
        cause,
    };
    let Some(endpoint) = &launch.endpoint else {
        let (process, output, input) = Process::spawn(launch, None, start).map_err(failed)?;
        return Ok(Link::Stream(
            StreamLink::new((Box::new(output), Box::new(input)), Some(process)).into(),
        ));
    };
    let mut port = endpoint.given_port();
    if endpoint.needs_port {
        let free =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        port = free.map_err(failed)?.port();
    } else if !has_own_network(launch) && is_taken(port) {
        return Err(LaunchError::PortTaken(port));
    }
    let (process, output, input) = Process::spawn(launch, Some(port), start).map_err(failed)?;
    process.log_also(output);
    Ok(Link::Http(
        HttpLink::launched(endpoint.clone(), port, process, Box::new(input)).into(),
    ))
}

fn is_taken(port: u16) -> bool {
    [
        IpAddr::from(Ipv4Addr::LOCALHOST),
        Ipv6Addr::LOCALHOST.into(),
    ]
    .into_iter()
    .any(|address| {
        TcpListener::bind((address, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
    })
}

fn run_restart(command: &ShellCommand) -> Result<(), LaunchError> {
    match command.run() {
        Ok(finished) if finished.has_succeeded() => Ok(()),
        Ok(finished) => Err(LaunchError::Restart(format!(
            "{}\n{}",
            finished.exit, finished.output
        ))),
        Err(cause) => Err(LaunchError::Restart(cause.to_string())),
    }
}
