//! Which workloads' pod templates have the stamp. `webhook::rules` has a rougher form of this rule.

use super::guard;
use crate::objects::id::Text;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

/// The stamp that a workload of this snapshot should have, if it has `present` now. A new stamp
/// restarts the pods, unless the same write replaces them anyway.
pub fn wanted(
    snapshot: &Snapshot,
    workload: &Workload,
    present: Option<&Text>,
    replaces_pods: bool,
) -> Option<Text> {
    let opt_in = workload.opt_in.as_ref()?;
    let Some(strategy) = opt_in.strategy() else { return present.cloned() };
    let needs_gate = strategy.sets_replicas()
        && opt_in.has_template
        && (workload.asks_for_one() || snapshot.topology.site().is_some());
    // A site needs the stamp only once it has stopped the workload, so only a singleton is restarted.
    let is_due = replaces_pods || !restarts(workload) || snapshot.is_singleton(workload);
    let stamp = if is_due { Some(&opt_in.election.name) } else { present };
    stamp.filter(|_| needs_gate).cloned()
}

/// Whether a change of its template restarts anything.
pub fn restarts(workload: &Workload) -> bool {
    workload.replicas > 0 && !workload.kind.is_scheduled()
}

#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    Add,
    Remove,
}

/// What admission has missed, because the workload opted in before there was a webhook.
pub fn change(snapshot: &Snapshot, workload: &Workload) -> Option<Change> {
    let wanted = wanted(snapshot, workload, workload.stamp.as_ref(), false);
    let change = if wanted.is_some() { Change::Add } else { Change::Remove };
    let guard = guard::stamp(snapshot, workload, workload.guard_stamp.as_ref());
    let differs = wanted != workload.stamp || (wanted.is_some() && guard != workload.guard_stamp);
    (differs && snapshot.is_managed()).then_some(change)
}
