//! The chart, installed on a real control plane where its pods really run.

mod bundled;
mod container;
mod monitoring;
mod nodes;
mod own_servers;
mod prometheus;
pub(super) mod release;
mod service_proxy;
mod tutorial;
mod volumes;
