//! The API server: how to reach it, and every request but the watches.

pub mod client;
pub mod discovery;
pub mod error;
pub mod events;
pub mod gate;
pub mod health;
pub mod json;
pub mod lenient;
pub mod limiter;
pub mod permits;
pub mod requests;
pub mod slices;
pub mod workloads;
