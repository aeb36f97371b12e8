//! How the three processes start each other, and what they say.
//!
//! A helper's standard input is a socket to its parent. The real one travels with `Order::Start`.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
};
use rustix::process::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::clock::Moment;

const MAX_MESSAGE_BYTES: usize = 512;

/// What the command is told of its run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub token: u64,
    pub slot: usize,
    /// Its start, in RFC 3339.
    pub tick: Option<String>,
}

/// What the supervisor tells the watchdog.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// It comes with a file of what a release needs, at first and whenever the servers change.
    Settings,
    Start {
        /// `None` if there is nothing to release.
        term: Option<String>,
        run: Run,
        deadline: Moment,
        stop_grace: Duration,
    },
    Extend {
        deadline: Moment,
    },
    Forward {
        signal: i32,
        from_terminal: bool,
    },
    Stop,
    /// The term has ended, maybe before the last deadline that was passed on.
    Lapse,
    /// The supervisor is done with the election, so the watchdog has nothing to release.
    Dismiss,
}

/// From the watchdog to the supervisor, once the command and all its descendants are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The command ended before the watchdog had to stop it, with this status as a shell gives it.
    Exited(u8),
    /// The deadline came too close, or the supervisor gave `Order::Lapse`.
    Lapsed,
    /// The supervisor gave `Order::Stop`, or died.
    Stopped,
}

/// This program under another name. `/proc/self/exe` outlives an upgrade of the file.
pub fn helper(name: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(name);
    command
}

pub fn spawn(mut helper: Command) -> io::Result<(Pid, OwnedFd)> {
    let (ours, theirs) =
        socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    Ok((Pid::from_child(&helper.stdin(theirs).spawn()?), ours))
}

/// It never waits, so nobody is held up by a peer that is frozen.
pub fn send(
    socket: impl AsFd,
    message: &impl Serialize,
    descriptor: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    let bytes = serde_json::to_vec(message)?;
    let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
    sendmsg(socket, &[IoSlice::new(&bytes)], &mut control, flags)?;
    Ok(())
}

/// `None` once the peer has gone.
pub fn receive<T: DeserializeOwned>(
    socket: impl AsFd,
    flags: RecvFlags,
) -> io::Result<Option<(T, Option<OwnedFd>)>> {
    let mut bytes = [0; MAX_MESSAGE_BYTES];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = flags | RecvFlags::CMSG_CLOEXEC;
    let size = loop {
        match recvmsg(&socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags) {
            // The peer left messages unread. Its own last words come after this error.
            Err(rustix::io::Errno::CONNRESET) => {}
            received => break received?.bytes,
        }
    };
    if size == 0 {
        return Ok(None);
    }
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Ok(Some((serde_json::from_slice(&bytes[..size])?, descriptor)))
}
