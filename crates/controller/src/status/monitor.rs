//! The controller's state, as its probes and metrics read it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use redleader_election::Status;
use tokio::sync::watch;
use tokio::time::Instant;

use super::election::ElectionHandle;
use crate::cache::shared::SharedCache;
use crate::cache::store::{Key, SyncState};
use crate::k8s::health::ApiHealth;
use crate::objects::gate::WebhookState;
use crate::objects::hold::{FailoverMode, Hold};
use crate::objects::pod::Pod;
use crate::objects::snapshot::PodCounts;
use crate::objects::topology::Topology;
use crate::plan::site::delay::delay;

pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// Says how a running controller is doing. Each answer is worked out when it is asked for.
pub struct Monitor {
    pub(crate) caches: Vec<Arc<SharedCache>>,
    pub(crate) topology: Topology,
    pub(crate) health: Arc<ApiHealth>,
    /// The pods of the site's workloads in `auto`, rounded up to a step of the delay.
    pub(crate) auto_pods: Arc<AtomicUsize>,
    pub(crate) webhook: watch::Sender<WebhookState>,
    /// Whether its webhook gives pods a guard.
    pub(crate) can_guard: AtomicBool,
    was_registered: AtomicBool,
    handles: Mutex<BTreeMap<String, ElectionHandle>>,
    last_heartbeat: Mutex<Instant>,
    lease: Duration,
}

/// One workload that has opted in.
pub struct WorkloadReport {
    /// Its election, its namespace, its kind and its name.
    pub names: [String; 4],
    /// Its pods. At a standby site, none should be active.
    pub pods: PodCounts,
    /// False for a CronJob, and at a standby site.
    pub is_paused: bool,
    /// Its step, if it is in a group.
    pub order: Option<i32>,
}

impl Monitor {
    pub(crate) fn new(caches: Vec<Arc<SharedCache>>, topology: Topology, lease: Duration) -> Self {
        Self {
            caches,
            topology,
            health: Arc::default(),
            auto_pods: Arc::default(),
            webhook: watch::Sender::new(WebhookState::Absent),
            can_guard: AtomicBool::new(false),
            was_registered: AtomicBool::new(false),
            handles: Mutex::default(),
            last_heartbeat: Mutex::new(Instant::now()),
            lease,
        }
    }

    pub(crate) fn handles(&self) -> MutexGuard<'_, BTreeMap<String, ElectionHandle>> {
        lock(&self.handles)
    }

    pub(crate) fn cache_of(&self, namespace: &str) -> Option<&Arc<SharedCache>> {
        self.caches.iter().find(|cache| cache.covers(namespace))
    }

    /// In an outage of the API server, this and `guarded_pods` give what was last seen.
    pub(crate) fn pod(&self, uid: &str) -> Option<Arc<Pod>> {
        self.caches.iter().find_map(|cache| cache.read().pods.get(uid).cloned())
    }

    pub(crate) fn guarded_pods(&self) -> Vec<Arc<Pod>> {
        let guarded =
            |it: &Arc<SharedCache>| Vec::from_iter(it.read().pods.find(&Key::Guarded).cloned());
        self.caches.iter().flat_map(guarded).collect()
    }

    pub(crate) fn set_webhook(&self, state: WebhookState) {
        self.was_registered.fetch_or(state == WebhookState::Registered, Relaxed);
        self.webhook.send_replace(state);
    }

    pub(crate) fn note_heartbeat(&self) {
        *lock(&self.last_heartbeat) = Instant::now();
    }

    /// Every election that this replica takes part in, sorted by name.
    pub fn elections(&self) -> Vec<ElectionHandle> {
        self.handles().values().cloned().collect()
    }

    /// `None` for an election that this replica takes no part in.
    pub fn election(&self, name: &str) -> Option<ElectionHandle> {
        self.handles().get(name).cloned()
    }

    /// `None` in a single cluster.
    pub fn site(&self) -> Option<&str> {
        Some(&self.topology.site()?.name)
    }

    /// What other sites are told. With none yet, they would conclude that a workload is missing.
    pub(crate) fn report(&self) -> Option<String> {
        let is_syncing =
            self.sync_states().iter().any(|(_, state, _)| *state == SyncState::Syncing);
        let line = |(name, election): (&String, &ElectionHandle)| {
            election.status.borrow().readiness.as_ref().map(|(it, group)| it.line(name, group))
        };
        let text: String = self.handles().iter().filter_map(line).collect();
        (!is_syncing && (!text.is_empty() || self.caches_are_filled())).then_some(text)
    }

    /// Whether this site holds the election.
    pub fn site_is_active(&self, election: &ElectionHandle) -> bool {
        Hold::seen_by(&election.observer).is_some_and(|hold| self.topology.has(&hold))
    }

    /// Only those whose caches are current: a stale count could hide an outage from an alert.
    pub fn workloads(&self) -> Vec<WorkloadReport> {
        let mut reports = Vec::new();
        let handles = self.handles().clone();
        for (election, handle) in handles.iter().filter(|_| !self.health.is_cut_off()) {
            let snapshot = handle.cache.read().snapshot(&handle.id);
            // Only while that site answers, so that a standby site's alerts notice a dead one.
            let leading_site = handle.observer.leader().and_then(|leader| leader.site);
            let is_standby = leading_site.is_some_and(|site| self.topology.is_standby_to(&site));
            for workload in snapshot.workloads.iter().filter(|_| !snapshot.is_stale) {
                let mut pods = snapshot.pod_counts(workload);
                pods.desired = pods.desired.map(|count| if is_standby { 0 } else { count });
                let names = [election, &*workload.namespace, workload.kind.name(), &*workload.name];
                let is_paused =
                    workload.is_paused() && !workload.kind.is_scheduled() && !is_standby;
                let order = workload.order().filter(|_| snapshot.is_group());
                reports.push(WorkloadReport {
                    names: names.map(str::to_owned),
                    pods,
                    is_paused,
                    order,
                });
            }
        }
        reports
    }

    /// Each watch's resource, and whether it keeps failing.
    pub fn watches(&self) -> Vec<(String, bool)> {
        let states = self.sync_states().into_iter();
        states.map(|(resource, state, _)| (resource, state == SyncState::Stale)).collect()
    }

    /// A cache that can no longer be kept up counts as unfilled.
    pub fn caches_are_filled(&self) -> bool {
        !self.health.is_cut_off() && self.resources_not_current().is_empty()
    }

    /// What only a restart can mend.
    pub fn needs_restart(&self) -> Option<&'static str> {
        if lock(&self.last_heartbeat).elapsed() > HEARTBEAT * 6 {
            return Some("the controller's loop has stopped\n");
        }
        let problem = "its kubeconfig has changed, and only the new one works\n";
        self.health.has_outdated_login().then_some(problem)
    }

    /// Why it is not ready, apart from the quorum.
    pub fn readiness_problem(&self, status: &Status) -> Option<String> {
        if self.health.is_cut_off() {
            return Some("the API server is out of reach, or refuses its login".to_owned());
        }
        let resources = Vec::from_iter(self.resources_not_current());
        if !resources.is_empty() {
            return Some(format!("it is not watching {}", resources.join(", ")));
        }
        // Only at its start, so that an install fails loudly, and the API server trusts whom it asks.
        match &*self.webhook.borrow() {
            _ if self.was_registered.load(Relaxed) => {}
            WebhookState::Starting => return Some("it has yet to register its webhook".to_owned()),
            WebhookState::Failed(cause) => {
                return Some(format!("it cannot register its webhook: {cause}"));
            }
            WebhookState::Absent | WebhookState::Registered => {}
        }
        // A rollout or a drain then waits, and stops no leader that nobody could follow.
        let settling = self.settling_to_take_over()?;
        let staying = status.servers.iter().filter(|it| !it.leaving);
        let settled = staying.clone().filter(|it| it.settled_for >= settling).count();
        let leads = |handle: &ElectionHandle| handle.observer.leader().is_some_and(|it| it.is_us);
        (settled * 2 <= staying.count() && !self.handles().values().any(leads)).then(|| {
            format!("it cannot take over until most servers have kept their data for {settling:?}")
        })
    }

    /// Each watch's resource, its state, and whether it is required.
    fn sync_states(&self) -> Vec<(String, SyncState, bool)> {
        let nodes = self.caches.first().and_then(|it| it.read().nodes_sync_state());
        let mut states = Vec::from_iter(nodes.map(|state| ("nodes".to_owned(), state, true)));
        for cache in &self.caches {
            let cache = cache.read();
            states.extend(
                cache.watched().map(|it| (it.resource.to_owned(), it.state, it.is_required)),
            );
        }
        states
    }

    /// A kind that is not required counts only until its first list has been tried.
    fn resources_not_current(&self) -> BTreeSet<String> {
        let lacks = |(_, state, is_required): &(_, SyncState, bool)| {
            *state == SyncState::Syncing || (*state == SyncState::Stale && *is_required)
        };
        self.sync_states().into_iter().filter(lacks).map(|(resource, ..)| resource).collect()
    }

    /// For how long servers must have settled before this replica can keep its site's work running.
    fn settling_to_take_over(&self) -> Option<Duration> {
        let graces = self.caches.iter().filter_map(|cache| {
            let cache = cache.read();
            let running = cache.workloads_in_auto().filter(|workload| {
                let noted = workload.last_hold.as_ref().map(|hold| hold.failover);
                workload.is_started()
                    && workload.fence_token.is_some()
                    && noted != Some(FailoverMode::Manual)
            });
            running.filter_map(|it| Some(it.time_to_end(it.opt_in.as_ref()?.longest_stop()))).max()
        });
        Some(self.lease + delay(self.lease, graces.max()?, self.auto_pods.load(Relaxed)))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a task that panics ends the process")
}
