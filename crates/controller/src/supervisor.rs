//! Starts the watches, and one task for each election that they find.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::anyhow;
use redleader_election::Client;
use redleader_election::internal::status::answer_with;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};

use crate::cache::shared::{Pods, SharedCache, watch_scope};
use crate::cache::store::Change;
use crate::issuer::{Guarding, Issuer};
use crate::k8s::client::Cluster;
use crate::k8s::events::{Events, Reason};
use crate::k8s::health;
use crate::k8s::limiter::Limiters;
use crate::k8s::requests::ElectionApi;
use crate::objects::gate::WebhookState;
use crate::objects::id::ElectionId;
use crate::objects::scope::Scope;
use crate::objects::topology::Topology;
use crate::permit::{Contact, SecretKey};
use crate::plan::site::delay::PODS_PER_STEP;
use crate::status::election::ElectionHandle;
use crate::status::history_reader::HistoryReader;
use crate::status::monitor::{HEARTBEAT, Monitor};
use crate::status::roll_call::MonitorSource;
use crate::status::site_reports::Reports;
use crate::task::run::Task;
use crate::task::servers::Servers;
use crate::webhook::address::WebhookAddress;
use crate::webhook::admission::Admission;
use crate::webhook::guard::Injector;
use crate::webhook::registration::Registration;

/// How long a shutdown waits for the last Events to be written.
const EVENTS_TIMEOUT: Duration = Duration::from_secs(1);

/// One replica of the controller.
pub struct Controller {
    client: Client,
    kube: kube::Client,
    monitor: Arc<Monitor>,
    changes: mpsc::UnboundedReceiver<Change>,
    change_sender: mpsc::UnboundedSender<Change>,
    events: Events,
    event_sender: JoinHandle<()>,
    limiters: Limiters,
    reports: Arc<Reports>,
    servers: Arc<Servers>,
    history: HistoryReader,
    on_gap: Arc<dyn Fn(Duration) + Send + Sync>,
    /// The watches, and all else that serves every election. None of them ever ends.
    background: JoinSet<()>,
    tasks: JoinSet<ElectionId>,
}

impl Controller {
    /// Starts the watches. Nothing is elected until `run`. `on_gap` is told how long each workload
    /// had no active pod, once it has one again.
    pub fn start(
        client: Client,
        cluster: Cluster,
        scope: &Scope,
        topology: Topology,
        on_gap: impl Fn(Duration) + Send + Sync + 'static,
    ) -> Self {
        let Cluster(kube) = cluster;
        let (change_sender, changes) = mpsc::unbounded_channel();
        let mut background = JoinSet::new();
        let caches = watch_scope(
            &kube,
            scope,
            &topology,
            Pods::InElections,
            &change_sender,
            &mut background,
        );
        let monitor = Arc::new(Monitor::new(caches, topology, client.lease()));
        answer_with(&client, Arc::new(MonitorSource(Arc::downgrade(&monitor))));
        let (history, reading) = HistoryReader::new(client.clone());
        background.spawn(reading);
        let sender = change_sender.clone();
        let on_change = move || _ = sender.send(Change::Everything);
        background.spawn(health::probe(kube.clone(), monitor.health.clone(), on_change.clone()));
        let servers = Arc::new(Servers::default());
        background.spawn({
            let (servers, client, on_change) = (servers.clone(), client.clone(), on_change.clone());
            async move { servers.follow(&client, on_change).await }
        });
        background.spawn(health::probe_login(kube.clone(), monitor.health.clone()));
        let reports = Arc::new(Reports::default());
        if let Some(site) = monitor.topology.site().map(|site| site.name.clone()) {
            let (reports, client, monitor) = (reports.clone(), client.clone(), monitor.clone());
            let report = move || monitor.report();
            background.spawn(async move { reports.run(&client, &site, report, on_change).await });
        }
        let (events, event_sender) = Events::new(kube.clone(), client.identity());
        Self {
            client,
            kube,
            monitor,
            changes,
            change_sender,
            events,
            event_sender: tokio::spawn(event_sender),
            limiters: Limiters::new(),
            reports,
            servers,
            history,
            on_gap: Arc::new(on_gap),
            background,
            tasks: JoinSet::new(),
        }
    }

    /// Registers the webhook, and keeps it registered. The caller must serve what this returns. With
    /// `guarding`, it also adds guards and answers them.
    pub fn start_webhook(
        &mut self,
        address: WebhookAddress,
        scope: &Scope,
        guarding: Option<Guarding>,
    ) -> anyhow::Result<Admission> {
        let (monitor, changes) = (self.monitor.clone(), self.change_sender.clone());
        let mut registration =
            Registration::new(&self.kube, address, &scope.namespaces, monitor.site().is_some())?;
        let (caches, tls) = (monitor.caches.clone(), Arc::new(registration.served.clone().tls()));
        let injector = guarding.map(|it| self.start_issuer(it, &mut registration)).transpose()?;
        monitor.set_webhook(WebhookState::Starting);
        self.background.spawn(registration.run(caches[0].clone(), move |state| {
            monitor.set_webhook(state);
            let _ = changes.send(Change::Everything);
        }));
        Ok(Admission { caches, injector, tls })
    }

    fn start_issuer(
        &mut self,
        guarding: Guarding,
        registration: &mut Registration,
    ) -> anyhow::Result<Injector> {
        let (Guarding { image, socket }, key) = (guarding, SecretKey::generate());
        let roster = registration.enrol(Contact(socket.local_addr()?, key.public()));
        self.monitor.can_guard.store(true, Relaxed);
        let issuer = Issuer {
            client: self.client.clone(),
            kube: self.kube.clone(),
            monitor: self.monitor.clone(),
            events: self.events.clone(),
            roster: roster.clone(),
        };
        issuer.start(socket, key, &mut self.background)?;
        Ok(Injector { image, roster })
    }

    /// For the probes and the metrics.
    pub fn monitor(&self) -> Arc<Monitor> {
        self.monitor.clone()
    }

    /// Returns only when a task has died.
    pub async fn run(&mut self) -> anyhow::Error {
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        loop {
            tokio::select! {
                Some(change) = self.changes.recv() => match (self.recount_auto_pods(), change) {
                    (false, Change::Election(election)) => self.wake(&election),
                    // The count is part of every election's delay.
                    _ => self.wake_all(),
                },
                Some(ended) = self.tasks.join_next() => match ended {
                    Ok(election) => {
                        self.monitor.handles().remove(&election.to_string());
                        // It may have come back while its task was ending.
                        self.wake(&election);
                    }
                    Err(error) => return anyhow!("an election's task died: {error}"),
                },
                Some(ended) = self.background.join_next() => return anyhow!("a watch died: {ended:?}"),
                _ = heartbeat.tick() => {
                    if self.event_sender.is_finished() {
                        return anyhow!("the task that writes Events died");
                    }
                    self.monitor.note_heartbeat();
                    self.report_slips();
                }
            }
        }
    }

    /// Stops writing, then gives every election up. A site keeps its holds.
    pub async fn stop(mut self) {
        self.tasks.shutdown().await;
        self.background.shutdown().await;
        drop(self.events);
        let _ = tokio::join!(
            self.client.shutdown(),
            tokio::time::timeout(EVENTS_TIMEOUT, self.event_sender)
        );
    }

    /// Such a workload is in no election, so no task would.
    fn report_slips(&self) {
        for cache in self.monitor.caches.iter().filter(|_| self.monitor.caches_are_filled()) {
            for (workload, slip) in cache.read().slips() {
                self.events.lasts(workload, Reason::SettingIgnored, slip);
            }
        }
    }

    /// True when the count has changed.
    fn recount_auto_pods(&self) -> bool {
        let counts = self.monitor.caches.iter().map(|cache| cache.read().pods_in_auto());
        let count = counts.sum::<usize>().next_multiple_of(PODS_PER_STEP);
        self.monitor.auto_pods.swap(count, Relaxed) != count
    }

    fn wake_all(&mut self) {
        let mut elections: BTreeSet<_> =
            self.monitor.handles().values().map(|handle| handle.id.clone()).collect();
        elections.extend(self.monitor.caches.iter().flat_map(|cache| cache.read().elections()));
        for election in &elections {
            self.wake(election);
        }
    }

    /// Wakes the election's task, or starts one if there is work for it.
    fn wake(&mut self, id: &ElectionId) {
        let name = id.to_string();
        if let Some(handle) = self.monitor.handles().get(&name) {
            return handle.wake.send_replace(());
        }
        let has_work = |cache: &&Arc<SharedCache>| !cache.read().snapshot(id).is_empty();
        let Some(cache) = self.monitor.cache_of(&id.namespace).filter(has_work) else { return };
        // A label's value is always a valid name. Only a mark that someone edited can fail.
        let Ok(election) = self.client.election(&name) else { return };
        let (observer, (status, wake)) = (election.observe(), Default::default());
        let handle =
            ElectionHandle { id: id.clone(), cache: cache.clone(), observer, status, wake };
        self.monitor.handles().insert(name, handle.clone());
        let task = Task {
            election,
            handle,
            api: ElectionApi { kube: self.kube.clone(), election: id.clone() },
            events: self.events.clone(),
            limiters: self.limiters.clone(),
            health: self.monitor.health.clone(),
            auto_pods: self.monitor.auto_pods.clone(),
            reports: self.reports.clone(),
            servers: self.servers.clone(),
            on_gap: self.on_gap.clone(),
            history: self.history.clone(),
            topology: self.monitor.topology.clone(),
            webhook: self.monitor.webhook.subscribe(),
            can_guard: self.monitor.can_guard.load(Relaxed),
            identity: self.client.identity().to_owned(),
            lease: self.client.lease(),
        };
        let id = id.clone();
        self.tasks.spawn(async move {
            task.run().await;
            id
        });
    }
}
