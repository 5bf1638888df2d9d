//! Gathers what all the probes of one server tell.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use serde_json::Value;

#[cfg(target_os = "linux")]
use super::afl::AflMap;
#[cfg(unix)]
use super::node::NodeChannel;
use super::python;
use super::record::{self, PlaceFlag, ProbeRecord};
use crate::server::view::{self, ProcessView};

/// The server can write to the log too, so only so much is read: at once, and of one process.
const LONGEST_READ: u64 = 4 << 20;
const LONGEST_LOG: u64 = 64 << 20;
const MOST_RECORDS: usize = 200_000;

/// Reads what the probes of one process tell. Each place is told once, unless it is taken back.
pub struct ProbeReader {
    pub view: Arc<ProcessView>,
    log: Option<std::io::Take<File>>,
    unfinished: Vec<u8>,
    /// The Python places of the last reading.
    latest_flags: Vec<PlaceFlag>,
    #[cfg(unix)]
    nodes: Vec<NodeChannel>,
    #[cfg(target_os = "linux")]
    map: Option<AflMap>,
}

impl ProbeReader {
    /// For a server that is up.
    pub fn attach(view: Arc<ProcessView>) -> Self {
        let folder = view.probe_folder();
        view.seal_probes();
        let _ = File::create_new(folder.join("log"));
        let log = view::open_regular(&folder.join("log")).filter(|_| !view.is_beyond_probes());
        Self {
            log: log.map(|log| log.take(LONGEST_LOG)),
            unfinished: Vec::new(),
            latest_flags: Vec::new(),
            #[cfg(unix)]
            nodes: NodeChannel::all_in(&folder),
            #[cfg(target_os = "linux")]
            map: AflMap::find(&view.members()),
            view,
        }
    }

    /// Whether a reading costs about as much as a case, and so should cover many.
    pub fn is_costly(&self) -> bool {
        let mut is_costly = false;
        #[cfg(unix)]
        (is_costly |= !self.nodes.is_empty());
        #[cfg(target_os = "linux")]
        (is_costly |= self.map.is_some());
        is_costly
    }

    /// What was reached since the last reading.
    pub fn read(&mut self) -> Vec<ProbeRecord> {
        #[cfg(unix)]
        self.nodes.retain_mut(NodeChannel::ask_for_reading);
        if let Some(log) = &mut self.log {
            let _ = log.take(LONGEST_READ).read_to_end(&mut self.unfinished);
        }
        let whole = memchr::memrchr(b'\n', &self.unfinished).map_or(0, |end| end + 1);
        let lines = self.unfinished[..whole].split(|byte| *byte == b'\n');
        let mut records = Vec::new();
        self.latest_flags.clear();
        for line in lines {
            // A short line can stand for a whole script.
            let has_room = records.len() < MOST_RECORDS;
            if let Some(numbered) = has_room
                .then(|| record::parse_numbered(line, &self.view.sources))
                .flatten()
            {
                records.extend(numbered);
            } else if let Some((record, flag)) = record::parse(line) {
                records.push(record);
                self.latest_flags.extend(flag);
            }
        }
        self.unfinished.drain(..whole);
        #[cfg(target_os = "linux")]
        if let Some(map) = &mut self.map {
            map.read(&mut records);
        }
        records
    }

    /// The constants of a native program. Other probes tell theirs with each file.
    pub fn words_of_program(&self) -> Vec<Value> {
        #[cfg(target_os = "linux")]
        if let Some(map) = &self.map {
            return map.words();
        }
        Vec::new()
    }

    /// Has the places of the last reading told again when they are next reached.
    pub fn take_back(&mut self) {
        let flags = std::mem::take(&mut self.latest_flags);
        python::clear_flags(&self.view.probe_folder(), flags);
        #[cfg(unix)]
        self.nodes.retain_mut(NodeChannel::take_back);
        #[cfg(target_os = "linux")]
        self.map.iter_mut().for_each(AflMap::take_back);
    }
}
