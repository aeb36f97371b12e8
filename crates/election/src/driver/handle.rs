//! How the public types reach the driver, and hear from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::published::Observed;
use super::settings::Settings;
use crate::base::names::{ElectionName, RunId, TermId};
use crate::protocol::{CallerId, Intent, News, TermState};
use crate::redis::fan_out::Connections;
use crate::redis::interest::Interest;
use crate::redis::voter::Voter;
use crate::telemetry::history::entry::Entry;
use crate::telemetry::roll_call::{ElectionStatus, RollCallSource};
use crate::{Endpoint, Error, Failover, Status};

pub(crate) enum Command {
    Add(CallerId, Intent, Subscriber),
    Remove(CallerId),
    Mint {
        election: ElectionName,
        term: TermId,
        failover: Option<Failover>,
        reply: oneshot::Sender<u64>,
    },
    Release {
        election: ElectionName,
        term: TermId,
        reserves: bool,
        reply: Option<oneshot::Sender<()>>,
    },
    Abandon(ElectionName, TermId),
    Record(ElectionName, Vec<Entry>),
    SetRollCallSource(Arc<dyn RollCallSource>),
    /// This process's random name.
    Process(oneshot::Sender<String>),
    Interests(oneshot::Sender<broadcast::Receiver<Interest>>),
    Connections(oneshot::Sender<Connections>),
    /// The list's hash, and the connections of the servers that alone have their votes.
    SoleServers(oneshot::Sender<(u32, Connections)>),
    ElectionStatus(ElectionName, oneshot::Sender<ElectionStatus>),
    Status(oneshot::Sender<Status>),
    /// The endpoints in use, with one that is leaving.
    Endpoints(oneshot::Sender<Vec<Arc<Endpoint>>>),
    ChangeList(Vec<Wanted>, oneshot::Sender<Result<(), String>>),
    Shutdown,
}

/// One voter of the new list.
pub(crate) struct Wanted {
    pub(crate) voter: Voter,
    /// What it answered with, if its URL is new.
    pub(crate) run_id: Option<RunId>,
}

/// Where the driver sends what a caller is told.
pub(crate) enum Subscriber {
    /// The handle is for a `TermGuard`. The driver keeps none of its own, so it stops with the last one.
    Inbox(mpsc::UnboundedSender<Box<Delivery>>, Handle),
    Observer(ElectionName, watch::Sender<Observed>),
}

#[derive(Debug)]
pub(crate) enum Delivery {
    Term(TermGuard),
    News(News),
}

#[derive(Clone, Debug)]
pub(crate) struct Handle {
    pub(super) commands: mpsc::UnboundedSender<Command>,
    pub(super) settings: Arc<Settings>,
}

impl Handle {
    pub(crate) fn identity(&self) -> &str {
        &self.settings.identity
    }

    pub(crate) fn prefix(&self) -> &str {
        &self.settings.prefix
    }

    pub(crate) fn lease(&self) -> Duration {
        self.settings.lease
    }

    /// A driver that has stopped has nothing left to be told.
    pub(crate) fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    pub(crate) async fn ask<T>(
        &self,
        command: impl FnOnce(oneshot::Sender<T>) -> Command,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.send(command(reply));
        answer.await.map_err(|_| Error::Closed)
    }

    pub(crate) async fn closed(&self) {
        self.commands.closed().await;
    }

    pub(crate) fn subscribe(&self, intent: Intent) -> Subscription {
        let (sender, inbox) = mpsc::unbounded_channel();
        Subscription {
            inbox,
            registration: self.register(intent, Subscriber::Inbox(sender, self.clone())),
        }
    }

    pub(crate) fn register(&self, intent: Intent, subscriber: Subscriber) -> Registration {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let caller = CallerId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        self.send(Command::Add(caller, intent, subscriber));
        Registration { driver: self.clone(), caller }
    }
}

/// Dropping it removes its caller.
#[derive(Debug)]
pub(crate) struct Registration {
    pub(crate) driver: Handle,
    caller: CallerId,
}

impl Registration {
    pub(crate) fn remove(&self) {
        self.driver.send(Command::Remove(self.caller));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.remove();
    }
}

#[derive(Debug)]
pub(crate) struct Subscription {
    inbox: mpsc::UnboundedReceiver<Box<Delivery>>,
    pub(crate) registration: Registration,
}

impl Subscription {
    /// [`Error::Closed`] once the caller has been removed, or the client has stopped.
    pub(crate) async fn next(&mut self) -> Result<Delivery, Error> {
        Ok(*self.inbox.recv().await.ok_or(Error::Closed)?)
    }
}

/// A won term. It is a guard from the moment that it is sent, so a dropped campaign releases too.
#[derive(Debug)]
pub(crate) struct TermGuard {
    pub(crate) driver: Handle,
    pub(crate) election: ElectionName,
    pub(crate) term: TermId,
    pub(crate) state: watch::Receiver<TermState>,
    pub(crate) releases_on_drop: bool,
}

impl Drop for TermGuard {
    fn drop(&mut self) {
        if self.releases_on_drop {
            let (election, term) = (self.election.clone(), self.term.clone());
            self.driver.send(Command::Release { election, term, reserves: true, reply: None });
        }
    }
}
