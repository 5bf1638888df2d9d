//! Reaches into a sandbox's network: its init makes a socket there, and hands it out to us.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};

const PATIENCE: Duration = Duration::from_secs(5);

/// Our end of the line to one sandbox's init.
pub struct InitChannel(OwnedFd);

impl InitChannel {
    /// Our end, and the end that init serves.
    pub(super) fn new() -> io::Result<(Self, OwnedFd)> {
        let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
        let (ours, theirs) = net::socketpair(AddressFamily::UNIX, kind, flags, None)?;
        set_socket_timeout(&ours, Timeout::Recv, Some(PATIENCE))?;
        Ok((Self(ours), theirs))
    }

    /// A new TCP socket that connects, or listens, inside the sandbox.
    pub fn socket(&self, is_ipv6: bool) -> io::Result<tokio::net::TcpSocket> {
        net::send(&self.0, &[is_ipv6.into()], SendFlags::NOSIGNAL)?;
        let socket = self.receive(RecvFlags::empty())?;
        Ok(tokio::net::TcpSocket::from_std_stream(socket.into()))
    }

    /// The next of what init hands out before the server starts: the write layers, the held calls, and the stand-in's DNS socket.
    pub fn next_unasked(&self) -> io::Result<OwnedFd> {
        self.receive(RecvFlags::DONTWAIT)
    }

    fn receive(&self, flags: RecvFlags) -> io::Result<OwnedFd> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        rustix::io::retry_on_intr(|| {
            let flags = flags | RecvFlags::CMSG_CLOEXEC;
            net::recvmsg(
                &self.0,
                &mut [IoSliceMut::new(&mut [0])],
                &mut control,
                flags,
            )
        })?;
        let handed = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut handed) => handed.next(),
            _ => None,
        });
        handed.ok_or(io::ErrorKind::AddrNotAvailable.into())
    }
}

/// Init's side: answers one knock, with no allocation. False once our end is closed.
pub(super) fn serve(init_channel: BorrowedFd) -> bool {
    let mut is_ipv6 = [0];
    if rustix::io::read(init_channel, &mut is_ipv6) != Ok(1) {
        return false;
    }
    let family = match is_ipv6 {
        [0] => AddressFamily::INET,
        _ => AddressFamily::INET6,
    };
    let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::NONBLOCK, None);
    hand_out(init_channel, socket.ok())
}

/// Sends a descriptor, or word that there is none, and closes it.
pub(super) fn hand_out(init_channel: BorrowedFd, descriptor: Option<OwnedFd>) -> bool {
    let handed = descriptor.as_ref().map(AsFd::as_fd);
    send_descriptors(init_channel, handed.as_slice())
}

/// Sends up to four, with no allocation and no wait.
pub fn send_descriptors(socket: BorrowedFd, handed: &[BorrowedFd]) -> bool {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !handed.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(handed));
    }
    let flags = SendFlags::NOSIGNAL | SendFlags::DONTWAIT;
    net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, flags).is_ok()
}
