//! A guard's datagrams to the controllers on its roster. It needs no DNS and no Service.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Context;
use redleader_controller::permit::{
    Answer, Channel, MAX_DATAGRAM_BYTES, Request, Roster, SecretKey,
};

use super::files;

/// One request in this many goes to all. The usual controller may renew in Redis, and have lost the API server.
const TO_ALL_EVERY: u32 = 8;

pub struct Controllers {
    pod: String,
    key: SecretKey,
    pub version: u64,
    all: Vec<Controller>,
    /// The one that last renewed the permit. It gets the next request too.
    pub usual: Option<usize>,
    sent: u32,
}

struct Controller {
    address: SocketAddr,
    socket: UdpSocket,
    channel: Channel,
}

impl Controllers {
    pub fn new() -> anyhow::Result<Self> {
        let (pod, key) = (files::pod_uid()?, files::key()?);
        let mut controllers = Self { pod, key, version: 0, all: Vec::new(), usual: None, sent: 0 };
        controllers.take(files::roster())?;
        Ok(controllers)
    }

    /// It keeps its own unless this one is newer.
    pub fn update(&mut self, roster: Roster) -> anyhow::Result<()> {
        if roster.version > self.version { self.take(roster) } else { Ok(()) }
    }

    fn take(&mut self, roster: Roster) -> anyhow::Result<()> {
        (self.version, self.usual) = (roster.version, None);
        let mut old = std::mem::take(&mut self.all);
        for contact in roster.controllers {
            let (address, channel) = (contact.0, Channel::new(&self.key, contact.1));
            // An answer may be on its way to the old socket.
            let socket = match old.extract_if(.., |it| it.address == address).next() {
                Some(known) => known.socket,
                None => bind(address).context("cannot open a UDP socket")?,
            };
            self.all.push(Controller { address, socket, channel });
        }
        Ok(())
    }

    /// One that cannot be sent is as good as lost.
    pub fn send(&mut self, request: &Request, to_all: bool) {
        self.sent = (self.sent + 1) % TO_ALL_EVERY;
        let only = self.usual.filter(|_| !to_all && self.sent > 0);
        for (index, Controller { address, socket, channel }) in self.all.iter().enumerate() {
            if only.is_none_or(|only| only == index) {
                let _ = socket.send_to(&channel.seal_request(&self.pod, request), address);
            }
        }
    }

    /// One datagram, so that a flood cannot keep the guard from its deadline.
    pub fn receive(&self, index: usize) -> Option<Answer> {
        let (Controller { socket, channel, .. }, mut buffer) =
            (self.all.get(index)?, [0; MAX_DATAGRAM_BYTES]);
        let length = socket.recv(&mut buffer).ok()?;
        channel.open_answer(&buffer[..length])
    }

    /// In the order of `receive`.
    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.all.iter().map(|it| it.socket.as_fd())
    }

    pub fn addresses(&self) -> String {
        Vec::from_iter(self.all.iter().rev().map(|it| it.address.to_string())).join(", ")
    }
}

fn bind(peer: SocketAddr) -> std::io::Result<UdpSocket> {
    let socket = match peer {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?,
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?,
    };
    socket.set_nonblocking(true)?;
    Ok(socket)
}
