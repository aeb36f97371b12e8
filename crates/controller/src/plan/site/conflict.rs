//! The notes of a site's Conflict Events.

use crate::objects::hold::Hold;
use crate::objects::site::{Site, runs_under};
use crate::objects::snapshot::Snapshot;

/// For another site's hold, if that is this cluster's old name.
pub fn with_hold(site: &Site, snapshot: &Snapshot, hold: &Hold) -> Option<String> {
    let (name, old, election) = (&site.name, &hold.site, &snapshot.election);
    snapshot.workloads.iter().any(|workload| runs_under(workload, hold)).then(|| {
        format!(
            "This site is now {name:?}, and the election is still held under its old name {old:?}, \
             so nobody here can lead. Put the name back or, once no controller has that name, run \
             `redleader transfer --election {election} --to {name} --force`."
        )
    })
}

/// For a leader with this site's name, if it has started nothing here.
pub fn with_leader(
    site: &Site,
    snapshot: &Snapshot,
    leader: &str,
    their_site: &str,
) -> Option<String> {
    let is_idle = snapshot.is_managed() && snapshot.work_left().is_none();
    (*site.name == *their_site && is_idle).then(|| {
        format!(
            "{leader:?} leads {} for site {their_site:?}, and has not started this \
             workload. If it is in another cluster, both could run: give each its own --site.",
            snapshot.election
        )
    })
}
