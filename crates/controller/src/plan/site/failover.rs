//! Which failover mode a site's workloads are in.

use crate::objects::hold::{FailoverMode, Hold};
use crate::objects::site::Site;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

/// The mode to ask Redis for. A workload that is left alone could not be stopped, so it never fails
/// over by itself. Nor does a group, if any of it is in `manual`.
pub fn wanted(site: &Site, snapshot: &Snapshot) -> FailoverMode {
    let opt_ins = snapshot.managed().iter().filter_map(|workload| workload.opt_in.as_ref());
    let modes = opt_ins.map(|opt_in| opt_in.failover.unwrap_or(site.failover));
    modes.max_by_key(|mode| *mode == FailoverMode::Manual).unwrap_or(FailoverMode::Manual)
}

/// The mode under which the workloads run. It is `auto` while any of them may be.
pub fn confirmed_for_all(
    site: &Site,
    snapshot: &Snapshot,
    hold: Option<&Hold>,
) -> Option<FailoverMode> {
    let modes = snapshot.workloads.iter().filter_map(|it| confirmed(site, snapshot, it, hold));
    modes.max_by_key(|mode| *mode == FailoverMode::Auto)
}

/// The mode under which a workload runs: the newer of what Redis has shown and what the workload's
/// annotation says.
fn confirmed(
    site: &Site,
    snapshot: &Snapshot,
    workload: &Workload,
    hold: Option<&Hold>,
) -> Option<FailoverMode> {
    let is_covered = !workload.is_self_fenced
        && (workload.mark.is_some() || snapshot.workloads.len() == 1 || snapshot.is_group());
    let seen = hold.filter(|hold| *hold.site == *site.name && is_covered);
    let seen = seen.map(|hold| (hold.token, hold.failover));
    let noted = workload.last_hold.as_ref().map(|hold| (hold.token, hold.failover));
    // Of equals, the last is taken.
    seen.into_iter().chain(noted).max_by_key(|(token, _)| *token).map(|(_, mode)| mode)
}

/// The workloads that this site may stop, and their mode. Pausing one or opting out counts only once
/// Redis has confirmed that, because other sites go by what Redis has stored.
pub fn stoppable<'a>(
    site: &Site,
    snapshot: &'a Snapshot,
    hold: Option<&Hold>,
) -> Option<(Vec<&'a Workload>, FailoverMode)> {
    let is_auto = |workload: &Workload| {
        !workload.must_not_stop()
            && confirmed(site, snapshot, workload, hold) == Some(FailoverMode::Auto)
    };
    let is_managed = snapshot.is_managed();
    let may_stop = |it: &&Workload| is_auto(it) || (is_managed && it.opt_in.is_some());
    let workloads: Vec<_> = snapshot.all_workloads().map(|it| &**it).filter(may_stop).collect();
    let mode = match workloads.iter().any(|it| is_auto(it)) {
        true => FailoverMode::Auto,
        false => confirmed_for_all(site, snapshot, hold).unwrap_or_else(|| wanted(site, snapshot)),
    };
    (!workloads.is_empty()).then_some((workloads, mode))
}
