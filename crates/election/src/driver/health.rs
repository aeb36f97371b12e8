//! Tells people about a server: in `Status`, and in one log line for each change.

use std::time::Duration;

use tracing::{info, warn};

use crate::ServerStatus;
use crate::protocol::Health;
use crate::redis::failure;
use crate::redis::script::Keyspace;

/// However an outage's error text varies, it gets this many lines at most.
const MAX_LINES_PER_OUTAGE: usize = 5;

#[derive(Debug)]
pub(super) struct HealthReporter {
    addresses: Vec<String>,
    keyspace: Keyspace,
    /// For each server, the problems logged since it was last up.
    logged: Vec<Vec<String>>,
}

impl HealthReporter {
    pub(super) fn new(addresses: Vec<String>, prefix: &str) -> Self {
        Self {
            logged: vec![Vec::new(); addresses.len()],
            addresses,
            keyspace: Keyspace::new(prefix),
        }
    }

    pub(super) fn status(
        &self,
        server: usize,
        health: &Health,
        settled_for: Duration,
        settling: Duration,
    ) -> ServerStatus {
        let problem = self.problem(health);
        let settled_for = if problem.is_none() { settled_for } else { Duration::ZERO };
        ServerStatus {
            address: self.addresses[server].clone(),
            up: problem.is_none(),
            settled: settled_for >= settling,
            settled_for,
            problem,
        }
    }

    pub(super) fn log(&mut self, server: usize, health: &Health) {
        let problem = self.problem(health);
        let (logged, server) = (&mut self.logged[server], &self.addresses[server]);
        match problem {
            None if *health == (Health::Up { settled: true }) => {
                info!(%server, "Redis server is up and settled for a lease")
            }
            None => {
                info!(%server, "Redis server is up; it votes once it has kept its data for a lease and any site's delay")
            }
            Some(reason) if logged.len() < MAX_LINES_PER_OUTAGE && !logged.contains(&reason) => {
                warn!(%server, reason, "Redis server is down");
                logged.push(reason);
            }
            Some(_) => {}
        }
        if matches!(health, Health::Up { .. }) {
            logged.clear();
        }
    }

    pub(super) fn log_unreadable(&self, server: usize, field: &str) {
        let (server, reason) =
            (&self.addresses[server], failure::unreadable(&self.keyspace, field));
        warn!(%server, reason, "Redis server cannot vote in one election");
    }

    fn problem(&self, health: &Health) -> Option<String> {
        match health {
            Health::Up { .. } => None,
            Health::Connecting => Some("still connecting".to_owned()),
            Health::Down { reason } => Some(reason.to_string()),
            Health::SameAs(first) => Some(failure::same_as(&self.addresses[*first])),
        }
    }
}
