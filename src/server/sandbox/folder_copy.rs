//! Lets the server rename a folder that was there before the sandbox.
//!
//! An overlay refuses that with EXDEV, and its remedy, `redirect_dir`, is not allowed in a user
//! namespace. So while the call is held, we build the folder anew in the throwaway layer, under the
//! same name. The kernel then renames it, or gives the error that it would give anywhere.

use std::ffi::{CString, OsStr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, Dir, FileType, Gid, Mode, OFlags, RenameFlags, ResolveFlags, Uid};
use rustix::io::{Errno, Result};

use super::SandboxFiles;

/// The copy is made during a tool's call. A larger one could pass for a hang, or fill the layer.
const MOST_ENTRIES: usize = 2000;
const MOST_BYTES: u64 = 64 << 20;
const DEEPEST: usize = 64;
const SPARE_NAME: &str = ".shakedown-moving";

/// Does nothing unless `path` is a folder of the throwaway layer, as the process `member` sees it.
pub fn make_movable(files: &SandboxFiles, member: u32, path: &Path) -> Option<()> {
    let path = files.real_folder(member, path)?;
    // The process would be left in a folder that is gone.
    let its_folder = std::fs::read_link(format!("/proc/{member}/cwd")).ok()?;
    (!its_folder.starts_with(&path) && files.can_replace_folders()).then_some(())?;
    let (parent, name) = files.parent_of(member, &path)?;
    let (name, spare) = (name.as_os_str(), OsStr::new(SPARE_NAME));
    fs::statat(&parent, spare, AtFlags::SYMLINK_NOFOLLOW).err()?;
    measure(&parent, name, DEEPEST, &mut (0, 0)).ok()?;
    // If the first move stops half way, the second puts back what it took.
    let _ = move_entry((&parent, name), (&parent, spare), DEEPEST);
    move_entry((&parent, spare), (&parent, name), DEEPEST).ok()
}

/// Fails if the folder is too large to copy, or has a mount in it.
fn measure(parent: &OwnedFd, name: &OsStr, depth: usize, sum: &mut (usize, u64)) -> Result<()> {
    let (folder, depth) = (
        open(parent, name)?,
        depth.checked_sub(1).ok_or(Errno::LOOP)?,
    );
    for entry in names_in(&folder)? {
        let entry = OsStr::from_bytes(entry.to_bytes());
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let facts = fs::fstat(fs::openat2(
            &folder,
            entry,
            flags,
            Mode::empty(),
            ResolveFlags::NO_XDEV,
        )?)?;
        *sum = (sum.0 + 1, sum.1.saturating_add(facts.st_size as u64));
        if sum.0 > MOST_ENTRIES || sum.1 > MOST_BYTES {
            return Err(Errno::FBIG);
        }
        if FileType::from_raw_mode(facts.st_mode).is_dir() {
            measure(&folder, entry, depth, sum)?;
        }
    }
    Ok(())
}

/// A folder that cannot be renamed is moved entry by entry, into the one at `to` if there is one.
fn move_entry(from: (&OwnedFd, &OsStr), to: (&OwnedFd, &OsStr), depth: usize) -> Result<()> {
    match fs::renameat_with(from.0, from.1, to.0, to.1, RenameFlags::NOREPLACE) {
        Err(Errno::XDEV | Errno::EXIST) if depth > 0 => {}
        outcome => return outcome,
    }
    let old = open(from.0, from.1)?;
    let facts = fs::fstat(&old)?;
    let is_made = fs::mkdirat(to.0, to.1, Mode::RWXU).is_ok();
    let new = open(to.0, to.1)?;
    for entry in names_in(&old)? {
        let entry = OsStr::from_bytes(entry.to_bytes());
        move_entry((&old, entry), (&new, entry), depth - 1)?;
    }
    if is_made {
        let (user, group) = (Uid::from_raw(facts.st_uid), Gid::from_raw(facts.st_gid));
        fs::fchown(&new, Some(user), Some(group))?;
        fs::fchmod(&new, Mode::from_raw_mode(facts.st_mode))?;
    }
    fs::unlinkat(from.0, from.1, AtFlags::REMOVEDIR)
}

/// Follows no link and enters no mount, so it never reaches the real disk.
fn open(parent: &OwnedFd, name: &OsStr) -> Result<OwnedFd> {
    let rules = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    fs::openat2(parent, name, flags, Mode::empty(), rules)
}

/// At most one more than a copy may have.
fn names_in(folder: &OwnedFd) -> Result<Vec<CString>> {
    let names = Dir::read_from(folder)?.map(|entry| Ok(entry?.file_name().to_owned()));
    let is_dots = |name: &CString| matches!(name.to_bytes(), b"." | b"..");
    let names = names.filter(|name| !name.as_ref().is_ok_and(is_dots));
    names.take(MOST_ENTRIES + 1).collect()
}
