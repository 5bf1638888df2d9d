//! Starts the services beside a server, and waits for their ports, between `fork` and `exec`: nothing here allocates.
//!
//! They have the server's network, and a disk and processes of their own, so nothing that they do is the server's.

use std::ffi::{CString, c_char};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use rustix::fs::{self, Mode, OFlags};
use rustix::net::{self, AddressFamily, SocketType};
use rustix::process::{self, Pid, WaitOptions};
use rustix::stdio;

use super::after_fork::{BUILD_FAILED, close_from, exit, fork, must};
use super::layout::c_string;
use super::policy::Services;

const MOST_VARIABLES: usize = 512;
const POLL_PERIOD: Duration = Duration::from_millis(5);
/// A server may end on a lost connection before the service's own end is seen.
const GRACE: Duration = Duration::from_millis(60);

pub struct ServicePlan {
    commands: Vec<CString>,
    variables: Vec<CString>,
    ports: Vec<u16>,
    patience: Duration,
}

impl ServicePlan {
    pub fn new(services: &Services) -> Self {
        Self {
            commands: services.commands.iter().map(c_string).collect(),
            variables: services.variables.iter().map(c_string).collect(),
            ports: services.ports.clone(),
            patience: services.patience,
        }
    }

    /// What their own process 1 does. It ends with the first of them, which ends the others.
    pub fn run(&self, keeps_output: bool) -> ! {
        let null = must(
            fs::open(c"/dev/null", OFlags::RDWR, Mode::empty()),
            "open",
            c"/dev/null",
        );
        must(stdio::dup2_stdin(&null), "move a descriptor", c"");
        if !keeps_output {
            must(stdio::dup2_stderr(&null), "move a descriptor", c"");
        }
        must(
            stdio::dup2_stdout(stdio::stderr()),
            "move a descriptor",
            c"",
        );
        close_from(3);
        let mut variables = [std::ptr::null::<c_char>(); MOST_VARIABLES + 1];
        for (place, variable) in variables[..MOST_VARIABLES].iter_mut().zip(&self.variables) {
            *place = variable.as_ptr();
        }
        let mut children = [None; Services::MOST];
        for (child, command) in children.iter_mut().zip(&self.commands) {
            *child = must(fork(0), "start a service", c"");
            if child.is_none() {
                let words = [
                    c"sh".as_ptr(),
                    c"-c".as_ptr(),
                    command.as_ptr(),
                    std::ptr::null(),
                ];
                // SAFETY: both arrays end in a null pointer, and the others point at texts that the plan owns.
                unsafe { libc::execve(c"/bin/sh".as_ptr(), words.as_ptr(), variables.as_ptr()) };
                exit(BUILD_FAILED);
            }
        }
        while !matches!(process::wait(WaitOptions::empty()), Ok(Some((id, _))) if children.contains(&Some(id)))
        {
        }
        exit(0)
    }

    /// False if the time runs out, or `gives_up`.
    pub fn await_ports(&self, gives_up: impl Fn() -> bool) -> bool {
        let end = Instant::now() + self.patience;
        while !self.ports.iter().all(|port| is_open(*port)) {
            if Instant::now() > end || gives_up() {
                return false;
            }
            std::thread::sleep(POLL_PERIOD);
        }
        true
    }
}

fn is_open(port: u16) -> bool {
    let addresses = [
        (
            AddressFamily::INET,
            SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        ),
        (
            AddressFamily::INET6,
            SocketAddr::from((Ipv6Addr::LOCALHOST, port)),
        ),
    ];
    addresses.iter().any(|(family, address)| {
        net::socket(*family, SocketType::STREAM, None)
            .is_ok_and(|it| net::connect(it, address).is_ok())
    })
}

/// `holder` is their process 1, and a child of the caller's.
pub fn has_ended(holder: Pid) -> bool {
    !matches!(
        process::waitpid(Some(holder), WaitOptions::NOHANG),
        Ok(None)
    )
}

pub fn ends_soon(holder: Pid) -> bool {
    std::thread::sleep(GRACE);
    has_ended(holder)
}
