//! What the gate's decisions rest on, beside a snapshot. `docs/protocol.md` has the rules.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use redleader_election::internal::status::Problem;
use tokio::time::Instant;

use super::id::Text;
use super::others::ReplicaSet;
use super::pod::Pod;
use super::workload::Workload;

/// Past a pod's grace period. Its kubelet must hear of the deletion, and gives a container 2 s more
/// after a slow `preStop` hook.
pub const TIME_TO_KILL: Duration = Duration::from_secs(5);
/// For how long a successor is kept off the node of a revoked pod. If that node is lost, Kubernetes has
/// tainted it by then.
pub const TIME_TO_AVOID: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct GateView {
    /// Each pod that has not finished, and has the election's stamp or belongs to one of its workloads.
    pub pods: Vec<GatePod>,
    pub replica_sets: Vec<Arc<ReplicaSet>>,
    /// By a workload's uid: until when a pod may run that was deleted while the watch was closed.
    pub unseen_until: BTreeMap<Text, Instant>,
    /// Where a permit of the election has just lapsed.
    pub lost_nodes: Vec<Text>,
}

#[derive(Clone, Debug)]
pub struct GatePod {
    pub pod: Arc<Pod>,
    /// `None` if that is deleted, or the cache has yet to show it.
    pub workload: Option<Arc<Workload>>,
    pub replica_set: Option<Arc<ReplicaSet>>,
    /// For a pod that was deleted by force: when its node will have stopped it.
    pub runs_until: Option<Instant>,
}

impl GatePod {
    pub fn is_of(&self, workload: &Workload) -> bool {
        self.workload.as_ref().is_some_and(|it| it.uid == workload.uid)
    }

    pub fn may_run(&self, now: Instant) -> bool {
        !self.pod.is_gated
            && !self.pod.is_revoked()
            && self.runs_until.is_none_or(|until| now < until)
    }

    pub fn revision(&self) -> u64 {
        self.replica_set.as_ref().map_or(0, |set| set.revision)
    }
}

/// Whether the API server asks a controller before it admits a workload or a stamped pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WebhookState {
    /// This controller was given none.
    Absent,
    Starting,
    Registered,
    Failed(String),
}

/// What the gate adds to an election's status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GateStatus {
    /// The most pressing problem.
    pub problem: Option<Problem>,
    /// A pod that may run on a lost node, and that node.
    pub lost_pod: Option<[Text; 2]>,
    /// Times that a singleton began to run two pods.
    pub double_runs: u64,
}
