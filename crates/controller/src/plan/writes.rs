//! The writes that a plan asks for.

use std::sync::Arc;

use super::succession::Cause;
use crate::objects::pod::Pod;
use crate::objects::workload::Workload;

#[derive(Debug)]
pub enum Plan {
    Idle,
    /// Gives it these replicas or, with none, only notes that this site runs it.
    Start(Arc<Workload>, Option<i32>),
    /// Makes these pods standbys. That is safe however stale the snapshot is.
    StandBy(Vec<Arc<Pod>>),
    /// Fences every other pod, then makes one active. It is planned again from the API server's list.
    Promote {
        chosen: Arc<Pod>,
        others: Vec<Arc<Pod>>,
        cause: Cause,
    },
    /// Takes our labels and annotations off.
    CleanUp {
        pods: Vec<Arc<Pod>>,
        workloads: Vec<Arc<Workload>>,
    },
}
