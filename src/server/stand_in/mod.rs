//! The other end of every call that a sandboxed server makes. It forwards nothing.
//!
//! `names` gives each name an address on the sandbox's loopback. `connects` holds each `connect` back
//! until something listens on its port. `serve` speaks TLS and HTTP, and says what the `script` has.

mod connects;
mod names;
mod script;
mod serve;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::runtime::Builder;
use tokio::sync::oneshot;

use super::Startup;
use super::authority::Authority;
use super::sandbox::{HeldCalls, InitChannel, Sandbox, SandboxFiles};
use crate::case::answer::Answer;
use crate::case::upstream::UpstreamCall;
use script::Script;

/// For a connection to end, and for the server to notice.
const HANG_UP_WAIT: Duration = Duration::from_millis(1);
const MOST_WAITS: usize = 50;

/// The stand-in of one sandbox. It has a thread, since a spare server calls out while we do other things.
pub struct StandIn {
    script: SharedScript,
    _stop: oneshot::Sender<()>,
}

#[derive(Clone)]
struct SharedScript(Arc<Mutex<Script>>);

impl SharedScript {
    fn lock(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl StandIn {
    /// Starts to answer the held calls of a sandboxed server, with a stand-in if the sandbox is to have one.
    pub(super) fn supervise(
        sandbox: &Sandbox,
        files: &SandboxFiles,
        init_channel: &Arc<InitChannel>,
        startup: &Arc<Startup>,
    ) -> io::Result<Option<Self>> {
        let Ok(notices) = init_channel.next_unasked() else {
            return Ok(None);
        };
        let files = files.clone();
        let calls = HeldCalls { notices, files };
        match sandbox
            .authority
            .clone()
            .zip(init_channel.next_unasked().ok())
        {
            Some((authority, resolver)) => {
                Self::start(authority, init_channel.clone(), (resolver, calls), startup).map(Some)
            }
            None => calls.answer_in_background().map(|()| None),
        }
    }

    /// `resolver` is the sandbox's DNS socket, and `calls` tells of each `connect` there.
    fn start(
        authority: Arc<Authority>,
        init_channel: Arc<InitChannel>,
        (resolver, calls): (OwnedFd, HeldCalls),
        startup: &Arc<Startup>,
    ) -> io::Result<Self> {
        let script = SharedScript(Arc::new(Script::new(startup.clone()).into()));
        let (stop, stopped) = oneshot::channel();
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let hosts = Arc::new(names::Hosts::default());
        runtime.spawn(names::resolve(resolver, hosts.clone(), script.clone()));
        let doors = connects::Listeners::new(authority, init_channel, hosts, script.clone());
        runtime.spawn(doors.supervise(calls));
        std::thread::Builder::new()
            .name("stand-in".into())
            .spawn(move || drop(runtime.block_on(stopped)))?;
        Ok(Self {
            script,
            _stop: stop,
        })
    }

    /// From now on calls belong to this step, and get these answers.
    pub fn begin_step(&self, step: usize, handler: Option<&str>, answers: Vec<Answer>) {
        self.script.lock().begin(step, handler, answers);
        for _ in 0..MOST_WAITS {
            if !self.script.lock().end_kept_connections() {
                break;
            }
            std::thread::sleep(HANG_UP_WAIT);
        }
    }

    /// The calls of all steps since the last time.
    pub fn end_case(&self) -> Vec<UpstreamCall> {
        self.script.lock().end()
    }
}
