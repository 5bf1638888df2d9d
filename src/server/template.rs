//! A Python server that has done its imports, and forks copies of itself in place of fresh starts.
//!
//! The copies take turns in one sandbox, so there are no more once one has left behind what cannot be removed.

use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::unix::pipe;

use super::coverage::put_in_front;
use super::layer::LayerSnapshot;
use super::process::{self, Process};
use super::sandbox::send_descriptors;
use super::shared_folders::PROBES_INSIDE;
use super::{Launch, Start, StreamLink};
use crate::case::effects::{Write, WriteKind};

pub struct Template {
    process: Arc<Process>,
    orders: UnixStream,
    give_up_at: Instant,
    /// Its processes and files from when it said that it was ready.
    pristine: Option<(Vec<u32>, LayerSnapshot)>,
}

impl Template {
    /// Any server can be started so. One that is not ready within `patience` is not of the right kind.
    pub fn start(launch: &Launch, patience: Duration, is_probed: bool) -> io::Result<Self> {
        let (orders, theirs) = UnixStream::pair()?;
        let mut command = process::command_of(launch, None);
        command.stdin(OwnedFd::from(theirs));
        command.env(
            "SHAKEDOWN_TEMPLATE",
            if is_probed { "probed" } else { "plain" },
        );
        put_in_front(&mut command, "PYTHONPATH", PROBES_INSIDE, ":");
        let (mut process, output, _) = Process::run(command, launch, Start::Plain)?;
        if is_probed {
            process.attend_to_probes()?;
        }
        process.log_also(output);
        Ok(Self {
            process: process.into(),
            orders,
            give_up_at: Instant::now() + patience,
            pristine: None,
        })
    }

    /// Nothing if it is too soon to tell, unless it `waits` for that.
    pub fn is_ready(&mut self, waits: bool) -> Option<bool> {
        if self.pristine.is_none() {
            let left = self.give_up_at.saturating_duration_since(Instant::now());
            let blocks = waits && !left.is_zero();
            let _ = self.orders.set_read_timeout(Some(left).filter(|_| blocks));
            let _ = self.orders.set_nonblocking(!blocks);
            match self.orders.read_exact(&mut [0]) {
                Ok(()) => self.pristine = self.state(),
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock && !waits && !left.is_zero() =>
                {
                    return None;
                }
                Err(_) => {}
            }
        }
        Some(self.pristine.is_some())
    }

    fn state(&self) -> Option<(Vec<u32>, LayerSnapshot)> {
        let view = self.process.view.as_ref()?;
        let is_bytecode = |path: &Path| {
            path.ends_with("__pycache__") || view.cache.iter().any(|cache| cache.is_at(path))
        };
        Some((view.members(), LayerSnapshot::take(view, &is_bytecode)))
    }

    /// The files that copies have written. Nothing if one has left a process.
    fn writes(&self) -> Option<Vec<Write>> {
        let ((members, files), now) = (self.pristine.as_ref()?, self.state()?);
        (*members == now.0).then(|| files.writes_until(&now.1))
    }

    /// Removes the files that copies have made. Nothing if the sandbox is still not as it was.
    fn restore(&self) -> Option<()> {
        let (writes, view) = (self.writes()?, self.process.view.as_ref()?);
        // A folder comes before what is in it.
        for made in writes.iter().rev().filter(|it| it.kind == WriteKind::Made) {
            view.remove_file(&made.path);
        }
        (writes.is_empty() || self.writes()?.is_empty()).then_some(())
    }

    /// A server that has been sent nothing, unless an earlier copy has changed the sandbox for good.
    pub fn fork(&self) -> Option<StreamLink> {
        self.restore()?;
        let (their_input, input) = io::pipe().ok()?;
        let (output, their_output) = io::pipe().ok()?;
        let (errors, their_errors) = io::pipe().ok()?;
        let (verdict, their_verdict) = io::pipe().ok()?;
        let listen = |end: io::PipeReader| pipe::Receiver::from_owned_fd(end.into()).ok();
        let input = pipe::Sender::from_owned_fd(input.into()).ok()?;
        let process = Process::copy_of(&self.process, listen(verdict)?, listen(errors)?);
        let handed = [
            their_input.as_fd(),
            their_output.as_fd(),
            their_errors.as_fd(),
            their_verdict.as_fd(),
        ];
        send_descriptors(self.orders.as_fd(), &handed).then_some(())?;
        let streams = (Box::new(listen(output)?) as _, Box::new(input) as _);
        Some(StreamLink::new(streams, Some(process)))
    }
}
