//! The Helm chart: rendered, and installed on a real control plane where its pods really run.

mod alerts;
mod bundled;
mod container;
mod helm;
mod monitoring;
mod nodes;
mod own_servers;
mod prometheus;
mod release;
mod values;
mod volumes;
