//! What the watches of one namespace, or of all, have shown, and which object owns which.

use std::collections::BTreeSet;
use std::iter::successors;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;

use super::departures::Departures;
use super::nodes::Nodes;
use super::store::{Indexed, Key, Store, SyncState};
use crate::objects::custom_kind::KindName;
use crate::objects::id::{ElectionId, Text};
use crate::objects::kind::Kind;
use crate::objects::meta::controller_of;
use crate::objects::others::{Autoscaler, Job, ReplicaSet};
use crate::objects::pod::Pod;
use crate::objects::service::{Service, Slice};
use crate::objects::topology::Topology;
use crate::objects::workload::Workload;

/// Between a workload and its pods. Nothing keeps a user from making a cycle.
pub const MOST_OWNERS: usize = 5;

#[derive(Debug)]
pub struct OfKind {
    /// What metrics call it.
    pub(super) resource: String,
    /// `None` while the API server does not serve it.
    pub kind: Option<Kind>,
    pub store: Store<Workload>,
}

/// How one watch is doing.
pub struct Watched<'a> {
    pub resource: &'a str,
    pub state: SyncState,
    /// Whether the controller is unready without it.
    pub is_required: bool,
}

#[derive(Debug)]
pub struct Cache {
    /// The built-in kinds, and then those that `--kind` names.
    pub workloads: Vec<OfKind>,
    pub replica_sets: Store<ReplicaSet>,
    pub jobs: Store<Job>,
    pub pods: Store<Pod>,
    pub autoscalers: Store<Autoscaler>,
    pub services: Store<Service>,
    pub slices: Store<Slice>,
    pub keeps_slices: bool,
    pub(super) departures: Departures,
    pub(super) nodes: Option<Arc<Nodes>>,
    pub(super) topology: Topology,
}

impl Cache {
    pub fn new(
        topology: Topology,
        nodes: Option<Arc<Nodes>>,
        keeps_slices: bool,
        custom: &[KindName],
    ) -> Self {
        let (replica_sets, jobs, pods, autoscalers, services, slices) = Default::default();
        let built_in = Kind::BUILT_IN.map(|kind| (kind.resource().plural, Some(kind)));
        let kinds = built_in.into_iter().chain(custom.iter().map(|name| (name.to_string(), None)));
        let workloads =
            kinds.map(|(resource, kind)| OfKind { resource, kind, store: Store::default() });
        Self {
            workloads: workloads.collect(),
            replica_sets,
            jobs,
            pods,
            autoscalers,
            services,
            slices,
            keeps_slices,
            departures: Departures::default(),
            nodes,
            topology,
        }
    }

    pub fn watched(&self) -> impl Iterator<Item = Watched<'_>> {
        let of_kinds = self.workloads.iter().map(|it| Watched {
            resource: &it.resource,
            state: it.store.sync_state,
            is_required: it.kind.as_ref().is_some_and(Kind::is_required),
        });
        let of_slices =
            [("services", self.services.sync_state), ("endpointslices", self.slices.sync_state)];
        let others = of_slices.into_iter().filter(|_| self.keeps_slices).chain([
            ("replicasets", self.replica_sets.sync_state),
            ("jobs", self.jobs.sync_state),
            ("pods", self.pods.sync_state),
            ("horizontalpodautoscalers", self.autoscalers.sync_state),
        ]);
        of_kinds.chain(others.map(|(resource, state)| Watched {
            resource,
            state,
            is_required: true,
        }))
    }

    /// For a cache that no watch fills.
    pub fn mark_current(&mut self) {
        let others = [
            &mut self.replica_sets.sync_state,
            &mut self.jobs.sync_state,
            &mut self.pods.sync_state,
            &mut self.autoscalers.sync_state,
            &mut self.services.sync_state,
            &mut self.slices.sync_state,
        ];
        let of_kinds = self.workloads.iter_mut().map(|it| &mut it.store.sync_state);
        of_kinds.chain(others).for_each(|state| *state = SyncState::Current);
    }

    /// `None` unless nodes are watched. All caches share that watch.
    pub fn nodes_sync_state(&self) -> Option<SyncState> {
        self.nodes.as_ref().map(|nodes| nodes.sync_state())
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.workloads.iter().filter_map(|it| it.kind.as_ref())
    }

    /// Whether the stores are current that tell which pods a workload of this kind owns.
    pub fn can_see(&self, kind: &Kind) -> bool {
        self.pods.is_current()
            && self
                .workloads
                .iter()
                .any(|it| it.kind.as_ref() == Some(kind) && it.store.is_current())
            && (self.replica_sets.is_current() || !kind.may_have_replica_sets())
            && (self.jobs.is_current() || !kind.is_scheduled())
    }

    /// How many pods a site must stop when it loses Redis, if it runs every workload.
    pub fn pods_in_auto(&self) -> usize {
        let weight = |key: Key| self.stores().map(|store| store.weight(&key)).sum::<usize>();
        self.keys_in_auto().map(weight).sum()
    }

    pub fn workloads_in_auto(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.keys_in_auto().flat_map(|key| self.find_workloads(key))
    }

    /// Every election that has a workload, or a mark to take off.
    pub fn elections(&self) -> BTreeSet<ElectionId> {
        let of_workloads = self.stores().flat_map(Store::elections);
        of_workloads.chain(self.pods.elections()).chain(self.slices.elections()).cloned().collect()
    }

    pub fn count_workloads(&self, election: &ElectionId) -> usize {
        self.find_workloads(Key::Election(election.clone())).count()
    }

    /// The elections that a change of `object` may matter to.
    pub fn elections_near(&self, object: &impl Indexed) -> Vec<ElectionId> {
        let elections_of =
            |key| self.find_workloads(key).filter_map(|workload| workload.election()).collect();
        let near = |key: Key| match key {
            Key::Election(election) | Key::FinishedIn(election) | Key::Stamped(election) => {
                vec![election]
            }
            Key::OwnedBy(owner) => self.owners(&owner).filter_map(|it| it.election()).collect(),
            Key::UnownedActiveIn(namespace) => elections_of(Key::OptedInAt(namespace)),
            Key::OptedInAt(_) | Key::Failover(_) | Key::Node(_) | Key::Slip | Key::Guarded => {
                Vec::new()
            }
            key @ Key::Workload { .. } => elections_of(key),
        };
        object.keys().into_iter().flat_map(near).collect()
    }

    /// Each workload that seems to be meant to opt in, and its slip.
    pub fn slips(&self) -> impl Iterator<Item = (&Arc<Workload>, &str)> {
        self.find_workloads(Key::Slip).filter_map(|it| Some((it, self.slip_of(it)?)))
    }

    /// An operator may copy its resource's labels into the pod template of what it makes.
    pub fn slip_of<'a>(&self, workload: &'a Workload) -> Option<&'a str> {
        let mut owners = workload.owner.iter().flat_map(|uid| self.owners(uid));
        workload.slip.as_deref().filter(|_| !owners.any(|it| it.opt_in.is_some()))
    }

    pub fn workload(&self, uid: &str) -> Option<&Arc<Workload>> {
        self.stores().find_map(|store| store.get(uid))
    }

    pub fn workload_of(&self, pod: &Pod) -> Option<Arc<Workload>> {
        self.owning_workload(pod.owner.as_ref()?).cloned()
    }

    /// Whether a pod that the workload selects may be its own. The workload, and what is between
    /// them, may be deleted already.
    pub fn may_own(&self, workload: &Workload, pod: &core::Pod) -> bool {
        let owner = controller_of(&pod.metadata);
        let mut uids = owner.into_iter().flat_map(|owner| self.owner_uids(&owner.uid));
        // With no selector, every pod of the namespace was listed.
        let is_selected = workload.opt_in.as_ref().is_some_and(|it| !it.selector.selects_all());
        uids.any(|uid| *uid == *workload.uid)
            || (is_selected
                && owner.is_none_or(|owner| self.owners(&owner.uid).next().is_none())
                && workload.kind.may_own(&workload.name, owner))
    }

    /// An operator may copy its resource's labels to what it makes.
    pub fn is_part_of_another(&self, workload: &Workload) -> bool {
        let mut owners = workload.owner.iter().flat_map(|uid| self.owners(uid));
        owners.any(|it| {
            it.uid != workload.uid && it.opt_in.is_some() && it.election() == workload.election()
        })
    }

    /// Of the workloads at and above this uid, the nearest that is in an election, or else the nearest.
    pub(super) fn owning_workload<'a>(&'a self, uid: &'a str) -> Option<&'a Arc<Workload>> {
        let is_elected =
            |it: &&Arc<Workload>| it.election().is_some() && !self.is_part_of_another(it);
        self.owners(uid).find(is_elected).or_else(|| self.owners(uid).next())
    }

    /// Its own uid, and those of the workloads, ReplicaSets and Jobs below it.
    pub(super) fn family<'a>(&'a self, workload: &'a Workload) -> BTreeSet<&'a Text> {
        let children = |uid: &&Text| {
            let key = Key::OwnedBy(Text::clone(uid));
            let sets = self.replica_sets.find(&key).map(|set| &set.uid);
            let jobs = self.jobs.find(&key).map(|job| &job.uid);
            sets.chain(jobs).chain(self.find_workloads(key).map(|it| &it.uid))
        };
        let next = |level: &Vec<&'a Text>| Some(level.iter().flat_map(children).collect());
        successors(Some(vec![&workload.uid]), next).take(MOST_OWNERS).flatten().collect()
    }

    pub(super) fn find_workloads(&self, key: Key) -> impl Iterator<Item = &Arc<Workload>> {
        self.stores().flat_map(move |store| store.find(&key))
    }

    fn owners<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a Arc<Workload>> {
        self.owner_uids(uid).filter_map(|uid| self.workload(uid))
    }

    /// This uid, its owner's, and so on.
    fn owner_uids<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a str> {
        let owner_of = |uid: &&str| {
            (self.replica_sets.get(uid).map(|set| &*set.owner))
                .or_else(|| Some(&self.jobs.get(uid)?.owner))
                .or_else(|| self.workload(uid)?.owner.as_deref())
        };
        successors(Some(uid), owner_of).take(MOST_OWNERS)
    }

    fn stores(&self) -> impl Iterator<Item = &Store<Workload>> {
        self.workloads.iter().map(|it| &it.store)
    }

    fn keys_in_auto(&self) -> impl Iterator<Item = Key> {
        self.topology.settings_in_auto().iter().copied().map(Key::Failover)
    }
}
