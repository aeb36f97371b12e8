//! The public types. Each is a handle on the driver, and decides nothing.

pub(crate) mod election;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod follower;
pub(crate) mod leadership;
pub(crate) mod lock;
pub(crate) mod observer;
pub(crate) mod slots;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod term_view;
pub(crate) mod tick;
pub(crate) mod transfer;
