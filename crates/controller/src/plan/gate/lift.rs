//! Which gated pod may start, and what must end first.

use std::cmp::Reverse;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::guard::{is_blocked, is_prepared, stranded};
use crate::objects::gate::{GatePod, GateView};
use crate::objects::others::ReplicaSet;
use crate::objects::pod::Pod;
use crate::objects::snapshot::Snapshot;
use crate::objects::spec::Rollout;
use crate::objects::workload::Workload;

/// Kubernetes cuts the stem of a pod's name to about this length.
const STEM_BYTES: usize = 57;

#[derive(Debug)]
pub enum LiftStep<'a> {
    Idle,
    /// The workload may have any number of pods.
    LiftAll(Vec<&'a Pod>),
    /// Lets a guarded pod have a node, and pull its images.
    Schedule(&'a Pod),
    /// Deletes a guarded pod that has never run, for this reason.
    Discard(&'a Pod, &'static str),
    /// Fences the other gated pods, and then lets this one start.
    LiftOne {
        next: &'a GatePod,
        others: Vec<&'a Pod>,
    },
    /// A rollout would wait for ever: it keeps the old pod until the new one is Ready. A deleted pod
    /// would only be made again, and with no gate if its ReplicaSet has no stamp.
    ScaleToZero(&'a Arc<ReplicaSet>),
    /// So would a StatefulSet, which removes its surplus pods only while the first one is Ready.
    Delete(&'a Pod),
    Wait {
        next: &'a Pod,
        cause: Cause<'a>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Cause<'a> {
    Running(&'a Pod),
    /// It was deleted by force, and may run until then.
    Forced(&'a Pod, Instant),
    /// So may one that this replica never saw.
    Unseen(Instant),
    /// Its guards have yet to ask for its permit.
    Unprepared,
    /// It has no stamp, and may yet make a pod.
    UngatedSet(&'a ReplicaSet),
}

impl LiftStep<'_> {
    pub fn is_write(&self) -> bool {
        !matches!(self, Self::Idle | Self::Wait { .. })
    }

    /// When to decide again, if nothing changes.
    pub fn due(&self) -> Option<Instant> {
        match self {
            Self::Wait { cause: Cause::Forced(_, at) | Cause::Unseen(at), .. } => Some(*at),
            _ => None,
        }
    }
}

/// For a workload that this cluster may run.
pub fn step<'a>(
    snapshot: &Snapshot,
    view: &'a GateView,
    workload: &Workload,
    (now, wall): (Instant, Timestamp),
) -> LiftStep<'a> {
    let waiting = || waiting(view, workload);
    let Some(opt_in) = &workload.opt_in else { return LiftStep::Idle };
    if !snapshot.is_singleton(workload) {
        let all: Vec<_> = waiting().map(|it| &*it.pod).collect();
        return if all.is_empty() { LiftStep::Idle } else { LiftStep::LiftAll(all) };
    }
    // A StatefulSet's other pods have other volumes.
    let is_first = |pod: &Pod| opt_in.first_ordinal.is_none_or(|it| pod.ordinal() == Some(it));
    let newest = |it: &&'a GatePod| (it.revision(), Reverse((it.pod.created_s, &it.pod.name)));
    let mut own = view.pods.iter().filter(|it| it.is_of(workload) && it.runs_until.is_none());
    if let Some((it, why)) = own.find_map(|it| Some((it, stranded(&it.pod, view, wall)?))) {
        return LiftStep::Discard(&it.pod, why);
    }
    let candidates = || waiting().filter(|it| is_first(&it.pod));
    // One of each revision, so that the old one is replaced while a rollout is stuck.
    let is_unscheduled = |it: &GatePod| it.pod.guard.as_ref().is_some_and(|it| it.is_unscheduled);
    let lacks_a_node = |one: &&GatePod| {
        candidates().filter(|it| it.revision() == one.revision()).all(is_unscheduled)
    };
    if let Some(next) =
        candidates().filter(|it| is_unscheduled(it)).filter(lacks_a_node).max_by_key(newest)
    {
        return LiftStep::Schedule(&next.pod);
    }
    let best = |it: &&'a GatePod| (is_prepared(&it.pod), !is_unscheduled(it), newest(it));
    let Some(next) = candidates().max_by_key(best) else { return LiftStep::Idle };
    if !is_prepared(&next.pod) && !is_blocked(&next.pod, wall) {
        return LiftStep::Wait { next: &next.pod, cause: Cause::Unprepared };
    }

    let rivals = || rivals(snapshot, view, workload);
    let running = || rivals().filter(|it| it.may_run(now));
    let is_ending = |it: &GatePod| it.pod.terminating || it.runs_until.is_some();
    let staying = || running().filter(|it| it.is_of(workload) && !is_ending(it));
    let mut sets = staying().filter_map(|it| it.replica_set.as_ref());
    if let Some(old) = sets.find(|set| is_replaced(workload, set, next)) {
        return LiftStep::ScaleToZero(old);
    }
    let surplus = staying().filter(|it| !is_first(&it.pod)).max_by_key(|it| it.pod.ordinal());
    if let Some(surplus) = surplus
        && opt_in.ends_pods_in_turn
        && workload.replicas <= 1
        && !running().any(is_ending)
    {
        return LiftStep::Delete(&surplus.pod);
    }

    let cause = |it: &'a GatePod| match it.runs_until {
        Some(until) => Cause::Forced(&it.pod, until),
        None => Cause::Running(&it.pod),
    };
    let unseen = view.unseen_until.get(&workload.uid).filter(|until| now < **until);
    let first = running().min_by_key(|it| it.runs_until).map(cause);
    let unprepared = (!is_prepared(&next.pod)).then_some(Cause::Unprepared);
    if let Some(cause) = first.or(unseen.copied().map(Cause::Unseen)).or(unprepared) {
        return LiftStep::Wait { next: &next.pod, cause };
    }
    let others = rivals().filter(|it| it.pod.awaits_lift() && it.pod.uid != next.pod.uid);
    LiftStep::LiftOne { next, others: others.map(|it| &*it.pod).collect() }
}

pub fn waiting<'a>(view: &'a GateView, workload: &Workload) -> impl Iterator<Item = &'a GatePod> {
    view.pods.iter().filter(|it| it.is_of(workload) && it.pod.awaits_lift())
}

/// Whether a singleton's only pod is past the gate, and its rollout has reached that pod. Until the
/// workload changes, nothing then makes a pod with no stamp.
pub fn has_passed(snapshot: &Snapshot, view: &GateView, workload: &Workload) -> bool {
    let Some(opt_in) = workload.opt_in.as_ref().filter(|it| it.is_observed) else { return false };
    let has_passed = |it: &GatePod| {
        it.pod.stamp.is_some() && !it.pod.is_gated && opt_in.rollout.replaces(&it.pod)
    };
    snapshot.is_singleton(workload)
        && workload.stamp.is_some()
        && matches!(Vec::from_iter(rivals(snapshot, view, workload))[..], [it] if has_passed(it))
}

/// Whether a rollout that is under way replaces this ReplicaSet with that of `next`.
pub fn is_replaced(workload: &Workload, set: &ReplicaSet, next: &GatePod) -> bool {
    set.revision < next.revision()
        && workload.opt_in.as_ref().is_some_and(|opt_in| opt_in.rollout == Rollout::All)
}

/// Its own pods, and those that may be of a workload that it has replaced.
pub fn rivals<'a>(
    snapshot: &Snapshot,
    view: &'a GateView,
    workload: &Workload,
) -> impl Iterator<Item = &'a GatePod> {
    let stem = &workload.name[..workload.name.floor_char_boundary(STEM_BYTES)];
    let is_alone = snapshot.workloads.len() == 1;
    view.pods.iter().filter(move |it| match &it.workload {
        Some(owner) => owner.uid == workload.uid,
        None => is_alone || it.pod.name.starts_with(stem),
    })
}

/// The gated pods that seem to belong to no workload that has opted in.
pub fn unclaimed(view: &GateView) -> impl Iterator<Item = &Pod> {
    let is_claimed = |it: &GatePod| it.workload.as_ref().is_some_and(|it| it.opt_in.is_some());
    view.pods.iter().filter(move |it| it.pod.awaits_lift() && !is_claimed(it)).map(|it| &*it.pod)
}
