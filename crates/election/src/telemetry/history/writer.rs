//! Writes history in the background, a little late, so that no handover waits for it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::entry::Entry;
use super::store::{self, Lines};
use crate::base::names::ElectionName;
use crate::protocol::majority;
use crate::redis::fan_out::{Connections, Direct, Wait, fan_out};

/// Longer than a handover, so that the two do not compete for a server.
const DELAY: Duration = Duration::from_millis(100);
/// Enough where they share a machine, and little for a short-lived process to wait.
const DELAY_AT_EXIT: Duration = Duration::from_millis(15);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
const LONGEST_FLUSH: Duration = Duration::from_millis(300);
/// Enough for ten thousand elections to change hands during an outage.
const MOST_WAITING: usize = 65_536;

pub(crate) struct HistoryWriter {
    entries: mpsc::Sender<(ElectionName, Entry)>,
    connections: watch::Sender<Connections>,
    /// Dropping it ends the writer's pauses.
    hurry: watch::Sender<()>,
    writer: JoinSet<()>,
    refills: JoinSet<()>,
}

impl HistoryWriter {
    pub(crate) fn start() -> Self {
        let (entries, waiting) = mpsc::channel(MOST_WAITING);
        let (connections, hurry) = (watch::Sender::default(), watch::Sender::new(()));
        let writer = Queue {
            waiting,
            unwritten: VecDeque::new(),
            connections: connections.subscribe(),
            hurry: hurry.subscribe(),
            logged: Vec::new(),
        };
        let writer = JoinSet::from_iter([writer.run()]);
        Self { entries, connections, hurry, writer, refills: JoinSet::new() }
    }

    pub(crate) fn add(&self, election: &ElectionName, entries: Vec<Entry>) {
        for entry in entries {
            // The writer says when it cannot keep up.
            let _ = self.entries.try_send((election.clone(), entry));
        }
    }

    pub(crate) fn set_connections(&self, connections: Connections) {
        self.connections.send_replace(connections);
    }

    /// Copies these histories to a server that may have lost them, so that servers can be restarted
    /// one by one.
    pub(crate) fn refill(&mut self, server: Direct, elections: Vec<ElectionName>) {
        while self.refills.try_join_next().is_some() {}
        let others = self.connections.subscribe();
        self.refills.spawn(async move {
            sleep(DELAY).await;
            let (others, server, elections) = (others.borrow().clone(), &server, &elections);
            let copy = |other: Result<Direct, _>| async move {
                store::add(server, &store::fetch(&other?, Some(elections)).await?).await
            };
            // Whatever refuses this refuses the next entry too, and that is logged.
            fan_out(Wait::ForAll, others.into_iter().map(copy)).await;
        });
    }

    /// Tries once to write what is left.
    pub(crate) async fn flush(self) {
        drop((self.entries, self.hurry));
        let _ = timeout(LONGEST_FLUSH, self.writer.join_all()).await;
    }
}

struct Queue {
    waiting: mpsc::Receiver<(ElectionName, Entry)>,
    unwritten: VecDeque<(ElectionName, Entry)>,
    connections: watch::Receiver<Connections>,
    hurry: watch::Receiver<()>,
    /// The refusals since the last success.
    logged: Vec<String>,
}

impl Queue {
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
        let lines = Arc::new(self.lines());
        let add = |server: Result<Direct, _>| {
            let lines = lines.clone();
            // A task, so that a server which the majority overtakes still gets every line.
            let added = tokio::spawn(async move { store::add(&server?, &lines).await });
            async { added.await.map_err(|error| error.to_string())? }
        };
        let answers =
            fan_out(Wait::ForMajority, Vec::from_iter(connections.into_iter().map(add))).await;
        match answers.refusals().next() {
            _ if answers.has_quorum() => self.logged.clear(),
            Some("NOROOM") => self.log("Redis has used three quarters of maxmemory"),
            Some(code) => self.log(&format!("Redis answers {code} for the history's key")),
            None => {}
        }
        answers.values().count() + answers.refusals().count() >= needed
    }

    fn lines(&self) -> Lines {
        let mut lines = BTreeMap::<ElectionName, String>::new();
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
