//! Plain types that every layer uses.

pub(crate) mod error;
pub(crate) mod failover;
pub(crate) mod limits;
pub(crate) mod names;
pub(crate) mod progress;
pub(crate) mod status;
