//! A process together with everything that it started. Only Linux shows the whole tree.

use std::fs;
use std::process::Command;

const MAX_MEMBERS: usize = 4096;

/// A variable with a value of its own for one server. It gives away a daemon that has left the tree.
pub struct TreeMarker(String);

impl TreeMarker {
    pub fn put_on(command: &mut Command) -> Self {
        let (name, value) = ("SHAKEDOWN_PROCESS", format!("{:032x}", fastrand::u128(..)));
        command.env(name, &value);
        Self(format!("{name}={value}"))
    }

    pub fn bearers(&self) -> Vec<u32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let bears = |id: &u32| {
            let variables = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
            memchr::memmem::find(&variables, self.0.as_bytes()).is_some()
        };
        ids.filter(bears).collect()
    }
}

/// `root` and its descendants, parents first.
pub fn members(root: u32) -> Vec<u32> {
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&id) = found.get(next).filter(|_| found.len() < MAX_MEMBERS) {
        for thread in fs::read_dir(format!("/proc/{id}/task"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            found.extend(
                children
                    .split_whitespace()
                    .filter_map(|child| child.parse::<u32>().ok()),
            );
        }
        next += 1;
    }
    found
}

/// The server's processes in a sandbox, parents first. The keeper and init are copies of us, and init's first child holds the services.
pub fn members_of_sandbox(keeper: u32, has_services: bool) -> Vec<u32> {
    let mut all = members(keeper);
    all.drain(..all.len().min(2));
    if let Some(holder) = all.first().filter(|_| has_services) {
        let of_services = members(*holder);
        all.retain(|id| !of_services.contains(id));
    }
    all
}

/// The resident memory of one process, or 0 where it cannot be read.
pub fn resident_bytes(id: u32) -> u64 {
    bytes_in_status(id, &["VmRSS"])
}

/// The memory that no file backs, swapped out or not.
pub fn private_bytes(id: u32) -> u64 {
    bytes_in_status(id, &["RssAnon", "VmSwap"])
}

fn bytes_in_status(id: u32, names: &[&str]) -> u64 {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let fields = status.lines().filter_map(|line| line.split_once(':'));
    let wanted = fields.filter(|(name, _)| names.contains(name));
    let kibibytes =
        wanted.filter_map(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
    kibibytes.sum::<u64>() << 10
}

pub fn descriptors(id: u32) -> u64 {
    let folder = format!("/proc/{id}/fd");
    // Since Linux 6.2 the folder's size is its number of entries.
    match fs::metadata(&folder).map_or(0, |facts| facts.len()) {
        0 => fs::read_dir(folder).into_iter().flatten().count() as u64,
        count => count,
    }
}

#[cfg(unix)]
pub use unix::*;

#[cfg(unix)]
mod unix {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Pid, Signal, kill_process, kill_process_group};

    use super::{Command, members};

    fn pid(id: u32) -> Option<Pid> {
        Pid::from_raw(id.try_into().ok()?)
    }

    /// Gives an unsandboxed server a process group, so that Ctrl-C spares it and we can end it whole.
    pub fn set_apart(command: &mut Command) {
        command.process_group(0);
        #[cfg(target_os = "linux")]
        // SAFETY: between fork and exec, the closure makes one system call and allocates nothing.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::set_parent_process_death_signal(Some(
                    Signal::KILL,
                ))?)
            });
        }
    }

    pub fn terminate(id: u32) {
        if let Some(pid) = pid(id) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }

    /// With a signal that is ignored unless it has a handler.
    pub fn nudge(id: u32) {
        if let Some(pid) = pid(id) {
            let _ = kill_process(pid, Signal::URG);
        }
    }

    /// Kills the group that `root` leads and, while its id is still ours, those who left the group.
    pub fn kill_all(root: u32, is_running: bool) {
        let descendants = if is_running {
            members(root)
        } else {
            Vec::new()
        };
        if let Some(group) = pid(root) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        kill(descendants);
    }

    pub fn kill(members: Vec<u32>) {
        for member in members.into_iter().filter_map(pid) {
            let _ = kill_process(member, Signal::KILL);
        }
    }
}

#[cfg(not(unix))]
pub use elsewhere::*;

/// Without process groups and signals, killing the child is all that can be done.
#[cfg(not(unix))]
mod elsewhere {
    pub fn set_apart(_: &mut super::Command) {}

    pub fn terminate(_: u32) {}
    pub fn nudge(_: u32) {}

    pub fn kill_all(_: u32, _: bool) {}

    pub fn kill(_: Vec<u32>) {}
}
