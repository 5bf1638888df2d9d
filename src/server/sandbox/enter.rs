//! Builds the sandbox around a command, between `fork` and `exec`.
//!
//! Three processes take part. The *keeper* is our child and stays outside: it maps user ids, and
//! ends as the server ended. *Init* is process 1 inside, and its end is the end of everything
//! there. The *server* is init's child, so that signals treat it as they would anywhere.
//!
//! The fork may have come from a program with threads, so nothing after it allocates or locks.

use std::ffi::{CStr, CString, c_int};
use std::io::{self, Write};
use std::mem::zeroed;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{self, Gid, Mode, OFlags, Uid};
use rustix::io::{Errno, read, write};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet};

use super::after_fork::{BUILD_FAILED, close_from, exit, fork, must};
use super::init_channel::{self, InitChannel};
use super::layout::{self, Op};
use super::network::{self, checked};
use super::services::{self, ServicePlan};
use super::{Policy, held_calls};
use crate::case::transcript::Exit;
use crate::server::authority::Authority;

/// In bytes: room for the probes. To the kernel, a size of 0 means no limit.
const SMALLEST_SCRATCH: u64 = 16 << 20;
/// What a server started by root keeps: its power over files and its own children.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Everything that the steps after the fork need, worked out before it.
pub struct SandboxPlan {
    ops: Vec<Op>,
    pub overlaid: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    work_folder: CString,
    /// For the file system that holds every write of the server's.
    scratch_options: CString,
    allow_net: bool,
    has_stand_in: bool,
    pub services: Option<ServicePlan>,
    /// Files of `/proc/PID` and what to write in them, in order.
    identity: Vec<(&'static str, String)>,
    parent: Pid,
}

/// What happens in a finished sandbox.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Run,
    /// With no system call held back.
    RunUnattended,
    /// The services start, with their output on stderr, and it exits once their ports are open.
    TryServices,
    Exit,
}

impl SandboxPlan {
    /// `authority` is the certificate of the stand-in, if there is to be one.
    pub fn new(
        policy: &Policy,
        credentials: &[PathBuf],
        authority: Option<&Authority>,
    ) -> io::Result<Self> {
        let work_folder = std::env::current_dir()?;
        let (user, group) = (process::geteuid(), process::getegid());
        let identity = if user.is_root() {
            vec![
                ("uid_map", every_id("uid_map")?),
                ("gid_map", every_id("gid_map")?),
            ]
        } else {
            let only = |id: u32| format!("{id} {id} 1");
            let deny = ("setgroups", "deny".into());
            vec![
                deny,
                ("uid_map", only(user.as_raw())),
                ("gid_map", only(group.as_raw())),
            ]
        };
        let (ops, overlaid) = layout::plan(policy, credentials, &work_folder, authority)?;
        Ok(Self {
            ops,
            overlaid,
            writable: policy.writable.clone(),
            work_folder: layout::c_string(work_folder),
            scratch_options: layout::c_string(format!(
                "size={},mode=755",
                (policy.memory_cap / 2).max(SMALLEST_SCRATCH)
            )),
            allow_net: policy.allow_net,
            has_stand_in: authority.is_some(),
            services: policy.services.as_ref().map(ServicePlan::new),
            identity,
            parent: process::getpid(),
        })
    }
}

/// Maps each id that we have onto itself, so that root still sees every user's files.
fn every_id(map: &str) -> io::Result<String> {
    let ours = std::fs::read_to_string(format!("/proc/self/{map}"))?;
    let ranges = ours.lines().filter_map(|line| {
        let mut fields = line.split_whitespace();
        let (first, count) = (fields.next()?, fields.nth(1)?);
        Some(format!("{first} {first} {count}\n"))
    });
    Ok(ranges.collect())
}

/// Makes `command` start inside a fresh sandbox.
pub fn on_spawn(
    command: &mut Command,
    plan: Arc<SandboxPlan>,
    then: Then,
) -> io::Result<InitChannel> {
    let (init_channel, inside) = InitChannel::new()?;
    let enter = move || {
        enter(&plan, &inside, then);
        if then == Then::Exit { exit(0) } else { Ok(()) }
    };
    // SAFETY: `enter` makes only system calls on data prepared before the fork.
    unsafe { command.pre_exec(enter) };
    Ok(init_channel)
}

/// Returns only in the process that is to become the server.
fn enter(plan: &SandboxPlan, init_channel: &OwnedFd, then: Then) {
    die_with_parent();
    if process::getppid() != Some(plan.parent) {
        exit(BUILD_FAILED);
    }
    // A session of its own takes the terminal, and so Ctrl-C and typed input, away from the server.
    must(process::setsid(), "start a session", c"");
    let (mapped_in, mapped_out) = must(pipe_with(PipeFlags::CLOEXEC), "make a pipe", c"");
    let (status_in, status_out) = must(pipe_with(PipeFlags::CLOEXEC), "make a pipe", c"");
    let network = if plan.allow_net {
        0
    } else {
        libc::CLONE_NEWNET
    };
    let spaces = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC;
    if let Some(init) = must(
        fork(spaces | libc::CLONE_NEWUTS | network),
        "create namespaces",
        c"",
    ) {
        map_ids(plan, init);
        must(write(&mapped_out, b"."), "wake the sandbox", c"");
        keep(init, &status_in);
    }
    die_with_parent();
    drop(mapped_out);
    if read(&mapped_in, &mut [0]) != Ok(1) {
        exit(BUILD_FAILED);
    }
    if !plan.allow_net {
        must(network::raise_loopback(), "bring up loopback", c"");
    }
    let services = plan.services.as_ref().filter(|_| then != Then::Exit);
    let holder = services.map(|services| {
        let spaces = libc::CLONE_NEWNS | libc::CLONE_NEWPID;
        must(fork(spaces), "create the services' namespaces", c"").unwrap_or_else(|| {
            build_root(plan, None);
            drop_privileges();
            services.run(then == Then::TryServices)
        })
    });
    if let Some((services, holder)) = services.zip(holder).filter(|_| then == Then::TryServices) {
        let is_up = services.await_ports(|| services::has_ended(holder));
        let status: c_int = if is_up && !services::ends_soon(holder) {
            0
        } else {
            1 << 8
        };
        let _ = write(&status_out, &status.to_ne_bytes());
        exit(0);
    }
    build_root(plan, Some(init_channel));
    // Some containers allow no watcher. Only the stand-in cannot do without one.
    let notices = match then {
        Then::RunUnattended => Err(Errno::NOSYS),
        _ => held_calls::hold(plan.has_stand_in),
    };
    if plan.has_stand_in {
        must(
            notices.as_ref().map_err(|errno| *errno),
            "watch connections",
            c"",
        );
    }
    init_channel::hand_out(init_channel.as_fd(), notices.ok());
    if plan.has_stand_in {
        must(network::add_stand_in_network(), "add addresses", c"");
        let resolver = must(network::name_server_socket(), "serve names", c"");
        init_channel::hand_out(init_channel.as_fd(), Some(resolver));
    }
    drop_privileges();
    if let Some(server) = must(fork(0), "start the server", c"") {
        reap((server, holder), &status_out, init_channel);
    }
    if let Some(services) = services {
        // Our parent waits for one of these to close, and has other things to do meanwhile.
        close_from(3);
        services.await_ports(|| false);
        // They are closed already.
        std::mem::forget((mapped_in, status_in, status_out));
    }
}

fn map_ids(plan: &SandboxPlan, init: Pid) {
    for (file, text) in &plan.identity {
        let mut path = [0; 64];
        let _ = write!(&mut path[..63], "/proc/{}/{file}", init.as_raw_nonzero());
        let path = CStr::from_bytes_until_nul(&path).unwrap_or_default();
        let file = must(fs::open(path, OFlags::WRONLY, Mode::empty()), "open", path);
        must(write(file, text.as_bytes()), "write", path);
    }
}

fn build_root(plan: &SandboxPlan, init_channel: Option<&OwnedFd>) {
    let private = MountPropagationFlags::REC | MountPropagationFlags::PRIVATE;
    must(
        mount::mount_change(c"/", private),
        "detach the mounts under",
        c"/",
    );
    // Pivoting moves this mount away again, and uncovers the real /tmp under /old.
    let scratch = mount::mount(
        c"tmpfs",
        c"/tmp",
        c"tmpfs",
        MountFlags::NOSUID,
        &*plan.scratch_options,
    );
    must(scratch, "mount scratch space on", c"/tmp");
    for folder in [c"/tmp/old", c"/tmp/new"] {
        must(fs::mkdir(folder, Mode::from(0o755)), "make", folder);
    }
    must(
        process::pivot_root(c"/tmp", c"/tmp/old"),
        "pivot to",
        c"/tmp",
    );
    must(mount::mount_bind(c"/new", c"/new"), "bind", c"/new");
    plan.ops.iter().for_each(apply);
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let layers = fs::open(layout::LAYERS, flags, Mode::empty());
    if let Some(channel) = init_channel {
        init_channel::hand_out(channel.as_fd(), layers.ok());
    }
    must(process::chdir(c"/new"), "enter", c"/new");
    must(process::pivot_root(c".", c"."), "pivot to", c"/new");
    must(
        mount::unmount(c".", UnmountFlags::DETACH),
        "let go of",
        c"/old",
    );
    must(
        process::chdir(&plan.work_folder),
        "enter",
        &plan.work_folder,
    );
}

fn apply(op: &Op) {
    match op {
        Op::Folder { path, mode, owner } => {
            must(fs::mkdir(path, Mode::RWXU), "make", path);
            if let Some((user, group)) = *owner {
                let _ = fs::chown(path, Some(Uid::from_raw(user)), Some(Gid::from_raw(group)));
            }
            must(fs::chmod(path, Mode::from(*mode)), "set the mode of", path);
        }
        Op::File(path) => drop(must(
            fs::open(path, OFlags::CREATE, Mode::RUSR),
            "make",
            path,
        )),
        Op::Text(path, text) => {
            let flags = OFlags::CREATE | OFlags::WRONLY;
            let file = must(fs::open(path, flags, Mode::from(0o644)), "make", path);
            must(write(file, text), "write", path);
        }
        Op::Symlink { path, target } => must(fs::symlink(target, path), "make", path),
        Op::Mount {
            path,
            kind,
            flags,
            options,
            is_needed,
        } => {
            let mounted = mount::mount(*kind, path, *kind, *flags, options.as_c_str());
            if *is_needed {
                must(mounted, "mount", path);
            }
        }
        Op::Cover { source, path } => match mount::mount_bind(source, path) {
            // The server cannot see the file anyway.
            Err(Errno::NOENT) => {}
            covered => must(covered, "hide", path),
        },
        Op::Bind {
            source,
            path,
            is_read_only,
            is_needed,
        } => {
            let bound = mount::mount_bind_recursive(source, path);
            if *is_needed {
                must(bound, "bind", path);
            }
            if bound.is_ok() && *is_read_only {
                must(make_read_only(path), "protect", path);
            }
        }
    }
}

fn drop_privileges() {
    for bit in 0..u64::BITS {
        let capability = CapabilitySet::from_bits_retain(1 << bit);
        if !KEPT_CAPABILITIES.contains(capability) {
            match thread::remove_capability_from_bounding_set(capability) {
                Err(Errno::INVAL) => break,
                dropped => must(dropped, "drop capabilities", c""),
            }
        }
    }
    must(thread::set_no_new_privs(true), "drop privileges", c"");
    // Init's memory is a copy of ours, with the user's whole environment in it.
    must(
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable),
        "hide init",
        c"",
    );
}

/// What init does: collects orphans and serves its channel until the server ends, then hands its status out.
fn reap((server, services): (Pid, Option<Pid>), status_out: &OwnedFd, init_channel: &OwnedFd) -> ! {
    close_all_but(&[status_out, init_channel]);
    let (status_out, init_channel) = (rustix::stdio::stdin(), rustix::stdio::stdout());
    // SAFETY: the set is initialised, and the new descriptor stays open for as long as init lives.
    let deaths = unsafe {
        let made = checked(libc::signalfd(-1, &block(&[libc::SIGCHLD]), libc::SFD_NONBLOCK).into());
        BorrowedFd::borrow_raw(must(made, "watch for children", c"") as c_int)
    };
    let mut watched =
        [deaths, init_channel].map(|end| PollFd::from_borrowed_fd(end, PollFlags::IN));
    let mut count = watched.len();
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((ended, status))) if ended == server || Some(ended) == services => {
                let status = match services.is_some_and(services::ends_soon) {
                    true => Exit::SIGNAL_OF_LOST_SERVICE,
                    false => status.as_raw(),
                };
                let _ = write(status_out, &status.to_ne_bytes());
                exit(0);
            }
            Ok(None) => {
                let _ = poll(&mut watched[..count], None);
                let _ = read(deaths, &mut [0; size_of::<libc::signalfd_siginfo>()]);
                if count > 1
                    && !watched[1].revents().is_empty()
                    && !init_channel::serve(init_channel)
                {
                    count = 1;
                }
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => exit(BUILD_FAILED),
        }
    }
}

/// Holds these signals back, so that they can be waited for.
fn block(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: the set lives on this stack, and the calls keep no pointer to it.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, *signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        set
    }
}

/// What the keeper does: ends the sandbox on SIGTERM, and ends itself as the server did.
fn keep(init: Pid, status_in: &OwnedFd) -> ! {
    let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    let signals = block(&[libc::SIGTERM, libc::SIGCHLD]);
    close_all_but(&[status_in]);
    while let Ok(None) = process::waitpid(Some(init), WaitOptions::NOHANG) {
        // SAFETY: the set is initialised, and a null pointer declines the details.
        if unsafe { libc::sigwaitinfo(&signals, std::ptr::null_mut()) } == libc::SIGTERM {
            let _ = process::kill_process(init, Signal::KILL);
        }
    }
    let mut bytes = [0; size_of::<c_int>()];
    if read(rustix::stdio::stdin(), &mut bytes) != Ok(bytes.len()) {
        exit(BUILD_FAILED);
    }
    let status = c_int::from_ne_bytes(bytes);
    if libc::WIFSIGNALED(status) {
        // SAFETY: plain system calls on this process, which is about to end.
        unsafe {
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());
            libc::kill(libc::getpid(), libc::WTERMSIG(status));
        }
    }
    exit(libc::WEXITSTATUS(status))
}

fn die_with_parent() {
    must(
        process::set_parent_process_death_signal(Some(Signal::KILL)),
        "tie to the parent",
        c"",
    );
}

/// Moves `kept` to descriptors 0 and 1 and closes the rest, so that pipes end when the server does.
fn close_all_but(kept: &[&OwnedFd]) {
    let moves = [rustix::stdio::dup2_stdin, rustix::stdio::dup2_stdout];
    for (descriptor, move_it) in kept.iter().zip(moves) {
        must(move_it(descriptor), "move a descriptor", c"");
    }
    close_from(kept.len());
}

fn make_read_only(path: &CStr) -> Result<(), Errno> {
    // The kernel's `mount_attr`: flags to set, flags to clear, propagation, user namespace.
    let attributes: [u64; 4] = [libc::MOUNT_ATTR_RDONLY, 0, 0, 0];
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&attributes));
    // SAFETY: both pointers are to live data of the stated size, which the kernel only reads.
    checked(unsafe {
        libc::syscall(
            call,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &attributes,
            size,
        )
    })
    .map(drop)
}
