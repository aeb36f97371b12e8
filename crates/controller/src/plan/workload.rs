//! The whole plan for one election: its strategy's writes first, and then any cleanup.

use super::writes::Plan;
use super::{label, scale};
use crate::model::snapshot::{Membership, Snapshot};
use crate::model::strategy::Strategy;

pub fn plan(snapshot: &Snapshot) -> Plan {
    let managed = snapshot.managed().and_then(|(it, _)| Some((it, it.strategy()?)));
    let work = match managed {
        Some((_, Strategy::Label)) => label::plan(snapshot),
        Some((workload, Strategy::Scale)) => scale::plan(workload, &snapshot.topology),
        None => Plan::Idle,
    };
    if !matches!(work, Plan::Idle) {
        return work;
    }
    let needs_no_roles =
        snapshot.workloads.is_empty() || managed.is_some_and(|(_, it)| !it.labels_pods());
    let marked = snapshot.members.iter().filter(|it| it.pod.is_marked_for(&snapshot.election));
    let leaving = marked.filter(|member| needs_no_roles || member.membership == Membership::Left);
    let pods: Vec<_> = leaving.map(|member| member.pod.clone()).collect();
    if pods.is_empty() && snapshot.former.is_empty() {
        return Plan::Idle;
    }
    Plan::CleanUp { pods, workloads: snapshot.former.clone() }
}
