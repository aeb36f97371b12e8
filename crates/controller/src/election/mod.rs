//! One task for each election, so that one bad workload holds up no other. It takes a snapshot, asks
//! `plan` what to do, and has `reconcile` do it.

pub mod copies;
pub mod double_run;
pub mod failback;
pub mod foreign_leader;
pub mod gatekeeper;
pub mod leader;
pub mod overlap;
pub mod recall;
pub mod recorder;
pub mod reports;
pub mod servers;
pub mod single_cluster;
pub mod site;
pub mod slice_keeper;
pub mod state;
pub mod task;
pub mod variant;
