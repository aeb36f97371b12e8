//! Starts the real servers, for the tests and the demo. Everything listens on loopback.
#![allow(dead_code, reason = "each test program uses a part")]

pub mod api_proxy;
pub mod cluster;
pub mod controller;
pub mod etcd;
pub mod fixture;
pub mod kubelet;
pub mod operator;
pub mod pki;
pub mod pod_watcher;
pub mod process;
pub mod redis_server;
pub mod released;
pub mod setting;
pub mod sites;
pub mod tcp_proxy;
pub mod tls_redis;
pub mod wait;
