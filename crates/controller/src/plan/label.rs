//! The `label` strategy: one pod is active, and the rest are standbys.

use std::cmp::Reverse;
use std::sync::Arc;

use super::writes::Plan;
use crate::model::id::ElectionId;
use crate::model::pod::{Pod, Role};
use crate::model::snapshot::{Member, Membership};

pub fn plan(election: &ElectionId, members: &[Member]) -> Plan {
    let eligible = || members.iter().filter(|member| member.is_eligible());
    // Only a promotion sets a token, so a pod that someone labelled by hand is not the incumbent.
    let incumbent = (members.iter().filter(|member| member.may_stay_active()))
        .map(|member| &member.pod)
        .filter(|pod| pod.is_active() && pod.token.is_some() && pod.is_marked_for(election))
        .max_by_key(|pod| pod.token);
    let successor =
        eligible().min_by_key(|member| promotion_order(member)).map(|member| &member.pod);
    let successor = successor.filter(|pod| incumbent.is_none() || pod.is_asked_for);

    // A pod is marked before it is promoted. One list of marked pods, which is atomic, then shows
    // every pod that an earlier promotion could still reach.
    if let Some(chosen) = successor.filter(|pod| pod.is_marked_for(election)) {
        return Plan::Promote {
            chosen: chosen.clone(),
            others: pods(members, |member| member.pod.uid != chosen.uid),
        };
    }
    let mislabelled = pods(members, |Member { pod, .. }| {
        let is_standby =
            pod.role == Some(Role::Standby) && pod.token.is_none() && pod.is_marked_for(election);
        let is_incumbent = incumbent.is_some_and(|incumbent| incumbent.uid == pod.uid);
        // The promotion that follows will write to the others anyway.
        let can_wait = successor.is_some_and(|successor| successor.uid != pod.uid);
        !is_incumbent && (pod.is_active() || !(is_standby || pod.terminating || can_wait))
    });
    if mislabelled.is_empty() { Plan::Idle } else { Plan::StandBy(mislabelled) }
}

/// A pod that someone asked for first. Then the newest revision, so that a rollout moves the active
/// pod as seldom as it can. Then the oldest pod.
fn promotion_order(member: &Member) -> impl Ord {
    let revision = match member.membership {
        Membership::Owned { revision, .. } => revision,
        Membership::Left | Membership::Orphan | Membership::Unowned => 0,
    };
    let pod = &member.pod;
    (!pod.is_asked_for, Reverse(revision), pod.created_s, pod.name.len(), &pod.name)
}

fn pods(members: &[Member], wanted: impl Fn(&Member) -> bool) -> Vec<Arc<Pod>> {
    members.iter().filter(|member| wanted(member)).map(|member| member.pod.clone()).collect()
}
