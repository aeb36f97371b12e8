//! The Kubernetes controller behind `redleader controller`. `docs/architecture.md` has the design.
//!
//! Data goes one way: watch, snapshot, plan, write, publish.

#![forbid(unsafe_code)]

mod cache;
mod issuer;
mod k8s;
mod objects;
pub mod permit;
mod plan;
mod preview;
mod probe;
mod reconcile;
mod status;
mod supervisor;
mod task;
mod webhook;

pub use issuer::Guarding;
pub use k8s::client::{Cluster, ClusterError};
pub use objects::custom_kind::KindName;
pub use objects::hold::FailoverMode;
pub use objects::scope::Scope;
pub use objects::site::{Site, named_site};
pub use objects::site_readiness::{SiteReadiness, SiteReport};
pub use objects::snapshot::PodCounts;
pub use objects::topology::Topology;
pub use objects::vacancy::Vacancy;
pub use preview::{Finding, Level, Preview};
pub use status::election::{ElectionHandle, TaskStatus};
pub use status::monitor::{Monitor, WorkloadReport};
pub use supervisor::Controller;
pub use webhook::address::WebhookAddress;
pub use webhook::admission::Admission;
pub use webhook::uninstall::ungate;
