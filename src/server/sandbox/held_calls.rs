//! Has the kernel hold some system calls of the server back until we have prepared for them.
//!
//! A process can have only one such watcher, so the stand-in's `connect` and `rename` share it.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};

use super::network::checked;
use super::{SandboxFiles, folder_copy};

/// The calls that rename, and whether the first argument is a folder's descriptor.
const RENAMES: &[(libc::c_long, bool)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, false),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    (libc::SYS_renameat, true),
    (libc::SYS_renameat2, true),
];

/// From now on these calls of this process and its children wait for whoever has the descriptor.
/// It runs between `fork` and `exec`, so it does not allocate.
pub(super) fn hold(with_connects: bool) -> Result<OwnedFd, Errno> {
    let instruction = |code: u32, jt: usize, k| libc::sock_filter {
        code: code as u16,
        jt: jt as u8,
        jf: 0,
        k,
    };
    // Load the call's number, compare it with each held one, allow, and last of all notify.
    let allow = instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW);
    let mut filter = [allow; RENAMES.len() + 4];
    let (number, last) = (offset_of!(libc::seccomp_data, nr), filter.len() - 1);
    filter[0] = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, number as u32);
    filter[last] = instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_USER_NOTIF);
    let renames = RENAMES.iter().map(|(call, _)| *call);
    for (call, at) in renames
        .chain(with_connects.then_some(libc::SYS_connect))
        .zip(1..)
    {
        filter[at] = instruction(libc::BPF_JMP | libc::BPF_JEQ, last - at - 1, call as u32);
    }
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    // Without the second flag, older kernels slow the server down with guards against speculation.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel copies the program during the call, and gives a descriptor that nobody else owns.
    unsafe {
        let made = libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        );
        Ok(OwnedFd::from_raw_fd(checked(made)? as _))
    }
}

/// Our end of `hold`, for one sandbox.
pub struct HeldCalls {
    pub notices: OwnedFd,
    pub files: SandboxFiles,
}

impl AsRawFd for HeldCalls {
    fn as_raw_fd(&self) -> RawFd {
        self.notices.as_raw_fd()
    }
}

impl HeldCalls {
    /// Answers every call that is being held. A `connect` is refused unless `admits` lets it through.
    pub fn answer_all(&self, mut admits: impl FnMut(&libc::seccomp_notif) -> bool) {
        while let Some(notice) = self.next_notice() {
            let call = libc::c_long::from(notice.data.nr);
            let rename = RENAMES.iter().find(|(number, _)| *number == call);
            if let Some(path) = rename.and_then(|(_, has_folder)| old_path(&notice, *has_folder)) {
                folder_copy::make_movable(&self.files, notice.pid, &path);
            }
            self.respond(notice.id, rename.is_some() || admits(&notice));
        }
    }

    /// For a sandbox with no stand-in. The thread ends with the sandbox's last process.
    pub fn answer_in_background(self) -> io::Result<()> {
        let thread = std::thread::Builder::new().name("held calls".into());
        let answer = move || {
            while self.has_notice(None) {
                self.answer_all(|_| true);
            }
        };
        thread.spawn(answer).map(drop)
    }

    /// With no timeout, false means that no process is left.
    fn has_notice(&self, timeout: Option<&Timespec>) -> bool {
        loop {
            let mut watched = [PollFd::new(&self.notices, PollFlags::IN)];
            let polled = retry_on_intr(|| poll(&mut watched, timeout));
            // The kernel gives ERR when a signal to us interrupts its own wait for a lock.
            if polled.is_err() || watched[0].revents() != PollFlags::ERR {
                return watched[0].revents().contains(PollFlags::IN);
            }
        }
    }

    /// Nothing if no call is being held.
    fn next_notice(&self) -> Option<libc::seccomp_notif> {
        while self.has_notice(Some(&Timespec::default())) {
            // SAFETY: the kernel wants the record zeroed, and fills in no more than its size.
            let (outcome, notice) = unsafe {
                let mut notice: libc::seccomp_notif = std::mem::zeroed();
                let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
                (libc::ioctl(self.as_raw_fd(), request, &mut notice), notice)
            };
            match checked(outcome.into()) {
                Ok(_) => return Some(notice),
                // The caller has got a signal meanwhile.
                Err(Errno::NOENT | Errno::INTR) => {}
                Err(_) => break,
            }
        }
        None
    }

    fn respond(&self, id: u64, is_let_through: bool) {
        let (error, flags) = match is_let_through {
            true => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            false => (-libc::ECONNREFUSED, 0),
        };
        let mut response = libc::seccomp_notif_resp {
            id,
            val: 0,
            error,
            flags,
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
        // SAFETY: the kernel only reads the record. It fails if the caller is gone, which is no matter.
        unsafe { libc::ioctl(self.as_raw_fd(), request, &mut response) };
    }
}

/// What a held call is about to rename, as an absolute path in the sandbox.
fn old_path(notice: &libc::seccomp_notif, has_folder: bool) -> Option<PathBuf> {
    let (folder, pointer) = match notice.data.args {
        [folder, pointer, ..] if has_folder => (folder as i32, pointer),
        [pointer, ..] => (libc::AT_FDCWD, pointer),
    };
    let (caller, mut bytes) = (notice.pid, [0; libc::PATH_MAX as usize]);
    let memory = File::open(format!("/proc/{caller}/mem")).ok()?;
    let length = memory.read_at(&mut bytes, pointer).ok()?;
    let text = std::ffi::CStr::from_bytes_until_nul(&bytes[..length]).ok()?;
    let path = Path::new(std::ffi::OsStr::from_bytes(text.to_bytes()));
    let start = match folder {
        _ if path.is_absolute() => return Some(path.into()),
        libc::AT_FDCWD => format!("/proc/{caller}/cwd"),
        _ => format!("/proc/{caller}/fd/{folder}"),
    };
    Some(std::fs::read_link(start).ok()?.join(path))
}
