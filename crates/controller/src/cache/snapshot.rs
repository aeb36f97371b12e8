//! Makes one election's snapshot from the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::core::SelectorExt;

use super::objects::{Cache, OfKind};
use super::store::{Key, SyncState};
use crate::objects::id::{ElectionId, Text};
use crate::objects::others::Autoscaler;
use crate::objects::pod::{Pod, labelled};
use crate::objects::snapshot::{Member, Membership, Memory, Snapshot};
use crate::objects::strategy::Strategy;
use crate::objects::workload::Workload;

impl Cache {
    pub fn snapshot(&self, election: &ElectionId) -> Snapshot {
        self.snapshot_remembering(election, Memory::default())
    }

    pub fn snapshot_remembering(&self, election: &ElectionId, memory: Memory) -> Snapshot {
        let key = Key::Election(election.clone());
        let known = || self.find_workloads(key.clone()).filter(|it| !self.is_part_of_another(it));
        let opted_in = known().filter(|workload| workload.opt_in.is_some());
        let families: Vec<_> = opted_in.map(|it| (it, self.family(it))).collect();
        let mut workloads: Vec<_> =
            families.iter().map(|(it, family)| self.as_whole(it, family)).collect();
        workloads.sort_by_key(|workload| workload.order());

        let jobs = known().flat_map(|it| self.jobs.find(&Key::OwnedBy(it.uid.clone())));
        let jobs: Vec<_> = jobs.cloned().collect();
        let owners = families.iter().flat_map(|(_, family)| family.iter().copied());
        let owners = owners.chain(jobs.iter().map(|job| &job.uid));
        let owned = owners.flat_map(|owner| self.pods.find(&Key::OwnedBy(owner.clone())));
        let mut keys = vec![Key::UnownedActiveIn(election.namespace.clone()), key.clone()];
        if workloads.iter().all(|it| it.strategy().is_some_and(|strategy| !strategy.labels_pods()))
        {
            keys.push(Key::FinishedIn(election.clone()));
        }
        let pods = owned.chain(keys.iter().flat_map(|key| self.pods.find(key)));
        let mut members = self.members(election, pods.cloned());

        let marked_owners =
            members.iter().filter_map(|member| self.owning_workload(member.pod.owner.as_ref()?));
        let remembered = memory.opted_in.iter().filter_map(|uid| self.workload(uid));
        let former = known().chain(marked_owners).chain(remembered);
        let former: BTreeMap<_, _> =
            former.filter(|w| w.opt_in.is_none()).map(|w| (w.uid.clone(), w.clone())).collect();
        let labelled = labelled(election, members.iter().map(|member| &member.pod)).cloned();
        if workloads.is_empty() && former.is_empty() {
            // Pods that a deleted workload has orphaned keep their roles, for the one that replaces it.
            members.retain(|member| member.membership == Membership::Left);
        }
        let services: Vec<_> = self.services.find(&key).cloned().collect();
        let slices: Vec<_> = self.slices.find(&key).cloned().collect();
        let is_routed = !slices.is_empty() || services.iter().any(|it| !it.has_selector);
        // A kind that is still syncing may hold a second workload of the election.
        let is_stale = self.watched().any(|it| it.state == SyncState::Syncing)
            || self.nodes_sync_state() == Some(SyncState::Syncing)
            || !self.pods.is_current()
            || (is_routed && !(self.services.is_current() && self.slices.is_current()))
            || !workloads.iter().chain(former.values()).all(|it| self.can_plan_for(it));

        let is_unseen =
            |it: &&OfKind| it.store.sync_state == SyncState::Stale && !it.store.was_listed;
        let unseen = self.workloads.iter().find(is_unseen);
        let autoscalers = workloads.iter().filter_map(|it| self.autoscaler_of(it));
        let mut stamped = self.pods.find(&Key::Stamped(election.clone()));
        Snapshot {
            election: election.clone(),
            autoscalers: autoscalers.collect(),
            has_gated_pod: stamped.any(|pod| pod.awaits_lift()),
            unseen_kind: unseen.map(|it| it.resource.as_str().into()),
            former: former.into_values().collect(),
            workloads,
            members,
            labelled,
            memory,
            services,
            slices,
            jobs,
            topology: self.topology.clone(),
            sees_nodes: self.nodes.is_some(),
            is_stale,
        }
    }

    /// The snapshot that there would be if this version of the workload were stored.
    pub fn snapshot_with(&self, election: &ElectionId, workload: Arc<Workload>) -> Snapshot {
        let mut stored = self.snapshot(election);
        stored.autoscalers.extend(self.autoscaler_of(&workload));
        stored.with_workload(workload)
    }

    /// The workload's uid, and the autoscaler that targets it.
    fn autoscaler_of(&self, workload: &Workload) -> Option<(Text, Arc<Autoscaler>)> {
        Some((workload.uid.clone(), self.autoscalers.find(&workload.name_key()).next()?.clone()))
    }

    /// The workload, with what only other objects show of it.
    fn as_whole(&self, workload: &Arc<Workload>, family: &BTreeSet<&Text>) -> Arc<Workload> {
        // An operator's resource loses data if a StatefulSet that it makes does.
        let mut parts = family.iter().filter_map(|uid| self.workload(uid));
        let deletes_claims = workload.deletes_claims || parts.any(|part| part.deletes_claims);
        // At a site, only a leader's start writes `last_hold`, and each stop removes it.
        let is_idle = workload.replicas == 0
            && workload.opt_in.as_ref().is_some_and(|opt_in| opt_in.replicas.is_some())
            && (self.topology.site().is_none() || workload.last_hold.is_some())
            && self.autoscaler_of(workload).is_some_and(|(_, it)| it.scales_to_zero);
        match is_idle || deletes_claims != workload.deletes_claims {
            true => Arc::new(Workload { deletes_claims, is_idle, ..Workload::clone(workload) }),
            false => workload.clone(),
        }
    }

    fn can_plan_for(&self, workload: &Workload) -> bool {
        let is_scaled = workload.strategy().is_some_and(Strategy::sets_replicas);
        let minds_autoscalers = is_scaled && !workload.kind.is_scheduled();
        self.can_see(&workload.kind) && (self.autoscalers.is_current() || !minds_autoscalers)
    }

    /// The pods that concern the election. Of two versions of a pod, the later is kept.
    pub fn members(
        &self,
        election: &ElectionId,
        pods: impl Iterator<Item = Arc<Pod>>,
    ) -> Vec<Member> {
        let pods: BTreeMap<_, _> = pods.map(|pod| (pod.uid.clone(), pod)).collect();
        let member = |pod: Arc<Pod>| {
            let node = self.nodes.as_ref().and_then(|nodes| nodes.get(pod.node.as_ref()?));
            Some(Member { membership: self.membership(election, &pod)?, node, pod })
        };
        pods.into_values().filter_map(member).collect()
    }

    fn membership(&self, election: &ElectionId, pod: &Pod) -> Option<Membership> {
        let Some((owner, workload)) =
            pod.owner.as_ref().and_then(|uid| Some((uid, self.owning_workload(uid)?)))
        else {
            let mut selecting = self.workloads_that_select(election, pod);
            return match pod.is_marked_for(election) {
                true if selecting.any(|workload| workload.kind.may_adopt(&workload.name, pod)) => {
                    Some(Membership::Orphan)
                }
                true => Some(Membership::Unowned),
                false => selecting
                    .next()
                    .filter(|_| pod.is_unowned_active())
                    .map(|_| Membership::Unowned),
            };
        };
        let Some(opt_in) = workload.opt_in_to(election) else {
            return pod.is_marked_for(election).then_some(Membership::Left);
        };
        let labels_pods = |it: &Arc<Workload>| {
            it.opt_in.is_some() && it.stops_by.labels_pods() && !self.is_part_of_another(it)
        };
        let mut group = self.find_workloads(Key::Election(election.clone()));
        if !labels_pods(workload) && group.any(labels_pods) {
            return Some(Membership::Beside { workload: workload.uid.clone() });
        }
        let revision = match (self.replica_sets.get(owner), pod.template_generation) {
            (Some(set), _) => set.revision,
            (None, Some(generation)) => generation.into(),
            (None, None) => (pod.revision_hash == opt_in.update_revision).into(),
        };
        Some(Membership::Owned { workload: workload.uid.clone(), revision })
    }

    /// None, unless the pod is active.
    fn workloads_that_select(
        &self,
        election: &ElectionId,
        pod: &Pod,
    ) -> impl Iterator<Item = &Arc<Workload>> {
        self.find_workloads(Key::Election(election.clone())).filter(|workload| {
            let both =
                workload.opt_in.as_ref().zip(pod.details.as_ref().filter(|_| pod.is_active()));
            both.is_some_and(|(it, pod)| {
                !it.selector.selects_all() && it.selector.matches(&pod.labels)
            })
        })
    }
}
