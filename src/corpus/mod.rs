//! Reproducers, the recipes of tools, learned APIs and inputs worth exploring, on disk.

mod atomic;
pub mod inputs;
pub mod learned_api;
pub mod recipes;
mod reproducer;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use atomic::sweep;
pub use reproducer::{Recorded, Reproducer};

use crate::text_file::{self, FileError};

const DRAFT_MARK: &str = "-unshrunk";

/// Why a reproducer could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum CorpusError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{path}: {problem}")]
    Format { path: PathBuf, problem: String },
    #[error("cannot {action} {path}: {cause}; check the path, its permissions and the free space")]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> CorpusError {
    move |cause| CorpusError::Io {
        action,
        path: path.into(),
        cause,
    }
}

pub fn read(path: &Path) -> Result<Reproducer, CorpusError> {
    let document = text_file::read_json(path)?;
    Reproducer::from_json(document).map_err(|problem| CorpusError::Format {
        path: path.into(),
        problem,
    })
}

/// Reads a file, or every `.json` file of a folder in the order of their names.
pub fn read_all(path: &Path) -> Result<Vec<(PathBuf, Reproducer)>, CorpusError> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        files = entries.map_err(failed("list", path))?;
        let is_hidden = |file: &Path| {
            file.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        files.retain(|file| {
            file.extension().is_some_and(|ending| ending == "json") && !is_hidden(file)
        });
        files.sort();
    }
    let is_folder = path.is_dir();
    files
        .into_iter()
        .map(|file| (read(&file), file))
        // Another run may have removed its draft since the folder was listed.
        .filter(|(read, file)| read.is_ok() || !is_folder || file.symlink_metadata().is_ok())
        .map(|(read, file)| Ok((file, read?)))
        .collect()
}

/// As [`read_all`], for a corpus that may not have been made yet.
pub fn read_if_any(folder: &Path) -> Result<Vec<(PathBuf, Reproducer)>, CorpusError> {
    if folder.exists() {
        read_all(folder)
    } else {
        Ok(Vec::new())
    }
}

/// Writes a file so that a reader, or a crash, sees all of it or none.
pub fn write_atomically(path: &Path, content: &str) -> Result<(), CorpusError> {
    atomic::replace(path, content.as_bytes()).map_err(failed("write", path))
}

/// Saves a reproducer in `folder` under `name`. A file of that name with another case in it is left alone.
pub fn save(folder: &Path, name: &str, reproducer: &Reproducer) -> Result<PathBuf, CorpusError> {
    let (mut path, text) = (folder.join(format!("{name}.json")), reproducer.to_text());
    for copy in 2.. {
        if path.symlink_metadata().is_err() {
            match atomic::create(&path, text.as_bytes()) {
                Err(_) if path.exists() => {}
                created => return created.map_err(failed("write", &path)).map(|()| path),
            }
        }
        if read(&path).is_ok_and(|existing| existing.case == reproducer.case) {
            break;
        }
        path = folder.join(format!("{name}-{copy}.json"));
    }
    Ok(path)
}

/// The name under which a finding is kept while it is being shrunk.
pub fn draft_name(id: &str) -> String {
    format!("{id}{DRAFT_MARK}")
}

pub fn is_draft(path: &Path) -> bool {
    path.file_stem()
        .is_some_and(|stem| stem.to_string_lossy().contains(DRAFT_MARK))
}

/// Whether an id that was read from a file can safely name another.
pub fn is_file_name(id: &str) -> bool {
    !id.is_empty()
        && !id.starts_with('.')
        && !id.contains(['/', '\\', ':'])
        && !id.contains(char::is_control)
}

/// As [`save`], but a full disk is no error: the run keeps the finding, and saves it when there is room.
pub fn save_or_defer(
    folder: &Path,
    name: &str,
    reproducer: &Reproducer,
) -> Result<PathBuf, CorpusError> {
    match save(folder, name, reproducer) {
        Err(CorpusError::Io { path, cause, .. }) if is_lack_of_room(&cause) => Ok(path),
        saved => saved,
    }
}

fn is_lack_of_room(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
    )
}
