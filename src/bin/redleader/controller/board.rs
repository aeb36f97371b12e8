//! The controller's state, as its tasks and the HTTP routes share it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use redleader::Observer;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::metrics;
use super::objects::ElectionId;
use super::scope::Scope;
use super::site::Site;
use crate::metrics::Scrape;
use crate::role::{Role, Standing};
use crate::transitions::Transitions;

pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// One election that this replica takes part in.
pub struct Seat {
    pub election: ElectionId,
    pub scope: Arc<Scope>,
    pub observer: Observer,
    /// Wakes its worker.
    pub changed: Notify,
    pub transitions: Transitions,
    pub conflicts: AtomicU64,
    pub held_by_other_cluster: AtomicBool,
    pub is_draining: AtomicBool,
}

pub struct Board {
    pub(super) scopes: Vec<Arc<Scope>>,
    pub(super) site: Option<Site>,
    seats: Mutex<BTreeMap<String, Arc<Seat>>>,
    last_turn: Mutex<Instant>,
    cut_off: AtomicBool,
}

impl Board {
    pub(super) fn new(scopes: Vec<Arc<Scope>>, site: Option<Site>) -> Self {
        Self {
            scopes,
            site,
            seats: Mutex::default(),
            last_turn: Mutex::new(Instant::now()),
            cut_off: AtomicBool::new(false),
        }
    }

    pub(super) fn seats(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Seat>>> {
        lock(&self.seats)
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
}

impl Role for Board {
    fn standings(&self) -> Vec<Standing> {
        let standing = |(election, seat): (&String, &Arc<Seat>)| Standing {
            election: election.clone(),
            observer: seat.observer.clone(),
            transitions: seat.transitions.count(),
        };
        self.seats().iter().map(standing).collect()
    }

    fn observer(&self, election: &str) -> Option<Observer> {
        Some(self.seats().get(election)?.observer.clone())
    }

    fn is_turning(&self) -> bool {
        lock(&self.last_turn).elapsed() < HEARTBEAT * 6
    }

    /// A cache that can no longer be kept up counts as unfilled.
    fn caches_are_filled(&self) -> Option<bool> {
        Some(!self.is_cut_off() && self.scopes.iter().all(|scope| scope.cache().is_filled()))
    }

    fn add_metrics(&self, scrape: &Scrape) {
        let seats = self.seats().clone();
        metrics::add_conflicts(scrape, &seats);
        metrics::add_site(scrape, &seats, self.site.as_ref());
        // A stale count could hide an outage from an alert.
        if !self.is_cut_off() {
            metrics::add_workloads(scrape, &seats, self.site.as_ref());
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a task that panics ends the process")
}
