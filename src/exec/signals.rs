//! The signals that the supervisor passes on.
//!
//! They are blocked, not handled. So the helpers are deaf to them from birth, and the command still
//! inherits any that `nohup` or a shell set to be ignored.

use std::io::{IsTerminal, stderr, stdin, stdout};

use nix::libc::{SI_KERNEL, SI_USER};
use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{
    self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH,
};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use tokio::sync::mpsc;

/// They ask a running program for something, and mean nothing to one that has not started.
const NON_STOP_SIGNALS: [Signal; 4] = [SIGHUP, SIGUSR1, SIGUSR2, SIGWINCH];
const STOP_SIGNALS: [Signal; 3] = [SIGTERM, SIGINT, SIGQUIT];

#[derive(Clone, Copy)]
pub struct Received {
    pub signal: Signal,
    /// A terminal sends these to its whole foreground group, so the command may have it already.
    pub from_terminal: bool,
    /// An image may name any signal to stop it, and we cannot read which. It comes from outside.
    pub may_stop_container: bool,
}

impl Received {
    /// Not QUIT: a JVM takes that as a request for a thread dump.
    pub fn is_planned_stop(self) -> bool {
        matches!(self.signal, SIGTERM | SIGINT)
    }
}

pub struct Signals {
    received: mpsc::UnboundedReceiver<Received>,
    /// Read at the start, because a terminal that has hung up no longer looks like one.
    has_terminal: bool,
}

impl Signals {
    /// Call it before any other thread starts: each inherits the mask.
    pub fn listen() -> anyhow::Result<Self> {
        let forwarded = forwarded();
        forwarded.thread_block()?;
        let signals = SignalFd::with_flags(&forwarded, SfdFlags::SFD_CLOEXEC)?;
        let (sender, received) = mpsc::unbounded_channel();
        std::thread::Builder::new().name("signals".to_owned()).spawn(move || {
            for info in signals {
                let Ok(signal) = Signal::try_from(info.ssi_signo.cast_signed()) else { continue };
                // A hang-up goes to the session's leader alone.
                let from_terminal = info.ssi_code == SI_KERNEL && signal != SIGHUP;
                // HUP is a reload, whoever sends it.
                let may_stop_container = is_from_outside(&info) && signal != SIGHUP;
                let _ = sender.send(Received { signal, from_terminal, may_stop_container });
            }
        })?;
        let has_terminal =
            stdin().is_terminal() || stdout().is_terminal() || stderr().is_terminal();
        Ok(Self { received, has_terminal })
    }

    pub async fn next(&mut self) -> Received {
        self.received.recv().await.expect("the thread that reads signals never ends")
    }

    /// A reload that is sent to every replica must not end the standbys. A hang-up must.
    pub async fn next_to_end_a_standby(&mut self) -> Signal {
        loop {
            let Received { signal, may_stop_container, .. } = self.next().await;
            let is_hang_up = signal == SIGHUP && self.has_terminal;
            if STOP_SIGNALS.contains(&signal) || may_stop_container || is_hang_up {
                return signal;
            }
        }
    }
}

/// A sender outside our PID namespace has no id.
pub fn is_from_outside(info: &siginfo) -> bool {
    info.ssi_code == SI_USER && info.ssi_pid == 0
}

/// For the launcher, just before it becomes the command.
pub fn unblock() -> nix::Result<()> {
    let stale = SignalFd::with_flags(&SigSet::from_iter(NON_STOP_SIGNALS), SfdFlags::SFD_NONBLOCK)?;
    stale.for_each(drop);
    forwarded().thread_unblock()
}

fn forwarded() -> SigSet {
    NON_STOP_SIGNALS.into_iter().chain(STOP_SIGNALS).collect()
}
