//! One server process: its stderr, its memory, and its end.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::{Interval, MissedTickBehavior, interval, timeout};

use super::annex::{self, Annex, Place};
use super::coverage::Offer;
use super::http::PORT_PLACEHOLDER;
use super::sandbox::Door;
use super::{Launch, process_tree};
use crate::case::transcript::{Ending, Exit};

/// Long enough for the validation errors that follow a Python traceback.
const STDERR_KEPT: usize = 256 << 10;
const MEMORY_CHECK_PERIOD: Duration = Duration::from_millis(50);
const STDERR_GRACE: Duration = Duration::from_millis(200);
const STOP_GRACE: Duration = Duration::from_secs(2);

/// The end of a stream, and how long the whole was.
#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    total: u64,
}

/// A running server. Dropping it ends the server and everything that it started.
pub struct Process {
    /// Makes sockets inside the sandbox's network.
    pub door: Option<Arc<Door>>,
    /// Absent if its sandbox could not be built.
    pub annex: Option<Arc<Annex>>,
    child: Child,
    id: u32,
    is_sandboxed: bool,
    memory_cap: u64,
    memory_checks: Interval,
    stderr: Arc<Mutex<Tail>>,
    stderr_drain: JoinHandle<()>,
}

impl Process {
    /// `port` takes the place of `{port}` in the arguments and the variables.
    pub fn spawn(
        launch: &Launch,
        port: Option<u16>,
        is_probed: bool,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let filled = |word: OsString| match (word.to_str(), port) {
            (Some(text), Some(port)) => text.replace(PORT_PLACEHOLDER, &port.to_string()).into(),
            _ => word,
        };
        let variables = launch.environment.variables();
        let mut command = std::process::Command::new(&launch.program);
        command
            .args(launch.arguments.iter().cloned().map(filled))
            .env_clear()
            .envs(variables.map(|(name, value)| (name, filled(value))));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let door = match &launch.sandbox {
            Some(sandbox) => Some(Arc::new(sandbox.confine(&mut command)?)),
            None => {
                process_tree::set_apart(&mut command);
                None
            }
        };
        let folder = door.is_none().then(annex::folder_on_host).transpose()?;
        let offer = match is_probed {
            true => Offer::make(&mut command, folder.as_ref().map(|folder| folder.path())),
            false => Offer::default(),
        };
        let mut child = Command::from(command).kill_on_drop(true).spawn()?;
        let (Some(id), Some(stdin), Some(stdout), Some(errors)) = (
            child.id(),
            child.stdin.take(),
            child.stdout.take(),
            child.stderr.take(),
        ) else {
            return Err(io::Error::other("the new process has no pipes"));
        };
        let inside = launch.sandbox.as_ref().zip(door.clone());
        let place =
            inside.and_then(|(sandbox, door)| Some(Place::Sandbox(sandbox.interior(&door)?, door)));
        let annex = place.or(folder.map(Place::Host)).map(|place| Annex {
            place,
            offer,
            runtime: tokio::runtime::Handle::current(),
            id,
            is_probed,
        });
        let stderr = Arc::default();
        let mut memory_checks = interval(MEMORY_CHECK_PERIOD);
        memory_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let process = Self {
            door,
            annex: annex.map(Arc::new),
            child,
            id,
            is_sandboxed: launch.sandbox.is_some(),
            memory_cap: launch.memory_cap,
            memory_checks,
            stderr_drain: tokio::spawn(drain(errors, Arc::clone(&stderr))),
            stderr,
        };
        Ok((process, stdout, stdin))
    }

    /// Keeps `output` with stderr, for a server whose stdout is only a log.
    pub fn log_also(&self, output: impl AsyncRead + Send + Unpin + 'static) {
        tokio::spawn(drain(output, Arc::clone(&self.stderr)));
    }

    /// Waits until the server exits or outgrows its cap. Cancelling it loses nothing.
    pub async fn ended(&mut self) -> Ending {
        let status = loop {
            tokio::select! {
                biased;
                status = self.child.wait() => break status,
                _ = self.memory_checks.tick() => {
                    let resident = self.resident_bytes();
                    if resident > self.memory_cap {
                        self.signal_stop();
                        return Ending::OutOfMemory(resident);
                    }
                }
            }
        };
        if !self.stderr_drain.is_finished() {
            let _ = timeout(STDERR_GRACE, &mut self.stderr_drain).await;
        }
        status.map_or(Ending::WentMute, |status| Ending::Exited(exit_of(status)))
    }

    pub fn stderr_mark(&self) -> u64 {
        lock(&self.stderr).total
    }

    pub fn stderr_since(&self, mark: u64) -> String {
        let tail = lock(&self.stderr);
        let wanted = usize::try_from(tail.total - mark).unwrap_or(usize::MAX);
        let bytes: Vec<u8> = tail
            .bytes
            .range(tail.bytes.len().saturating_sub(wanted)..)
            .copied()
            .collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn resident_bytes(&self) -> u64 {
        // The sandbox's keeper and init are copies of us, not the server.
        let ours = if self.is_sandboxed { 2 } else { 0 };
        process_tree::members(self.id)
            .into_iter()
            .skip(ours)
            .map(process_tree::resident_bytes)
            .sum()
    }

    fn signal_stop(&mut self) {
        let is_running = self.child.id().is_some();
        if self.is_sandboxed && is_running {
            process_tree::terminate(self.id);
        } else if !self.is_sandboxed {
            process_tree::kill_all(self.id, is_running);
            let _ = self.child.start_kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stderr_drain.abort();
        self.signal_stop();
        // Wait, so that the next server never meets this one's locks and nothing outlives us.
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < STOP_GRACE {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

fn lock(tail: &Mutex<Tail>) -> MutexGuard<'_, Tail> {
    tail.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn drain(mut stream: impl AsyncRead + Unpin, tail: Arc<Mutex<Tail>>) {
    let mut chunk = vec![0; 64 << 10];
    while let Ok(count @ 1..) = stream.read(&mut chunk).await {
        let mut tail = lock(&tail);
        tail.total += count as u64;
        tail.bytes.extend(&chunk[..count]);
        let excess = tail.bytes.len().saturating_sub(STDERR_KEPT);
        tail.bytes.drain(..excess);
    }
}

pub fn exit_of(status: ExitStatus) -> Exit {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Exit::Signal(signal);
    }
    Exit::Status(status.code().unwrap_or(-1))
}
