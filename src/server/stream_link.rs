//! The stdio transport: lines over a pair of byte streams.
//!
//! Sending only queues bytes. They are written while the session waits for the next event, so a
//! server that never reads runs into the same deadline as one that never answers.

use std::future::pending;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::Instant;

use super::Streams;
use super::event::{LinkEvent, ended, until};
use super::in_memory::ServerThread;
use super::lines::{LineReader, MAX_LINE};
use super::process::Process;
use crate::case::transcript::{Ending, Exit};

/// How long output may trail the exit, and the exit trail the end of output.
const OUTPUT_GRACE: Duration = Duration::from_millis(100);
const EXIT_GRACE: Duration = Duration::from_secs(3);

/// A connection to one server.
pub struct StreamLink {
    reader: Option<Box<dyn AsyncRead + Unpin>>,
    writer: Option<Box<dyn AsyncWrite + Unpin>>,
    process: Option<Process>,
    server_thread: Option<ServerThread>,
    lines: LineReader,
    chunk: Box<[u8]>,
    outbox: Vec<u8>,
    written: usize,
    needs_flush: bool,
    closing: bool,
    ending: Option<Ending>,
    give_up_at: Option<Instant>,
}

impl StreamLink {
    pub(super) fn new((reader, writer): Streams, process: Option<Process>) -> Self {
        Self {
            reader: Some(reader),
            writer: Some(writer),
            process,
            server_thread: None,
            lines: LineReader::new(MAX_LINE),
            chunk: vec![0; 64 << 10].into(),
            outbox: Vec::new(),
            written: 0,
            needs_flush: false,
            closing: false,
            ending: None,
            give_up_at: None,
        }
    }

    pub(super) fn with_thread(self, server_thread: Option<ServerThread>) -> Self {
        Self {
            server_thread,
            ..self
        }
    }

    pub fn process(&self) -> Option<&Process> {
        self.process.as_ref()
    }

    pub fn send(&mut self, bytes: Vec<u8>) {
        if let Some(server_thread) = self.server_thread.as_mut().filter(|_| !bytes.is_empty()) {
            server_thread.note_progress();
        }
        if self.outbox.is_empty() && bytes.len() > self.outbox.capacity() {
            self.outbox = bytes;
        } else {
            self.outbox.extend(bytes);
        }
    }

    /// Ends the server's input once everything queued is written.
    pub fn close_input(&mut self) {
        self.closing = true;
    }

    /// How many queued bytes the server has not made room for.
    pub fn unwritten(&self) -> usize {
        self.outbox.len() - self.written
    }

    pub fn has_line(&self) -> bool {
        self.lines.has_line()
    }

    /// How many bytes of stderr there have been.
    pub fn stderr_mark(&self) -> u64 {
        if let Some(server_thread) = &self.server_thread {
            return server_thread.panics.count();
        }
        self.process.as_ref().map_or(0, Process::stderr_mark)
    }

    pub fn stderr_since(&self, mark: u64) -> String {
        if let Some(server_thread) = &self.server_thread {
            return server_thread.panics.since(mark);
        }
        self.process
            .as_ref()
            .map(|process| process.stderr_since(mark))
            .unwrap_or_default()
    }

    /// Writes what is queued, and waits for the server. Cancelling it loses nothing.
    pub async fn next(&mut self) -> LinkEvent {
        loop {
            if let Some(line) = self.lines.pop() {
                return LinkEvent::Line(line);
            }
            if self.reader.is_none() && (self.ending.is_some() || self.process.is_none()) {
                // With no process, the end of output is all that there is of an exit.
                let without_status = match self.closing {
                    true => Ending::Exited(Exit::Status(0)),
                    false => Ending::WentMute,
                };
                return LinkEvent::Ended(self.ending.clone().unwrap_or(without_status));
            }
            let has_output = self.unwritten() > 0 || self.needs_flush || self.closing;
            let unwritten = &self.outbox[self.written..];
            tokio::select! {
                biased;
                wrote = write(&mut self.writer, unwritten, self.needs_flush), if has_output => {
                    self.note_write(wrote);
                }
                ending = ended(&mut self.process), if self.ending.is_none() => {
                    self.ending = Some(ending);
                    self.give_up_at = Some(Instant::now() + OUTPUT_GRACE);
                }
                () = until(self.give_up_at) => {
                    self.ending.get_or_insert(Ending::WentMute);
                    self.end_output();
                }
                count = read(&mut self.reader, &mut self.chunk) => match count {
                    0 => self.end_output(),
                    _ => self.lines.push(&self.chunk[..count]),
                },
                () = crashed(&self.server_thread), if !self.closing => self.end_output(),
            }
        }
    }

    fn note_write(&mut self, wrote: Wrote) {
        match wrote {
            Wrote::Bytes(count) => {
                self.written += count;
                self.needs_flush = true;
                if self.unwritten() == 0 {
                    self.outbox.clear();
                    self.outbox.shrink_to(64 << 10);
                    self.written = 0;
                }
            }
            Wrote::Flushed => self.needs_flush = false,
            Wrote::Shut => self.writer = None,
        }
    }

    fn end_output(&mut self) {
        self.reader = None;
        self.lines.finish();
        // A server that was told to go may close its output first. The session times that exit.
        self.give_up_at = (!self.closing).then(|| Instant::now() + EXIT_GRACE);
    }
}

enum Wrote {
    Bytes(usize),
    Flushed,
    Shut,
}

async fn write(
    writer: &mut Option<Box<dyn AsyncWrite + Unpin>>,
    bytes: &[u8],
    flush: bool,
) -> Wrote {
    let Some(writer) = writer else {
        return pending().await;
    };
    if !bytes.is_empty() {
        writer
            .write(bytes)
            .await
            .ok()
            .filter(|count| *count > 0)
            .map_or(Wrote::Shut, Wrote::Bytes)
    } else if flush {
        writer
            .flush()
            .await
            .map_or(Wrote::Shut, |()| Wrote::Flushed)
    } else {
        let _ = writer.shutdown().await;
        Wrote::Shut
    }
}

async fn read(reader: &mut Option<Box<dyn AsyncRead + Unpin>>, chunk: &mut [u8]) -> usize {
    match reader {
        Some(reader) => reader.read(chunk).await.unwrap_or(0),
        None => pending().await,
    }
}

async fn crashed(server_thread: &Option<ServerThread>) {
    match server_thread {
        Some(server_thread) => server_thread.crashed().await,
        None => pending().await,
    }
}
