//! What the routes and metrics ask of a subcommand that stands in elections.

use redleader::{Observer, Status};
use redleader_controller::Activity;

use super::scrape::Scrape;

/// This process's part in one election.
pub struct ElectionStatus {
    pub election: String,
    pub observer: Observer,
    pub transitions: u64,
}

impl ElectionStatus {
    /// Reads the clock, so it is true of this instant.
    pub fn is_leader(&self) -> bool {
        self.observer.leader().is_some_and(|leader| leader.is_us)
    }
}

pub trait StatusSource: Send + Sync {
    fn elections(&self) -> Vec<ElectionStatus>;

    /// One for each slot, and none for an election that it does not know.
    fn observers(&self, election: &str) -> Vec<Observer>;

    /// Only a controller has one.
    fn activity(&self, _election: &str) -> Option<Activity> {
        None
    }

    /// Set where it stands in one election for life, which `/leader` and `/` then describe.
    fn only_election(&self) -> Option<&str> {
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

    /// `None` where it has none.
    fn caches_are_filled(&self) -> Option<bool> {
        None
    }

    fn add_metrics(&self, _: &Scrape) {}
}
