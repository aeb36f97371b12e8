//! The controller, end to end: the real program, Redis servers and control plane.

#[path = "../support/mod.rs"]
mod support;

mod api_outages;
mod by_hand;
mod cron_jobs;
mod demo;
mod fencing;
mod gitops;
mod handover;
mod invalid;
mod kubeconfig;
mod label;
mod monitoring;
mod namespaces;
mod redis_outages;
mod scale;
