//! A guard's loop. It waits only in `poll`.

use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use redleader_controller::permit::{Claim, Holder, stop_grace};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use tracing::{info, warn};

use super::containers::Containers;
use super::controllers::Controllers;
use super::files;
use super::kill_switch::Alarm;
use super::startup::{MAY_START, WAITS};
use crate::exec::clock::{self, Moment};
use crate::exec::signals::is_from_outside;
use crate::exec::stop_timer::StopTimer;

/// Between two looks for new processes, while a container could start.
const SCAN_INTERVAL: Duration = Duration::from_millis(100);
/// For this long, a silence is put down to a lost datagram or a controller's restart.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Options {
    pub index: u8,
    pub permit: Duration,
    pub containers: Vec<String>,
    pub inits: Vec<String>,
    pub after_init: String,
}

/// The app's image names the signal that stops its guard too, so the guard takes every one. Call it
/// before any other thread starts.
pub fn block_signals() -> nix::Result<SignalFd> {
    SigSet::all().thread_block()?;
    SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK)
}

struct Guard {
    index: u8,
    grace: Duration,
    holder: Holder,
    controllers: Controllers,
    containers: Containers,
    /// From a permit's start until its last process is gone.
    stop_timer: Option<StopTimer>,
    alarm: Alarm,
    signals: SignalFd,
    started: Moment,
    /// Whether the kubelet has asked it to stop. It first waits for its containers.
    is_leaving: bool,
    is_off: bool,
    /// What it last logged, and told the startup probe.
    report: String,
    is_uncovered: bool,
}

pub fn run(options: Options, signals: SignalFd) -> anyhow::Result<ExitCode> {
    let Options { index, permit, containers, inits, after_init } = options;
    let mut guard = Guard {
        index,
        grace: stop_grace(permit),
        holder: Holder::new(index, permit),
        controllers: Controllers::new()?,
        containers: Containers::new(containers, inits, after_init),
        stop_timer: None,
        alarm: Alarm::new()?,
        signals,
        started: clock::now(),
        is_leaving: false,
        is_off: files::is_switched_off(),
        report: String::new(),
        is_uncovered: false,
    };
    if !guard.is_off {
        guard.containers.close_all()?;
    }
    while !guard.is_off {
        let wakes_at = guard.step(clock::now())?;
        if guard.is_leaving && !guard.containers.has_processes() {
            return Ok(ExitCode::SUCCESS);
        }
        guard.wait(wakes_at)?;
    }
    guard.idle()
}

impl Guard {
    /// Returns when to call it again.
    fn step(&mut self, now: Moment) -> anyhow::Result<Moment> {
        let stops_at = self.keep_deadline(now)?;
        let found = self.containers.review(now)?;
        let is_stopping = self.stop_timer.as_ref().is_some_and(|it| it.ending().is_some());
        if is_stopping && !self.containers.has_processes() {
            self.stop_timer = None;
            self.alarm.set(None)?;
        }
        self.holder.claim(match found {
            _ if is_stopping => Claim::Nothing,
            Claim::Start if self.is_leaving => Claim::Nothing,
            Claim::Covered if self.holder.deadline().is_none() => Claim::Start,
            found => found,
        });
        if self.holder.due_at() <= now {
            self.ask(now)?;
        }
        self.tell(found, now)?;
        let is_watching = self.containers.needs_scans();
        let soon = [stops_at, is_watching.then(|| now + SCAN_INTERVAL)];
        Ok(soon.into_iter().flatten().fold(self.holder.due_at(), Moment::min))
    }

    fn keep_deadline(&mut self, now: Moment) -> anyhow::Result<Option<Moment>> {
        let Some(stop_timer) = &mut self.stop_timer else { return Ok(None) };
        let (step, wakes_at) = stop_timer.poll(now);
        if let Some(signals) = step.signals() {
            let was_running = self.holder.deadline().is_some();
            self.holder.give_up();
            self.containers.close()?;
            self.containers.signal(signals);
            if was_running {
                warn!("the permit was not renewed in time; stopping the app");
            }
        }
        Ok(Some(wakes_at))
    }

    fn ask(&mut self, now: Moment) -> anyhow::Result<()> {
        let is_routine = self.holder.is_renewed();
        if !is_routine {
            // The kubelet still shows the pod's annotations when no controller is left.
            self.is_off = files::is_switched_off();
            self.controllers.update(files::roster())?;
        }
        self.controllers.send(&self.holder.request(now, self.controllers.version), !is_routine);
        Ok(())
    }

    fn tell(&mut self, found: Claim, now: Moment) -> anyhow::Result<()> {
        let silence = self.holder.silence(now).unwrap_or(now - self.started);
        let report = match self.holder.deadline() {
            Some(_) => MAY_START.into(),
            None if silence < PATIENCE => WAITS.into(),
            None => std::borrow::Cow::Owned(format!(
                "no controller answers on UDP at {}, so the app does not run; a NetworkPolicy may be in the way",
                self.controllers.addresses()
            )),
        };
        if report != self.report {
            files::report(self.index, &report)?;
            info!("{report}");
            self.report = report.into_owned();
        }
        if !std::mem::replace(&mut self.is_uncovered, found == Claim::Uncovered)
            && self.is_uncovered
        {
            let container = self.containers.uncovered();
            warn!(
                container,
                "this guard may not signal the container, so a lost node is waited for"
            );
        }
        Ok(())
    }

    fn wait(&mut self, until: Moment) -> anyhow::Result<()> {
        let sources = [self.signals.as_fd()].into_iter().chain(self.controllers.sockets());
        let sources = sources.chain(self.containers.exits());
        let mut sources =
            Vec::from_iter(sources.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)));
        let timeout = until.saturating_sub(clock::now()).try_into()?;
        retry_on_intr(|| poll(&mut sources, Some(&timeout)))?;
        let ready = sources.iter().enumerate().filter(|(_, it)| !it.revents().is_empty());
        for source in Vec::from_iter(ready.map(|(index, _)| index)) {
            match source.checked_sub(1) {
                Some(controller) => self.take_answer(controller)?,
                None if is_stop(&self.signals) => {
                    self.is_leaving = true;
                    self.containers.close()?;
                }
                None => {}
            }
        }
        Ok(())
    }

    fn take_answer(&mut self, controller: usize) -> anyhow::Result<()> {
        let Some(mut answer) = self.controllers.receive(controller) else { return Ok(()) };
        self.is_off |= answer.is_off();
        let before = self.holder.deadline();
        let may_start = self.holder.handle(&answer, clock::now());
        if let Some(deadline) = self.holder.deadline().filter(|it| Some(*it) != before) {
            self.controllers.usual = Some(controller);
            self.stop_timer
                .get_or_insert_with(|| StopTimer::new(deadline, self.grace))
                .extend(deadline);
            // After the stop timer's own KILL, and before the deadline.
            self.alarm.set(Some(deadline - self.grace / 10))?;
        }
        if may_start && !self.is_leaving {
            self.containers.open()?;
        }
        answer.roster.take().map_or(Ok(()), |roster| self.controllers.update(roster))
    }

    /// The kubelet would restart a guard that exits.
    fn idle(mut self) -> anyhow::Result<ExitCode> {
        self.alarm.set(None)?;
        self.containers.release()?;
        files::report(self.index, MAY_START)?;
        info!("the guard is switched off, and the app runs without a permit");
        while !self.is_leaving {
            retry_on_intr(|| poll(&mut [PollFd::new(&self.signals, PollFlags::IN)], None))?;
            self.is_leaving = is_stop(&self.signals);
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The app's own signals, as of `kill -1`, stop nothing.
fn is_stop(signals: &SignalFd) -> bool {
    matches!(signals.read_signal(), Ok(Some(it)) if is_from_outside(&it))
}
