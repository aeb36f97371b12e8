//! Watches who else leads an election: for the log, and to notice a second cluster.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::Leader;
use tokio::time::Instant;
use tracing::{info, warn};

use super::participant::Participant;
use crate::k8s::events::{Events, Reason};
use crate::objects::hold::Hold;
use crate::objects::site::uid_of_unnamed_site;
use crate::objects::snapshot::Snapshot;
use crate::plan::single_cluster::conflict_with_leader;
use crate::plan::site::delay::REQUEST_TIMEOUT;
use crate::status::election::ElectionHandle;

pub struct ForeignLeader<'a> {
    handle: &'a ElectionHandle,
    events: &'a Events,
    lease: Duration,
    logged: Option<String>,
    /// The first token that it saw the present leader have.
    first_token: Option<u64>,
    /// Since when the leader has seemed to be in a cluster that shares nothing with this one.
    foreign_since: Option<Instant>,
    pub is_certain: bool,
}

impl<'a> ForeignLeader<'a> {
    pub fn new(handle: &'a ElectionHandle, events: &'a Events, lease: Duration) -> Self {
        Self {
            handle,
            events,
            lease,
            logged: None,
            first_token: None,
            foreign_since: None,
            is_certain: false,
        }
    }

    /// `theirs` is another site's present hold. Returns when to call it again, if sooner than the
    /// next change.
    pub fn review(
        &mut self,
        participant: &impl Participant,
        snapshot: &Snapshot,
        theirs: Option<&Hold>,
        conflicts: &AtomicU64,
    ) -> Option<Instant> {
        let Self { handle, events, lease, .. } = *self;
        let leader = handle.observer.leader();
        if let Some(leader) =
            leader.as_ref().filter(|leader| self.logged.as_ref() != Some(&leader.identity))
        {
            let election = handle.id.to_string();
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
            (self.logged, self.first_token) = (Some(leader.identity.clone()), None);
        }
        self.first_token = leader.as_ref().map(|it| self.first_token.unwrap_or(it.token));

        let foreign = leader.filter(|leader| !leader.is_us && !snapshot.is_stale);
        let of_hold = theirs.and_then(|hold| participant.conflict_with_hold(snapshot, hold));
        let is_certain = of_hold.is_some();
        let Some(note) = of_hold.or_else(|| self.conflict(participant, snapshot, &foreign?)) else {
            (self.foreign_since, self.is_certain) = (None, false);
            return None;
        };
        // A leader in this cluster needs a moment to notice a new workload, or to start it.
        let certain_at =
            *self.foreign_since.get_or_insert_with(Instant::now) + lease * 2 + REQUEST_TIMEOUT;
        if !is_certain && Instant::now() < certain_at {
            return Some(certain_at);
        }
        if !std::mem::replace(&mut self.is_certain, true) {
            conflicts.fetch_add(1, Relaxed);
        }
        for workload in &snapshot.workloads {
            events.lasts(workload, Reason::Conflict, &note);
        }
        None
    }

    fn conflict(
        &self,
        participant: &impl Participant,
        snapshot: &Snapshot,
        leader: &Leader,
    ) -> Option<String> {
        let site = leader.site.as_deref()?;
        // It has written here, so it is in this cluster: it may have stopped the work for a move.
        // Its newest token may be that of a write which was refused as stale.
        let tokens = self.first_token..=Some(leader.token);
        if snapshot.workloads.iter().any(|it| tokens.contains(&it.fence_token)) {
            return None;
        }
        let Some(uid) = uid_of_unnamed_site(site) else {
            return participant.conflict_with_leader(snapshot, &leader.identity, site);
        };
        let is_foreign = self.handle.cache.read().workload(uid).is_none();
        is_foreign.then(|| conflict_with_leader(&snapshot.election, &leader.identity))
    }
}
