//! Everything that one election's decisions rest on, at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::id::{ElectionId, Text};
use super::labels;
use super::objects::{Job, Node};
use super::pod::Pod;
use super::probe::Health;
use super::service::{Service, Slice};
use super::strategy::Strategy;
use super::succession::Succession;
use super::topology::Topology;
use super::workload::{Mode, OptIn, Workload};

/// Why a pod concerns an election.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership {
    /// A workload of the election owns it. A higher revision is a newer template.
    Owned { workload: Text, revision: u64 },
    /// It has the election's mark, but its workload is no longer in the election.
    Left,
    /// It is active and has the mark, and a workload of the election is about to adopt it.
    Orphan,
    /// No workload owns it, but it has the mark, or is selected and has the active label.
    Unowned,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub pod: Arc<Pod>,
    pub membership: Membership,
    /// `None` unless nodes are watched.
    pub node: Option<Arc<Node>>,
}

impl Member {
    pub fn is_eligible(&self) -> bool {
        matches!(self.membership, Membership::Owned { .. })
            && self.pod.is_serving()
            && !self.pod.is_excluded
    }

    pub fn may_stay_active(&self) -> bool {
        matches!(self.membership, Membership::Owned { .. } | Membership::Orphan)
            && self.pod.is_serving()
    }

    pub fn revision(&self) -> u64 {
        match self.membership {
            Membership::Owned { revision, .. } => revision,
            Membership::Left | Membership::Orphan | Membership::Unowned => 0,
        }
    }

    pub fn is_cordoned(&self) -> bool {
        self.node.as_ref().is_some_and(|node| node.is_cordoned)
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub election: ElectionId,
    /// Those that have opted in. More than one is an error.
    pub workloads: Vec<Arc<Workload>>,
    /// Those that have opted out, and are yet to be cleaned up.
    pub former: Vec<Arc<Workload>>,
    pub members: Vec<Member>,
    /// The pod that a Service would reach by the role label, even if its workload is gone.
    pub labelled: Option<Arc<Pod>>,
    /// By uid, what this replica's probes have shown.
    pub health: BTreeMap<Text, Health>,
    /// The uids of the preferred pods that have been healthy for the time of the failback.
    pub steady: BTreeSet<Text>,
    /// Empty unless the controller keeps EndpointSlices.
    pub services: Vec<Arc<Service>>,
    pub slices: Vec<Arc<Slice>>,
    /// A CronJob's, until they have finished.
    pub jobs: Vec<Arc<Job>>,
    /// The name of an autoscaler that targets a workload.
    pub autoscaler: Option<Text>,
    pub topology: Topology,
    pub sees_nodes: bool,
    /// Whether a cache that it was read from is not current.
    pub is_stale: bool,
}

/// One workload's pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodCounts {
    /// Those with the active label or, if the strategy sets none, those that are Ready.
    pub active: u32,
    /// Those of the active that are Ready.
    pub serving: u32,
    /// Terminating ones too.
    pub running: u32,
    /// How many should be active. A paused workload or a CronJob may have any number.
    pub desired: Option<u32>,
}

impl Snapshot {
    pub fn is_empty(&self) -> bool {
        self.workloads.is_empty()
            && self.former.is_empty()
            && self.members.is_empty()
            && self.slices.is_empty()
    }

    /// The workload to manage: the only one, if it is valid and not paused.
    pub fn managed(&self) -> Option<(&Arc<Workload>, &OptIn)> {
        let workload = self.workloads.first()?;
        let opt_in = workload.opt_in.as_deref()?;
        (opt_in.mode != Mode::Paused && self.problem(workload).is_none())
            .then_some((workload, opt_in))
    }

    pub fn succession(&self) -> Option<&Succession> {
        self.managed().map(|(_, opt_in)| &opt_in.succession)
    }

    pub fn health_of(&self, pod: &Pod) -> Health {
        // An unmarked pod's probes are not known yet.
        let has_probes = pod.details.is_none() || pod.probe_target().is_some();
        let wishes = self.workloads.first().and_then(|it| Some(&it.opt_in.as_ref()?.succession));
        match has_probes && wishes.is_some_and(|wishes| wishes.probe_timeout.is_some()) {
            true => self.health.get(&pod.uid).cloned().unwrap_or(Health::Unknown),
            false => Health::Unprobed,
        }
    }

    /// What its InvalidConfig Event says.
    pub fn problem(&self, workload: &Workload) -> Option<String> {
        let opt_in = workload.opt_in.as_ref()?;
        if let Mode::Invalid(problem) = &opt_in.mode {
            return Some(problem.clone());
        }
        if let Some(other) = self.workloads.iter().find(|other| other.uid != workload.uid) {
            return Some(format!(
                "{other} is in the election {} too; give each workload its own {} label.",
                self.election,
                labels::ELECTION
            ));
        }
        let strategy = opt_in.strategy()?;
        self.topology.refusal_of(strategy).or_else(|| {
            let autoscaler = self.autoscaler.as_ref().filter(|_| strategy.sets_replicas())?;
            Some(format!(
                "The HorizontalPodAutoscaler {autoscaler} targets it, and would undo the {} \
                 strategy; remove the autoscaler, or set {} to \"label\".",
                strategy.name(),
                labels::STRATEGY
            ))
        })
    }

    pub fn is_scaled_up(&self) -> bool {
        self.workloads.iter().any(|workload| workload.replicas > 0)
    }

    /// Those that have opted in, and then those that have opted out.
    pub fn all_workloads(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.workloads.iter().chain(&self.former)
    }

    /// A workload that we scaled, and that has opted out and still runs.
    pub fn running_former(&self) -> Option<&Arc<Workload>> {
        self.former.iter().find(|workload| workload.mark.is_some() && workload.replicas > 0)
    }

    /// The longest that any pod, present or future, may take to end.
    pub fn grace(&self) -> Duration {
        let graces = self.opt_ins().map(|opt_in| opt_in.grace);
        graces.chain(self.live_pods().map(|pod| pod.grace)).max().unwrap_or_default()
    }

    /// Names one thing that runs, or would start something.
    pub fn work_left(&self) -> Option<String> {
        let workload = self.workloads.first().filter(|_| self.is_scaled_up());
        (workload.map(ToString::to_string))
            .or_else(|| Some(format!("Job {}", self.jobs.first()?.name)))
            .or_else(|| Some(format!("Pod {}", self.live_pods().next()?.name)))
    }

    fn opt_ins(&self) -> impl Iterator<Item = &OptIn> {
        self.workloads.iter().filter_map(|workload| workload.opt_in.as_deref())
    }

    fn live_pods(&self) -> impl Iterator<Item = &Pod> {
        let owned = self
            .members
            .iter()
            .filter(|member| matches!(member.membership, Membership::Owned { .. }));
        owned.map(|member| &*member.pod).filter(|pod| !pod.finished)
    }

    pub fn pod_counts(&self, workload: &Workload) -> PodCounts {
        let count = |counts: &dyn Fn(&Member) -> bool| {
            self.members.iter().map(|member| u32::from(counts(member))).sum()
        };
        let is_owned = |member: &Member| matches!(&member.membership, Membership::Owned { workload: uid, .. } if *uid == workload.uid);
        // A paused workload keeps the strategy that it had, which its pods' marks show.
        let has_marks = || self.members.iter().any(|it| is_owned(it) && it.pod.mark.is_some());
        let by_label = workload.strategy().map_or_else(has_marks, Strategy::labels_pods);
        let is_active = |member: &Member| match by_label {
            true => {
                member.pod.is_active()
                    && (is_owned(member)
                        || matches!(member.membership, Membership::Unowned | Membership::Orphan))
            }
            false => member.pod.is_serving() && is_owned(member),
        };
        PodCounts {
            active: count(&is_active),
            serving: count(&|member| is_active(member) && member.pod.is_serving()),
            running: count(&|member| member.pod.running && is_owned(member)),
            desired: match workload.strategy() {
                _ if workload.opt_in.is_none() || workload.is_paused() => None,
                _ if workload.kind.is_scheduled() => None,
                Some(strategy) if !strategy.sets_replicas() && workload.replicas == 0 => Some(0),
                _ => Some(1),
            },
        }
    }
}
