//! Plans the sandbox's file system: the host's folders, each under a layer that takes the writes.
//!
//! In a user namespace a folder with a mount inside it cannot be overlaid, so such folders (`/`
//! first of all) are rebuilt entry by entry. A Unix socket seen through an overlay is another inode
//! than the one that its owner listens on, so the host's sockets cannot be reached.

use std::borrow::Cow;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rustix::fs::{Access, access};
use rustix::mount::MountFlags;
use rustix::process::{getegid, geteuid};

use super::Policy;
use super::network::RESOLV_CONF;
use crate::server::authority::Authority;
use crate::server::shared_folders::{CANARIES, CANARIES_INSIDE, PROBES, PROBES_INSIDE, SCRIPTS};
use crate::source::Checkout;

/// The sandbox gets its own of the first five. The others hold only other containers' mounts.
const NOT_MIRRORED: &[&str] = &[
    "/proc",
    "/sys",
    "/dev",
    PROBES_INSIDE,
    CANARIES_INSIDE,
    "/run/docker",
    "/run/containerd",
    "/run/netns",
    "/var/lib/docker",
    "/var/lib/containers",
    "/var/lib/kubelet",
];
const DEVICES: &[&str] = &["null", "zero", "full", "random", "urandom"];
/// Root could change the host through these, even from a user namespace.
const PROC_READ_ONLY: &[&str] = &["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"];

/// Holds the layers, by number, and the folders that we share with the server.
pub const LAYERS: &str = "/layers";

/// One step of building, in a scratch root that has the host at `/old` and the sandbox at `/new`.
#[derive(Debug)]
pub enum Op {
    Folder {
        path: CString,
        mode: u32,
        owner: Option<(u32, u32)>,
    },
    File(CString),
    Text(CString, Cow<'static, [u8]>),
    Symlink {
        path: CString,
        target: CString,
    },
    Mount {
        path: CString,
        kind: &'static std::ffi::CStr,
        flags: MountFlags,
        options: CString,
        is_needed: bool,
    },
    /// A bind that is needed if `path` exists.
    Cover {
        source: CString,
        path: CString,
    },
    Bind {
        source: CString,
        path: CString,
        is_read_only: bool,
        is_needed: bool,
    },
}

struct MountLayout {
    ops: Vec<Op>,
    mounts: Vec<PathBuf>,
    overlaid: Vec<PathBuf>,
    work_folder: PathBuf,
}

/// The steps that build the sandbox under `/new`, and the folders that get a layer.
pub fn plan(
    policy: &Policy,
    credentials: &[PathBuf],
    work_folder: &Path,
    authority: Option<&Authority>,
) -> io::Result<(Vec<Op>, Vec<PathBuf>)> {
    let mounts = mount_points(&fs::read("/proc/self/mountinfo")?);
    let mut layout = MountLayout {
        ops: Vec::new(),
        mounts,
        overlaid: Vec::new(),
        work_folder: work_folder.into(),
    };
    layout.folder(LAYERS, 0o755);
    layout.add_shared_folders();
    layout.mirror_entries(Path::new("/"));
    layout.add_system_folders();
    let usual = [work_folder.into(), env::temp_dir(), "/var/tmp".into()];
    for workplace in usual
        .into_iter()
        .chain(env::home_dir())
        .chain(policy.workplaces.clone())
    {
        layout.make_writable(&workplace);
    }
    if let Some(checkout) = &policy.checkout {
        layout.replace_checkout(checkout)?;
    }
    for folder in &policy.hidden {
        layout.hide(folder);
    }
    for folder in &policy.writable {
        layout.bind(under("/old", folder), under("/new", folder), false, true);
    }
    // Last, so that a writable home folder does not uncover them.
    for (index, path) in credentials.iter().enumerate() {
        layout.cover(path, &format!("/cover{index}"));
    }
    if let Some(authority) = authority {
        layout.point_at_stand_in(authority);
    }
    Ok((layout.ops, layout.overlaid))
}

impl MountLayout {
    fn holds_mount(&self, folder: &Path) -> bool {
        self.mounts
            .iter()
            .any(|mount| mount != folder && mount.starts_with(folder))
    }

    fn mirror_entries(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if NOT_MIRRORED.iter().any(|hidden| path == Path::new(hidden)) {
                continue;
            }
            let Ok(facts) = fs::symlink_metadata(&path) else {
                continue;
            };
            if facts.is_dir() {
                self.folder_like(under("/new", &path), &path, &facts);
                if self.holds_mount(&path) {
                    self.mirror_entries(&path);
                } else {
                    self.overlay(&path, &facts);
                }
            } else if facts.is_file() {
                self.ops.push(Op::File(under("/new", &path)));
                self.bind(under("/old", &path), under("/new", &path), true, false);
            } else if let Ok(target) = fs::read_link(&path) {
                self.ops.push(Op::Symlink {
                    path: under("/new", &path),
                    target: c_string(target),
                });
            }
        }
    }

    /// A folder at `path` that the server may write in if, and only if, it could in `original`.
    fn folder_like(&mut self, path: CString, original: &Path, facts: &fs::Metadata) {
        let is_root = geteuid().is_root();
        let ours = if access(original, Access::WRITE_OK).is_ok() {
            0o700
        } else {
            0o500
        };
        let mode = if is_root {
            facts.mode()
        } else {
            facts.mode() & !0o700 | ours
        };
        let owner = is_root.then(|| (facts.uid(), facts.gid()));
        self.ops.push(Op::Folder {
            path,
            mode: mode & 0o7777,
            owner,
        });
    }

    /// A folder that cannot be overlaid stays empty, unless no server could do without it.
    fn overlay(&mut self, folder: &Path, facts: &fs::Metadata) {
        let is_needed = folder == Path::new("/usr") || self.work_folder.starts_with(folder);
        self.overlay_from(folder, folder, facts, is_needed);
    }

    /// Shows the host's `source` at `folder`.
    fn overlay_from(
        &mut self,
        source: &Path,
        folder: &Path,
        facts: &fs::Metadata,
        is_needed: bool,
    ) {
        let (upper, work) = (
            format!("{LAYERS}/{}", self.overlaid.len()),
            format!("/work{}", self.overlaid.len()),
        );
        self.folder_like(c_string(&upper), folder, facts);
        self.folder(&work, 0o700);
        let mut options =
            format!("userxattr,upperdir={upper},workdir={work},lowerdir=/old").into_bytes();
        for &byte in source.as_os_str().as_bytes() {
            options.extend(b"\\,:".contains(&byte).then_some(b'\\'));
            options.push(byte);
        }
        self.ops.push(Op::Mount {
            path: under("/new", folder),
            kind: c"overlay",
            flags: MountFlags::NOSUID | MountFlags::NODEV,
            options: c_string(OsString::from_vec(options)),
            is_needed,
        });
        self.overlaid.push(folder.into());
    }

    fn replace_checkout(&mut self, checkout: &Checkout) -> io::Result<()> {
        let Checkout { at, tree, .. } = checkout;
        if checkout.is_writable {
            self.bind(under("/old", tree), under("/new", at), false, true);
        } else {
            self.overlay_from(tree, at, &fs::metadata(at)?, true);
        }
        for folder in &checkout.borrowed {
            self.overlay_from(folder, folder, &fs::metadata(folder)?, true);
        }
        Ok(())
    }

    /// A write copies the folders above it into the layer, which fails for those of other users.
    /// So the nearest such folder becomes the top of a layer of its own.
    fn make_writable(&mut self, workplace: &Path) {
        let Ok(workplace) = workplace.canonicalize() else {
            return;
        };
        let us = (geteuid().as_raw(), getegid().as_raw());
        let foreign = workplace.ancestors().find_map(|folder| {
            let facts = fs::metadata(folder).ok()?;
            (facts.is_dir() && (facts.uid(), facts.gid()) != us).then_some((folder, facts))
        });
        if let Some((folder, facts)) = foreign
            && !geteuid().is_root()
            && self.overlaid.iter().any(|top| folder.starts_with(top))
            && !self.overlaid.iter().any(|top| top.starts_with(folder))
        {
            self.overlay(folder, &facts);
        }
    }

    /// Covers a folder with an empty one, which has only the way to the working folder in it.
    fn hide(&mut self, folder: &Path) {
        self.ops.push(Op::Mount {
            path: under("/new", folder),
            kind: c"tmpfs",
            flags: MountFlags::NOSUID | MountFlags::NODEV,
            options: c_string("size=16m"),
            is_needed: true,
        });
        let inner = self
            .work_folder
            .ancestors()
            .take_while(|inner| inner.starts_with(folder) && *inner != folder);
        let way: Vec<_> = inner.map(|inner| under("/new", inner)).collect();
        self.ops
            .extend(way.into_iter().rev().map(|path| Op::Folder {
                path,
                mode: 0o755,
                owner: None,
            }));
    }

    /// Puts an empty file or folder, which is made at `empty`, in the place of `path`.
    fn cover(&mut self, path: &Path, empty: &str) {
        if path.is_dir() {
            self.folder(empty, 0o700);
        } else {
            self.ops.push(Op::Text(c_string(empty), Cow::default()));
        }
        self.ops.push(Op::Cover {
            source: c_string(empty),
            path: under("/new", path),
        });
    }

    fn add_shared_folders(&mut self) {
        for (name, inside) in [(PROBES, PROBES_INSIDE), (CANARIES, CANARIES_INSIDE)] {
            let (source, path) = (format!("{LAYERS}/{name}"), format!("/new{inside}"));
            self.folder(&source, 0o777);
            self.folder(&path, 0o755);
            self.bind(c_string(source), c_string(path), false, true);
        }
        for (name, text) in SCRIPTS {
            let path = c_string(format!("{LAYERS}/{PROBES}/{name}"));
            self.ops.push(Op::Text(path, text.as_bytes().into()));
        }
    }

    fn point_at_stand_in(&mut self, authority: &Authority) {
        for (name, content) in &authority.files {
            let path = c_string(format!("{LAYERS}/{PROBES}/{name}"));
            self.ops.push(Op::Text(path, content.clone().into()));
        }
        let ours = c_string("/resolv.conf");
        self.ops
            .push(Op::Text(ours.clone(), RESOLV_CONF.as_bytes().into()));
        if let Ok(theirs) = fs::canonicalize("/etc/resolv.conf") {
            self.bind(ours, under("/new", &theirs), true, false);
        }
    }

    fn add_system_folders(&mut self) {
        let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        for (path, kind, flags, options, is_needed) in [
            // hidepid keeps the sandbox's init, a copy of us, out of sight.
            ("/new/proc", c"proc", plain, "hidepid=2", true),
            ("/new/sys", c"sysfs", plain | MountFlags::RDONLY, "", false),
        ] {
            self.folder(path, 0o555);
            self.ops.push(Op::Mount {
                path: c_string(path),
                kind,
                flags,
                options: c_string(options),
                is_needed,
            });
        }
        for name in PROC_READ_ONLY
            .iter()
            .filter(|name| Path::new("/proc").join(name).exists())
        {
            let path = c_string(format!("/new/proc/{name}"));
            self.bind(path.clone(), path, true, true);
        }
        self.folder("/new/dev", 0o755);
        self.folder("/new/dev/shm", 0o1777);
        for name in DEVICES {
            let path = c_string(format!("/new/dev/{name}"));
            self.ops.push(Op::File(path.clone()));
            self.bind(c_string(format!("/old/dev/{name}")), path, true, false);
        }
        for (name, target) in [
            ("fd", ""),
            ("stdin", "/0"),
            ("stdout", "/1"),
            ("stderr", "/2"),
        ] {
            let target = c_string(format!("/proc/self/fd{target}"));
            self.ops.push(Op::Symlink {
                path: c_string(format!("/new/dev/{name}")),
                target,
            });
        }
    }

    fn folder(&mut self, path: &str, mode: u32) {
        self.ops.push(Op::Folder {
            path: c_string(path),
            mode,
            owner: None,
        });
    }

    fn bind(&mut self, source: CString, path: CString, is_read_only: bool, is_needed: bool) {
        self.ops.push(Op::Bind {
            source,
            path,
            is_read_only,
            is_needed,
        });
    }
}

fn under(root: &str, path: &Path) -> CString {
    let mut joined = OsString::from(root);
    joined.push(path);
    c_string(joined)
}

/// Paths from the system hold no NUL, so the default is never used.
pub fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).unwrap_or_default()
}

fn mount_points(mountinfo: &[u8]) -> Vec<PathBuf> {
    let escapes = [
        ("\\040", " "),
        ("\\011", "\t"),
        ("\\012", "\n"),
        ("\\134", "\\"),
    ];
    let unescape = |field: &str| {
        escapes
            .iter()
            .fold(field.to_owned(), |text, (from, to)| text.replace(from, to))
    };
    let table = String::from_utf8_lossy(mountinfo);
    table
        .lines()
        .filter_map(|line| Some(unescape(line.split(' ').nth(4)?).into()))
        .collect()
}
