//! Which failover mode a site's workload is in.

use crate::model::hold::{FailoverMode, Hold};
use crate::model::site::Site;
use crate::model::snapshot::Snapshot;
use crate::model::workload::Workload;

/// The mode to ask Redis for. A workload that is left alone could not be stopped, so it never fails
/// over by itself.
pub fn wanted(site: &Site, snapshot: &Snapshot) -> FailoverMode {
    let managed = snapshot.managed().map(|(_, opt_in)| opt_in);
    managed.map_or(FailoverMode::Manual, |opt_in| opt_in.failover.unwrap_or(site.failover))
}

/// The mode under which a workload runs: the newer of what Redis has shown and what the workload's
/// annotation says.
pub fn confirmed(
    site: &Site,
    snapshot: &Snapshot,
    workload: &Workload,
    hold: Option<&Hold>,
) -> Option<FailoverMode> {
    let is_covered =
        !workload.is_self_fenced && (workload.mark.is_some() || snapshot.workloads.len() == 1);
    let seen = hold.filter(|hold| *hold.site == *site.name && is_covered);
    let seen = seen.map(|hold| (hold.token, hold.failover));
    let noted = workload.last_hold.as_ref().map(|hold| (hold.token, hold.failover));
    // Of equals, the last is taken.
    seen.into_iter().chain(noted).max_by_key(|(token, _)| *token).map(|(_, mode)| mode)
}

/// The workload that this site may stop, and its mode. Pausing it or opting out counts only once
/// Redis has confirmed that, because other sites go by what Redis has stored.
pub fn stoppable<'a>(
    site: &Site,
    snapshot: &'a Snapshot,
    hold: Option<&Hold>,
) -> Option<(&'a Workload, FailoverMode)> {
    let confirmed = |workload: &Workload| confirmed(site, snapshot, workload, hold);
    let mut stoppable = snapshot.all_workloads().filter(|workload| !workload.deletes_claims);
    if let Some(workload) = stoppable.find(|it| confirmed(it) == Some(FailoverMode::Auto)) {
        return Some((workload, FailoverMode::Auto));
    }
    let (workload, _) = snapshot.managed()?;
    Some((workload, confirmed(workload).unwrap_or_else(|| wanted(site, snapshot))))
}
