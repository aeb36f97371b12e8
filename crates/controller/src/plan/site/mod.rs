//! The decisions that only a site makes.

pub mod campaign;
pub mod conflict;
pub mod delay;
pub mod drain;
pub mod failover;
pub mod leader;
pub mod self_fence;
