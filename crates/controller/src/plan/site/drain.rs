//! The steps of a planned move: stop the workload, and wait until nothing of it is left.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::snapshot::Snapshot;
use crate::model::workload::Workload;

/// A CronJob's status does not show whether its controller has seen that it is suspended.
const LAST_TICK_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum Step<'a> {
    Stop(&'a Workload),
    /// For this thing to end.
    WaitFor(String),
    WaitUntil(Instant),
    /// The cache shows nothing left. The API server must say so too.
    Verify,
}

/// `stopped_at` is when this term last stopped the workload.
pub fn step(snapshot: &Snapshot, stopped_at: Option<Instant>, now: Instant) -> Step<'_> {
    // Also when it is stopped already: an earlier leader's start may still be on its way.
    if let Some((workload, _)) = snapshot.managed()
        && (workload.replicas > 0 || stopped_at.is_none())
    {
        return Step::Stop(workload);
    }
    if let Some(left) = snapshot.work_left() {
        return Step::WaitFor(left);
    }
    let may_tick = snapshot.workloads.iter().any(|workload| workload.kind.is_scheduled());
    let last_tick_by = stopped_at.map(|at| at + LAST_TICK_WAIT);
    last_tick_by.filter(|at| may_tick && now < *at).map_or(Step::Verify, Step::WaitUntil)
}
