//! Finds the processes of a server that have the protocol's stdin. Only Linux shows it.

use std::fs;
use std::path::PathBuf;

/// The program of one of `members` that waits for input on the stdin of one of `server`.
/// Those are the processes that were there when the server first answered, its wrappers among them.
pub fn find(server: &[u32], members: &[u32]) -> Option<String> {
    // A pipe or a socket has no path.
    let inputs = server.iter().filter_map(stdin_of);
    let inputs: Vec<_> = inputs.filter(|input| input.is_relative()).collect();
    let reader = members.iter().find(|id| {
        !server.contains(id)
            && stdin_of(id).is_some_and(|input| inputs.contains(&input))
            && is_reading_stdin(**id)
    })?;
    let name = fs::read_to_string(format!("/proc/{reader}/comm")).ok()?;
    Some(name.trim_end().into())
}

/// The program that stdin was last handed to, unless that or a later one of `members` is Python or Node.
pub fn last_program(members: &[u32]) -> Option<String> {
    let input = stdin_of(members.first()?)?;
    for id in members.iter().rev() {
        let Ok(program) = fs::read_link(format!("/proc/{id}/exe")) else {
            continue;
        };
        let name = program.file_name()?.to_string_lossy();
        if ["python", "pypy", "node"]
            .iter()
            .any(|runtime| name.starts_with(runtime))
        {
            return None;
        } else if stdin_of(id).as_ref() == Some(&input) {
            return Some(name.into());
        }
    }
    None
}

fn stdin_of(id: &u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{id}/fd/0")).ok()
}

#[cfg(target_os = "linux")]
fn is_reading_stdin(id: u32) -> bool {
    let call = fs::read_to_string(format!("/proc/{id}/syscall")).unwrap_or_default();
    let reads = [libc::SYS_read, libc::SYS_readv, libc::SYS_splice];
    reads
        .iter()
        .any(|number| call.starts_with(&format!("{number} 0x0 ")))
}

#[cfg(not(target_os = "linux"))]
fn is_reading_stdin(_: u32) -> bool {
    false
}
