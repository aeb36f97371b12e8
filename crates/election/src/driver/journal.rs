//! Writes history in the background, a little late, so that no handover waits for it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redis::RedisResult;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::protocol::{Name, majority};
use crate::records::entry::Entry;
use crate::records::store::{self, Lines};
use crate::redis::link::Direct;

/// Longer than a handover, so that the two do not compete for a server.
const DELAY: Duration = Duration::from_millis(100);
/// Enough where they share a machine, and little for a short-lived process to wait.
const DELAY_AT_EXIT: Duration = Duration::from_millis(15);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
const LONGEST_FLUSH: Duration = Duration::from_millis(300);
/// Enough for ten thousand elections to change hands during an outage.
const MOST_WAITING: usize = 65_536;

/// Each server's, if it has one.
pub(super) type Connections = Vec<Option<Direct>>;

pub(super) struct Journal {
    entries: mpsc::Sender<(Name, Entry)>,
    connections: watch::Sender<Connections>,
    /// Dropping it ends the writer's pauses.
    hurry: watch::Sender<()>,
    writer: JoinSet<()>,
    refills: JoinSet<()>,
}

impl Journal {
    pub(super) fn start() -> Self {
        let (entries, waiting) = mpsc::channel(MOST_WAITING);
        let (connections, hurry) = (watch::Sender::default(), watch::Sender::new(()));
        let writer = Writer {
            waiting,
            unwritten: VecDeque::new(),
            connections: connections.subscribe(),
            hurry: hurry.subscribe(),
            calls: JoinSet::new(),
            logged: Vec::new(),
        };
        let writer = JoinSet::from_iter([writer.run()]);
        Self { entries, connections, hurry, writer, refills: JoinSet::new() }
    }

    pub(super) fn add(&self, election: &Name, entries: Vec<Entry>) {
        for entry in entries {
            // The writer says when it cannot keep up.
            let _ = self.entries.try_send((election.clone(), entry));
        }
    }

    pub(super) fn set_connections(&self, connections: Connections) {
        self.connections.send_replace(connections);
    }

    /// Copies these histories to a server that may have lost them, so that servers can be restarted
    /// one by one.
    pub(super) fn refill(&mut self, server: Direct, elections: Vec<Name>) {
        while self.refills.try_join_next().is_some() {}
        let others = self.connections.subscribe();
        self.refills.spawn(async move {
            sleep(DELAY).await;
            let others: Vec<_> = others.borrow().iter().flatten().cloned().collect();
            let copy = async |other| {
                store::add(server.clone(), &store::fetch(other, Some(&elections)).await?).await
            };
            // Whatever refuses this refuses the next entry too, and that is logged.
            let _: Vec<RedisResult<()>> = join_all(others.into_iter().map(copy)).await;
        });
    }

    /// Tries once to write what is left.
    pub(super) async fn flush(self) {
        drop((self.entries, self.hurry));
        let _ = timeout(LONGEST_FLUSH, self.writer.join_all()).await;
    }
}

struct Writer {
    waiting: mpsc::Receiver<(Name, Entry)>,
    unwritten: VecDeque<(Name, Entry)>,
    connections: watch::Receiver<Connections>,
    hurry: watch::Receiver<()>,
    /// Those that a majority has overtaken.
    calls: JoinSet<()>,
    /// The refusals since the last success.
    logged: Vec<String>,
}

impl Writer {
    async fn run(mut self) {
        while let Some(first) = self.waiting.recv().await {
            self.unwritten.push_back(first);
            let mut pause = DELAY;
            loop {
                let is_last_try = timeout(pause, self.hurry.changed()).await.is_ok();
                if is_last_try {
                    sleep(DELAY_AT_EXIT).await;
                }
                self.take_in();
                if self.write().await || is_last_try {
                    break self.unwritten.clear();
                }
                pause = PAUSE_AFTER_FAILURE;
            }
        }
    }

    fn take_in(&mut self) {
        self.unwritten.extend(std::iter::from_fn(|| self.waiting.try_recv().ok()));
        if self.unwritten.len() > MOST_WAITING {
            self.unwritten.drain(..self.unwritten.len() - MOST_WAITING);
            self.log("too many entries wait for a majority");
        }
    }

    /// False if it is worth trying again. A majority that refuses would only refuse again.
    async fn write(&mut self) -> bool {
        let connections = self.connections.borrow().clone();
        let needed = majority(connections.len());
        if connections.iter().flatten().count() < needed {
            return false;
        }
        while self.calls.try_join_next().is_some() {}
        let (lines, (sender, mut results)) = (Arc::new(self.lines()), mpsc::unbounded_channel());
        for server in connections.into_iter().flatten() {
            let (lines, sender) = (lines.clone(), sender.clone());
            self.calls.spawn(async move { _ = sender.send(store::add(server, &lines).await) });
        }
        drop(sender);
        let (mut stored, mut refusals) = (0, Vec::new());
        while stored < needed
            && let Some(result) = results.recv().await
        {
            stored += usize::from(result.is_ok());
            // Only the code, because a server's text could quote a password.
            refusals.extend(result.err().and_then(|error| error.code().map(str::to_owned)));
        }
        match refusals.first() {
            _ if stored >= needed => self.logged.clear(),
            Some(code) if code == "NOROOM" => {
                self.log("Redis has used three quarters of maxmemory")
            }
            Some(code) => self.log(&format!("Redis answers {code} for the history's key")),
            None => {}
        }
        stored + refusals.len() >= needed
    }

    fn lines(&self) -> Lines {
        let mut lines = BTreeMap::<Name, String>::new();
        for (election, entry) in &self.unwritten {
            lines.entry(election.clone()).or_default().push_str(&entry.line());
        }
        lines.into_iter().collect()
    }

    fn log(&mut self, cause: &str) {
        if !self.logged.iter().any(|logged| logged == cause) {
            warn!(cause, "cannot keep all of the history; the elections go on");
            self.logged.push(cause.to_owned());
        }
    }
}
