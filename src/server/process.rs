//! One server process: its stderr, its memory, and its end.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::{Interval, MissedTickBehavior, interval, timeout};

use super::coverage::{ProbeOffer, offer_scripts};
use super::event_log::EventLog;
use super::exit::exit_of;
use super::http::PORT_PLACEHOLDER;
use super::process_tree::{self, TreeMarker};
use super::sandbox::InitChannel;
use super::stand_in::StandIn;
use super::view::{self, FolderLocation, ProcessView};
use super::{Launch, Start};
use crate::case::transcript::{Ending, Exit};
use crate::source::Edition;

/// Long enough for the validation errors that follow a Python traceback.
const STDERR_KEPT: usize = 256 << 10;
const MEMORY_CHECK_PERIOD: Duration = Duration::from_millis(50);
const STDERR_GRACE: Duration = Duration::from_millis(500);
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
    pub init_channel: Option<Arc<InitChannel>>,
    /// Absent if its sandbox could not be built.
    pub view: Option<Arc<ProcessView>>,
    /// Present if it was offered the probes.
    pub events: Option<Arc<EventLog>>,
    pub stand_in: Option<Arc<StandIn>>,
    handle: ProcessHandle,
    /// A copy's exit code can be read only once.
    exit: Option<Exit>,
    /// Of our child, which everything else descends from.
    id: u32,
    /// Its processes when it first answered.
    first_members: OnceLock<Vec<u32>>,
    memory_cap: u64,
    memory_checks: Interval,
    stderr: Arc<Mutex<Tail>>,
    stderr_drain: JoinHandle<()>,
}

/// How we learn of a server's end, and bring it about.
enum ProcessHandle {
    Sandboxed(Child),
    /// With the variable that all its descendants inherit.
    Bare(Child, TreeMarker),
    /// Forked from a template, which sends its exit code.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Copy {
        verdict: Box<dyn AsyncRead + Send + Sync + Unpin>,
        /// The processes that were there before it.
        earlier_members: Vec<u32>,
        /// Kept, so that `id` cannot pass to another process.
        _template: Arc<Process>,
    },
}

impl ProcessHandle {
    /// Cancelling it loses nothing.
    async fn exit(&mut self) -> Option<Exit> {
        match self {
            Self::Sandboxed(child) | Self::Bare(child, _) => child.wait().await.ok().map(exit_of),
            Self::Copy { verdict, .. } => {
                let mut code = [0; size_of::<i32>()];
                verdict.read_exact(&mut code).await.ok()?;
                Some(match i32::from_ne_bytes(code) {
                    status @ 0.. => Exit::Status(status),
                    signal => Exit::Signal(signal.saturating_neg()),
                })
            }
        }
    }
}

/// With three pipes. `port` takes the place of `{port}` in the arguments and the variables.
pub fn command_of(launch: &Launch, port: Option<u16>) -> std::process::Command {
    let filled = |word: OsString| match (word.to_str(), port) {
        (Some(text), Some(port)) => text.replace(PORT_PLACEHOLDER, &port.to_string()).into(),
        _ => word,
    };
    let variables = launch.environment.variables(launch.sandbox.as_ref());
    let mut command = std::process::Command::new(&launch.program);
    if launch.has_services() {
        // We no longer listen by the time that the services are up, so a shell has to tell of a missing program.
        command = std::process::Command::new("/bin/sh");
        command
            .args(["-c", r#"exec "$0" "$@""#])
            .arg(&launch.program);
    }
    command
        .args(launch.arguments.iter().cloned().map(filled))
        .env_clear()
        .envs(variables.map(|(name, value)| (name, filled(value))));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

impl Process {
    pub fn spawn(
        launch: &Launch,
        port: Option<u16>,
        start: Start,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let mut command = command_of(launch, port);
        command.envs(start.trace().map(|depth| ("SHAKEDOWN_TRACE", depth)));
        let (process, output, input) = Self::run(command, launch, start)?;
        Ok((process, output, input.ok_or_else(no_pipes)?))
    }

    pub(super) fn run(
        mut command: std::process::Command,
        launch: &Launch,
        start: Start,
    ) -> io::Result<(Self, ChildStdout, Option<ChildStdin>)> {
        let edition = match start {
            Start::Plain => Edition::Plain,
            Start::Traced | Start::Reading => Edition::Traced,
            _ => Edition::Probed,
        };
        let is_probed = edition != Edition::Plain;
        let (init_channel, mark) = match &launch.sandbox {
            Some(sandbox) => (Some(Arc::new(sandbox.confine(&mut command)?)), None),
            None => {
                process_tree::set_apart(&mut command);
                (None, Some(TreeMarker::put_on(&mut command)))
            }
        };
        let folder = init_channel
            .is_none()
            .then(view::folder_on_host)
            .transpose()?;
        let probes = view::probes_as_seen(folder.as_ref());
        let proxy = StandIn::prepare(launch, &mut command, &probes)?;
        if proxy.is_some() {
            // Never withdrawn, so that the server's children stay off the network too.
            offer_scripts(&mut command, &probes);
            if !is_probed {
                std::fs::write(format!("{probes}/seal"), "{}")?;
            }
        }
        (launch.cache.iter()).for_each(|cache| cache.offer(&mut command, is_probed));
        let offer = match is_probed {
            true => ProbeOffer::make(&mut command, &probes, init_channel.is_some()),
            false => ProbeOffer::default(),
        };
        let mut child = Command::from(command).kill_on_drop(true).spawn()?;
        let (Some(id), stdin, Some(stdout), Some(errors)) = (
            child.id(),
            child.stdin.take(),
            child.stdout.take(),
            child.stderr.take(),
        ) else {
            return Err(no_pipes());
        };
        let inside = launch.sandbox.as_ref().zip(init_channel.clone());
        let place = inside.and_then(|(sandbox, init_channel)| {
            Some(FolderLocation::Sandbox(
                sandbox.sandbox_files(&init_channel)?,
                init_channel,
            ))
        });
        let view = place
            .or(folder.map(FolderLocation::Host))
            .map(|place| ProcessView {
                answerer: OnceLock::new(),
                sources: launch.sources.clone(),
                cache: launch.cache.clone(),
                place,
                offer,
                runtime: tokio::runtime::Handle::current(),
                id,
                is_probed,
                edition,
            });
        let handle = match mark {
            Some(mark) => ProcessHandle::Bare(child, mark),
            None => ProcessHandle::Sandboxed(child),
        };
        let mut process = Self::watching(handle, id, launch.memory_cap, errors);
        (process.init_channel, process.view) = (init_channel, view.map(Arc::new));
        process.stand_in = proxy.map(Arc::new);
        #[cfg(target_os = "linux")]
        let files = process.view.as_ref().and_then(|view| view.sandbox_files());
        #[cfg(target_os = "linux")]
        if let (Some(sandbox), Some(files), Some(channel)) =
            (&launch.sandbox, files, &process.init_channel)
        {
            process.stand_in =
                StandIn::supervise(sandbox, files, channel, &launch.startup)?.map(Arc::new);
        }
        if is_probed {
            process.attend_to_probes()?;
        }
        Ok((process, stdout, stdin))
    }

    /// For the copy that `template` is about to fork.
    #[cfg(target_os = "linux")]
    pub(super) fn copy_of(
        template: &Arc<Self>,
        verdict: impl AsyncRead + Send + Sync + Unpin + 'static,
        errors: impl AsyncRead + Send + Unpin + 'static,
    ) -> Self {
        let handle = ProcessHandle::Copy {
            verdict: Box::new(verdict),
            earlier_members: process_tree::members(template.id),
            _template: template.clone(),
        };
        let mut copy = Self::watching(handle, template.id, template.memory_cap, errors);
        (copy.events, copy.stand_in) = (template.events.clone(), template.stand_in.clone());
        copy
    }

    pub(super) fn attend_to_probes(&mut self) -> io::Result<()> {
        self.events = self.view.clone().map(|view| EventLog::new(view).into());
        self.view.iter().try_for_each(|view| view.answer_probes())
    }

    fn watching(
        handle: ProcessHandle,
        id: u32,
        memory_cap: u64,
        errors: impl AsyncRead + Send + Unpin + 'static,
    ) -> Self {
        let stderr = Arc::default();
        let mut memory_checks = interval(MEMORY_CHECK_PERIOD);
        memory_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            init_channel: None,
            view: None,
            events: None,
            stand_in: None,
            handle,
            exit: None,
            id,
            first_members: OnceLock::new(),
            memory_cap,
            memory_checks,
            stderr_drain: tokio::spawn(drain(errors, Arc::clone(&stderr))),
            stderr,
        }
    }

    /// Keeps `output` with stderr, for a server whose stdout is only a log.
    pub fn log_also(&self, output: impl AsyncRead + Send + Unpin + 'static) {
        tokio::spawn(drain(output, Arc::clone(&self.stderr)));
    }

    /// Waits until the server exits or outgrows its cap. Cancelling it loses nothing.
    pub async fn ended(&mut self) -> Ending {
        while self.exit.is_none() {
            tokio::select! {
                biased;
                exit = self.handle.exit() => {
                    self.exit = exit;
                    break;
                }
                _ = self.memory_checks.tick() => {
                    let resident = self.resident_bytes();
                    if resident > self.memory_cap {
                        self.signal_stop();
                        return Ending::OutOfMemory(resident);
                    }
                }
            }
        }
        if !self.stderr_drain.is_finished() {
            let _ = timeout(STDERR_GRACE, &mut self.stderr_drain).await;
        }
        self.exit.map_or(Ending::WentMute, Ending::Exited)
    }

    /// Any process that it has from now on is a child, and not the server or its wrapper.
    pub fn note_up(&self) {
        self.first_members.get_or_init(|| self.members());
        self.view.iter().for_each(|view| view.fill_cache(true));
    }

    /// The program of a child that is reading the server's stdin.
    pub fn stdin_reader(&self) -> Option<String> {
        super::stdin_readers::find(self.first_members.get()?, &self.members())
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
        let members = self.members().into_iter();
        members.map(process_tree::resident_bytes).sum()
    }

    /// The server's own processes.
    fn members(&self) -> Vec<u32> {
        match &self.handle {
            ProcessHandle::Bare(..) => process_tree::members(self.id),
            ProcessHandle::Sandboxed(_) => {
                self.view.iter().flat_map(|view| view.members()).collect()
            }
            ProcessHandle::Copy {
                earlier_members, ..
            } => {
                let all = process_tree::members(self.id).into_iter();
                all.filter(|member| !earlier_members.contains(member))
                    .collect()
            }
        }
    }

    fn signal_stop(&mut self) {
        match &mut self.handle {
            ProcessHandle::Sandboxed(child) => {
                child.id().into_iter().for_each(process_tree::terminate)
            }
            ProcessHandle::Bare(child, mark) => {
                process_tree::kill_all(self.id, child.id().is_some());
                let _ = child.start_kill();
                process_tree::kill(mark.bearers());
            }
            ProcessHandle::Copy { .. } => process_tree::kill(self.members()),
        }
    }

    fn is_gone(&mut self) -> bool {
        match &mut self.handle {
            ProcessHandle::Sandboxed(child) | ProcessHandle::Bare(child, _) => {
                !matches!(child.try_wait(), Ok(None))
            }
            ProcessHandle::Copy { .. } => self.members().is_empty(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stderr_drain.abort();
        self.signal_stop();
        // Wait, so that the next server never meets this one's locks and nothing outlives us.
        let start = Instant::now();
        while !self.is_gone() && start.elapsed() < STOP_GRACE {
            std::thread::sleep(Duration::from_micros(200));
        }
        // Node writes its cache as it exits.
        let ended = self.view.iter().filter(|_| self.exit.is_some());
        ended.for_each(|view| view.fill_cache(false));
    }
}

fn no_pipes() -> io::Error {
    io::Error::other("the new process has no pipes")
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::future::ready;
    use std::io::Cursor;

    use super::*;

    #[test]
    fn a_copy_keeps_its_exit_code_when_the_wait_for_its_stderr_is_cancelled() {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build().unwrap().block_on(async {
            let child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
            let id = child.id().unwrap();
            let handle = ProcessHandle::Sandboxed(child);
            let template = Process::watching(handle, id, u64::MAX, tokio::io::empty());
            let (errors, still_open) = tokio::io::duplex(1);
            let verdict = Cursor::new(0_i32.to_ne_bytes());
            let mut copy = Process::copy_of(&template.into(), verdict, errors);
            tokio::select! {
                biased;
                _ = copy.ended() => panic!("it did not wait for stderr"),
                () = ready(()) => drop(still_open),
            }
            assert_eq!(copy.ended().await, Ending::Exited(Exit::Status(0)));
        });
    }
}
