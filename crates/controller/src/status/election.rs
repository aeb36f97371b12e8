//! What one election's task publishes, and how the rest of the controller reaches that task.

use std::sync::Arc;

use redleader_election::Observer;
use redleader_election::internal::status::Activity;
use tokio::sync::watch;

use crate::cache::shared::SharedCache;
use crate::objects::group::Group;
use crate::objects::id::ElectionId;
use crate::objects::site_readiness::SiteReadiness;

/// This replica's part in one election, as its task last saw it.
#[derive(Clone, Default)]
pub struct TaskStatus {
    /// `None` while the election has no workload.
    pub activity: Option<Activity>,
    /// Times that this replica gained or lost the election.
    pub transitions: u64,
    /// Times that this replica found someone working against it.
    pub conflicts: u64,
    /// Times that a singleton began to run two pods.
    pub double_runs: u64,
    /// A singleton's pod that may run on a lost node, and that node.
    pub lost_pod: Option<[Arc<str>; 2]>,
    /// Whether this replica leads or campaigns.
    pub is_candidate: bool,
    /// Whether the leader is in a cluster that shares nothing with this one.
    pub is_held_by_other_cluster: bool,
    /// Whether this replica waits for the site's pods to end.
    pub is_draining: bool,
    /// Whether the workload runs here while another site holds the election.
    pub overlaps: bool,
    /// Whether the active pod has left this replica's probes unanswered for its timeout.
    pub is_probe_failing: bool,
    /// Whether this replica has waited too long for a step of a group to be Ready.
    pub is_stuck: bool,
    /// What other sites are told.
    pub(crate) readiness: Option<(SiteReadiness, Group)>,
}

/// One election that has a task.
#[derive(Clone)]
pub struct ElectionHandle {
    pub(crate) id: ElectionId,
    pub(crate) cache: Arc<SharedCache>,
    /// Says who leads. It reads the clock, which a published value cannot.
    pub observer: Observer,
    pub(crate) status: watch::Sender<TaskStatus>,
    /// Sending makes each of the task's loops look again.
    pub(crate) wake: watch::Sender<()>,
}

impl ElectionHandle {
    /// `NAMESPACE/NAME`.
    pub fn name(&self) -> String {
        self.id.to_string()
    }

    /// What its task last published.
    pub fn status(&self) -> TaskStatus {
        self.status.borrow().clone()
    }

    /// Each readiness probe reads this of every election, so it copies nothing else.
    pub fn transitions(&self) -> u64 {
        self.status.borrow().transitions
    }
}
