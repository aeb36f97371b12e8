//! `redleader controller`. Watches fill caches; each election has a task, which plans from its
//! scene and, while it leads, applies the plan. So one bad workload holds up no other.

mod api;
mod apply;
mod cache;
mod campaign;
mod cleanup;
mod cluster;
mod context;
mod events;
mod foreign_leader;
mod health;
mod labels;
mod leader;
mod lenient;
mod limiter;
mod metrics;
mod objects;
mod plan;
mod revert_backoff;
mod scope;
mod site;
mod snapshot;
mod state;
mod store;
mod task;
mod watch;
mod workload;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use anyhow::anyhow;
use redleader::{Client, ClientBuilder};
use tokio::sync::{Notify, mpsc};
use tokio::task::{JoinHandle, JoinSet};
use tracing::info;

use crate::daemon::{Daemon, stop_signal};
use api::ElectionApi;
use context::Desk;
use events::Events;
use limiter::Limiter;
use objects::ElectionId;
use redleader_election::lifecycle::Transitions;
use scope::{Change, Scope};
pub use site::{FailoverMode, Site, named_site};
use state::{Board, ElectionState, HEARTBEAT};

/// How long a shutdown waits for the last Events to be written.
const EVENTS_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn run(
    client: ClientBuilder,
    listen: &[SocketAddr],
    namespaces: &[String],
    site: Option<Site>,
) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let kube = cluster::find_cluster().await?;
    let mut daemon = Daemon::connect(client, Some(listen))?;
    let mut controller = Controller::start(daemon.client.clone(), kube, namespaces, site);
    daemon.serve(controller.board.clone())?;
    let result = tokio::select! {
        () = stop => Ok(()),
        failure = controller.run() => Err(failure),
        failure = daemon.death() => Err(failure),
    };
    info!("stopping, and releasing any election that is held");
    controller.stop().await;
    daemon.stop().await;
    result
}

struct Controller {
    client: Client,
    kube: kube::Client,
    board: Arc<Board>,
    changes: mpsc::UnboundedReceiver<Change>,
    events: Events,
    event_sender: JoinHandle<()>,
    limiter: Limiter,
    stop_limiter: Limiter,
    /// The watches and the probes. None of them ever ends.
    background: JoinSet<()>,
    workers: JoinSet<ElectionId>,
}

impl Controller {
    /// With no namespaces, it watches all.
    fn start(
        client: Client,
        kube: kube::Client,
        namespaces: &[String],
        site: Option<Site>,
    ) -> Self {
        let (change_sender, changes) = mpsc::unbounded_channel();
        let mut background = JoinSet::new();
        let namespaces =
            namespaces.iter().cloned().map(Some).chain(namespaces.is_empty().then_some(None));
        let scopes = namespaces.map(|namespace| {
            Scope::watch(&kube, namespace, site.is_some(), change_sender.clone(), &mut background)
        });
        let board = Arc::new(Board::new(scopes.collect(), site, client.lease()));
        background.spawn(health::probe(kube.clone(), board.clone(), change_sender));
        background.spawn(health::probe_login(kube.clone(), board.clone()));
        let (events, event_sender) = Events::new(kube.clone(), client.identity());
        let event_sender = tokio::spawn(event_sender);
        Self {
            client,
            kube,
            board,
            changes,
            events,
            event_sender,
            limiter: Limiter::new(),
            stop_limiter: Limiter::new(),
            background,
            workers: JoinSet::new(),
        }
    }

    /// Returns only when a task has died.
    async fn run(&mut self) -> anyhow::Error {
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        loop {
            tokio::select! {
                Some(change) = self.changes.recv() => match (self.board.count_load(), change) {
                    (false, Change::Election(election)) => self.wake(&election),
                    // The load is part of every election's delay.
                    _ => self.wake_all(),
                },
                Some(ended) = self.workers.join_next() => match ended {
                    Ok(election) => {
                        self.board.states().remove(&election.to_string());
                        // It may have come back while its worker was leaving.
                        self.wake(&election);
                    }
                    Err(error) => return anyhow!("an election's task died: {error}"),
                },
                Some(ended) = self.background.join_next() => return anyhow!("a watch died: {ended:?}"),
                _ = heartbeat.tick() => {
                    if self.event_sender.is_finished() {
                        return anyhow!("the task that writes Events died");
                    }
                    self.board.note_turn();
                }
            }
        }
    }

    /// Stops writing, then gives every election up. A site keeps its holds.
    async fn stop(mut self) {
        self.workers.shutdown().await;
        drop(self.events);
        let _ = tokio::join!(
            self.client.shutdown(),
            tokio::time::timeout(EVENTS_TIMEOUT, self.event_sender)
        );
    }

    fn wake_all(&mut self) {
        let mut elections: BTreeSet<_> =
            self.board.states().values().map(|state| state.election.clone()).collect();
        elections.extend(self.board.scopes.iter().flat_map(|scope| scope.cache().elections()));
        for election in &elections {
            self.wake(election);
        }
    }

    /// Wakes the election's worker, or starts one if there is work for it.
    fn wake(&mut self, id: &ElectionId) {
        let name = id.to_string();
        if let Some(state) = self.board.states().get(&name) {
            return state.changed.notify_one();
        }
        let has_work =
            |scope: &&Arc<Scope>| !scope.cache().snapshot(id, &BTreeSet::new()).is_empty();
        let scope = self.board.scopes.iter().find(|scope| scope.covers(id));
        let Some(scope) = scope.filter(has_work) else { return };
        // A label's value is always a valid name. Only a mark that someone edited can fail.
        let Ok(election) = self.client.election(&name) else { return };
        let state = Arc::new(ElectionState {
            election: id.clone(),
            scope: scope.clone(),
            observer: election.observe(),
            changed: Notify::new(),
            transitions: Transitions::new(&name),
            conflicts: AtomicU64::new(0),
            held_by_other_cluster: AtomicBool::new(false),
            is_draining: AtomicBool::new(false),
            overlaps: AtomicBool::new(false),
        });
        self.board.states().insert(name, state.clone());
        let desk = Desk {
            state,
            board: self.board.clone(),
            api: ElectionApi { kube: self.kube.clone(), election: id.clone() },
            events: self.events.clone(),
            limiter: self.limiter.clone(),
            stop_limiter: self.stop_limiter.clone(),
            identity: self.client.identity().to_owned(),
            lease: self.client.lease(),
        };
        let id = id.clone();
        self.workers.spawn(async move {
            task::work(&desk, &election).await;
            id
        });
    }
}
