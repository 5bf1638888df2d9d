//! The other end of every call that a launched server makes. It forwards nothing.
//!
//! In the sandbox, `names` gives each name an address on its loopback, and `connects` holds each `connect` back
//! until something listens on its port. With no sandbox, `variables` makes the stand-in the server's proxy.
//! `serve` speaks TLS and HTTP, and says what the `script` has.

#[cfg(target_os = "linux")]
mod connects;
#[cfg(target_os = "linux")]
mod names;
mod script;
mod serve;
mod variables;

use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use super::authority::Authority;
#[cfg(target_os = "linux")]
use super::sandbox::{HeldCalls, InitChannel, Sandbox, SandboxFiles};
use super::{Launch, Startup};
use crate::case::answer::Answer;
use crate::case::upstream::UpstreamCall;
use script::Script;
use serve::Service;

/// For a connection to end, and for the server to notice.
const HANG_UP_WAIT: Duration = Duration::from_millis(1);
const MOST_WAITS: usize = 50;

/// The stand-in of one process. It has a thread, since a spare server calls out while we do other things.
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
    /// Sets the variables of `command`, and starts a proxy if it is to have one. `folder` is that of its probes.
    pub(super) fn prepare(
        launch: &Launch,
        command: &mut Command,
        folder: &str,
    ) -> io::Result<Option<Self>> {
        if launch.sandbox.as_ref().is_some_and(|it| it.has_stand_in) {
            variables::add_trust(command, folder);
            variables::replace_proxies(command);
        }
        let Some(authority) = &launch.proxy_authority else {
            return Ok(None);
        };
        for (name, content) in &authority.files {
            fs::write(format!("{folder}/{name}"), content)?;
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        variables::add_trust(command, folder);
        variables::add_proxy(command, listener.local_addr()?.port());
        let proxy = Self::start(&launch.startup, |runtime, script| {
            let service = Service::of_proxy(authority.clone(), script.clone());
            runtime.spawn(async {
                service.accept_all(listener.try_into()?).await;
                io::Result::Ok(())
            });
        });
        proxy.map(Some)
    }

    /// Starts to answer the held calls of a sandboxed server, with a stand-in if the sandbox is to have one.
    #[cfg(target_os = "linux")]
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
            // `resolver` is the sandbox's DNS socket, and `calls` tells of each `connect` there.
            Some((authority, resolver)) => Self::start(startup, |runtime, script| {
                let (hosts, channel) = (Arc::new(names::Hosts::default()), init_channel.clone());
                runtime.spawn(names::resolve(resolver, hosts.clone(), script.clone()));
                let listeners = connects::Listeners::new(
                    authority,
                    channel,
                    hosts,
                    script.clone(),
                    startup.clone(),
                );
                runtime.spawn(listeners.supervise(calls));
            })
            .map(Some),
            None => calls.answer_in_background().map(|()| None),
        }
    }

    fn start(
        startup: &Arc<Startup>,
        spawn_tasks: impl FnOnce(&Runtime, &SharedScript),
    ) -> io::Result<Self> {
        let script = SharedScript(Arc::new(Script::new(startup.clone()).into()));
        let (stop, stopped) = oneshot::channel();
        let runtime = Builder::new_current_thread().enable_all().build()?;
        spawn_tasks(&runtime, &script);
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
