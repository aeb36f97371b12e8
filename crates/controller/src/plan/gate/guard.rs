//! What the gate does differently for a guarded pod, which is scheduled early and held by its guards.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::objects::gate::{GateView, TIME_TO_AVOID, TIME_TO_KILL};
use crate::objects::guard::permit_text;
use crate::objects::id::Text;
use crate::objects::labels::{OVERLAP, STRATEGY};
use crate::objects::pod::Pod;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

/// A volume that is not set up by then may be waiting for the old pod to let go of it.
const TIME_TO_ATTACH: Duration = Duration::from_secs(30);

/// The permit that this workload's pods should have, or why they can have none.
pub fn wish(snapshot: &Snapshot, workload: &Workload) -> Option<Result<Duration, String>> {
    let wish = workload.opt_in.as_ref()?.guard.clone()?;
    let is_single = snapshot.is_singleton(workload) || !snapshot.is_managed();
    Some(wish.and_then(|permit| match workload.asks_for_one() && is_single {
        true => Ok(permit),
        false => Err(format!(
            "Only a singleton can have one: one replica, {STRATEGY} \"scale\", no {OVERLAP}, and no \
             autoscaler that adds pods."
        )),
    }))
}

/// The stamp that asks for a guard, if the template has `present` now.
pub fn stamp(snapshot: &Snapshot, workload: &Workload, present: Option<&Text>) -> Option<Text> {
    if workload.opt_in.as_ref()?.strategy().is_none() {
        return present.cloned();
    }
    Some(permit_text(wish(snapshot, workload)?.ok()?).into())
}

/// Why a workload that asks for a guard gets none. `can_guard` is false for a controller with no
/// guard image.
pub fn refusal(snapshot: &Snapshot, workload: &Workload, can_guard: bool) -> Option<String> {
    let why = match wish(snapshot, workload)? {
        Err(why) => why,
        Ok(_) if can_guard => return None,
        Ok(_) => "The controller has no --guard-image.".to_owned(),
    };
    let kept = match snapshot.is_singleton(workload) {
        true => " It keeps the gate, which waits for a lost node.",
        false => "",
    };
    Some(format!("{workload} gets no guard. {why}{kept}"))
}

/// Whether it could start at once.
pub fn is_prepared(pod: &Pod) -> bool {
    pod.guard.as_ref().is_none_or(|it| it.has_asked())
}

/// Whether it may get no further while the old pod has its room, its port or its volume.
pub fn is_blocked(pod: &Pod, now: Timestamp) -> bool {
    let waits_to_attach = pod.node.is_some() && is_older(pod, TIME_TO_ATTACH, now);
    pod.guard
        .as_ref()
        .is_some_and(|it| it.is_unschedulable || (it.awaits_volumes && waits_to_attach))
}

/// Why a pod that has never run would wait for ever where it is.
pub fn stranded(pod: &Pod, view: &GateView, now: Timestamp) -> Option<&'static str> {
    let guard = pod.guard.as_ref().filter(|_| pod.is_gated && !pod.is_forced())?;
    match &pod.node {
        Some(_) if is_overdue(pod, now) => Some("its node has not confirmed its deletion"),
        Some(node) if view.lost_nodes.contains(node) && guard.guards_since.is_none() => {
            Some("its node is lost")
        }
        None if guard.avoids_a_node && is_older(pod, TIME_TO_AVOID, now) => {
            Some("no other node takes it, so the next pod may go back to the lost one")
        }
        _ => None,
    }
}

/// Whether its kubelet should have stopped it by now. Then it gets no more permits.
pub fn is_overdue(pod: &Pod, now: Timestamp) -> bool {
    pod.deletion.is_some_and(|(at, _)| at < now - TIME_TO_KILL)
}

fn is_older(pod: &Pod, age: Duration, now: Timestamp) -> bool {
    pod.created_s < (now - age).as_second()
}
