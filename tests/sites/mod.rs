//! Two sites, end to end: two real control planes, four controllers, and every pod's lifetime.

mod autoscalers;
mod cron_jobs;
mod evacuation;
mod failback;
mod failover;
mod followers;
mod gate;
mod groups;
mod guard;
mod incomplete_groups;
mod interrupted_moves;
mod kinds;
mod load;
mod maintenance;
mod moves;
mod outages;
mod renames;
mod roles;
mod runbook;
mod wipes;
mod workloads;

use serde_json::{Value, json};
use testkit::fixture::DEPLOYMENT;
use testkit::sites::stopped;

/// A workload in `auto`. Once it has failed over, any other has had the time to.
fn canary() -> Value {
    let mut manifest = stopped(DEPLOYMENT, "canary");
    manifest["metadata"]["annotations"]["redleader.io/failover"] = json!("auto");
    manifest
}
