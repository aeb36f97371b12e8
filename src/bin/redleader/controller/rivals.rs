//! Watches who else leads an election: for the log, and to notice a second cluster.

use std::sync::atomic::Ordering::Relaxed;

use redleader::Leader;
use tokio::time::Instant;
use tracing::{info, warn};

use super::api::REQUEST_TIMEOUT;
use super::desk::Desk;
use super::events::Reason;
use super::scene::Scene;
use super::site::uid_of_unnamed_site;

#[derive(Default)]
pub struct Rivals {
    logged: Option<String>,
    /// Since when the leader has seemed to be in a cluster that shares nothing with this one.
    foreign_since: Option<Instant>,
}

impl Rivals {
    /// Returns when to call it again, if sooner than the next change.
    pub fn review(&mut self, desk: &Desk, scene: &Scene) -> Option<Instant> {
        let Desk { seat, events, lease, .. } = desk;
        let leader = seat.observer.leader();
        if let Some(leader) =
            leader.as_ref().filter(|leader| self.logged.as_ref() != Some(&leader.identity))
        {
            let election = seat.election.to_string();
            if !leader.is_us {
                info!(election, leader = leader.identity, "standing by");
            }
            if !leader.same_servers {
                warn!(
                    election,
                    leader = leader.identity,
                    "the leader lists other Redis addresses; they must be the same servers"
                );
            }
            self.logged = Some(leader.identity.clone());
        }

        let foreign = leader.filter(|leader| !leader.is_us);
        let Some(note) = foreign.and_then(|leader| note_if_foreign(desk, scene, &leader)) else {
            self.foreign_since = None;
            seat.held_by_other_cluster.store(false, Relaxed);
            return None;
        };
        // A leader in this cluster needs a moment to notice a new workload, or to start it.
        let certain_at =
            *self.foreign_since.get_or_insert_with(Instant::now) + *lease * 2 + REQUEST_TIMEOUT;
        if Instant::now() < certain_at {
            return Some(certain_at);
        }
        if !seat.held_by_other_cluster.swap(true, Relaxed) {
            seat.conflicts.fetch_add(1, Relaxed);
        }
        for workload in &scene.workloads {
            events.lasts(workload, Reason::Conflict, &note);
        }
        None
    }
}

fn note_if_foreign(desk: &Desk, scene: &Scene, leader: &Leader) -> Option<String> {
    let (their_site, identity, election) =
        (leader.site.as_deref()?, &leader.identity, &scene.election);
    let shares_nothing = || {
        format!(
            "{identity:?}, in another cluster, holds the election {election}, so nothing manages this \
             workload. Give each cluster its own --site to share the workload, or its own --prefix."
        )
    };
    match (uid_of_unnamed_site(their_site), &desk.board.site) {
        (Some(uid), _) => desk.seat.scope.cache().workload(uid).is_none().then(shares_nothing),
        (None, None) => Some(shares_nothing()),
        (None, Some(site)) => {
            let is_idle = scene.managed().is_some() && scene.work_left().is_none();
            (site.name == their_site && is_idle).then(|| {
                format!(
                    "{identity:?} leads {election} for site {their_site:?}, and has not started this \
                     workload. If it is in another cluster, both could run: give each its own --site."
                )
            })
        }
    }
}
