//! The `label` strategy: one pod is active, and the rest are standbys.

use std::sync::Arc;

use super::succession::Lineup;
use super::writes::Plan;
use crate::objects::pod::Pod;
use crate::objects::snapshot::{Member, Snapshot};
use crate::objects::workload::Workload;

/// At a site, the workload must first say that it runs there, so that the other replicas can stop it.
pub fn plan_for(snapshot: &Snapshot, workload: &Arc<Workload>) -> Plan {
    if snapshot.topology.fences_running_workloads() && !workload.is_started() {
        return Plan::Start(workload.clone(), None);
    }
    plan(snapshot)
}

/// The pods that a standby site has yet to make standbys.
pub fn not_standing_by(snapshot: &Snapshot) -> Vec<Arc<Pod>> {
    let is_due = |Member { pod, .. }: &Member| {
        pod.is_active() || !(pod.is_standby_in(&snapshot.election) || pod.terminating)
    };
    snapshot.labelling().map(|_| pods(&snapshot.members, is_due)).unwrap_or_default()
}

pub fn plan(snapshot: &Snapshot) -> Plan {
    let Snapshot { election, members, .. } = snapshot;
    let Some(lineup) = Lineup::of(snapshot) else { return Plan::Idle };
    let incumbent = lineup.incumbent.map(|member| &member.pod);
    let successor = lineup.successor().map(|(member, cause)| (&member.pod, cause));

    // A pod is marked before it is promoted. One list of marked pods, which is atomic, then shows
    // every pod that an earlier promotion could still reach.
    if let Some((chosen, cause)) = successor.filter(|(pod, _)| pod.is_marked_for(election)) {
        return Plan::Promote {
            chosen: chosen.clone(),
            others: pods(members, |member| member.pod.uid != chosen.uid),
            cause,
        };
    }
    let mislabelled = pods(members, |Member { pod, .. }| {
        let is_standby = pod.is_standby_in(election);
        let is_incumbent = incumbent.is_some_and(|incumbent| incumbent.uid == pod.uid);
        // The promotion that follows will write to the others anyway.
        let can_wait = successor.is_some_and(|(successor, _)| successor.uid != pod.uid);
        !is_incumbent && (pod.is_active() || !(is_standby || pod.terminating || can_wait))
    });
    if mislabelled.is_empty() { Plan::Idle } else { Plan::StandBy(mislabelled) }
}

fn pods(members: &[Member], wanted: impl Fn(&Member) -> bool) -> Vec<Arc<Pod>> {
    members
        .iter()
        .filter(|member| member.takes_role() && wanted(member))
        .map(|member| member.pod.clone())
        .collect()
}
