//! What the routes and metrics ask of a subcommand that stands in elections.

use redleader::Observer;

use crate::metrics::Scrape;

/// This process's part in one election.
pub struct Standing {
    pub election: String,
    pub observer: Observer,
    pub transitions: u64,
}

impl Standing {
    /// Reads the clock, so it is true of this instant.
    pub fn is_leader(&self) -> bool {
        self.observer.leader().is_some_and(|leader| leader.is_us)
    }
}

pub trait Role: Send + Sync {
    fn standings(&self) -> Vec<Standing>;

    fn observer(&self, election: &str) -> Option<Observer>;

    /// Set where it stands in one election for life, which `/leader` and `/` then describe.
    fn only_election(&self) -> Option<&str> {
        None
    }

    /// Whether its own loops turn. The election's is asked separately.
    fn is_turning(&self) -> bool {
        true
    }

    /// `None` where it has none.
    fn caches_are_filled(&self) -> Option<bool> {
        None
    }

    fn add_metrics(&self, _: &Scrape) {}
}
