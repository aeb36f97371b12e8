//! The steps of a planned move: stop the workloads, the last first, and wait until nothing is left.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::objects::id::Text;
use crate::objects::snapshot::{Left, Snapshot};
use crate::objects::workload::Workload;

/// For a kind whose status does not show whether its controller has seen the stop.
const LATE_START_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum DrainStep<'a> {
    Stop(&'a Workload),
    /// For this thing, of this workload, to end.
    WaitFor(&'a Workload, Left),
    WaitUntil(Instant),
    /// The cache shows nothing left. The API server must say so too.
    Verify,
}

/// `stopped_at` has, by uid, when this drain last stopped each workload.
pub fn step<'a>(
    snapshot: &'a Snapshot,
    stopped_at: &BTreeMap<Text, Instant>,
    now: Instant,
) -> DrainStep<'a> {
    let is_managed = snapshot.is_managed();
    for step in snapshot.workloads.chunk_by(|one, next| one.order() == next.order()).rev() {
        // Also one that is stopped already: an earlier leader's start may still be on its way.
        let is_due = |it: &Workload| snapshot.runs(it) || !stopped_at.contains_key(&it.uid);
        if let Some(workload) = step.iter().find(|it| is_managed && is_due(it)) {
            return DrainStep::Stop(workload);
        }
        if let Some(wait) =
            step.iter().find_map(|it| Some(DrainStep::WaitFor(it, snapshot.left_of(it)?)))
        {
            return wait;
        }
        let unconfirmed =
            step.iter().filter(|it| it.stops_by.sets_replicas() && !it.kind.confirms_stops());
        let quiet_at =
            unconfirmed.filter_map(|it| Some(*stopped_at.get(&it.uid)? + LATE_START_WAIT));
        if let Some(at) = quiet_at.max().filter(|at| now < *at) {
            return DrainStep::WaitUntil(at);
        }
    }
    let left = snapshot.workloads.first().zip(snapshot.work_left());
    left.map_or(DrainStep::Verify, |(workload, left)| DrainStep::WaitFor(workload, left))
}
