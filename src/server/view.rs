//! What we share with one server process: a folder for probes, one for canaries, and a view of its writes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::coverage::ProbeOffer;
use super::questions::Answerer;
pub(super) use super::regular_file::{open_regular, open_regular_with};
use super::sandbox::{InitChannel, SandboxFiles};
use super::shared_folders::{CANARIES, SCRIPTS};
pub(super) use super::shared_folders::{PROBES, PROBES_INSIDE};
use super::start_cache::StartCache;
use super::{process_tree, stdin_readers};
use crate::case::activity::{Activity, ActivityKind};
use crate::case::effects::Usage;
use crate::source::{Edition, Sources, Unwatched};

const TIME_TO_WEIGH: Duration = Duration::from_secs(2);
const LONGEST_ACTIVITIES: u64 = 16 << 20;
const LONGEST_READINGS: u64 = 1 << 20;

pub struct ProcessView {
    /// First, so that it stops before its folder goes.
    pub(super) answerer: OnceLock<Answerer>,
    pub(super) sources: Sources,
    pub(super) cache: Option<Arc<StartCache>>,
    pub(super) place: FolderLocation,
    pub(super) offer: ProbeOffer,
    pub(super) runtime: tokio::runtime::Handle,
    pub(super) id: u32,
    pub is_probed: bool,
    pub edition: Edition,
}

pub(super) enum FolderLocation {
    Sandbox(SandboxFiles, Arc<InitChannel>),
    Host(TempDir),
}

/// The folders of a server that has no sandbox.
pub(super) fn folder_on_host() -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("shakedown-")?;
    fs::create_dir(folder.path().join(CANARIES))?;
    fs::create_dir(folder.path().join(PROBES))?;
    for (name, text) in SCRIPTS {
        fs::write(folder.path().join(PROBES).join(name), text)?;
    }
    Ok(folder)
}

/// The folder for probes as the server sees it, which is on the host if it has no sandbox.
pub(super) fn probes_as_seen(on_host: Option<&TempDir>) -> String {
    match on_host {
        Some(folder) => folder.path().join(PROBES).display().to_string(),
        None => PROBES_INSIDE.into(),
    }
}

impl ProcessView {
    /// Makes a file in the throwaway layer. With no sandbox it does nothing.
    pub fn put_file(&self, file: &Path, content: &[u8]) {
        if let Some((files, member)) = self.sandbox_files().zip(self.members().first()) {
            files.create(*member, file, content);
        }
    }

    /// The opposite, also for an empty folder.
    #[cfg(target_os = "linux")]
    pub(super) fn remove_file(&self, file: &Path) {
        if let Some((files, member)) = self.sandbox_files().zip(self.members().first()) {
            files.remove(*member, file);
        }
    }

    fn folder(&self) -> PathBuf {
        match &self.place {
            FolderLocation::Sandbox(sandbox_files, _) => sandbox_files.folder(),
            FolderLocation::Host(folder) => folder.path().into(),
        }
    }

    pub(super) fn probe_folder(&self) -> PathBuf {
        self.folder().join(PROBES)
    }

    /// A probe waits for this before it loads the server's code.
    pub(super) fn answer_probes(&self) -> io::Result<()> {
        let cache = self.cache.as_ref().map(|cache| cache.of_probes());
        let answerer = Answerer::start(
            self.probe_folder(),
            self.sources.in_edition(self.edition),
            cache,
        )?;
        let _ = self.answerer.set(answerer);
        Ok(())
    }

    pub(super) fn fill_cache(&self, is_pristine: bool) {
        if let Some((cache, files)) = self.cache.as_ref().zip(self.sandbox_files()) {
            cache.collect(files, is_pristine);
        }
    }

    /// For a server that is up: whether a program with no probe does its work, whatever the probes see of a launcher.
    pub(super) fn is_beyond_probes(&self) -> bool {
        let program = stdin_readers::last_program(&self.members());
        let program = program
            .filter(|name| ["deno", "bun"].contains(&&**name) || self.sources.may_be_launcher());
        program
            .map(|name| self.sources.note_unwatched(Unwatched::Program(name)))
            .is_some()
    }

    /// For a server that is up. Programs that it starts from now on get no probe.
    pub(super) fn seal_probes(&self) {
        let additions = self.offer.additions().to_string();
        let _ = File::create_new(self.probe_folder().join("seal"))
            .and_then(|mut seal| seal.write_all(additions.as_bytes()));
    }

    pub(super) fn canary_folder(&self) -> PathBuf {
        self.folder().join(CANARIES)
    }

    pub(super) fn sandbox_files(&self) -> Option<&SandboxFiles> {
        match &self.place {
            FolderLocation::Sandbox(sandbox_files, _) => Some(sandbox_files),
            FolderLocation::Host(_) => None,
        }
    }

    /// The server's processes, parents first.
    pub(super) fn members(&self) -> Vec<u32> {
        match self.sandbox_files() {
            Some(files) => process_tree::members_of_sandbox(self.id, files.has_services()),
            None => process_tree::members(self.id),
        }
    }

    /// The programs and native libraries of its processes, where the system shows them.
    pub fn mapped_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for id in self.members() {
            let maps = fs::read_to_string(format!("/proc/{id}/maps")).unwrap_or_default();
            files.extend(
                maps.lines()
                    .filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..]))),
            );
        }
        files.dedup();
        files
    }

    pub fn resident_bytes(&self) -> u64 {
        self.members()
            .into_iter()
            .map(process_tree::resident_bytes)
            .sum()
    }

    /// What its heap holds after a collection, less some constant. Nothing unless a probe tells.
    pub fn live_bytes(&self) -> Option<f64> {
        let readings = || {
            let (file, mut text) = (
                open_regular(&self.probe_folder().join("heap")),
                String::new(),
            );
            let _ = file.map(|file| file.take(LONGEST_READINGS).read_to_string(&mut text));
            text
        };
        let (known, end) = (readings().len(), Instant::now() + TIME_TO_WEIGH);
        self.members().into_iter().for_each(process_tree::nudge);
        while self.is_probed && Instant::now() < end {
            if let Some((new, _)) = readings().get(known..)?.split_once('\n') {
                return new.parse::<u64>().ok().map(|bytes| bytes as f64);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        None
    }

    /// What a traced process has recorded since the last time.
    pub fn take_activities(&self) -> Vec<Activity> {
        let (path, mut bytes) = (self.probe_folder().join("activities"), Vec::new());
        if let Some(log) = open_regular_with(File::options().read(true).write(true), &path) {
            let _ = (&log).take(LONGEST_ACTIVITIES).read_to_end(&mut bytes);
            let _ = log.set_len(0);
        }
        let probes = probes_as_seen(match &self.place {
            FolderLocation::Host(folder) => Some(folder),
            FolderLocation::Sandbox(..) => None,
        });
        // A probe opens its logs from the server's lines, which are not to be blamed for that.
        let is_of_probe = |one: &Activity| {
            matches!(one.kind, ActivityKind::Read | ActivityKind::Write)
                && one.text.contains(&probes)
        };
        let lines = bytes.split(|byte| *byte == b'\n');
        let all = lines.flat_map(serde_json::from_slice);
        all.filter(|one| !is_of_probe(one)).collect()
    }

    /// Nothing where the system does not show it.
    pub fn usage(&self) -> Option<Usage> {
        let members = self.members();
        let sum = |each: fn(u32) -> u64| members.iter().map(|id| each(*id) as f64).sum();
        let (memory, descriptors) = (
            sum(process_tree::private_bytes),
            sum(process_tree::descriptors),
        );
        (memory > 0.0).then_some(Usage([memory, descriptors, members.len() as f64]))
    }
}
