//! The system calls that a forked child of a program with threads may use: none allocates or locks.

use std::ffi::{CStr, c_int};
use std::io::{Cursor, Write};

use rustix::io::{Errno, write};
use rustix::process::Pid;

use super::network::checked;

/// The status with which a sandbox that could not be built exits.
pub const BUILD_FAILED: c_int = 125;

/// Forks into new namespaces. Gives the child's id in the parent, and nothing in the child.
pub fn fork(namespaces: c_int) -> Result<Option<Pid>, Errno> {
    let flags = libc::c_long::from(namespaces | libc::SIGCHLD);
    // SAFETY: with no stack and no sharing flags, `clone` is `fork`; this process has one thread.
    let id =
        checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) })?;
    Ok(Pid::from_raw(id as i32))
}

/// The value; or else says on stderr what could not be done, and exits.
pub fn must<T>(outcome: Result<T, Errno>, action: &str, path: &CStr) -> T {
    outcome.unwrap_or_else(|errno| {
        let mut line = Cursor::new([0; 512]);
        let path = path.to_str().unwrap_or_default();
        let space = if path.is_empty() { "" } else { " " };
        let (kind, number) = (errno.kind(), errno.raw_os_error());
        let _ = writeln!(
            line,
            "the sandbox could not {action}{space}{path}: {kind} (os error {number})"
        );
        let _ = write(
            rustix::stdio::stderr(),
            &line.get_ref()[..line.position() as usize],
        );
        exit(BUILD_FAILED)
    })
}

pub fn exit(status: c_int) -> ! {
    // SAFETY: `_exit` runs none of the parent's exit handlers, as a forked child must not.
    unsafe { libc::_exit(status) }
}

/// For a process that will not return to the owners of these descriptors.
pub fn close_from(first: usize) {
    // SAFETY: the callers go on to `exec` or `_exit`, so nothing uses or closes them again.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) };
}
