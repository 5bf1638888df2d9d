//! Opens a listener for whatever port the server connects to, while the kernel holds its `connect` back.
//!
//! This is no part of the confinement: a connection that slips past finds a network with no way out.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::task::AbortHandle;

use super::names::Hosts;
use super::serve::Service;
use super::{Authority, SharedScript};
use crate::case::upstream::Obstacle;
use crate::server::Startup;
use crate::server::sandbox::{HeldCalls, InitChannel};

const MOST_LISTENERS: usize = 32;
/// Arguments name lower ports, and the system hands out higher ones.
const PORTS_OF_SERVICES: std::ops::Range<u16> = 1024..32768;
/// Of mail, shells, directories, databases and queues. Many of their clients wait for a greeting.
const PORTS_WITH_NO_HTTP: [u16; 22] = [
    21, 22, 25, 110, 143, 389, 465, 587, 636, 993, 995, 1433, 1521, 1883, 3306, 5432, 5672, 6379,
    7687, 9042, 9092, 27017,
];

pub struct Listeners {
    authority: Arc<Authority>,
    init_channel: Arc<InitChannel>,
    hosts: Arc<Hosts>,
    script: SharedScript,
    startup: Arc<Startup>,
    /// Those on loopback that have been looked at.
    local_ports: HashSet<u16>,
    /// The one that was used last comes last.
    open: VecDeque<(SocketAddr, AbortHandle)>,
}

impl Listeners {
    pub fn new(
        authority: Arc<Authority>,
        init_channel: Arc<InitChannel>,
        hosts: Arc<Hosts>,
        script: SharedScript,
        startup: Arc<Startup>,
    ) -> Self {
        Self {
            authority,
            init_channel,
            hosts,
            script,
            startup,
            local_ports: HashSet::new(),
            open: VecDeque::new(),
        }
    }

    pub async fn supervise(mut self, calls: HeldCalls) -> io::Result<()> {
        // SAFETY: it owns the descriptor, which so stays open and the same.
        let notices = unsafe { AsyncFd::register_with_interest(calls, Interest::READABLE) }?;
        loop {
            let mut ready = notices.readable().await?;
            if ready.ready().is_read_closed() {
                return Ok(());
            }
            ready.clear_ready();
            let calls = notices.get_ref();
            calls.answer_all(|notice| {
                destination(notice).is_none_or(|address| self.admits(address, notice.pid))
            });
        }
    }

    fn admits(&mut self, address: SocketAddr, caller: u32) -> bool {
        let (ip, port) = (address.ip(), address.port());
        let name = match ip {
            _ if ip.is_loopback() || ip.is_unspecified() => {
                if PORTS_OF_SERVICES.contains(&port)
                    && self.local_ports.insert(port)
                    && !is_listened_on(port, caller)
                {
                    self.startup.note_closed_port(port);
                }
                return true;
            }
            IpAddr::V4(ip) => self.hosts.name_of(ip),
            IpAddr::V6(_) => None,
        };
        let Some(host) = name else {
            self.script
                .lock()
                .note_obstacle(&ip.to_string(), port, Obstacle::Address);
            return true;
        };
        let obstacle = match () {
            () if PORTS_WITH_NO_HTTP.contains(&port) => Obstacle::OtherProtocol,
            () if !self.script.lock().admits(&host, port) => return false,
            () if self.listen(address, &host).is_ok() => return true,
            () => Obstacle::PortTaken,
        };
        self.script.lock().note_obstacle(&host, port, obstacle);
        false
    }

    fn listen(&mut self, address: SocketAddr, host: &str) -> io::Result<()> {
        let known = self.open.iter().position(|(known, _)| *known == address);
        if let Some(listener) = known.and_then(|index| self.open.remove(index)) {
            self.open.push_back(listener);
            return Ok(());
        }
        let socket = self.init_channel.socket(false)?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let service = Service {
            authority: self.authority.clone(),
            script: self.script.clone(),
            host: host.into(),
            port: address.port(),
        };
        let task = tokio::spawn(service.accept_all(socket.listen(256)?));
        self.open.push_back((address, task.abort_handle()));
        let excess = self.open.len().saturating_sub(MOST_LISTENERS);
        self.open.drain(..excess).for_each(|(_, task)| task.abort());
        Ok(())
    }
}

/// In the network of the process `member`.
fn is_listened_on(port: u16, member: u32) -> bool {
    let (ending, listening) = (format!(":{port:04X}"), "0A");
    ["tcp", "tcp6"].iter().any(|table| {
        let text =
            std::fs::read_to_string(format!("/proc/{member}/net/{table}")).unwrap_or_default();
        text.lines().any(|line| {
            let mut fields = line.split_whitespace();
            fields.nth(1).is_some_and(|it| it.ends_with(&ending))
                && fields.nth(1) == Some(listening)
        })
    })
}

/// Nothing unless it is a TCP socket.
fn destination(notice: &libc::seccomp_notif) -> Option<SocketAddr> {
    let ([descriptor, pointer, length, ..], caller) = (notice.data.args, notice.pid);
    let (mut protocol, mut raw) = ([0; 16], [0; size_of::<libc::sockaddr_in6>()]);
    let socket = format!("/proc/{caller}/fd/{}", descriptor as i32);
    rustix::fs::getxattr(socket, "system.sockprotoname", &mut protocol).ok()?;
    protocol.starts_with(b"TCP").then_some(())?;
    let length = raw.len().min(length as u32 as usize);
    let memory = File::open(format!("/proc/{caller}/mem")).ok()?;
    memory.read_exact_at(&mut raw[..length], pointer).ok()?;
    let ip = match i32::from(u16::from_ne_bytes([raw[0], raw[1]])) {
        libc::AF_INET => Ipv4Addr::from(<[u8; 4]>::try_from(&raw[4..8]).ok()?).into(),
        libc::AF_INET6 => Ipv6Addr::from(<[u8; 16]>::try_from(&raw[8..24]).ok()?).to_canonical(),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes([raw[2], raw[3]])))
}
