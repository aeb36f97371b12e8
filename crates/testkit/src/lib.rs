//! Starts the real servers, for the tests, the benchmarks and the demo. Everything listens on
//! loopback.

#![allow(clippy::new_without_default, reason = "these constructors start things")]

pub mod clock;
pub mod doc;
pub mod manual;
pub mod process;
pub mod project;
pub mod redis_cluster;
pub mod redis_server;
pub mod sentinels;
pub mod setting;
pub mod tutorial;
pub mod wait;

#[cfg(feature = "program")]
pub mod api_proxy;
#[cfg(feature = "program")]
pub mod api_sidecar;
#[cfg(feature = "program")]
pub mod app;
#[cfg(feature = "program")]
pub mod buildah;
#[cfg(feature = "program")]
pub mod clients;
#[cfg(feature = "program")]
pub mod cluster;
#[cfg(feature = "program")]
pub mod controller;
#[cfg(feature = "program")]
pub mod custom_kind;
#[cfg(feature = "program")]
pub mod etcd;
#[cfg(feature = "program")]
pub mod fixture;
#[cfg(feature = "program")]
pub mod gate;
#[cfg(feature = "program")]
pub mod guard;
#[cfg(feature = "program")]
pub mod kubelet;
#[cfg(feature = "program")]
pub mod large_files;
#[cfg(feature = "program")]
mod lifetime;
#[cfg(feature = "program")]
mod manifests;
#[cfg(feature = "program")]
pub mod operator;
#[cfg(feature = "program")]
pub mod pki;
#[cfg(feature = "program")]
pub mod pod_watcher;
#[cfg(feature = "program")]
pub mod runbook;
#[cfg(feature = "program")]
pub mod runtime;
#[cfg(feature = "program")]
pub mod sites;
#[cfg(feature = "program")]
pub mod slice_watcher;
#[cfg(feature = "program")]
pub mod tcp_proxy;
#[cfg(feature = "program")]
pub mod tls_redis;
#[cfg(feature = "program")]
pub mod udp_proxy;
