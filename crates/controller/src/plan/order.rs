//! When a workload that is stopped may start.

use std::sync::Arc;
use std::time::Duration;

use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

/// A step that takes longer than this, beside any grace period, gets an Event.
pub fn patience(lease: Duration) -> Duration {
    lease * 6
}

/// The first workload of an earlier step that is not Ready. What already runs waits for nothing.
pub fn awaited_by<'a>(snapshot: &'a Snapshot, workload: &Workload) -> Option<&'a Arc<Workload>> {
    let mut earlier = snapshot.workloads.iter().take_while(|it| it.order() < workload.order());
    (!snapshot.runs(workload)).then(|| earlier.find(|it| !snapshot.is_ready(it)))?
}

pub fn may_start(snapshot: &Snapshot, workload: &Workload) -> bool {
    snapshot.runs(workload)
        || (!snapshot.memory.awaits_followers && awaited_by(snapshot, workload).is_none())
}

/// The first workload that waits for another, and that other.
pub fn first_wait(snapshot: &Snapshot) -> Option<[&Arc<Workload>; 2]> {
    snapshot.managed().iter().find_map(|it| Some([it, awaited_by(snapshot, it)?]))
}
