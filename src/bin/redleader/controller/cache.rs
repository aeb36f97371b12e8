//! What the watches of one namespace, or of all, have shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::core::SelectorExt;

use super::objects::{Autoscaler, ElectionId, Job, Pod, ReplicaSet, Text, controller_of};
use super::scene::{Member, Scene, Tie};
use super::table::{Indexed, Key, Table};
use super::workload::{Kind, Workload};

#[derive(Debug, Default)]
pub struct Cache {
    pub deployments: Table<Workload>,
    pub stateful_sets: Table<Workload>,
    pub cron_jobs: Table<Workload>,
    pub replica_sets: Table<ReplicaSet>,
    pub jobs: Table<Job>,
    pub pods: Table<Pod>,
    pub autoscalers: Table<Autoscaler>,
    pub has_site: bool,
}

impl Cache {
    pub fn is_filled(&self) -> bool {
        let Self { replica_sets, jobs, pods, autoscalers, .. } = self;
        self.workload_tables().all(|table| table.filled)
            && [replica_sets.filled, jobs.filled, pods.filled, autoscalers.filled] == [true; 4]
    }

    /// Every election that has a workload, or a mark to take off.
    pub fn elections(&self) -> BTreeSet<ElectionId> {
        let of_workloads = self.workload_tables().flat_map(Table::elections);
        of_workloads.chain(self.pods.elections()).cloned().collect()
    }

    /// The elections that a change of `object` may matter to.
    pub fn elections_near(&self, object: &impl Indexed) -> Vec<ElectionId> {
        let elections_of =
            |key| self.find_workloads(&key).filter_map(|workload| workload.election()).collect();
        let near = |key: Key| match key {
            Key::Election(election) => vec![election],
            Key::OwnedBy(owner) => {
                self.owning_workload(&owner).and_then(|w| w.election()).into_iter().collect()
            }
            Key::StrayIn(namespace) => elections_of(Key::OptedInAt(namespace)),
            Key::OptedInAt(_) => Vec::new(),
            key @ Key::Workload { .. } => elections_of(key),
        };
        object.keys().into_iter().flat_map(near).collect()
    }

    pub fn workload(&self, uid: &str) -> Option<&Arc<Workload>> {
        self.workload_tables().find_map(|table| table.get(uid))
    }

    /// `remembered` names workloads that were in the election, and may have left no mark.
    pub fn scene(&self, election: &ElectionId, remembered: &BTreeSet<Text>) -> Scene {
        let key = Key::Election(election.clone());
        let workloads = self.find_workloads(&key).filter(|workload| workload.opt_in.is_some());
        let workloads: Vec<_> = workloads.cloned().collect();

        let owned_by = |workload: &Arc<Workload>| Key::OwnedBy(workload.uid.clone());
        let jobs: Vec<_> =
            workloads.iter().flat_map(|it| self.jobs.find(&owned_by(it))).cloned().collect();
        let sets =
            workloads.iter().flat_map(|workload| self.replica_sets.find(&owned_by(workload)));
        let owners = workloads.iter().map(|workload| &workload.uid);
        let owners = owners.chain(sets.map(|set| &set.uid)).chain(jobs.iter().map(|job| &job.uid));
        let owned = owners.flat_map(|owner| self.pods.find(&Key::OwnedBy(owner.clone())));
        let strays = self.pods.find(&Key::StrayIn(election.namespace.clone()));
        let members =
            self.members(election, owned.chain(strays).chain(self.pods.find(&key)).cloned());

        let marked_owners =
            members.iter().filter_map(|member| self.owning_workload(member.pod.owner.as_ref()?));
        let remembered = remembered.iter().filter_map(|uid| self.workload(uid));
        let former = self.find_workloads(&key).chain(marked_owners).chain(remembered);
        let former: BTreeMap<_, _> =
            former.filter(|w| w.opt_in.is_none()).map(|w| (&w.uid, w.clone())).collect();

        let autoscaler = workloads
            .iter()
            .find_map(|workload| self.autoscalers.find(&workload.name_key()).next());
        Scene {
            election: election.clone(),
            autoscaler: autoscaler.map(|autoscaler| autoscaler.name.clone()),
            former: former.into_values().collect(),
            workloads,
            members,
            jobs,
            has_site: self.has_site,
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
            .filter_map(|pod| Some(Member { tie: self.tie(election, &pod)?, pod }))
            .collect()
    }

    fn tie(&self, election: &ElectionId, pod: &Pod) -> Option<Tie> {
        let Some((owner, workload)) =
            pod.owner.as_ref().and_then(|uid| Some((uid, self.owning_workload(uid)?)))
        else {
            return (pod.is_marked_for(election) || self.selects_stray(election, pod))
                .then_some(Tie::Loose);
        };
        let Some(opt_in) = workload.opt_in_to(election) else {
            return pod.is_marked_for(election).then_some(Tie::Left);
        };
        let revision = match self.replica_sets.get(owner) {
            Some(set) => set.revision,
            None => (pod.revision_hash == opt_in.update_revision).into(),
        };
        Some(Tie::Owned { workload: workload.uid.clone(), revision })
    }

    fn selects_stray(&self, election: &ElectionId, pod: &Pod) -> bool {
        pod.stray_labels.as_ref().is_some_and(|labels| {
            let workloads = self.find_workloads(&Key::Election(election.clone()));
            workloads
                .filter_map(|workload| workload.opt_in.as_ref())
                .any(|opt_in| opt_in.selector.matches(labels))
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

    fn workload_tables(&self) -> impl Iterator<Item = &Table<Workload>> {
        [&self.deployments, &self.stateful_sets, &self.cron_jobs].into_iter()
    }
}
