//! How the public types reach the driver.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};

use super::observed::Observed;
use crate::protocol::{Candidacy, Config, Mark, MarkOutcome, Name, Precedence, Stage, TermState};
use crate::records::answer::{Notes, Part};
use crate::records::entry::Entry;
use crate::redis::link::Direct;
use crate::redis::voter::Voter;
use crate::{Endpoint, Error, Status, clock};

#[derive(Debug)]
pub(crate) enum Command {
    Campaign {
        election: Name,
        waiter: Waiter,
    },
    Observe {
        election: Name,
        id: u64,
        sender: watch::Sender<Observed>,
    },
    Transfer {
        election: Name,
        id: u64,
        to: Name,
        precedence: Precedence,
        stages: mpsc::UnboundedSender<Stage>,
    },
    /// The campaign, observer or transfer with this id was dropped.
    Leave {
        election: Name,
        id: u64,
    },
    Mint {
        election: Name,
        term: Name,
        delay: Option<Duration>,
        reply: oneshot::Sender<u64>,
    },
    Release {
        election: Name,
        term: Name,
        reserves: bool,
        reply: Option<oneshot::Sender<()>>,
    },
    Abandon {
        election: Name,
        term: Name,
    },
    Poll(Name),
    Mark {
        election: Name,
        tick_ms: u64,
        new: Option<Mark>,
        reply: oneshot::Sender<MarkOutcome>,
    },
    /// Each server's connection, if it has one.
    Connections(oneshot::Sender<Vec<Option<Direct>>>),
    Record {
        election: Name,
        entries: Vec<Entry>,
    },
    SetNotes(Arc<dyn Notes>),
    Part {
        election: Name,
        reply: oneshot::Sender<Option<Part>>,
    },
    Status(oneshot::Sender<Status>),
    /// Those in use, with one that is leaving.
    Endpoints(oneshot::Sender<Vec<Arc<Endpoint>>>),
    ChangeList {
        wanted: Vec<Wanted>,
        reply: oneshot::Sender<Result<(), String>>,
    },
    Shutdown,
}

/// One voter of the new list.
#[derive(Debug)]
pub(crate) struct Wanted {
    pub(crate) voter: Voter,
    /// What it answered with, if its URL is new.
    pub(crate) run_id: Option<Name>,
}

/// A campaign that waits for its turn.
#[derive(Debug)]
pub(crate) struct Waiter {
    pub(crate) id: u64,
    pub(crate) candidacy: Candidacy,
    /// For its `TermGuard`. The driver keeps no handle of its own, so it stops with the last one.
    pub(crate) driver: Handle,
    /// Whether it gives up once the election is found held, or out of reach.
    pub(crate) only_tries: bool,
    /// False for a plain lock, which also stays out of a roll call.
    pub(crate) keeps_history: bool,
    pub(crate) reply: oneshot::Sender<Result<Option<TermGuard>, Error>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Handle {
    commands: mpsc::UnboundedSender<Command>,
    fixed: Arc<Fixed>,
}

#[derive(Debug)]
struct Fixed {
    identity: Name,
    process: Name,
    prefix: Name,
    lease: Duration,
}

impl Handle {
    pub(super) fn new(
        commands: mpsc::UnboundedSender<Command>,
        config: Config,
        process: Name,
        prefix: Name,
    ) -> Self {
        let Config { identity, timing, .. } = config;
        Self { commands, fixed: Arc::new(Fixed { identity, process, prefix, lease: timing.lease }) }
    }

    pub(crate) fn identity(&self) -> &str {
        &self.fixed.identity
    }

    /// A name that no other client has.
    pub(crate) fn process(&self) -> &str {
        &self.fixed.process
    }

    pub(crate) fn prefix(&self) -> &str {
        &self.fixed.prefix
    }

    pub(crate) fn lease(&self) -> Duration {
        self.fixed.lease
    }

    /// A driver that has stopped has nothing left to be told.
    pub(crate) fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// `None` when the driver drops the question.
    pub(crate) async fn ask<T>(
        &self,
        command: impl FnOnce(oneshot::Sender<T>) -> Command,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.send(command(reply));
        answer.await.ok()
    }

    pub(crate) async fn closed(&self) {
        self.commands.closed().await;
    }
}

/// A won term. It is a guard from the moment that it is sent, so a dropped campaign releases too.
#[derive(Debug)]
pub(crate) struct TermGuard {
    pub(crate) driver: Handle,
    pub(crate) election: Name,
    pub(crate) term: Name,
    pub(crate) state: watch::Receiver<TermState>,
    pub(crate) releases_on_drop: bool,
}

impl TermGuard {
    pub(crate) fn new(
        driver: Handle,
        election: Name,
        term: Name,
        state: watch::Receiver<TermState>,
    ) -> Self {
        Self { driver, election, term, state, releases_on_drop: true }
    }

    /// It reads the clock while it borrows from the channel. The driver extends a deadline under
    /// the same lock, so nobody sees a term end and then resume.
    pub(crate) fn remaining(&self) -> Duration {
        let state = self.state.borrow();
        state.remaining(clock::instant())
    }
}

impl Drop for TermGuard {
    fn drop(&mut self) {
        if self.releases_on_drop {
            let (election, term) = (self.election.clone(), self.term.clone());
            self.driver.send(Command::Release { election, term, reserves: true, reply: None });
        }
    }
}

pub(crate) fn new_id() -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

/// Tells the driver when a campaign, an observer or a transfer is dropped.
#[derive(Debug)]
pub(crate) struct Registration {
    driver: Handle,
    election: Name,
    id: u64,
}

impl Registration {
    pub(crate) fn new(driver: &Handle, election: &Name) -> Self {
        Self { driver: driver.clone(), election: election.clone(), id: new_id() }
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn driver(&self) -> &Handle {
        &self.driver
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.driver.send(Command::Leave { election: self.election.clone(), id: self.id });
    }
}
