//! What any leader does next, while it has no reason to step down.

use std::sync::Arc;

use super::workload::plan;
use super::writes::Plan;
use crate::objects::hold::{HeldAs, HoldCheck};
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

/// How a leader steps down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Anyone may lead next.
    Release,
    /// The election stays reserved for this site, if there is one.
    Leave,
}

#[derive(Debug)]
pub enum Duty<'a> {
    Idle,
    /// Answers a replica that cannot see Redis, with its nonce.
    ConfirmHold(&'a Arc<Workload>, u64),
    /// Carries out the plan.
    Write,
    /// Brings the workload's `LastHold` up to date.
    RecordHold(&'a Arc<Workload>),
}

pub fn duty<'a>(snapshot: &'a Snapshot, held_as: HeldAs<'_>) -> Duty<'a> {
    if let Some((workload, nonce)) = open_hold_check(snapshot) {
        return Duty::ConfirmHold(workload, nonce);
    }
    match plan(snapshot) {
        Plan::Idle => {
            with_outdated_hold(snapshot, held_as).pop().map_or(Duty::Idle, Duty::RecordHold)
        }
        _ => Duty::Write,
    }
}

pub fn open_hold_check(snapshot: &Snapshot) -> Option<(&Arc<Workload>, u64)> {
    snapshot.managed().iter().find_map(|workload| match workload.hold_check? {
        HoldCheck::Asked(nonce) => Some((workload, nonce)),
        HoldCheck::Confirmed(_) => None,
    })
}

/// The workloads whose `LastHold` says something else. One that is left alone gets no first one.
pub fn with_outdated_hold<'a>(
    snapshot: &'a Snapshot,
    held_as: HeldAs<'_>,
) -> Vec<&'a Arc<Workload>> {
    let is_managed = snapshot.is_managed();
    let outdated = snapshot.workloads.iter().filter(|workload| {
        let noted = workload.last_hold.as_ref().map(|it| ((&*it.site, it.failover), it.strategy));
        noted != held_as.map(|held_as| (held_as, workload.stops_by))
            && (noted.is_some() || (is_managed && workload.is_started()))
    });
    outdated.collect()
}
