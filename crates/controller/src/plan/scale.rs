//! The `scale` strategy: the workload has one replica.

use super::writes::Plan;
use crate::model::topology::Topology;
use crate::model::workload::Workload;

pub fn plan(workload: &Workload, topology: &Topology) -> Plan {
    let lacks_fence = topology.fences_running_workloads() && workload.fence_token.is_none();
    if workload.replicas != 1 || lacks_fence { Plan::ScaleToOne } else { Plan::Idle }
}
