//! The process that the user starts: it stands, and holds the election while the command runs.

use std::mem::ManuallyDrop;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use futures_util::FutureExt;
use futures_util::future::Fuse;
use nix::sys::signal::Signal::SIGTERM;
use redleader_election::internal::history::exited_with;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::warn;

use super::campaign::{Outcome, campaign};
use super::exit_status::{LOST, UNHEALTHY, status_after_signal};
use super::ipc::{Ending, Order};
use super::options::{OnLoss, Options};
use super::signals::Signals;
use super::watchdog_handle::{WatchdogHandle, kill_orphans};
use super::{clock, launcher, process_tree};
use crate::config::layer::Server;
use crate::daemon::candidate::{Candidate, Term};
use crate::daemon::{Daemon, Servers};

/// About as long as a handover takes on one machine.
const GIVE_WAY: Duration = Duration::from_millis(2);

struct Supervisor {
    options: Options,
    daemon: Daemon,
    candidate: Arc<Candidate>,
    signals: Signals,
    watchdog: WatchdogHandle,
    /// Whether someone has asked the command to stop.
    is_draining: bool,
    /// Whether a signal has come that may have been its container's stop signal.
    may_be_stopping: bool,
}

/// It must run on the process's only thread.
pub async fn run(servers: Servers, options: Options) -> anyhow::Result<ExitCode> {
    let signals = Signals::listen()?;
    if let Err(status) = launcher::check_program(&options.command[0]) {
        return Ok(status.into());
    }
    process_tree::adopt_orphans()?;
    let mut daemon = Daemon::connect(servers, options.listen.as_deref())?;
    let candidate = Candidate::new(&daemon.client, &options.candidate)?;
    daemon.serve(candidate.clone())?;
    let watchdog = WatchdogHandle::spawn(&options, daemon.client.identity())?;
    let mut supervisor = Supervisor {
        options,
        daemon,
        candidate,
        signals,
        watchdog,
        is_draining: false,
        may_be_stopping: false,
    };
    let status = supervisor.stand_and_lead().await;
    supervisor.candidate.stop();
    supervisor.daemon.stop().await;
    supervisor.watchdog.dismiss().await;
    status.map(ExitCode::from)
}

impl Supervisor {
    async fn stand_and_lead(&mut self) -> anyhow::Result<u8> {
        let (client, mut gives_way) = (self.daemon.client.clone(), false);
        loop {
            pass_on_servers(&mut self.daemon.servers, &self.watchdog, &self.options);
            let campaign = async {
                if gives_way {
                    sleep(client.lease() / 2).await;
                }
                campaign(&self.candidate, &self.options).await
            };
            let elected = tokio::select! {
                biased;
                // Not 0: whoever waits for this job must not think that it ran.
                signal = self.signals.next_to_end_a_standby() => {
                    return Ok(status_after_signal(signal as i32));
                }
                _ = self.watchdog.ending() => bail!("the watchdog died"),
                failure = self.daemon.death() => return Err(failure),
                elected = campaign => elected?,
            };
            let (term, tick) = match elected {
                Outcome::Elected(term, tick) => (term, tick),
                Outcome::Exit(status) => return Ok(status),
            };

            // Neither an error nor a panic may release while the command could be running.
            let term = ManuallyDrop::new(term);
            let ending = self.lead(&term, tick).await;
            let transitions = &self.candidate.slot_of(&term).transitions;
            if let Some(cause) = self.cause_of(&ending) {
                term.explain_end(&cause);
            }
            drop(ManuallyDrop::into_inner(term));
            // The release goes out meanwhile. Logging and exiting would take a core from it.
            sleep(GIVE_WAY).await;

            let (ending, was_asked) = ending?;
            match ending {
                Ending::Lapsed => transitions.note_lost(),
                Ending::Exited(_) | Ending::Stopped => transitions.note_releasing(),
            }
            match ending {
                Ending::Exited(status) if !was_asked => return Ok(status),
                _ if self.options.on_loss == OnLoss::Restart && !self.may_be_stopping => {}
                Ending::Stopped if !was_asked => return Ok(UNHEALTHY),
                _ => return Ok(LOST),
            }
            // Or it would go to the head of the queue, and an unhealthy command would never fail over.
            gives_way =
                ending == Ending::Stopped && !was_asked && self.options.candidate.priority > 0;
            self.watchdog.order(Order::Dismiss);
            self.watchdog = WatchdogHandle::spawn(&self.options, client.identity())?;
        }
    }

    /// Returns, with an error too, only once the command and its descendants are gone.
    /// It also says whether a transfer stopped them.
    async fn lead(&mut self, term: &Term, tick: Option<String>) -> anyhow::Result<(Ending, bool)> {
        if self.daemon.servers.has_changed().unwrap_or_default() {
            pass_on_servers(&mut self.daemon.servers, &self.watchdog, &self.options);
        }
        let (watchdog, mut view) = (&mut self.watchdog, term.view.clone());
        if let Err(error) = watchdog.start(term, tick, self.options.stop_grace) {
            kill_orphans().await;
            bail!("cannot tell the watchdog to start the command: {error}");
        }
        // The watchdog often wakes on this core, and what follows would hold it for half a
        // millisecond. It has its deadline, and signals wait.
        sleep(GIVE_WAY).await;
        let slot = self.candidate.slot_of(term);
        slot.transitions.note_elected(&term.view);
        let health = self.options.health.as_ref();
        let mut unhealthy = pin!(async { Some(health?.failure().await) });
        let mut is_probing = health.is_some();
        let mut lapsed = pin!(term.view.lapsed(slot.observer.clone()).fuse());
        let (mut is_asked, mut overdue) = (false, pin!(Fuse::terminated()));
        let ending = loop {
            tokio::select! {
                ending = watchdog.ending() => break ending,
                true = view.extended() => {
                    watchdog.order(Order::Extend { deadline: clock::deadline(&term.view) });
                }
                Ok(()) = self.daemon.servers.changed() => {
                    pass_on_servers(&mut self.daemon.servers, watchdog, &self.options);
                }
                () = &mut lapsed => watchdog.order(Order::Lapse),
                received = self.signals.next() => {
                    let (signal, from_terminal) = (received.signal as i32, received.from_terminal);
                    watchdog.order(Order::Forward { signal, from_terminal });
                    self.is_draining |= received.is_planned_stop();
                    self.may_be_stopping |= received.is_planned_stop() || received.may_stop_container;
                }
                // A planned stop, as after SIGTERM, but nobody else will follow it with a KILL.
                Some(request) = async { term.view.ending().await; term.view.asked() },
                    if !is_asked && !self.is_draining =>
                {
                    is_asked = true;
                    slot.transitions.note_asked(&request);
                    watchdog.order(Order::Forward { signal: SIGTERM as i32, from_terminal: false });
                    overdue.set(sleep(self.options.drain_timeout).fuse());
                }
                () = &mut overdue => {
                    watchdog.order(Order::Stop);
                    warn!("stopping the command, because it has not ended within --drain-timeout");
                }
                // A program that drains often fails its own health check.
                Some(problem) = &mut unhealthy, if is_probing && !self.is_draining && !is_asked => {
                    is_probing = false;
                    watchdog.order(Order::Stop);
                    warn!(problem, "stopping the command, because --health-url stays unhealthy");
                }
            }
        };
        let Some(ending) = ending else {
            kill_orphans().await;
            bail!("the watchdog died, so the command was killed");
        };
        Ok((ending, is_asked))
    }

    /// `None` where the election knows why the term ends.
    fn cause_of(&self, ending: &anyhow::Result<(Ending, bool)>) -> Option<String> {
        match ending {
            Ok((Ending::Lapsed, _) | (_, true)) => None,
            Ok((Ending::Stopped, _)) => Some("the command's health check kept failing".to_owned()),
            Ok(_) if self.is_draining => Some("the leader was told to stop".to_owned()),
            Ok((Ending::Exited(status), _)) => Some(exited_with(*status)),
            Err(error) => Some(error.to_string()),
        }
    }
}

fn pass_on_servers(
    servers: &mut watch::Receiver<Vec<Server>>,
    watchdog: &WatchdogHandle,
    options: &Options,
) {
    if let Err(error) = watchdog.set_servers(options, &servers.borrow_and_update()) {
        warn!(%error, "cannot give the watchdog the servers; if this process dies, the next leader may wait out the lease");
    }
}
