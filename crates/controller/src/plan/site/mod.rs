//! The decisions that only a site makes.

pub mod activation;
pub mod campaign;
pub mod conflict;
pub mod delay;
pub mod drain;
pub mod failback;
pub mod failover;
pub mod leader;
pub mod readiness;
pub mod self_fence;
