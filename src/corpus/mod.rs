//! Reproducers on disk.

mod reproducer;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use reproducer::{Recorded, Reproduced, Reproducer};

use crate::text_file::{self, FileError};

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
    files
        .into_iter()
        .map(|file| Ok((file.clone(), read(&file)?)))
        .collect()
}

/// Writes a file so that a reader, or a crash, sees all of it or none.
pub fn write_atomically(path: &Path, content: &str) -> Result<(), CorpusError> {
    let write = || {
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().make_in(folder, |draft| fs::File::create_new(draft))?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(failed("write", path))
}

/// Saves a reproducer in `folder` under `name`. A file of that name with another case in it is left alone.
pub fn save(folder: &Path, name: &str, reproducer: &Reproducer) -> Result<PathBuf, CorpusError> {
    let mut path = folder.join(format!("{name}.json"));
    for copy in 2.. {
        if !path.exists() {
            write_atomically(&path, &reproducer.to_text())?;
        } else if !read(&path).is_ok_and(|existing| existing.case == reproducer.case) {
            path = folder.join(format!("{name}-{copy}.json"));
            continue;
        }
        break;
    }
    Ok(path)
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
