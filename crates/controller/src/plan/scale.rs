//! The `scale` strategy: the workload has the replicas that it asks for.

use std::sync::Arc;

use super::writes::Plan;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

pub fn plan(snapshot: &Snapshot, workload: &Arc<Workload>) -> Plan {
    let lacks_fence =
        snapshot.topology.fences_running_workloads() && workload.fence_token.is_none();
    let wanted = snapshot.wanted_replicas(workload);
    if workload.replicas != wanted || lacks_fence {
        Plan::Start(workload.clone(), Some(wanted))
    } else {
        Plan::Idle
    }
}
