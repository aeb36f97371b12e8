//! Two sites, end to end: two real control planes, four controllers, and every pod's lifetime.

#[path = "../support/mod.rs"]
mod support;

mod cron_jobs;
mod failover;
mod load;
mod maintenance;
mod moves;
mod outages;
mod renames;
mod wipes;
mod workloads;

use serde_json::{Value, json};
use support::fixture::DEPLOYMENT;
use support::sites::stopped;

/// A workload in `auto`. Once it has failed over, any other has had the time to.
fn canary() -> Value {
    let mut manifest = stopped(DEPLOYMENT, "canary");
    manifest["metadata"]["annotations"]["redleader.io/failover"] = json!("auto");
    manifest
}
