//! What the watches of one namespace, or of all, have shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::core::SelectorExt;

use super::objects::{Autoscaler, ElectionId, Job, Pod, ReplicaSet, Text, controller_of};
use super::site::FailoverMode;
use super::snapshot::{Member, Membership, Snapshot};
use super::store::{Indexed, Key, Store, SyncState};
use super::workload::{Kind, Mode, Workload};

#[derive(Debug, Default)]
pub struct Cache {
    pub deployments: Store<Workload>,
    pub stateful_sets: Store<Workload>,
    pub cron_jobs: Store<Workload>,
    pub replica_sets: Store<ReplicaSet>,
    pub jobs: Store<Job>,
    pub pods: Store<Pod>,
    pub autoscalers: Store<Autoscaler>,
    pub has_site: bool,
}

impl Cache {
    /// Each watched resource's.
    pub fn sync_state(&self) -> [(&'static str, SyncState); 7] {
        [
            ("deployments", self.deployments.sync_state),
            ("statefulsets", self.stateful_sets.sync_state),
            ("cronjobs", self.cron_jobs.sync_state),
            ("replicasets", self.replica_sets.sync_state),
            ("jobs", self.jobs.sync_state),
            ("pods", self.pods.sync_state),
            ("horizontalpodautoscalers", self.autoscalers.sync_state),
        ]
    }

    /// Whether the caches are current that tell which pods a workload of this kind owns.
    pub fn can_see(&self, kind: Kind) -> bool {
        self.pods.is_current()
            && match kind {
                Kind::Deployment => self.deployments.is_current() && self.replica_sets.is_current(),
                Kind::StatefulSet => self.stateful_sets.is_current(),
                Kind::CronJob => self.cron_jobs.is_current() && self.jobs.is_current(),
            }
    }

    fn can_plan_for(&self, workload: &Workload) -> bool {
        let is_scaled = workload.opt_in.as_ref().is_some_and(|it| it.mode == Mode::Scale);
        let minds_autoscalers = is_scaled && workload.kind != Kind::CronJob;
        self.can_see(workload.kind) && (self.autoscalers.is_current() || !minds_autoscalers)
    }

    /// How many workloads a site must stop when it loses Redis, if it runs them all.
    pub fn count_in_auto(&self, default: FailoverMode) -> usize {
        let count = |key: Key| self.workload_stores().map(|store| store.count(&key)).sum::<usize>();
        keys_in_auto(default).map(count).sum()
    }

    pub fn workloads_in_auto(&self, default: FailoverMode) -> impl Iterator<Item = &Arc<Workload>> {
        keys_in_auto(default).flat_map(|key| self.find_workloads(&key))
    }

    /// Every election that has a workload, or a mark to take off.
    pub fn elections(&self) -> BTreeSet<ElectionId> {
        let of_workloads = self.workload_stores().flat_map(Store::elections);
        of_workloads.chain(self.pods.elections()).cloned().collect()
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
            Key::OptedInAt(_) | Key::Failover(_) => Vec::new(),
            key @ Key::Workload { .. } => elections_of(key),
        };
        object.keys().into_iter().flat_map(near).collect()
    }

    pub fn workload(&self, uid: &str) -> Option<&Arc<Workload>> {
        self.workload_stores().find_map(|store| store.get(uid))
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
        if workloads.iter().flat_map(|it| &it.opt_in).all(|opt_in| opt_in.mode == Mode::Scale) {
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
        if workloads.is_empty() && former.is_empty() {
            // Pods that a deleted workload has orphaned keep their roles, for the one that replaces it.
            members.retain(|member| member.membership == Membership::Left);
        }
        // A kind that is still filling may hold a second workload of the election.
        let is_stale = self.sync_state().iter().any(|(_, it)| *it == SyncState::Syncing)
            || !self.pods.is_current()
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
            jobs,
            has_site: self.has_site,
            is_stale,
        }
    }

    /// Whether a pod that the workload selects may be its own. The workload, and the ReplicaSet or
    /// Job between them, may be deleted already.
    pub fn may_own(&self, workload: &Workload, pod: &core::Pod) -> bool {
        let Some(owner) = controller_of(&pod.metadata) else {
            return workload.kind != Kind::CronJob;
        };
        if let Some(known) = self.owning_workload(&owner.uid) {
            return known.uid == workload.uid;
        }
        let suffix = owner.name.strip_prefix(&*workload.name).and_then(|it| it.strip_prefix('-'));
        match workload.kind {
            Kind::Deployment => owner.kind == "ReplicaSet",
            Kind::StatefulSet => owner.kind == "StatefulSet",
            Kind::CronJob => suffix.is_some_and(|tick| tick.parse::<u64>().is_ok()),
        }
    }

    /// Those of `pods` that concern the election. Of two copies of a pod, the later is kept.
    pub fn members(
        &self,
        election: &ElectionId,
        pods: impl Iterator<Item = Arc<Pod>>,
    ) -> Vec<Member> {
        let pods: BTreeMap<_, _> = pods.map(|pod| (pod.uid.clone(), pod)).collect();
        pods.into_values()
            .filter_map(|pod| Some(Member { membership: self.membership(election, &pod)?, pod }))
            .collect()
    }

    fn membership(&self, election: &ElectionId, pod: &Pod) -> Option<Membership> {
        let Some((owner, workload)) =
            pod.owner.as_ref().and_then(|uid| Some((uid, self.owning_workload(uid)?)))
        else {
            let mut selecting = self.workloads_that_select(election, pod);
            return match pod.is_marked_for(election) {
                true if selecting.any(|workload| workload.may_adopt(pod)) => {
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

    /// Only an active pod's labels are known.
    fn workloads_that_select(
        &self,
        election: &ElectionId,
        pod: &Pod,
    ) -> impl Iterator<Item = &Arc<Workload>> {
        self.find_workloads(&Key::Election(election.clone())).filter(|workload| {
            let both = workload.opt_in.as_ref().zip(pod.labels.as_ref());
            both.is_some_and(|(opt_in, labels)| opt_in.selector.matches(labels))
        })
    }

    /// The workload with this uid, or the owner of the ReplicaSet or Job with it.
    fn owning_workload(&self, owner: &str) -> Option<&Arc<Workload>> {
        let of_set = self.replica_sets.get(owner).map(|set| &*set.owner);
        self.workload(of_set.or_else(|| Some(&self.jobs.get(owner)?.owner)).unwrap_or(owner))
    }

    fn find_workloads(&self, key: &Key) -> impl Iterator<Item = &Arc<Workload>> + use<'_> {
        self.deployments
            .find(key)
            .chain(self.stateful_sets.find(key))
            .chain(self.cron_jobs.find(key))
    }

    fn workload_stores(&self) -> impl Iterator<Item = &Store<Workload>> {
        [&self.deployments, &self.stateful_sets, &self.cron_jobs].into_iter()
    }
}

fn keys_in_auto(default: FailoverMode) -> impl Iterator<Item = Key> {
    let modes = [Some(FailoverMode::Auto), None].into_iter();
    modes.filter(move |mode| mode.unwrap_or(default) == FailoverMode::Auto).map(Key::Failover)
}
