//! One running sandbox's files, as we see them from outside.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{self, AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::enter::SandboxPlan;
use crate::server::shared_folders::{PROBES, PROBES_INSIDE};

/// It outlives the sandbox's processes, so their last writes can still be read.
#[derive(Clone)]
pub struct SandboxFiles {
    pub(super) layers: Arc<OwnedFd>,
    pub(super) plan: Arc<SandboxPlan>,
}

impl SandboxFiles {
    pub fn has_services(&self) -> bool {
        self.plan.services.is_some()
    }

    /// Holds the layers and the shared folders.
    pub fn folder(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.layers.as_raw_fd()).into()
    }

    /// Each folder that takes writes, with the folder that the server takes it for.
    pub fn layers(&self) -> impl Iterator<Item = (PathBuf, &Path)> {
        let folder = self.folder();
        let numbered = self.plan.overlaid.iter().enumerate();
        numbered.map(move |(index, top)| (folder.join(index.to_string()), top.as_path()))
    }

    /// Makes a symbolic link in the throwaway layer of the sandbox that `member` runs in.
    pub fn link(&self, member: u32, path: &Path, target: &str) -> Option<()> {
        let (folder, name) = self.parent_of(member, path)?;
        fs::symlinkat(target, folder, name).ok()
    }

    /// As `link`, for a folder with one file in it.
    pub fn plant(&self, member: u32, file: &Path, text: &str) -> Option<()> {
        let (outer, name) = self.parent_of(member, file.parent()?)?;
        fs::mkdirat(outer, name, Mode::from(0o755)).ok()?;
        self.create(member, file, text.as_bytes())
    }

    /// As `link`, for a file. One that is there stays as it is.
    pub fn create(&self, member: u32, file: &Path, content: &[u8]) -> Option<()> {
        let (folder, name) = self.parent_of(member, file)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let made = fs::openat(folder, name, flags, Mode::from(0o644)).ok()?;
        rustix::io::write(made, content).ok().map(drop)
    }

    /// Removes a file, a link or an empty folder.
    pub fn remove(&self, member: u32, path: &Path) {
        if let Some((folder, name)) = self.parent_of(member, path) {
            let _ = fs::unlinkat(&folder, name, AtFlags::empty())
                .or_else(|_| fs::unlinkat(&folder, name, AtFlags::REMOVEDIR));
        }
    }

    /// `path` with the links on the way to it resolved, if it is a folder and no link itself.
    pub(super) fn real_folder(&self, member: u32, path: &Path) -> Option<PathBuf> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let root = fs::open(format!("/proc/{member}/root"), flags, Mode::empty()).ok()?;
        let (flags, rules) = (flags | OFlags::NOFOLLOW, ResolveFlags::IN_ROOT);
        let folder = fs::openat2(root, path, flags, Mode::empty(), rules).ok()?;
        std::fs::read_link(format!("/proc/self/fd/{}", folder.as_raw_fd())).ok()
    }

    /// An overlay marks a replaced folder with a user attribute, which a tmpfs has only since Linux 6.6.
    pub(super) fn can_replace_folders(&self) -> bool {
        fs::fgetxattr(&self.layers, "user.overlay.opaque", &mut [0; 1]) != Err(Errno::OPNOTSUPP)
    }

    /// Follows no link of the server's, and refuses folders whose writes reach the real disk.
    pub(super) fn parent_of<'p>(&self, member: u32, path: &'p Path) -> Option<(OwnedFd, &'p Path)> {
        let is_real = |folder: &PathBuf| path.starts_with(folder);
        if self.plan.writable.iter().any(is_real) {
            return None;
        }
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let root = fs::open(format!("/proc/{member}/root"), flags, Mode::empty()).ok()?;
        // The id of a process that has ended may by now be that of one outside the sandbox.
        let identity = |facts: fs::Stat| (facts.st_dev, facts.st_ino);
        let probes = PROBES_INSIDE.trim_start_matches('/');
        let theirs = fs::statat(&root, probes, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let ours = fs::statat(&self.layers, PROBES, AtFlags::empty()).ok()?;
        (identity(theirs) == identity(ours)).then_some(())?;
        let rules = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
        let parent = fs::openat2(root, path.parent()?, flags, Mode::empty(), rules).ok()?;
        Some((parent, path.file_name()?.as_ref()))
    }
}
