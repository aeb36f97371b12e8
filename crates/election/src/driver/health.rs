//! Tells people about a server: in `Status`, and in one log line for each change.

use std::time::Duration;

use tracing::{info, warn};

use super::links::Links;
use crate::protocol::{Disagreement, Health, Node};
use crate::redis::failure;
use crate::{ServerStatus, Status};

/// However an outage's error text varies, it gets this many lines at most.
const MAX_LINES_PER_OUTAGE: usize = 5;

impl Links {
    /// `order` has the wanted servers. One that is leaving comes after them.
    pub(super) fn status(&self, node: &Node, order: &[usize]) -> Status {
        let (settling, leaving) = (node.settling(), node.leaving().map(|it| it.server));
        let servers = order.iter().copied().chain(leaving).map(|server| {
            let (voter, problem) =
                (&self.running[&server].voter, self.problem(&node.health()[server]));
            let settled_for =
                if problem.is_none() { node.settled_for(server) } else { Duration::ZERO };
            ServerStatus {
                address: voter.to_string(),
                up: problem.is_none(),
                settled: settled_for >= settling,
                settled_for,
                problem,
                witnesses: voter.group.as_ref().map(|group| group.witnesses()),
                leaving: leaving == Some(server),
            }
        });
        Status { has_quorum: node.has_quorum(), servers: servers.collect() }
    }

    pub(super) fn log_health(&mut self, server: usize, health: &Health) {
        let problem = self.problem(health);
        let Some(link) = self.running.get_mut(&server) else { return };
        let (logged, server) = (&mut link.logged, &link.voter);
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
        let server = &self.running[&server].voter;
        let reason = failure::unreadable(&server.keyspace, field);
        warn!(%server, reason, "Redis server cannot vote in one election");
    }

    fn problem(&self, health: &Health) -> Option<String> {
        match health {
            Health::Up { .. } => None,
            Health::Connecting | Health::Vacant => Some("still connecting".to_owned()),
            Health::Down { reason } => Some(reason.to_string()),
            Health::SameAs(first) => Some(failure::same_as(&self.running[first].voter)),
        }
    }
}

pub(super) fn log_other_list(election: &str, other: &Disagreement) {
    let Disagreement { identity, servers, keeps_out } = other;
    let consequence = match keeps_out {
        false => "so this one needs their votes too; give every candidate the same list",
        true => {
            "and too few of those are here, so this one does not stand; give it the same list, or \
             if that list is gone for good, see docs/redis.md#lists-that-differ"
        }
    };
    let candidate = &**identity;
    warn!(election, candidate, servers, "a candidate lists other Redis servers, {consequence}");
}
