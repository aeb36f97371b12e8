//! The controller, end to end: the real program, Redis servers and control plane.

mod activity;
mod api_outages;
mod bad_objects;
mod by_hand;
mod cron_jobs;
mod demo;
mod early_handover;
mod fencing;
mod finished_pods;
mod gitops;
mod handover;
mod invalid;
mod kinds;
mod kubeconfig;
mod label;
mod monitoring;
mod namespaces;
mod orphans;
mod plan;
mod preferences;
mod probes;
mod redis_outages;
mod refused_watches;
mod refused_writes;
pub mod runbook;
mod scale;
mod slices;
