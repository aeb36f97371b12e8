//! One task for each election, so that one bad workload holds up no other. It takes a snapshot, asks
//! `plan` what to do, has `reconcile` do it, and publishes its status.

mod followers;
mod foreign_leader;
mod gatekeeper;
mod leader;
mod participant;
pub mod run;
pub mod servers;
mod single_cluster;
mod site;
mod site_failback;
mod slice_keeper;
