//! The driver's links, one for each server on the node's list.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use crate::Endpoint;
use crate::base::names::Epoch;
use crate::protocol::{Instant, Node, Timing};
use crate::redis::fan_out::{Connections, Direct};
use crate::redis::link::{CallSender, Event, Link};
use crate::redis::voter::Voter;

pub(super) struct Running {
    pub(super) voter: Voter,
    pub(super) connection: Option<(CallSender, Direct)>,
    /// The problems logged since it was last up.
    pub(super) logged: Vec<String>,
    /// The epoch of its last reply. It is empty for a server that joined the list later, and is yet to reply.
    epoch: Option<Epoch>,
    id: u64,
    task: AbortHandle,
}

impl Running {
    pub(super) fn direct(&self) -> Option<Direct> {
        self.connection.as_ref().map(|(_, direct)| direct.clone())
    }

    /// Returns its connection if the server may lack what the others have.
    pub(super) fn note_epoch(&mut self, epoch: &Epoch) -> Option<Direct> {
        self.epoch.replace(epoch.clone()).filter(|old| old != epoch).and_then(|_| self.direct())
    }
}

pub(super) struct Links {
    /// Each server's link, by that server's index in the node.
    pub(super) running: BTreeMap<usize, Running>,
    tasks: JoinSet<()>,
    started: u64,
    timing: Timing,
    prefix: Arc<str>,
    process: String,
    events: mpsc::UnboundedSender<(u64, Event)>,
}

impl Links {
    pub(super) fn new(
        timing: Timing,
        prefix: Arc<str>,
        process: &str,
        events: mpsc::UnboundedSender<(u64, Event)>,
    ) -> Self {
        let (running, tasks) = (BTreeMap::new(), JoinSet::new());
        Self { running, tasks, started: 0, timing, prefix, process: process.to_owned(), events }
    }

    pub(super) fn voters_of(&self, endpoints: &[Endpoint]) -> Vec<Voter> {
        Voter::all(endpoints, &self.prefix, self.timing.reply_timeout())
    }

    /// It ends any link that had this index.
    pub(super) fn start(&mut self, server: usize, voter: Voter) {
        self.stop(server);
        self.started += 1;
        let (id, process, events) = (self.started, self.process.clone(), self.events.clone());
        let link = Link { id, voter: voter.clone(), timing: self.timing, process, events };
        let task = self.tasks.spawn(link.run());
        let epoch = self.running.values().any(|it| it.epoch.is_some()).then(Epoch::default);
        let logged = Vec::new();
        self.running.insert(server, Running { voter, connection: None, logged, epoch, id, task });
    }

    pub(super) fn connections(&self) -> Connections {
        let down = || "it is not connected".to_owned().into();
        self.running.values().map(|link| link.direct().ok_or_else(down)).collect()
    }

    /// A hash of all that says where and how this process votes, and `connections`, less each server
    /// whose vote another primary may have.
    pub(super) fn sole(&self, node: &Node, now: Instant) -> (u32, Connections) {
        let name = |link: &Running| format!("{} {}", link.voter, link.voter.endpoint.database);
        let mut names = Vec::from_iter(self.running.values().map(name));
        names.sort_unstable();
        let list = format!("{} {} {}", self.prefix, self.timing.lease.as_millis(), names.join(","));
        let [a, b, c, d, ..] = sha1_smol::Sha1::from(list).digest().bytes();
        let sole = |(server, link): (&usize, &Running)| {
            let direct = link.direct().filter(|_| node.is_sole_voter(*server, now));
            direct.ok_or_else(|| "it is down, or has yet to settle".to_owned().into())
        };
        (u32::from_be_bytes([a, b, c, d]), self.running.iter().map(sole).collect())
    }

    pub(super) fn stop(&mut self, server: usize) -> Option<Voter> {
        let Running { voter, task, .. } = self.running.remove(&server)?;
        task.abort();
        Some(voter)
    }

    /// `None` for a link that has ended.
    pub(super) fn find(&mut self, id: u64) -> Option<(usize, &mut Running)> {
        self.running
            .iter_mut()
            .find(|(_, link)| link.id == id)
            .map(|(server, link)| (*server, link))
    }

    /// Returns when one has panicked.
    pub(super) async fn death(&mut self) {
        while let Some(ended) = self.tasks.join_next().await {
            if let Some(error) = ended.err().filter(|error| error.is_panic()) {
                return tracing::error!(%error, "a Redis link died");
            }
        }
    }
}
