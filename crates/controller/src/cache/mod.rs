//! Watches the cluster, and makes a snapshot of one election from what it has seen.

pub mod nodes;
pub mod objects;
pub mod shared;
pub mod store;
pub mod watch;
