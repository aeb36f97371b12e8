//! The diagnosis: what is active in an election and, if something is wrong, what. The routes, the
//! metrics, the Events and `redleader status` all repeat it.

use std::sync::Arc;

use redleader_election::internal::status::{Fault, Problem};

use super::order::awaited_by;
use crate::objects::hold::Hold;
use crate::objects::labels::{ELIGIBLE, PAUSED};
use crate::objects::snapshot::{Member, Snapshot};
use crate::objects::vacancy::Vacancy;
use crate::objects::workload::Workload;

/// The most pods that are named of one workload. More would tell nobody anything.
const MOST_NAMES: usize = 5;

/// What a replica knows beside its snapshot.
#[derive(Clone, Copy, Default)]
pub struct ReplicaFacts<'a> {
    /// Another site's present hold.
    pub theirs: Option<&'a Hold>,
    /// `None` while someone leads.
    pub vacancy: Option<Vacancy<'a>>,
    /// What this site lacks of the group.
    pub lack: Option<&'a str>,
    pub is_cut_off: bool,
    pub awaits_transfer: bool,
    /// Whether this replica is stopping the workloads for a move.
    pub is_leaving: bool,
    /// What that move waits for.
    pub drain: Option<&'a str>,
    pub is_held_by_other_cluster: bool,
    pub overlaps: bool,
    /// What the API server last said to this replica's write.
    pub refusal: Option<&'a str>,
    pub gate: Option<&'a Problem>,
}

impl ReplicaFacts<'_> {
    pub fn has_leader(&self) -> bool {
        self.vacancy.is_none()
    }

    fn why_vacant(&self) -> Option<Problem> {
        Some(self.vacancy?.problem(true, self.theirs.is_none()))
    }
}

pub struct Diagnosis<'a> {
    pub active: Vec<String>,
    /// The first workload with nothing active, unless another site is known to lead.
    pub idle: Option<&'a Arc<Workload>>,
    pub is_down: bool,
    pub problem: Option<Problem>,
}

pub fn judge<'a>(snapshot: &'a Snapshot, facts: &ReplicaFacts<'_>) -> Diagnosis<'a> {
    let named: Vec<_> = snapshot.workloads.iter().map(|it| (it, names(snapshot, it))).collect();
    let is_standby = is_standby(snapshot, facts) && facts.has_leader();
    let mut idle = named.iter().filter(|(_, names)| names.is_empty() && !is_standby).map(|it| it.0);
    let first_idle = idle.clone().next();
    let is_blind = facts.is_cut_off || snapshot.is_stale;
    let problem = match is_blind {
        true => Some((Fault::CannotSeeCluster, BLIND.to_owned())),
        false => with_quorum(facts, problem(snapshot, facts, first_idle.map(|it| &**it))),
    };
    Diagnosis {
        is_down: is_blind || idle.any(|workload| !is_meant_to_be_down(workload)),
        idle: first_idle.filter(|_| !is_blind),
        active: named.into_iter().flat_map(|(_, names)| names).collect(),
        problem: problem.map(|(fault, detail)| Problem { fault, detail }),
    }
}

const BLIND: &str = "The controller cannot list or watch what it needs; its log says why.";

/// With no quorum, what seems to be known of leaders and holds is not.
fn with_quorum(
    facts: &ReplicaFacts<'_>,
    found: Option<(Fault, String)>,
) -> Option<(Fault, String)> {
    let lost = facts.why_vacant().filter(|it| it.fault == Fault::NoQuorum);
    let Some(Problem { fault, detail }) = lost else { return found };
    match found {
        Some((worse, _)) if worse < fault => found,
        None | Some((Fault::Waiting | Fault::SiteSilent | Fault::NeverTransferred, _)) => {
            Some((fault, detail))
        }
        Some((_, more)) => Some((fault, format!("{detail} {more}"))),
    }
}

/// A space and a sentence that names one pod that is not Ready, its node and Kubernetes' reason.
pub fn why_unready(snapshot: &Snapshot, workload: &Workload) -> String {
    let unready = snapshot.live_pods(workload).filter(|pod| !pod.is_serving());
    // A gated pod only waits for another.
    match unready
        .min_by_key(|pod| (pod.is_gated, pod.trouble.is_none(), pod.terminating, &pod.name))
    {
        Some(pod) if pod.terminating => {
            format!(" Pod {} is ending {}.", pod.name, pod.whereabouts())
        }
        Some(pod) => format!(" Pod {} is unready {}.", pod.name, pod.whereabouts()),
        None if snapshot.live_pods(workload).next().is_some() => String::new(),
        None => " It has no pod; `kubectl describe` says why.".to_owned(),
    }
}

pub fn is_standby(snapshot: &Snapshot, facts: &ReplicaFacts<'_>) -> bool {
    facts.theirs.is_some_and(|hold| snapshot.topology.is_standby_to(&hold.site))
}

pub fn names(snapshot: &Snapshot, workload: &Workload) -> Vec<String> {
    if workload.needs_no_pod() {
        return Vec::from_iter(workload.is_started().then(|| workload.short_name()));
    }
    let serving = snapshot.active_pods(workload).filter(|pod| pod.is_serving());
    let mut names: Vec<_> = serving.map(|pod| &*pod.name).collect();
    names.sort_unstable();
    names.into_iter().take(MOST_NAMES).map(str::to_owned).collect()
}

/// Its owner has scaled it to nothing, and redleader will not scale it up.
pub fn is_meant_to_be_down(workload: &Workload) -> bool {
    workload.replicas == 0 && (workload.is_paused() || !workload.stops_by.sets_replicas())
}

fn problem(
    snapshot: &Snapshot,
    facts: &ReplicaFacts<'_>,
    idle: Option<&Workload>,
) -> Option<(Fault, String)> {
    let mut workloads = snapshot.workloads.iter();
    let invalid = workloads
        .clone()
        .find_map(|it| Some(format!("{it} is invalid. {}", snapshot.problem(it)?)));
    let paused = workloads.clone().find(|it| it.is_paused());
    let is_doubled = |it: &&Arc<Workload>| {
        let counts = snapshot.pod_counts(it);
        let allows_it = it.stops_by.sets_replicas() && it.opt_in.iter().any(|it| it.allows_overlap);
        counts.desired == Some(1) && counts.serving > 1 && !allows_it
    };
    let of_gate =
        |fault| facts.gate.filter(|it| it.fault == fault).map(|it| (fault, it.detail.clone()));
    Some(if let Some(hold) = facts.theirs.filter(|_| facts.overlaps) {
        (Fault::Overlap, format!("It runs here, and site {} holds the election.", hold.site))
    } else if let Some((workload, pods)) = snapshot.running_twice() {
        let pods = pods[..pods.len().min(MOST_NAMES)].join(", ");
        (Fault::SeveralActive, format!("{workload} has more than one running pod: {pods}."))
    } else if let Some(lost) = of_gate(Fault::NodeLost) {
        lost
    } else if facts.is_held_by_other_cluster {
        let detail =
            "Another cluster, or this site's old name, holds the election; see its Conflict Event.";
        (Fault::Conflict, detail.to_owned())
    } else if let Some(detail) = invalid {
        (Fault::Invalid, detail)
    } else if let Some(workload) = paused {
        (Fault::Paused, format!("{workload} has {PAUSED}, so nothing is started or replaced."))
    } else if let Some(lack) = facts.lack {
        (Fault::Incomplete, format!("This site cannot take over, because {lack}."))
    } else if is_standby(snapshot, facts) {
        return facts.why_vacant().map(|it| (it.fault, it.detail));
    } else if let Some(workload) = workloads.find(is_doubled) {
        let pods = names(snapshot, workload).join(", ");
        (Fault::SeveralActive, format!("{workload} has more than one active pod: {pods}."))
    } else if let Some(refusal) = facts.refusal {
        (Fault::WritesRefused, refusal.to_owned())
    } else if let Some(refusal) = of_gate(Fault::WritesRefused) {
        refusal
    } else if let Some(silent) = of_gate(Fault::GuardSilent) {
        silent
    } else if facts.awaits_transfer && !facts.has_leader() {
        let election = &snapshot.election;
        let remedy = format!("run `redleader transfer --election {election} --to SITE`");
        (Fault::NeverTransferred, format!("It is in manual, and no site runs it; {remedy}."))
    } else if let Some(note) = facts.drain.filter(|_| facts.is_leaving) {
        (Fault::Waiting, format!("A move was requested. {note}"))
    } else if let Some(workload) = idle {
        of_gate(Fault::Waiting).unwrap_or_else(|| why_idle(snapshot, facts, workload))
    } else if let Some(vacancy) = facts.vacancy {
        let what = match snapshot.labelling() {
            Some(_) => "a pod that fails is not replaced",
            None => "a change of replicas is not undone",
        };
        (Fault::Waiting, format!("{} Until someone leads, {what}.", vacancy.describe()))
    } else {
        return of_gate(Fault::Ungated).or_else(|| of_gate(Fault::Unguarded));
    })
}

fn why_idle(snapshot: &Snapshot, facts: &ReplicaFacts<'_>, workload: &Workload) -> (Fault, String) {
    let pods = || snapshot.members.iter().filter(|member| member.is_of(workload));
    let labels_pods = workload.stops_by.labels_pods();
    let needs_a_write =
        if labels_pods { pods().any(Member::is_eligible) } else { !workload.is_started() };
    let waiting = |detail| (Fault::Waiting, detail);
    if facts.is_leaving {
        waiting("A move was requested, so this site is stopping it.".to_owned())
    } else if is_meant_to_be_down(workload) {
        (
            Fault::NoReplicas,
            format!("{workload} has no replicas, and the label strategy adds none."),
        )
    } else if !needs_a_write && pods().any(Member::may_stay_active) {
        (Fault::NoReadyPod, format!("{ELIGIBLE} rules out each Ready pod of {workload}."))
    } else if !needs_a_write {
        (
            Fault::NoReadyPod,
            format!("{workload} has no Ready pod.{}", why_unready(snapshot, workload)),
        )
    } else if let Some(vacancy) = facts.vacancy {
        waiting(format!(
            "{} Until someone leads, {workload} gets no active pod.",
            vacancy.describe()
        ))
    } else if let Some(awaited) = awaited_by(snapshot, workload) {
        waiting(format!(
            "{workload} starts once {awaited} is Ready.{}",
            why_unready(snapshot, awaited)
        ))
    } else {
        waiting(format!("The leader has yet to make {workload} active; see its Events."))
    }
}
