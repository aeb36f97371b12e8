//! The supervisor's end of one watchdog, which serves for one run of the command.

use std::io::stdin;
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Context;
use rustix::net::{RecvFlags, Shutdown};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::signal::unix::{self, SignalKind};

use super::ipc::{self, Ending, Order, Run};
use super::options::Options;
use super::{clock, launcher, process_tree, watchdog};
use crate::config::layer::Server;
use crate::daemon::candidate::Term;

/// The first can hold passwords, and the second leads to them.
const HIDDEN_VARIABLES: [&str; 2] = ["REDLEADER_REDIS", "REDLEADER_CONFIG"];

/// Dropping it has the watchdog stop the command, and exit.
pub struct WatchdogHandle {
    pid: Pid,
    /// Only for tokio's readiness: it carries messages, not a stream.
    socket: UnixStream,
    child_signals: unix::Signal,
}

impl WatchdogHandle {
    pub fn spawn(options: &Options, identity: &str) -> anyhow::Result<Self> {
        // First: if SIGCHLD came to us ignored, the watchdog would get no exit status.
        let child_signals = unix::signal(SignalKind::child())?;
        let mut helper = ipc::helper(watchdog::NAME);
        launcher::pass_command(&mut helper, &options.command);
        helper
            .env("REDLEADER_ELECTION", &options.candidate.election)
            .env("REDLEADER_IDENTITY", identity);
        for name in HIDDEN_VARIABLES {
            helper.env_remove(name);
        }
        let (pid, socket) = ipc::spawn(helper).context("cannot start the watchdog")?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        Ok(Self { pid, socket: UnixStream::from_std(socket.into())?, child_signals })
    }

    pub fn set_servers(&self, options: &Options, servers: &[Server]) -> std::io::Result<()> {
        let file = options.last_release.with_servers(servers)?;
        ipc::send(&self.socket, &Order::Settings, Some(file.as_fd()))
    }

    pub fn start(
        &self,
        term: &Term,
        tick: Option<String>,
        stop_grace: Duration,
    ) -> std::io::Result<()> {
        let run = Run { token: term.view.token(), slot: term.slot(), tick };
        let order = Order::Start {
            term: term.id().map(str::to_owned),
            run,
            deadline: clock::deadline(&term.view),
            stop_grace,
        };
        ipc::send(&self.socket, &order, Some(stdin().as_fd()))
    }

    /// If it fails, the watchdog has ended or is about to, and `ending` says so.
    pub fn order(&self, order: Order) {
        let _ = ipc::send(&self.socket, &order, None);
    }

    /// `None` if the watchdog died, when the command may still run. Meanwhile it does the work of
    /// PID 1, and wakes the watchdog if someone stops it.
    pub async fn ending(&mut self) -> Option<Ending> {
        loop {
            process_tree::reap(WaitOptions::UNTRACED, |pid, status| {
                if pid == self.pid && status.stopped() {
                    let _ = kill_process(pid, Signal::CONT);
                }
            });
            let receive = || ipc::receive(&self.socket, RecvFlags::DONTWAIT);
            tokio::select! {
                received = self.socket.async_io(Interest::READABLE, receive) => {
                    return received.ok().flatten().map(|(ending, _)| ending);
                }
                _ = self.child_signals.recv() => {}
            }
        }
    }

    /// Waits for it to exit, so that it leaves no zombie to an init that reaps none.
    pub async fn dismiss(mut self) {
        self.order(Order::Dismiss);
        let _ = rustix::net::shutdown(&self.socket, Shutdown::Write);
        while self.ending().await.is_some() {}
        // It has closed its socket, so this is brief.
        let _ = waitpid(Some(self.pid), WaitOptions::empty());
    }
}

/// For when the watchdog has died, and its descendants have become ours.
pub async fn kill_orphans() {
    let started = clock::now();
    while process_tree::reap(WaitOptions::empty(), |_, _| ()) {
        process_tree::signal_all(&[Signal::KILL]);
        tokio::time::sleep(process_tree::pause_between_kills(clock::now() - started)).await;
    }
}
