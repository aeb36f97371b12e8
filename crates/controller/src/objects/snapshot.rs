//! Everything that one election's decisions rest on, at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::id::{ElectionId, Text};
use super::labels;
use super::opt_in::{Mode, OptIn};
use super::others::{Autoscaler, Job, Node};
use super::pod::Pod;
use super::probe::Health;
use super::service::{Service, Slice};
use super::strategy::Strategy;
use super::succession::Succession;
use super::topology::Topology;
use super::workload::Workload;

/// Why a pod concerns an election.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership {
    /// A workload of the election owns it. A higher revision is a newer template.
    Owned { workload: Text, revision: u64 },
    /// A workload of the election owns it, and the roles belong to another of the group.
    Beside { workload: Text },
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
            _ => 0,
        }
    }

    pub fn is_of(&self, owner: &Workload) -> bool {
        matches!(&self.membership, Membership::Owned { workload, .. } | Membership::Beside { workload } if *workload == owner.uid)
    }

    /// Whether it should have a role, or has one to lose.
    pub fn takes_role(&self) -> bool {
        !matches!(self.membership, Membership::Beside { .. }) || self.pod.needs_fence()
    }

    pub fn is_cordoned(&self) -> bool {
        self.node.as_ref().is_some_and(|node| node.is_cordoned)
    }
}

/// What a replica knows that its cache does not show. A snapshot is taken with it.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The uids of workloads that were in the election during this term. They may have left no mark.
    pub opted_in: BTreeSet<Text>,
    /// By a pod's uid, what this replica's probes have shown.
    pub health: BTreeMap<Text, Health>,
    /// The uids of the preferred pods that have been healthy for the time of the failback.
    pub steady: BTreeSet<Text>,
    /// Set while a site's leader has yet to outlast the followers of other sites.
    pub awaits_followers: bool,
}

/// It is never changed once taken. Code that learns more makes another.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub election: ElectionId,
    /// Those that have opted in, in the order in which they start.
    pub workloads: Vec<Arc<Workload>>,
    /// Those that have opted out, and are yet to be cleaned up.
    pub former: Vec<Arc<Workload>>,
    pub members: Vec<Member>,
    /// The pod that a Service would reach by the role label, even if its workload is gone.
    pub labelled: Option<Arc<Pod>>,
    /// Empty unless the controller keeps EndpointSlices.
    pub services: Vec<Arc<Service>>,
    pub slices: Vec<Arc<Slice>>,
    /// A CronJob's, until they have finished.
    pub jobs: Vec<Arc<Job>>,
    /// By a workload's uid, an autoscaler that targets it.
    pub autoscalers: BTreeMap<Text, Arc<Autoscaler>>,
    /// Whether a pod with the election's stamp waits at the gate, whoever owns it.
    pub has_gated_pod: bool,
    pub memory: Memory,
    /// A kind of workload that could never be listed.
    pub unseen_kind: Option<Text>,
    pub topology: Topology,
    pub sees_nodes: bool,
    /// Whether a cache that it was read from is not current.
    pub is_stale: bool,
}

/// Something that runs, or would start something.
#[derive(Debug)]
pub struct Left {
    pub name: String,
    pub pod: Option<Arc<Pod>>,
}

impl Left {
    pub fn named(name: impl ToString) -> Self {
        Self { name: name.to_string(), pod: None }
    }

    pub fn pod(pod: &Arc<Pod>) -> Self {
        Self { name: format!("Pod {}", pod.name), pod: Some(pod.clone()) }
    }
}

/// One workload's pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodCounts {
    /// Those with the active label or, if the strategy sets none, those that are Ready.
    pub active: u32,
    /// The active pods that are Ready.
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
            && !self.has_gated_pod
    }

    /// Whether there are workloads to manage. A group moves as one, so it is left alone as one.
    pub fn is_managed(&self) -> bool {
        let is_fit = |it: &Arc<Workload>| !it.is_paused() && self.own_problem(it).is_none();
        !self.workloads.is_empty() && self.workloads.iter().all(is_fit) && self.clash().is_none()
    }

    /// Every workload that has opted in, or none if they are left alone.
    pub fn managed(&self) -> &[Arc<Workload>] {
        if self.is_managed() { &self.workloads } else { &[] }
    }

    /// The one whose pods get roles, if it is managed.
    pub fn labelling(&self) -> Option<(&Arc<Workload>, &OptIn)> {
        let workload = self.under_label().next().filter(|_| self.is_managed())?;
        Some((workload, workload.opt_in.as_deref()?))
    }

    fn under_label(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.workloads.iter().filter(|it| it.strategy().is_some_and(Strategy::labels_pods))
    }

    pub fn succession(&self) -> Option<&Succession> {
        self.labelling().map(|(_, opt_in)| &opt_in.succession)
    }

    /// The site that the first workload to name one prefers, and that workload's failback.
    pub fn preferred_site(&self) -> Option<(&str, Option<Duration>)> {
        self.managed().iter().find_map(|workload| {
            let wishes = &workload.opt_in.as_ref()?.succession;
            Some((wishes.prefer_site.as_deref()?, wishes.failback))
        })
    }

    pub fn health_of(&self, pod: &Pod) -> Health {
        // An unmarked pod's probes are not known yet.
        let has_probes = pod.details.is_none() || pod.probe_target().is_some();
        let wishes = self.under_label().next().and_then(|it| Some(&it.opt_in.as_ref()?.succession));
        match has_probes && wishes.is_some_and(|wishes| wishes.probe_timeout.is_some()) {
            true => self.memory.health.get(&pod.uid).cloned().unwrap_or(Health::Unknown),
            false => Health::Unprobed,
        }
    }

    /// What its InvalidConfig Event says.
    pub fn problem(&self, workload: &Workload) -> Option<String> {
        self.own_problem(workload).or_else(|| self.clash_for(workload)).or_else(|| {
            let other = self.workloads.iter().find(|other| self.own_problem(other).is_some())?;
            Some(format!("{other}, in the same group, is invalid; see its Events."))
        })
    }

    fn own_problem(&self, workload: &Workload) -> Option<String> {
        let opt_in = workload.opt_in.as_ref()?;
        let is_scaled = match &opt_in.mode {
            Mode::Invalid(problem) => return Some(problem.clone()),
            Mode::Paused => false,
            Mode::Managed(strategy) => strategy.sets_replicas(),
        };
        if is_scaled && workload.must_not_stop() {
            return Some(
                "Its persistentVolumeClaimRetentionPolicy has whenScaled: Delete, so scaling it \
                 down would delete its volumes; set whenScaled to Retain."
                    .to_owned(),
            );
        }
        // Moving the rest would start that part at another site, while it still runs here.
        if let Some(kind) = self.unseen_kind.as_ref().filter(|_| opt_in.order.is_some()) {
            return Some(format!(
                "The controller cannot list {kind}, so it may not see the whole group; its log says why."
            ));
        }
        let autoscaler = self.autoscalers.get(&workload.uid);
        let autoscaler = &autoscaler.filter(|_| is_scaled && opt_in.replicas.is_none())?.name;
        Some(format!(
            "The HorizontalPodAutoscaler {autoscaler} targets it, and would undo the scale strategy; \
             set {} to the number to start with, remove the autoscaler, or set {} to \"label\".",
            labels::REPLICAS,
            labels::STRATEGY
        ))
    }

    /// Why the workloads are no group.
    fn clash(&self) -> Option<String> {
        self.clash_for(self.workloads.first()?)
    }

    fn clash_for(&self, workload: &Workload) -> Option<String> {
        let other = self.workloads.iter().find(|other| other.uid != workload.uid)?;
        if let Some(unordered) = self.workloads.iter().find(|it| it.order().is_none()) {
            return Some(format!(
                "{other} is in the election {} too; give each workload its own {} label or, to move \
                 them as one, an annotation {}, which {unordered} lacks.",
                self.election,
                labels::ELECTION,
                labels::ORDER
            ));
        }
        let (first, second) = self.under_label().next().zip(self.under_label().nth(1))?;
        Some(format!(
            "{first} and {second} both have the label strategy, and an election has one active pod; \
             give one of them its own {} label.",
            labels::ELECTION
        ))
    }

    pub fn is_group(&self) -> bool {
        self.workloads.len() > 1 && self.clash().is_none()
    }

    /// Whether it is started or, under `label`, still has what a start gives it.
    pub fn runs(&self, workload: &Workload) -> bool {
        workload.is_started() || (workload.stops_by.labels_pods() && self.role_left().is_some())
    }

    fn role_left(&self) -> Option<Left> {
        let mut pods = self.members.iter().map(|member| &member.pod).filter(|pod| !pod.finished);
        let slice = || self.slices.iter().find(|slice| !slice.route.addresses.is_empty());
        (pods.find(|pod| pod.was_promoted_in(&self.election)))
            .map(Left::pod)
            .or_else(|| Some(Left::named(format!("EndpointSlice {}", slice()?.name))))
    }

    pub fn is_running(&self) -> bool {
        self.workloads.iter().any(|workload| self.runs(workload))
    }

    /// What it should have while it runs. An autoscaler decides, once it has been started.
    pub fn wanted_replicas(&self, workload: &Workload) -> i32 {
        let is_autoscaled = self.autoscalers.contains_key(&workload.uid)
            && workload.opt_in.as_ref().is_some_and(|opt_in| opt_in.replicas.is_some());
        if is_autoscaled && workload.is_started() {
            workload.replicas
        } else {
            workload.asked_replicas()
        }
    }

    /// Whether it must never have two running pods. While redleader leaves it alone, its owner's
    /// count decides.
    pub fn is_singleton(&self, workload: &Workload) -> bool {
        workload.asks_for_one()
            && self.autoscalers.get(&workload.uid).is_none_or(|it| it.max_replicas <= 1)
            && (self.is_managed() || (workload.stamp.is_some() && workload.replicas <= 1))
    }

    /// The first singleton that has two running pods, and their names.
    pub fn running_twice(&self) -> Option<(&Arc<Workload>, Vec<&str>)> {
        self.workloads.iter().filter(|it| self.is_singleton(it)).find_map(|workload| {
            let running = self.live_pods(workload).filter(|pod| pod.running);
            let mut names: Vec<_> = running.map(|pod| &*pod.name).collect();
            names.sort_unstable();
            (names.len() > 1).then_some((workload, names))
        })
    }

    /// With another version of a workload, or a new one, in the place of what the cache showed.
    #[must_use]
    pub fn with_workload(&self, workload: Arc<Workload>) -> Self {
        let mut new = self.without(&workload);
        match workload.opt_in_to(&self.election) {
            Some(_) => new.workloads.push(workload),
            None => new.former.push(workload),
        }
        new.workloads.sort_by_key(|workload| workload.order());
        new
    }

    #[must_use]
    pub fn without(&self, workload: &Workload) -> Self {
        let is_other = |it: &&Arc<Workload>| it.kind != workload.kind || it.name != workload.name;
        let [workloads, former] = [&self.workloads, &self.former]
            .map(|all| all.iter().filter(is_other).cloned().collect());
        Self { workloads, former, ..self.clone() }
    }

    /// Whether it has its active pod, or as many Ready pods as it starts with.
    pub fn is_ready(&self, workload: &Workload) -> bool {
        let needed = workload.replicas.min(workload.asked_replicas()).max(1).unsigned_abs();
        self.runs(workload)
            && (workload.needs_no_pod() || self.pod_counts(workload).serving >= needed)
    }

    /// Those that have opted in, and then those that have opted out.
    pub fn all_workloads(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.workloads.iter().chain(&self.former)
    }

    /// A workload that we scaled, and that has opted out and still runs.
    pub fn running_former(&self) -> Option<&Arc<Workload>> {
        self.former.iter().find(|workload| workload.mark.is_some() && workload.is_started())
    }

    /// The longest that any workload's pods, present or future, may take to end.
    pub fn grace(&self) -> Duration {
        let of_workload =
            |workload: &Arc<Workload>| {
                let graces = self.live_pods(workload).map(|pod| pod.longest_stop());
                Some(workload.time_to_end(
                    graces.fold(workload.opt_in.as_ref()?.longest_stop(), Duration::max),
                ))
            };
        self.workloads.iter().filter_map(of_workload).max().unwrap_or_default()
    }

    pub fn work_left(&self) -> Option<Left> {
        self.workloads.iter().find_map(|workload| self.left_of(workload)).or_else(|| {
            // One that has opted out may still have Jobs.
            Some(Left::named(format!("Job {}", self.jobs.first()?.name)))
        })
    }

    /// Something of this workload that runs, or would start something.
    pub fn left_of(&self, workload: &Workload) -> Option<Left> {
        if workload.is_started() {
            return Some(Left::named(workload));
        }
        if workload.stops_by.labels_pods() {
            return self.role_left();
        }
        let job = self.jobs.iter().find(|job| job.owner == workload.uid);
        let pod = || self.live_pods(workload).max_by_key(|pod| pod.trouble.is_some());
        job.map(|job| Left::named(format!("Job {}", job.name))).or_else(|| pod().map(Left::pod))
    }

    /// Whether something of the workload runs, or would start with no controller's leave.
    pub fn may_work(&self, workload: &Workload) -> bool {
        match workload.stamp {
            Some(_) => self.live_pods(workload).any(|pod| !pod.is_gated),
            None => self.left_of(workload).is_some(),
        }
    }

    pub fn live_pods(&self, workload: &Workload) -> impl Iterator<Item = &Arc<Pod>> {
        let owned = self.members.iter().filter(|member| member.is_of(workload));
        owned.map(|member| &member.pod).filter(|pod| !pod.finished)
    }

    /// Those with the active label or, if its strategy sets none, those that are Ready.
    pub fn active_pods<'a>(&'a self, workload: &'a Workload) -> impl Iterator<Item = &'a Pod> {
        // A paused workload keeps the strategy that it had, which its pods' marks show until they
        // are replaced.
        let has_marks =
            || self.members.iter().any(|it| it.is_of(workload) && it.pod.mark.is_some());
        let by_label =
            workload.stops_by.labels_pods() || (workload.strategy().is_none() && has_marks());
        let is_active = move |member: &&Member| match by_label {
            true => {
                member.pod.is_active()
                    && (member.is_of(workload)
                        || matches!(member.membership, Membership::Unowned | Membership::Orphan))
            }
            false => member.pod.is_serving() && member.is_of(workload),
        };
        self.members.iter().filter(is_active).map(|member| &*member.pod)
    }

    pub fn pod_counts(&self, workload: &Workload) -> PodCounts {
        let is_running = |member: &Member| member.pod.running && member.is_of(workload);
        PodCounts {
            active: self.active_pods(workload).map(|_| 1).sum(),
            serving: self.active_pods(workload).map(|pod| u32::from(pod.is_serving())).sum(),
            running: self.members.iter().map(|member| u32::from(is_running(member))).sum(),
            desired: match workload.strategy() {
                _ if workload.opt_in.is_none() || workload.is_paused() => None,
                _ if workload.kind.is_scheduled() => None,
                Some(strategy) if !strategy.sets_replicas() && workload.replicas == 0 => Some(0),
                Some(_) => Some(self.wanted_replicas(workload).unsigned_abs()),
                None => Some(workload.asked_replicas().unsigned_abs()),
            },
        }
    }
}
