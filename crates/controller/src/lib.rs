//! The Kubernetes controller behind `redleader controller`. `docs/architecture.md` has the design.
//!
//! Data goes one way: watch, snapshot, plan, write. Each module imports only those before it here:
//! `model`, `plan`, `probe`, `k8s`, `cache`, `reconcile`, `election`, `webhook`, `monitor`,
//! `notes`, `supervisor`, `preview`.

#![forbid(unsafe_code)]

mod cache;
mod election;
mod k8s;
mod model;
mod monitor;
mod notes;
mod plan;
mod preview;
mod probe;
mod reconcile;
mod supervisor;
mod webhook;

pub use k8s::client::{Cluster, ClusterError};
pub use model::activity::{Activity, Coverage, Fault, Problem};
pub use model::custom_kind::KindName;
pub use model::hold::FailoverMode;
pub use model::scope::Scope;
pub use model::site::{Site, named_site};
pub use model::snapshot::PodCounts;
pub use model::standing::{SiteReport, Standing};
pub use model::topology::Topology;
pub use model::vacancy::Vacancy;
pub use monitor::{ElectionReport, Monitor, WorkloadReport};
pub use preview::{Finding, Level, Preview};
pub use supervisor::Controller;
pub use webhook::address::WebhookAddress;
pub use webhook::admission::Admission;
pub use webhook::uninstall::ungate;
