//! redleader's election. Depend on the `redleader` package, which re-exports it.
//!
//! `docs/architecture.md` lists the modules in the order in which they may import each other.

#![forbid(unsafe_code)]

mod base;
mod client;
mod clock;
mod driver;
mod handles;
mod inspect;
#[doc(hidden)]
pub mod internal;
mod protocol;
mod redis;
#[cfg(test)]
mod sim;
#[allow(missing_docs, reason = "only `internal` exports these")]
mod telemetry;

pub use base::error::Error;
pub use base::failover::Failover;
pub use base::progress::Progress;
pub use base::status::{Renewal, ServerStatus, Status, Witnesses};
pub use client::{Client, ClientBuilder};
pub use handles::election::Election;
pub use handles::leadership::Leadership;
pub use handles::lock::Lock;
pub use handles::observer::{Leader, Observer, SiteHold};
pub use handles::slots::Slots;
pub use handles::tick::Tick;
pub use handles::transfer::{Transfer, TransferRequest};
pub use inspect::check::ServerCheck;
pub use inspect::survey::{ElectionSurvey, ServerSurvey, State, Survey};
pub use redis::endpoint::Endpoint;
