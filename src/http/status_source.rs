//! What the routes and metrics ask of a subcommand that stands in elections.

use redleader::{Observer, Status};
use redleader_election::internal::status::Activity;

use super::asks::Asks;
use super::promises::Promises;
use super::scrape::Scrape;

/// One election that this process observes.
pub struct Observed {
    pub election: String,
    pub observer: Observer,
    pub transitions: u64,
}

impl Observed {
    /// Reads the clock, so it is true of this instant.
    pub fn is_leader(&self) -> bool {
        self.observer.leader().is_some_and(|leader| leader.is_us)
    }
}

/// A sidecar's dealings with its app.
pub struct App {
    pub asks: Asks,
    pub promises: Promises,
}

pub trait StatusSource: Send + Sync {
    fn elections(&self) -> Vec<Observed>;

    /// One for each slot, and none for an election that it does not know.
    fn observers(&self, election: &str) -> Vec<Observer>;

    /// What the election's workload is doing. Only a controller knows.
    fn activity(&self, _election: &str) -> Option<Activity> {
        None
    }

    /// Set where it stands in one election for life, which `/leader` and `/` then describe.
    fn only_election(&self) -> Option<&str> {
        None
    }

    /// Set where the work is another process's, which goes by these routes' answers.
    fn app(&self) -> Option<&App> {
        None
    }

    /// What only a restart can mend. The election's loop is asked separately.
    fn needs_restart(&self) -> Option<&'static str> {
        None
    }

    /// Why it is not ready, apart from the quorum.
    fn readiness_problem(&self, _: &Status) -> Option<String> {
        None
    }

    /// Whether the watches have filled the caches. It is `None` for a command that has no caches.
    fn caches_are_filled(&self) -> Option<bool> {
        None
    }

    fn add_metrics(&self, _: &Scrape) {}
}
