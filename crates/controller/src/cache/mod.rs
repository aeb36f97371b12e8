//! Watches the cluster, and makes a snapshot of one election from what it has seen.

pub mod custom_kind;
mod departures;
mod gate;
pub mod nodes;
pub mod objects;
pub mod shared;
mod sink;
mod snapshot;
pub mod store;
pub mod watch;
