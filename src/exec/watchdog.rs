//! The watchdog process. While the command runs, it waits only in `poll`, and logs nothing, so that
//! a full pipe cannot keep it from a deadline.

use std::ffi::CString;
use std::fs::File;
use std::io::{ErrorKind, stdin};
use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, bail};
use nix::sys::signal::{SigSet, Signal::SIGCHLD};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{getpgid, getpgrp};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::RecvFlags;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, setsid};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::clock::{self, Moment};
use super::exit_status::status_after_signal;
use super::ipc::{self, Ending, Order};
use super::stop_timer::StopTimer;
use super::{last_release, launcher, process_tree};

/// Not "redleader…", so that `pkill redleader` leaves it to do its work.
pub const NAME: &str = "leader-watchdog";

struct Watchdog {
    /// The launcher, and then the command. `None` once reaped, when the id may be another's.
    command: Option<Pid>,
    to_launcher: OwnedFd,
    /// The supervisor's, which the command shares so that a terminal treats them as one job.
    process_group: nix::unistd::Pid,
    supervisor_is_alive: bool,
    /// `None` until the election is won.
    stop_timer: Option<StopTimer>,
    /// The slot and the term that are ours to release if the supervisor dies.
    term: Option<(usize, String)>,
    settings: Option<File>,
    child_signals: SignalFd,
    timer: OwnedFd,
}

pub fn run() -> anyhow::Result<u8> {
    rustix::thread::set_name(&CString::new(NAME)?)?;
    process_tree::adopt_orphans()?;
    let (launcher, to_launcher) = ipc::spawn(ipc::helper(launcher::NAME))?;
    let process_group = getpgrp();
    // Out of reach of Ctrl-Z, and of whatever else is sent to the supervisor's whole group.
    setsid()?;
    let child_signal = SigSet::from(SIGCHLD);
    child_signal.thread_block()?;
    let mut watchdog = Watchdog {
        command: Some(launcher),
        to_launcher,
        process_group,
        supervisor_is_alive: true,
        stop_timer: None,
        term: None,
        settings: None,
        child_signals: SignalFd::with_flags(&child_signal, SfdFlags::SFD_NONBLOCK)?,
        timer: timerfd_create(TimerfdClockId::Boottime, TimerfdFlags::empty())?,
    };
    // Before the error is printed, because a full pipe blocks that.
    if let Some(ending) =
        watchdog.watch().inspect_err(|_| process_tree::signal_all(&[Signal::KILL]))?
    {
        // The supervisor may be dead.
        let _ = ipc::send(stdin(), &ending, None);
        // An exit takes half a millisecond of a core that the handover needs, so it comes last.
        while let Ok(Some((order, _))) = ipc::receive(stdin(), RecvFlags::empty()) {
            watchdog.term.take_if(|_| matches!(order, Order::Dismiss));
        }
        if let Some((slot, term)) = &watchdog.term {
            last_release::release_if_orphaned(watchdog.settings, *slot, term)
                .context("cannot release the election, so the next leader waits out the lease")?;
        }
    }
    Ok(0)
}

impl Watchdog {
    /// `None` if the command was never ordered to start.
    fn watch(&mut self) -> anyhow::Result<Option<Ending>> {
        loop {
            // Orders first: a renewal that waited in the socket still counts.
            self.take_orders()?;
            if !self.reap() {
                return Ok(self.stop_timer.as_ref().and_then(StopTimer::ending));
            }
            if let Some(stop_timer) = &mut self.stop_timer {
                let (step, wakes_at) = stop_timer.poll(clock::now());
                if let Some(signals) = step.signals() {
                    process_tree::signal_all(signals);
                }
                self.set_timer(wakes_at)?;
            } else if !self.supervisor_is_alive {
                process_tree::signal_all(&[Signal::KILL]);
            }
            self.sleep()?;
        }
    }

    fn take_orders(&mut self) -> anyhow::Result<()> {
        while self.supervisor_is_alive {
            match ipc::receive(stdin(), RecvFlags::DONTWAIT) {
                Ok(Some((order, input))) => self.obey(order, input)?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Ok(None) | Err(_) => {
                    self.supervisor_is_alive = false;
                    self.stop(Ending::Stopped);
                }
            }
        }
        Ok(())
    }

    fn obey(&mut self, order: Order, input: Option<OwnedFd>) -> anyhow::Result<()> {
        match (order, &mut self.stop_timer) {
            (Order::Start { term, run, deadline, stop_grace }, None) => {
                self.term = term.map(|term| (run.slot, term));
                let stop_timer = self.stop_timer.insert(StopTimer::new(deadline, stop_grace));
                if stop_timer.is_lapsing(clock::now()) {
                    process_tree::signal_all(&[Signal::KILL]);
                } else {
                    ipc::send(&self.to_launcher, &run, input.as_ref().map(AsFd::as_fd))?;
                }
            }
            (Order::Extend { deadline }, Some(stop_timer)) => stop_timer.extend(deadline),
            (Order::Forward { signal, from_terminal }, _) => self.forward(signal, from_terminal),
            (Order::Settings, _) => self.settings = input.map(File::from),
            (Order::Stop, _) => self.stop(Ending::Stopped),
            (Order::Lapse, _) => self.stop(Ending::Lapsed),
            (Order::Dismiss, _) => self.term = None,
            (order, _) => bail!("{order:?} came out of turn"),
        }
        Ok(())
    }

    fn forward(&self, signal: i32, from_terminal: bool) {
        let (Some(command), Some(signal)) = (self.command, Signal::from_named_raw(signal)) else {
            return;
        };
        let group = getpgid(Some(nix::unistd::Pid::from_raw(command.as_raw_pid())));
        // To many programs a second Ctrl-C means "skip the clean-up".
        if !(from_terminal && group == Ok(self.process_group)) {
            let _ = kill_process(command, signal);
        }
    }

    /// Returns whether any descendant is left.
    fn reap(&mut self) -> bool {
        while let Ok(Some(_)) = self.child_signals.read_signal() {}
        process_tree::reap(WaitOptions::empty(), |pid, status| {
            if self.command.take_if(|command| *command == pid).is_some() {
                self.stop(Ending::Exited(shell_status(status)));
            }
        })
    }

    fn stop(&mut self, ending: Ending) {
        if let Some(stop_timer) = &mut self.stop_timer {
            stop_timer.stop(ending, clock::now());
        }
    }

    /// Unlike `poll`'s own timeout, it counts suspend.
    fn set_timer(&self, at: Moment) -> anyhow::Result<()> {
        let setting = Itimerspec { it_value: at.try_into()?, it_interval: Default::default() };
        timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &setting)?;
        Ok(())
    }

    fn sleep(&self) -> anyhow::Result<()> {
        let orders = stdin();
        let mut sources = vec![self.child_signals.as_fd(), self.timer.as_fd()];
        sources.extend(self.supervisor_is_alive.then(|| orders.as_fd()));
        let mut sources: Vec<_> = sources.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        retry_on_intr(|| poll(&mut sources, None))?;
        Ok(())
    }
}

fn shell_status(status: WaitStatus) -> u8 {
    match status.terminating_signal() {
        Some(signal) => status_after_signal(signal),
        None => status.exit_status().and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX),
    }
}
