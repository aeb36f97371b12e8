//! The Kubernetes controller behind `redleader controller`. `docs/architecture.md` has the design.
//!
//! Data goes one way: watch, snapshot, plan, write. Each module imports only those before it here:
//! `model`, `plan`, `probe`, `k8s`, `cache`, `reconcile`, `election`, `monitor`, `supervisor`.

#![forbid(unsafe_code)]

mod cache;
mod election;
mod k8s;
mod model;
mod monitor;
mod plan;
mod probe;
mod reconcile;
mod supervisor;

pub use k8s::client::{Cluster, ClusterError};
pub use model::custom_kind::KindName;
pub use model::hold::FailoverMode;
pub use model::scope::Scope;
pub use model::site::{Site, named_site};
pub use model::snapshot::PodCounts;
pub use model::standing::{SiteReport, Standing};
pub use model::topology::Topology;
pub use monitor::{ElectionReport, Monitor, WorkloadReport};
pub use supervisor::Controller;
