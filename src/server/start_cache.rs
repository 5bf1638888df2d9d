//! What a server's first processes have compiled, kept for its later ones.
//!
//! The folder is on the host. A sandbox sees it like any other, so its writes land in its own layer,
//! and we copy them out.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tempfile::{NamedTempFile, TempDir};

use super::regular_file::open_regular;
use super::sandbox::SandboxFiles;

const MOST_BYTES: u64 = 512 << 20;
const MOST_ENTRIES: usize = 50_000;
/// A start that compiles so many modules is of an installation with no bytecode, as `uv` makes them.
const FEWEST_COMPILED: usize = 50;

pub struct StartCache {
    folder: TempDir,
    bytes: AtomicU64,
    has_been_surveyed: AtomicBool,
    keeps_bytecode: AtomicBool,
}

impl StartCache {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            folder: TempDir::with_prefix_in(
                "shakedown-cache-",
                std::env::temp_dir().canonicalize()?,
            )?,
            bytes: AtomicU64::default(),
            has_been_surveyed: AtomicBool::default(),
            keeps_bytecode: AtomicBool::default(),
        })
    }

    #[cfg(target_os = "linux")]
    pub(super) fn is_at(&self, path: &Path) -> bool {
        path == self.folder.path()
    }

    /// Where the Python probe keeps the files that it has instrumented.
    pub(super) fn of_probes(&self) -> PathBuf {
        self.folder.path().join("probes")
    }

    fn of_bytecode(&self) -> PathBuf {
        self.folder.path().join("bytecode")
    }

    /// For a sandboxed server. The user's own settings win.
    pub(super) fn offer(&self, command: &mut Command, is_probed: bool) {
        // V8 does not count the blocks of a function that comes from its cache.
        let of_node = (!is_probed).then(|| ("NODE_COMPILE_CACHE", self.folder.path().join("node")));
        // With a prefix Python passes over the bytecode that is installed, so it gets one only if there is none.
        let of_python = (self.keeps_bytecode.load(Relaxed))
            .then(|| ("PYTHONPYCACHEPREFIX", self.of_bytecode()));
        for (name, path) in of_node.into_iter().chain(of_python) {
            if command.get_envs().all(|(given, _)| given != name) {
                command.env(name, path);
            }
        }
    }

    /// Takes what a sandbox has added. `is_pristine` says that its server has been sent no case.
    pub(super) fn collect(&self, files: &SandboxFiles, is_pristine: bool) {
        for (layer, top) in files.layers() {
            if let Ok(inner) = self.folder.path().strip_prefix(top) {
                for (file, path) in files_in(&layer, top, inner) {
                    self.keep(&file, &path);
                }
            }
        }
        if is_pristine && !self.has_been_surveyed.swap(true, Relaxed) {
            self.collect_bytecode(files);
        }
    }

    fn collect_bytecode(&self, files: &SandboxFiles) {
        let written =
            (files.layers()).flat_map(|(layer, top)| files_in(&layer, top, Path::new("")));
        let compiled = Vec::from_iter(written.filter_map(|(file, path)| {
            let folder = path.parent().filter(|it| it.ends_with("__pycache__"))?;
            let of_source = folder.parent()?.strip_prefix("/").ok()?;
            Some((
                file,
                self.of_bytecode().join(of_source).join(path.file_name()?),
            ))
        }));
        if compiled.len() >= FEWEST_COMPILED {
            compiled
                .iter()
                .for_each(|(file, path)| _ = self.keep(file, path));
            self.keeps_bytecode.store(true, Relaxed);
        }
    }

    /// A file that cannot be kept costs only the time to compile it again.
    fn keep(&self, file: &Path, path: &Path) -> Option<()> {
        let folder = path.parent().filter(|_| !path.exists())?;
        let room = MOST_BYTES.checked_sub(self.bytes.load(Relaxed))?;
        fs::create_dir_all(folder).ok()?;
        let mut copy = NamedTempFile::new_in(folder).ok()?;
        let size = io::copy(&mut open_regular(file)?.take(room), &mut copy).ok()?;
        self.bytes.fetch_add(size + 4096, Relaxed);
        (size < room).then(|| copy.persist(path).ok())?.map(drop)
    }
}

/// The files under `inner` in a layer, each with the path that the server knows it by. No link is followed.
fn files_in(layer: &Path, top: &Path, inner: &Path) -> Vec<(PathBuf, PathBuf)> {
    let (mut folders, mut files, mut count) = (vec![PathBuf::new()], Vec::new(), 0);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(layer.join(&folder))
            .into_iter()
            .flatten()
            .flatten();
        for entry in entries.take(MOST_ENTRIES.saturating_sub(count)) {
            count += 1;
            let path = folder.join(entry.file_name());
            match entry.file_type() {
                _ if !path.starts_with(inner) && !inner.starts_with(&path) => {}
                Ok(kind) if kind.is_dir() => folders.push(path),
                Ok(kind) if kind.is_file() => files.push((entry.path(), top.join(path))),
                _ => {}
            }
        }
    }
    files
}
