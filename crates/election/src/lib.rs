//! redleader's election. Depend on the `redleader` package, which re-exports it.
//!
//! `protocol` has the rules and does no I/O. `redis` speaks to the servers, `driver` runs both on
//! tokio, and the public types are handles on the driver.

#![forbid(unsafe_code)]

mod check;
mod client;
mod clock;
mod driver;
mod election;
mod error;
mod failback;
#[doc(hidden)]
pub mod follower;
#[doc(hidden)]
pub mod history;
mod leadership;
#[doc(hidden)]
pub mod lifecycle;
mod limits;
mod lock;
mod observer;
mod orphan;
mod protocol;
#[doc(hidden)]
mod records;
mod redis;
#[doc(hidden)]
pub mod reports;
#[doc(hidden)]
pub mod roll_call;
mod server_list;
#[cfg(test)]
mod sim;
mod site;
mod slots;
mod status;
mod survey;
mod tick;
mod transfer;

pub use check::ServerCheck;
pub use client::{Client, ClientBuilder};
pub use election::Election;
pub use error::Error;
pub use leadership::Leadership;
pub use lock::Lock;
pub use observer::{Leader, Observer};
pub use redis::endpoint::Endpoint;
pub use site::{Failover, SiteHold};
pub use slots::Slots;
pub use status::{Renewal, ServerStatus, Status, Witnesses};
pub use survey::{ElectionSurvey, ServerSurvey, State, Survey};
pub use tick::Tick;
pub use transfer::{Progress, Transfer, TransferRequest};
