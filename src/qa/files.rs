//! Finds the files of a checkout, and names them as a report should.

use std::path::{self, Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

const MOST_FILES: usize = 2000;

/// Folders that hold other people's code, or other servers than the one that is released.
pub const FOREIGN: &[&str] = &[
    "node_modules",
    "site-packages",
    "vendor",
    "test",
    "tests",
    "__tests__",
    "testdata",
    "fixtures",
    "example",
    "examples",
];

/// The files under `folder` that are neither hidden nor ignored, in a fixed order.
pub fn walk(folder: &Path, enters: fn(&DirEntry) -> bool) -> impl Iterator<Item = PathBuf> {
    // What ignores a folder above does not count: the user has named this one.
    let walk = WalkBuilder::new(folder)
        .parents(false)
        .require_git(false)
        .git_global(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| !is_scratch(entry.path()) && enters(entry))
        .build();
    walk.flatten()
        .filter(|entry| entry.path().is_file())
        .map(DirEntry::into_path)
}

/// Whether `path` is a cache or a virtual environment, by the marks that those carry.
pub fn is_scratch(path: &Path) -> bool {
    path.ends_with("__pycache__")
        || ["CACHEDIR.TAG", "pyvenv.cfg"]
            .iter()
            .any(|mark| path.join(mark).exists())
}

/// Each file of `paths`, and the wanted files under each folder.
pub fn expand(
    paths: &[PathBuf],
    is_wanted: impl Fn(&Path) -> bool,
    problems: &mut Vec<String>,
) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let is_own = |entry: &DirEntry| !FOREIGN.iter().any(|name| entry.file_name() == *name);
            files.extend(
                walk(path, is_own)
                    .filter(|file| is_wanted(file))
                    .take(MOST_FILES + 1),
            );
        } else {
            files.push(path.clone());
        }
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(shown(file)));
    if files.len() > MOST_FILES {
        files.truncate(MOST_FILES);
        problems.push(format!(
            "only the first {MOST_FILES} files were read; name a narrower folder"
        ));
    }
    files
}

pub fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// From the working folder, if it is under that.
pub fn shown(path: &Path) -> String {
    let whole = path::absolute(path).unwrap_or_else(|_| path.into());
    let here = std::env::current_dir().unwrap_or_default();
    whole
        .strip_prefix(here)
        .unwrap_or(&whole)
        .to_string_lossy()
        .into_owned()
}
