//! Watches who else leads an election: for the log, and to notice a second cluster.

use std::sync::atomic::Ordering::Relaxed;

use redleader::{Leader, SiteHold};
use tokio::time::Instant;
use tracing::{info, warn};

use super::api::REQUEST_TIMEOUT;
use super::context::Desk;
use super::events::Reason;
use super::site::{runs_under, uid_of_unnamed_site};
use super::snapshot::Snapshot;

#[derive(Default)]
pub struct Rivals {
    logged: Option<String>,
    /// Since when the leader has seemed to be in a cluster that shares nothing with this one.
    foreign_since: Option<Instant>,
}

impl Rivals {
    /// `theirs` is another site's present hold. Returns when to call it again, if sooner than the
    /// next change.
    pub fn review(
        &mut self,
        desk: &Desk,
        snapshot: &Snapshot,
        theirs: Option<&SiteHold>,
    ) -> Option<Instant> {
        let Desk { state, events, lease, .. } = desk;
        let leader = state.observer.leader();
        if let Some(leader) =
            leader.as_ref().filter(|leader| self.logged.as_ref() != Some(&leader.identity))
        {
            let election = state.election.to_string();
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

        let foreign = leader.filter(|leader| !leader.is_us && !snapshot.is_stale);
        let of_hold = theirs.and_then(|hold| note_if_renamed(desk, snapshot, hold));
        let is_certain = of_hold.is_some();
        let Some(note) = of_hold.or_else(|| note_if_foreign(desk, snapshot, &foreign?)) else {
            self.foreign_since = None;
            state.held_by_other_cluster.store(false, Relaxed);
            return None;
        };
        // A leader in this cluster needs a moment to notice a new workload, or to start it.
        let certain_at =
            *self.foreign_since.get_or_insert_with(Instant::now) + *lease * 2 + REQUEST_TIMEOUT;
        if !is_certain && Instant::now() < certain_at {
            return Some(certain_at);
        }
        if !state.held_by_other_cluster.swap(true, Relaxed) {
            state.conflicts.fetch_add(1, Relaxed);
        }
        for workload in &snapshot.workloads {
            events.lasts(workload, Reason::Conflict, &note);
        }
        None
    }
}

/// For a hold under a name that this cluster had, or may have had.
fn note_if_renamed(desk: &Desk, snapshot: &Snapshot, hold: &SiteHold) -> Option<String> {
    let (old, election) = (&hold.site, &snapshot.election);
    let remedy = |to: &str| {
        format!(
            "once no controller has that name, run `redleader transfer --election {election} --to {to} --force`"
        )
    };
    match &desk.board.site {
        Some(site) => snapshot.workloads.iter().any(|workload| runs_under(workload, hold)).then(|| {
            format!(
                "This site is now {:?}, and the election is still held under its old name {old:?}, \
                 so nobody here can lead. Put the name back or, {}.",
                site.name,
                remedy(&site.name)
            )
        }),
        None => Some(format!(
            "Site {old:?} holds the election, and this controller has no --site, so nothing manages \
             this workload. If that is another cluster, give each its own --site or --prefix. If it \
             was this one, put the name back or, {}.",
            remedy(&desk.identity)
        )),
    }
}

fn note_if_foreign(desk: &Desk, snapshot: &Snapshot, leader: &Leader) -> Option<String> {
    let (their_site, identity, election) =
        (leader.site.as_deref()?, &leader.identity, &snapshot.election);
    let shares_nothing = || {
        format!(
            "{identity:?}, in another cluster, holds the election {election}, so nothing manages this \
             workload. Give each cluster its own --site to share the workload, or its own --prefix."
        )
    };
    match (uid_of_unnamed_site(their_site), &desk.board.site) {
        (Some(uid), _) => desk.state.scope.cache().workload(uid).is_none().then(shares_nothing),
        (None, None) => Some(shares_nothing()),
        (None, Some(site)) => {
            let is_idle = snapshot.managed().is_some() && snapshot.work_left().is_none();
            (site.name == their_site && is_idle).then(|| {
                format!(
                    "{identity:?} leads {election} for site {their_site:?}, and has not started this \
                     workload. If it is in another cluster, both could run: give each its own --site."
                )
            })
        }
    }
}
