//! The whole plan for one election: its strategies' writes first, and then any cleanup.

use super::writes::Plan;
use super::{label, order, scale};
use crate::objects::snapshot::{Membership, Snapshot};
use crate::objects::strategy::Strategy;

pub fn plan(snapshot: &Snapshot) -> Plan {
    let due = snapshot.managed().iter().filter(|workload| order::may_start(snapshot, workload));
    let plans = due.map(|workload| match workload.stops_by {
        Strategy::Label => label::plan_for(snapshot, workload),
        Strategy::Scale => scale::plan(snapshot, workload),
    });
    // A start may be held back for a minute, and a pod's failover must not wait for that.
    let work = plans.filter(|it| !matches!(it, Plan::Idle));
    work.min_by_key(|it| matches!(it, Plan::Start(..))).unwrap_or_else(|| cleanup(snapshot))
}

pub fn cleanup(snapshot: &Snapshot) -> Plan {
    let needs_no_roles =
        snapshot.workloads.is_empty() || (snapshot.is_managed() && snapshot.labelling().is_none());
    let marked = snapshot.members.iter().filter(|it| it.pod.is_marked_for(&snapshot.election));
    let leaving = marked.filter(|member| {
        needs_no_roles || matches!(member.membership, Membership::Left | Membership::Beside { .. })
    });
    let pods: Vec<_> = leaving.map(|member| member.pod.clone()).collect();
    if pods.is_empty() && snapshot.former.is_empty() {
        return Plan::Idle;
    }
    Plan::CleanUp { pods, workloads: snapshot.former.clone() }
}
