//! Says what a singleton's next pod waits for, or why the gate does not protect it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use redleader_election::internal::status::{Fault, Problem};

use super::guard;
use super::lift::{self, Cause, rivals};
use crate::objects::gate::{GateStatus, GateView, WebhookState};
use crate::objects::labels::OVERLAP;
use crate::objects::pod::Pod;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;
use crate::permit::{PORT, Stage, State};

/// A kubelet that works has reported a pod's end by then.
const TIME_TO_REPORT: Duration = Duration::from_secs(10);

/// The pods of a gated singleton that only a node can vouch for.
fn placed<'a>(snapshot: &Snapshot, view: &'a GateView) -> impl Iterator<Item = &'a Pod> {
    let gated =
        snapshot.workloads.iter().filter(|it| it.stamp.is_some() && snapshot.is_singleton(it));
    let pods = gated.flat_map(|workload| rivals(snapshot, view, workload));
    pods.filter(|it| {
        it.runs_until.is_none() && it.pod.node.is_some() && !it.pod.is_gated && !it.pod.is_revoked()
    })
    .map(|it| &*it.pod)
}

fn overdue_at(pod: &Pod) -> Option<Timestamp> {
    pod.deletion?.0.checked_add(TIME_TO_REPORT).ok()
}

/// When `lost_node` will next say something else, if nothing changes.
pub fn next_overdue(snapshot: &Snapshot, view: &GateView, now: Timestamp) -> Option<Timestamp> {
    placed(snapshot, view).filter_map(overdue_at).filter(|at| now < *at).min()
}

pub fn lost_node(snapshot: &Snapshot, view: &GateView, now: Timestamp) -> Option<GateStatus> {
    let is_lost = |pod: &&Pod| pod.is_node_silent || overdue_at(pod).is_some_and(|at| at <= now);
    let Pod { namespace, name, node, .. } = placed(snapshot, view).find(is_lost)?;
    let node = node.as_ref()?;
    let detail = format!(
        "Pod {name} may still run on node {node}, which has not reported on it, so no other pod \
         starts. Once that node is off, run: kubectl --namespace {namespace} delete pod {name} --force"
    );
    Some(GateStatus {
        problem: Some(Problem { fault: Fault::NodeLost, detail }),
        lost_pod: Some([name.clone(), node.clone()]),
        ..GateStatus::default()
    })
}

pub fn waiting(next: &Pod, cause: Cause<'_>) -> Problem {
    let (whereabouts, next) = (next.whereabouts(), &next.name);
    let detail = match cause {
        Cause::Unprepared => {
            format!(
                "Pod {next} starts once its images are pulled and its guard runs. It is {whereabouts}."
            )
        }
        Cause::Running(pod) => format!("Pod {next} starts once Pod {} has ended.", pod.name),
        Cause::Forced(pod, _) => format!(
            "Pod {} was deleted by force, and may run for its grace period. Pod {next} starts after that.",
            pod.name
        ),
        Cause::UngatedSet(set) => {
            format!("Pod {next} starts once ReplicaSet {} has no replicas.", set.name)
        }
        Cause::Unseen(_) => format!(
            "This controller did not see the last pod end, so Pod {next} waits for one grace period."
        ),
    };
    Problem { fault: Fault::Waiting, detail }
}

/// A pod whose guards run, and have not been heard.
pub fn silent_guard(view: &GateView, workload: &Workload, now: Timestamp) -> Option<Problem> {
    let is_silent = |pod: &&Pod| {
        let guard = pod.guard.as_ref().filter(|it| !it.has_asked());
        guard.and_then(|it| it.guards_since).is_some_and(|since| since < now - TIME_TO_REPORT)
    };
    let Pod { name, .. } = lift::waiting(view, workload).map(|it| &*it.pod).find(is_silent)?;
    let detail = format!(
        "The guard of Pod {name} has not reached a controller, so its app does not start. Let the pod \
         send UDP to the controllers' port {PORT}; a NetworkPolicy may be in the way."
    );
    Some(Problem { fault: Fault::GuardSilent, detail })
}

/// Why a lost node would not be replaced, although the workload asks for a guard. `refusal` is
/// what `guard::refusal` says of it.
pub fn unguarded(
    snapshot: &Snapshot,
    view: &GateView,
    workload: &Workload,
    refusal: Option<String>,
) -> Option<Problem> {
    let of_pods = || {
        guard::wish(snapshot, workload)?.ok()?;
        let own = view.pods.iter().filter(|it| it.is_of(workload) && it.pod.is_serving());
        let pod = &own.filter(|it| it.runs_until.is_none()).min_by_key(|it| &it.pod.name)?.pod;
        let why = match &pod.guard {
            None => "has no guard. It gets one when it is replaced",
            Some(it) if it.record.state == State::Off => {
                "has its guard switched off. Delete it to get a guarded one"
            }
            Some(it) if it.record.has_stage(Stage::Uncovered) => {
                "runs a container as a user whom its guard may not signal; the guard's log names it"
            }
            Some(_) => return None,
        };
        let next = lift::waiting(view, workload).next().map(|it| &it.pod);
        let next = next.map(|it| format!(" Pod {} is next, {}.", it.name, it.whereabouts()));
        Some(format!(
            "Pod {} {why}. Until then the gate waits for a lost node.{}",
            pod.name,
            next.unwrap_or_default()
        ))
    };
    let detail = refusal.or_else(of_pods)?;
    Some(Problem { fault: Fault::Unguarded, detail })
}

/// Why two pods of this singleton could run at once.
pub fn ungated(
    snapshot: &Snapshot,
    view: &GateView,
    workload: &Workload,
    webhook: &WebhookState,
) -> Option<Problem> {
    let opt_in = workload.opt_in.as_ref().filter(|_| snapshot.is_singleton(workload))?;
    let stays_unstamped = |pod: &Pod| pod.stamp.is_none() && !opt_in.rollout.replaces(pod);
    let why = match webhook {
        WebhookState::Absent => format!(
            "this controller has no webhook. Install the chart, or give it --webhook-url. To \
             accept the risk, set {OVERLAP} to \"allow\""
        ),
        WebhookState::Failed(cause) => format!("the webhook is not registered: {cause}"),
        WebhookState::Starting => return None,
        WebhookState::Registered if workload.stamp.is_none() => {
            "the webhook has yet to stamp its pod template. If that lasts, the API server cannot \
             reach the webhook"
                .to_owned()
        }
        WebhookState::Registered => {
            let mut own =
                view.pods.iter().filter(|it| it.is_of(workload) && it.runs_until.is_none());
            let old = own.find(|it| stays_unstamped(&it.pod))?;
            format!(
                "Pod {} is older than the gate, and the rollout is paused. Let it finish",
                old.pod.name
            )
        }
    };
    let detail = format!("{workload} can run two pods at once, because {why}.");
    Some(Problem { fault: Fault::Ungated, detail })
}
