//! Reads the log in which a probe tells of exceptions and sinks. The server can write to it too.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;

use super::view::{self, ProcessView};
use crate::case::events::{ProbeEvents, RawClause, RawException, SinkCall, Stack};
use crate::source::RawFrame;

const LONGEST_READ: u64 = 4 << 20;
const LONGEST_LINE: usize = 64 << 10;
/// A log is emptied once so much of it has been read.
const LONGEST_LOG: u64 = 1 << 20;
/// For one case. Most exceptions are raised on purpose, so there is room for many.
const MOST_EXCEPTIONS: usize = 2048;
const MOST_SINKS: usize = 32;
/// A probe sends its stacks anew after every 1,024 events, so one that is forgotten here comes back.
const MOST_STACKS: usize = 4096;
const MOST_FRAMES: usize = 64;

/// The forks of a template share its log.
pub struct EventLog {
    view: Arc<ProcessView>,
    state: Mutex<LogState>,
}

#[derive(Default)]
struct LogState {
    file: Option<File>,
    position: u64,
    is_watching: bool,
    is_blind: bool,
    stacks: HashMap<String, Stack>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum LogLine {
    Watching {},
    /// Some of the server's own code is beyond the probe.
    Blind {},
    Stack {
        id: String,
        frames: Vec<RawFrame>,
    },
    Exception(RawException),
    /// One more clause has taken an exception.
    Taken {
        serial: String,
        clause: RawClause,
    },
    /// An exception that seemed to have left the watched code is back in it.
    Retraction {
        serial: String,
    },
    Sink(SinkCall),
}

impl EventLog {
    pub(super) fn new(view: Arc<ProcessView>) -> Self {
        let state = Mutex::default();
        Self { view, state }
    }

    /// For a server that is up. What it met while it started is no input's doing.
    pub fn skip_start(&self) {
        self.view.seal_probes();
        self.read_lines(true);
        self.state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .is_blind |= self.view.is_beyond_probes();
    }

    /// What happened since the last reading, and whether the probe sees all exceptions.
    pub fn read(&self) -> (ProbeEvents, bool) {
        let (lines, is_watched) = self.read_lines(false);
        let mut events = events_of(lines);
        events.exceptions.retain(|_| is_watched);
        (events, is_watched)
    }

    /// A server with no such probe has no log, so that is looked for only if it `may_open`.
    fn read_lines(&self, may_open: bool) -> (Vec<LogLine>, bool) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if may_open && state.file.is_none() {
            let path = self.view.probe_folder().join("events");
            state.file = view::open_regular_with(File::options().read(true).write(true), &path);
        }
        let mut lines = parse(&state.take_new().unwrap_or_default());
        lines.iter_mut().for_each(|line| state.take_in(line));
        (lines, state.is_watching && !state.is_blind)
    }
}

impl LogState {
    /// Notes what later lines rest on, and gives this one the frames that it refers to.
    fn take_in(&mut self, line: &mut LogLine) {
        let fill = |stack: &mut Stack| {
            if let Some(known) = self.stacks.get(&stack.id) {
                stack.clone_from(known);
            }
        };
        match line {
            LogLine::Exception(seen) => [&mut seen.stack, &mut seen.callers]
                .into_iter()
                .for_each(fill),
            LogLine::Sink(call) => fill(&mut call.stack),
            LogLine::Stack { id, frames } => {
                if self.stacks.len() >= MOST_STACKS {
                    self.stacks.clear();
                }
                let stack = Stack::new(id.clone(), frames.drain(..).take(MOST_FRAMES).collect());
                self.stacks.insert(id.clone(), stack);
            }
            LogLine::Watching {} => self.is_watching = true,
            LogLine::Blind {} => self.is_blind = true,
            LogLine::Taken { .. } | LogLine::Retraction { .. } => {}
        }
    }

    /// A line is appended in one write, so none is half there.
    fn take_new(&mut self) -> Option<Vec<u8>> {
        let (mut file, mut bytes) = (self.file.as_ref()?, Vec::new());
        self.position += file.take(LONGEST_READ).read_to_end(&mut bytes).ok()? as u64;
        if self.position > LONGEST_LOG {
            file.set_len(0).ok()?;
            self.position = file.seek(SeekFrom::Start(0)).ok()?;
        }
        Some(bytes)
    }
}

fn parse(bytes: &[u8]) -> Vec<LogLine> {
    let lines = bytes.split(|byte| *byte == b'\n');
    lines
        .filter(|line| (1..=LONGEST_LINE).contains(&line.len()))
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

fn events_of(lines: Vec<LogLine>) -> ProbeEvents {
    let (mut events, mut retracted) = (ProbeEvents::default(), HashSet::new());
    let (mut later_clauses, mut known) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    // From the end, since what became of an exception follows it.
    for line in lines.into_iter().rev() {
        match line {
            LogLine::Retraction { serial } => _ = retracted.insert(serial),
            LogLine::Taken { serial, clause } => {
                later_clauses.entry(serial).or_default().push(clause)
            }
            LogLine::Exception(mut seen) if events.exceptions.len() < MOST_EXCEPTIONS => {
                let later = later_clauses.remove(&seen.serial).unwrap_or_default();
                seen.clauses.extend(later.into_iter().rev());
                if !retracted.contains(&seen.serial) && known.insert(known.hasher().hash_one(&seen))
                {
                    events.exceptions.push(seen);
                }
            }
            LogLine::Sink(call) if events.sinks.len() < MOST_SINKS => events.sinks.push(call),
            _ => {}
        }
    }
    events
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn exception(serial: usize, line: usize) -> [Value; 2] {
        let (serial, id) = (serial.to_string(), line.to_string());
        [
            json!({"stack": {"id": id, "frames": [{"file": "a.py", "line": line}]}}),
            json!({"exception": {"serial": serial, "stack": id}}),
        ]
    }

    /// The line of each exception, and how many clauses took it.
    fn met(log: impl IntoIterator<Item = Value>) -> Vec<(usize, usize)> {
        let log: String = log.into_iter().map(|line| format!("{line}\n[\n")).collect();
        let (mut state, mut lines) = (LogState::default(), parse(log.as_bytes()));
        lines.iter_mut().for_each(|line| state.take_in(line));
        let exceptions = events_of(lines).exceptions.into_iter();
        exceptions
            .map(|one| (one.stack.raw()[0].line, one.clauses.len()))
            .collect()
    }

    #[test]
    fn repeats_retractions_and_junk_are_left_out() {
        let told = [
            exception(0, 5),
            exception(1, 5),
            exception(2, 9),
            exception(3, 7),
        ]
        .concat();
        let later = [
            json!({}),
            json!({"retraction": {"serial": "2"}}),
            json!({"taken": {"serial": "3", "clause": 1}}),
        ];
        assert_eq!(met(told.into_iter().chain(later)), [(7, 1), (5, 0)]);
    }

    #[test]
    fn a_flood_is_cut_short() {
        let log = (0..MOST_STACKS * 2).flat_map(|line| exception(line, line));
        assert_eq!(met(log).len(), MOST_EXCEPTIONS);
    }
}
