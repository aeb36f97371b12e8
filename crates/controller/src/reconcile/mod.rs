//! Carries out what `plan` has decided, and reports it in Events.

pub mod cleanup;
pub mod drain;
pub mod gate;
pub mod label;
pub mod reconciler;
pub mod retry;
pub mod scale;
pub mod self_fence;
pub mod slices;
pub mod stop;
pub mod stuck;
