//! What the gate does differently at a site.

use std::time::Duration;

use crate::objects::hold::{FailoverMode, Hold};
use crate::objects::site::runs_under;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;
use crate::plan::site::delay::{time_to_connect, time_to_notice};
use crate::plan::site::failover::{confirmed_for_all, stoppable};

/// `watched_for` is how long this replica has followed the election.
pub fn may_start(
    snapshot: &Snapshot,
    workload: &Workload,
    hold: Option<&Hold>,
    lease: Duration,
    watched_for: Duration,
) -> bool {
    // Pausing is how an operator runs a workload by hand.
    let Some(site) = snapshot.topology.site().filter(|_| !workload.is_paused()) else {
        return true;
    };
    let is_confirmed =
        |it: &Hold| site.has(it) && it.age.is_some_and(|it| it < time_to_notice(lease));
    // A higher fence shows that this site has led since.
    let overrules = |it: &Hold| {
        it.is_current
            && !site.has(it)
            && !runs_under(workload, it)
            && workload.fence_token <= Some(it.token)
    };
    // Only a leader's start writes `last_hold`, and each stop removes it.
    workload.last_hold.is_some()
        && match hold {
            Some(hold) if is_confirmed(hold) => true,
            Some(hold) if overrules(hold) => false,
            // A site that was lost, and is back, has yet to hear who took over.
            None if watched_for < time_to_connect(lease) => false,
            _ => confirmed_for_all(site, snapshot, hold) == Some(FailoverMode::Manual),
        }
}

/// Whether its guards' permits must end before its site's hold does, because another site may then start.
pub fn ends_with_hold(snapshot: &Snapshot, hold: Option<&Hold>) -> bool {
    let Some(site) = snapshot.topology.site() else { return false };
    let mode = stoppable(site, snapshot, hold).map(|(_, mode)| mode);
    // What has yet to be listed may be in `auto`.
    mode == Some(FailoverMode::Auto) || (snapshot.workloads.is_empty() && snapshot.is_stale)
}

/// Whether its site may be in the middle of a stop. Another site counts on that being quick, so
/// nothing else should give kube-controller-manager work.
pub fn is_stopping(
    snapshot: &Snapshot,
    workload: &Workload,
    hold: Option<&Hold>,
    lease: Duration,
) -> bool {
    let sees_redis = hold.is_some_and(|it| it.is_current && it.age.is_some_and(|age| age < lease));
    snapshot.topology.site().is_some()
        && workload.replicas == 0
        && (snapshot.may_work(workload) || (workload.is_self_fenced && !sees_redis))
}
