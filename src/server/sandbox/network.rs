//! Readies the sandbox's network, between `fork` and `exec`: nothing here allocates or locks.

use std::mem::zeroed;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

/// The first of the addresses that names resolve to. The range is set aside for tests, and has no hosts.
pub const STAND_IN_NETWORK: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const NETMASK: Ipv4Addr = Ipv4Addr::new(255, 255, 0, 0);
/// It is also where a resolver asks if there is no such file.
pub const RESOLV_CONF: &str = "nameserver 127.0.0.1\n";

pub fn raise_loopback() -> Result<(), Errno> {
    configure(b"lo", libc::SIOCSIFFLAGS, |request| {
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _
    })
}

/// On loopback, every address of the range is then the sandbox's own.
pub fn add_stand_in_network() -> Result<(), Errno> {
    let settings = [
        (libc::SIOCSIFADDR, STAND_IN_NETWORK),
        (libc::SIOCSIFNETMASK, NETMASK),
    ];
    settings.into_iter().try_for_each(|(setting, address)| {
        configure(b"lo:1", setting, |request| {
            let mut sa_data = [0; 14];
            sa_data[2..6].copy_from_slice(&address.octets().map(|byte| byte as _));
            let sa_family = libc::AF_INET as _;
            request.ifr_ifru.ifru_addr = libc::sockaddr { sa_family, sa_data };
        })
    })
}

fn configure(
    interface: &[u8],
    setting: libc::c_ulong,
    fill_in: impl FnOnce(&mut libc::ifreq),
) -> Result<(), Errno> {
    let socket = net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros is a valid `ifreq`, and the kernel only reads it during the call.
    let outcome = unsafe {
        let mut request: libc::ifreq = zeroed();
        for (place, letter) in request.ifr_name.iter_mut().zip(interface) {
            *place = *letter as _;
        }
        fill_in(&mut request);
        libc::ioctl(socket.as_raw_fd(), setting as _, &request)
    };
    checked(outcome.into()).map(drop)
}

pub fn name_server_socket() -> Result<OwnedFd, Errno> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let socket = net::socket_with(AddressFamily::INET, SocketType::DGRAM, flags, None)?;
    net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 53))?;
    Ok(socket)
}

pub fn checked(outcome: libc::c_long) -> Result<libc::c_long, Errno> {
    match outcome {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::INVAL)),
        _ => Ok(outcome),
    }
}
