//! Every decision, as a function from what was observed to what to do. It does no I/O, and time is
//! an argument, so `tests` has a table for each.

pub mod active_period;
pub mod activity;
pub mod campaign;
pub mod gate;
pub mod ignored;
pub mod label;
pub mod leader;
pub mod order;
pub mod pod_failback;
pub mod probe_log;
pub mod revert_backoff;
pub mod scale;
pub mod single_cluster;
pub mod site;
pub mod slices;
pub mod succession;
#[cfg(test)]
mod tests;
pub mod workload;
pub mod writes;
