//! The controller's state, as its tasks and the HTTP routes share it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use redleader::{Observer, Status};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::metrics;
use super::objects::ElectionId;
use super::scope::Scope;
use super::site::{self, FailoverMode, Site, WORKLOADS_PER_STEP};
use super::store::SyncState;
use crate::metrics::Scrape;
use crate::status_source::{ElectionStatus, StatusSource};
use redleader_election::lifecycle::Transitions;

pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// One election that this replica takes part in.
pub struct ElectionState {
    pub election: ElectionId,
    pub scope: Arc<Scope>,
    pub observer: Observer,
    /// Wakes its worker.
    pub changed: Notify,
    pub transitions: Transitions,
    pub conflicts: AtomicU64,
    pub held_by_other_cluster: AtomicBool,
    pub is_draining: AtomicBool,
    /// Whether its workload runs while another site holds it.
    pub overlaps: AtomicBool,
}

pub struct Board {
    pub(super) scopes: Vec<Arc<Scope>>,
    pub(super) site: Option<Site>,
    states: Mutex<BTreeMap<String, Arc<ElectionState>>>,
    last_turn: Mutex<Instant>,
    cut_off: AtomicBool,
    has_outdated_login: AtomicBool,
    load: AtomicUsize,
    lease: Duration,
}

impl Board {
    pub(super) fn new(scopes: Vec<Arc<Scope>>, site: Option<Site>, lease: Duration) -> Self {
        Self {
            scopes,
            site,
            states: Mutex::default(),
            last_turn: Mutex::new(Instant::now()),
            cut_off: AtomicBool::new(false),
            has_outdated_login: AtomicBool::new(false),
            load: AtomicUsize::new(0),
            lease,
        }
    }

    pub(super) fn states(&self) -> MutexGuard<'_, BTreeMap<String, Arc<ElectionState>>> {
        lock(&self.states)
    }

    pub(super) fn note_turn(&self) {
        *lock(&self.last_turn) = Instant::now();
    }

    pub(super) fn is_cut_off(&self) -> bool {
        self.cut_off.load(Relaxed)
    }

    pub(super) fn set_cut_off(&self, cut_off: bool) {
        self.cut_off.store(cut_off, Relaxed);
    }

    pub(super) fn set_outdated_login(&self, is_outdated: bool) {
        self.has_outdated_login.store(is_outdated, Relaxed);
    }

    /// The site's workloads in `auto`, rounded up to a step of the delay.
    pub(super) fn load(&self) -> usize {
        self.load.load(Relaxed)
    }

    /// True when that has changed.
    pub(super) fn count_load(&self) -> bool {
        let Some(site) = &self.site else { return false };
        let counts = self.scopes.iter().map(|scope| scope.cache().count_in_auto(site.failover));
        let load = counts.sum::<usize>().next_multiple_of(WORKLOADS_PER_STEP);
        self.load.swap(load, Relaxed) != load
    }

    fn resources_not_current(&self) -> BTreeSet<&'static str> {
        let all = self.scopes.iter().flat_map(|scope| scope.cache().sync_state());
        all.filter(|(_, it)| *it != SyncState::Current).map(|(resource, _)| resource).collect()
    }

    /// For how long servers must have settled before this replica can keep its site's work running.
    fn settling_to_take_over(&self) -> Option<Duration> {
        let default = self.site.as_ref()?.failover;
        let graces = self.scopes.iter().filter_map(|scope| {
            let cache = scope.cache();
            let running = cache.workloads_in_auto(default).filter(|workload| {
                let noted = workload.last_hold.as_ref().map(|hold| hold.failover);
                workload.replicas > 0
                    && workload.fence_token.is_some()
                    && noted != Some(FailoverMode::Manual)
            });
            running.filter_map(|workload| Some(workload.opt_in.as_ref()?.grace)).max()
        });
        Some(self.lease + site::delay(self.lease, graces.max()?, self.load()))
    }
}

impl StatusSource for Board {
    fn elections(&self) -> Vec<ElectionStatus> {
        let status = |(election, state): (&String, &Arc<ElectionState>)| ElectionStatus {
            election: election.clone(),
            observer: state.observer.clone(),
            transitions: state.transitions.count(),
        };
        self.states().iter().map(status).collect()
    }

    fn observer(&self, election: &str) -> Option<Observer> {
        Some(self.states().get(election)?.observer.clone())
    }

    fn needs_restart(&self) -> Option<&'static str> {
        if lock(&self.last_turn).elapsed() > HEARTBEAT * 6 {
            return Some("the controller's loop has stopped\n");
        }
        let problem = "its kubeconfig has changed, and only the new one works\n";
        self.has_outdated_login.load(Relaxed).then_some(problem)
    }

    fn readiness_problem(&self, status: &Status) -> Option<String> {
        if self.is_cut_off() {
            return Some("the API server is out of reach, or refuses its login".to_owned());
        }
        let resources = Vec::from_iter(self.resources_not_current());
        if !resources.is_empty() {
            return Some(format!("it is not watching {}", resources.join(", ")));
        }
        // A rollout or a drain then waits, and stops no leader that nobody could follow.
        let settling = self.settling_to_take_over()?;
        let settled = status.servers.iter().filter(|it| it.settled_for >= settling).count();
        let leads = || self.elections().iter().any(ElectionStatus::is_leader);
        (settled * 2 <= status.servers.len() && !leads()).then(|| {
            format!("it cannot take over until most servers have kept their data for {settling:?}")
        })
    }

    /// A cache that can no longer be kept up counts as unfilled.
    fn caches_are_filled(&self) -> Option<bool> {
        Some(!self.is_cut_off() && self.resources_not_current().is_empty())
    }

    fn add_metrics(&self, scrape: &Scrape) {
        let states = self.states().clone();
        metrics::add_conflicts(scrape, &states);
        metrics::add_site(scrape, &states, self.site.as_ref());
        metrics::add_watches(scrape, &self.scopes);
        // A stale count could hide an outage from an alert.
        if !self.is_cut_off() {
            metrics::add_workloads(scrape, &states, self.site.as_ref());
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a task that panics ends the process")
}
