//! What the watches of one namespace, or of all, have shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::core::SelectorExt;

use super::nodes::Nodes;
use super::store::{Indexed, Key, Store, SyncState};
use crate::model::id::{ElectionId, Text};
use crate::model::kind::{Kind, PodOwner};
use crate::model::meta::controller_of;
use crate::model::objects::{Autoscaler, Job, ReplicaSet};
use crate::model::pod::{Pod, labelled};
use crate::model::service::{Service, Slice};
use crate::model::snapshot::{Member, Membership, Snapshot};
use crate::model::strategy::Strategy;
use crate::model::topology::Topology;
use crate::model::workload::Workload;

#[derive(Debug)]
pub struct Cache {
    workloads: [Store<Workload>; Kind::ALL.len()],
    pub replica_sets: Store<ReplicaSet>,
    pub jobs: Store<Job>,
    pub pods: Store<Pod>,
    pub autoscalers: Store<Autoscaler>,
    pub services: Store<Service>,
    pub slices: Store<Slice>,
    pub keeps_slices: bool,
    nodes: Option<Arc<Nodes>>,
    topology: Topology,
}

impl Cache {
    pub fn new(topology: Topology, nodes: Option<Arc<Nodes>>, keeps_slices: bool) -> Self {
        let (workloads, replica_sets, jobs, pods, autoscalers, services, slices) =
            Default::default();
        Self {
            workloads,
            replica_sets,
            jobs,
            pods,
            autoscalers,
            services,
            slices,
            keeps_slices,
            nodes,
            topology,
        }
    }

    pub fn workloads_mut(&mut self, kind: Kind) -> &mut Store<Workload> {
        &mut self.workloads[kind as usize]
    }

    /// Each watched resource's.
    pub fn sync_states(&self) -> impl Iterator<Item = (&'static str, SyncState)> {
        let of_kind = |kind: Kind| (kind.resource(), self.workloads[kind as usize].sync_state);
        let of_slices =
            [("services", self.services.sync_state), ("endpointslices", self.slices.sync_state)];
        let of_slices = of_slices.into_iter().filter(|_| self.keeps_slices);
        Kind::ALL.map(of_kind).into_iter().chain(of_slices).chain([
            ("replicasets", self.replica_sets.sync_state),
            ("jobs", self.jobs.sync_state),
            ("pods", self.pods.sync_state),
            ("horizontalpodautoscalers", self.autoscalers.sync_state),
        ])
    }

    /// `None` unless nodes are watched. All caches share that watch.
    pub fn nodes_sync_state(&self) -> Option<SyncState> {
        self.nodes.as_ref().map(|nodes| nodes.sync_state())
    }

    /// Whether the stores are current that tell which pods a workload of this kind owns.
    pub fn can_see(&self, kind: Kind) -> bool {
        self.pods.is_current()
            && self.workloads[kind as usize].is_current()
            && match kind.pod_owner() {
                PodOwner::ReplicaSet => self.replica_sets.is_current(),
                PodOwner::Job => self.jobs.is_current(),
                PodOwner::Workload => true,
            }
    }

    fn can_plan_for(&self, workload: &Workload) -> bool {
        let is_scaled = workload.strategy().is_some_and(Strategy::sets_replicas);
        let minds_autoscalers = is_scaled && !workload.kind.is_scheduled();
        self.can_see(workload.kind) && (self.autoscalers.is_current() || !minds_autoscalers)
    }

    /// How many workloads a site must stop when it loses Redis, if it runs them all.
    pub fn count_in_auto(&self) -> usize {
        let count = |key: Key| self.workloads.iter().map(|store| store.count(&key)).sum::<usize>();
        self.keys_in_auto().map(count).sum()
    }

    pub fn workloads_in_auto(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.keys_in_auto().flat_map(|key| self.find_workloads(&key))
    }

    /// Every election that has a workload, or a mark to take off.
    pub fn elections(&self) -> BTreeSet<ElectionId> {
        let of_workloads = self.workloads.iter().flat_map(Store::elections);
        of_workloads.chain(self.pods.elections()).chain(self.slices.elections()).cloned().collect()
    }

    /// The elections that a change of `object` may matter to.
    pub fn elections_near(&self, object: &impl Indexed) -> Vec<ElectionId> {
        let elections_of =
            |key| self.find_workloads(&key).filter_map(|workload| workload.election()).collect();
        let near = |key: Key| match key {
            Key::Election(election) | Key::FinishedIn(election) => vec![election],
            Key::OwnedBy(owner) => {
                self.owning_workload(&owner).and_then(|w| w.election()).into_iter().collect()
            }
            Key::UnownedActiveIn(namespace) => elections_of(Key::OptedInAt(namespace)),
            Key::OptedInAt(_) | Key::Failover(_) | Key::Node(_) => Vec::new(),
            key @ Key::Workload { .. } => elections_of(key),
        };
        object.keys().into_iter().flat_map(near).collect()
    }

    pub fn workload(&self, uid: &str) -> Option<&Arc<Workload>> {
        self.workloads.iter().find_map(|store| store.get(uid))
    }

    /// `remembered` names workloads that were in the election, and may have left no mark.
    pub fn snapshot(&self, election: &ElectionId, remembered: &BTreeSet<Text>) -> Snapshot {
        let key = Key::Election(election.clone());
        let workloads = self.find_workloads(&key).filter(|workload| workload.opt_in.is_some());
        let workloads: Vec<_> = workloads.cloned().collect();

        let owned_by = |workload: &Arc<Workload>| Key::OwnedBy(workload.uid.clone());
        let jobs = self.find_workloads(&key).flat_map(|it| self.jobs.find(&owned_by(it)));
        let jobs: Vec<_> = jobs.cloned().collect();
        let sets =
            workloads.iter().flat_map(|workload| self.replica_sets.find(&owned_by(workload)));
        let owners = workloads.iter().map(|workload| &workload.uid);
        let owners = owners.chain(sets.map(|set| &set.uid)).chain(jobs.iter().map(|job| &job.uid));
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
        let remembered = remembered.iter().filter_map(|uid| self.workload(uid));
        let former = self.find_workloads(&key).chain(marked_owners).chain(remembered);
        let former: BTreeMap<_, _> =
            former.filter(|w| w.opt_in.is_none()).map(|w| (&w.uid, w.clone())).collect();
        let labelled = labelled(election, members.iter().map(|member| &member.pod)).cloned();
        if workloads.is_empty() && former.is_empty() {
            // Pods that a deleted workload has orphaned keep their roles, for the one that replaces it.
            members.retain(|member| member.membership == Membership::Left);
        }
        let services: Vec<_> = self.services.find(&key).cloned().collect();
        let slices: Vec<_> = self.slices.find(&key).cloned().collect();
        let is_routed = !slices.is_empty() || services.iter().any(|it| !it.has_selector);
        // A kind that is still syncing may hold a second workload of the election.
        let is_stale = self.sync_states().any(|(_, it)| it == SyncState::Syncing)
            || self.nodes_sync_state() == Some(SyncState::Syncing)
            || !self.pods.is_current()
            || (is_routed && !(self.services.is_current() && self.slices.is_current()))
            || !workloads.iter().chain(former.values()).all(|it| self.can_plan_for(it));

        let autoscaler = workloads
            .iter()
            .find_map(|workload| self.autoscalers.find(&workload.name_key()).next());
        Snapshot {
            election: election.clone(),
            autoscaler: autoscaler.map(|autoscaler| autoscaler.name.clone()),
            former: former.into_values().collect(),
            workloads,
            members,
            labelled,
            health: BTreeMap::new(),
            steady: BTreeSet::new(),
            services,
            slices,
            jobs,
            topology: self.topology.clone(),
            sees_nodes: self.nodes.is_some(),
            is_stale,
        }
    }

    /// Whether a pod that the workload selects may be its own. The workload, and the ReplicaSet or
    /// Job between them, may be deleted already.
    pub fn may_own(&self, workload: &Workload, pod: &core::Pod) -> bool {
        let owner = controller_of(&pod.metadata);
        match owner.and_then(|owner| self.owning_workload(&owner.uid)) {
            Some(known) => known.uid == workload.uid,
            None => workload.kind.may_own(&workload.name, owner),
        }
    }

    /// Those of `pods` that concern the election. Of two copies of a pod, the later is kept.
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
        let revision = match self.replica_sets.get(owner) {
            Some(set) => set.revision,
            None => (pod.revision_hash == opt_in.update_revision).into(),
        };
        Some(Membership::Owned { workload: workload.uid.clone(), revision })
    }

    /// None, unless the pod is active.
    fn workloads_that_select(
        &self,
        election: &ElectionId,
        pod: &Pod,
    ) -> impl Iterator<Item = &Arc<Workload>> {
        self.find_workloads(&Key::Election(election.clone())).filter(|workload| {
            let both =
                workload.opt_in.as_ref().zip(pod.details.as_ref().filter(|_| pod.is_active()));
            both.is_some_and(|(opt_in, details)| opt_in.selector.matches(&details.labels))
        })
    }

    /// The workload with this uid, or the owner of the ReplicaSet or Job with it.
    fn owning_workload(&self, owner: &str) -> Option<&Arc<Workload>> {
        let of_set = self.replica_sets.get(owner).map(|set| &*set.owner);
        self.workload(of_set.or_else(|| Some(&self.jobs.get(owner)?.owner)).unwrap_or(owner))
    }

    fn find_workloads(&self, key: &Key) -> impl Iterator<Item = &Arc<Workload>> + use<'_> {
        self.workloads.each_ref().map(|store| store.find(key)).into_iter().flatten()
    }

    fn keys_in_auto(&self) -> impl Iterator<Item = Key> {
        self.topology.settings_in_auto().iter().copied().map(Key::Failover)
    }
}
