//! The gate's decisions. None needs a leader, so every replica makes them.

pub mod guard;
pub mod lift;
pub mod site;
pub mod stamp;
pub mod status;
pub mod undo;
