//! Writes files so that a reader, a kill or a power cut sees all of one or none of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::{Builder, TempPath};

const DRAFT_PREFIX: &str = ".shakedown-draft-";
/// A younger draft may belong to a run that is about to rename it.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    draft(folder_of(path), content)?.persist(path)?;
    sync_folder(path);
    Ok(())
}

/// Fails with `AlreadyExists` rather than replace a file, whoever else is writing at the time.
pub fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    draft(folder_of(path), content)?.persist_noclobber(path)?;
    sync_folder(path);
    Ok(())
}

/// Removes the drafts that killed runs left in `folder`.
pub fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(DRAFT_PREFIX)
            && age().is_some_and(|age| age > ABANDONED_AFTER)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Makes a new name last. Not every system can, and the content is safe either way.
fn sync_folder(path: &Path) {
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}

fn draft(folder: &Path, content: &[u8]) -> io::Result<TempPath> {
    fs::create_dir_all(folder)?;
    let mut names = Builder::new();
    names.prefix(DRAFT_PREFIX);
    #[cfg(target_os = "linux")]
    if let Ok(path) = named_when_whole(&names, folder, content) {
        return Ok(path);
    }
    let mut file = names.make_in(folder, |path| File::create_new(path))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

/// With `O_TMPFILE`, not even a draft is ever seen half written.
#[cfg(target_os = "linux")]
fn named_when_whole(names: &Builder, folder: &Path, content: &[u8]) -> io::Result<TempPath> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let mut file = File::from(open(folder, flags, Mode::from(0o666))?);
    file.write_all(content)?;
    file.sync_all()?;
    let nameless = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link = |path: &Path| Ok(linkat(CWD, &nameless, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
    Ok(names.make_in(folder, link)?.into_temp_path())
}
