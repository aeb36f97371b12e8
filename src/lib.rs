//! Leader election and locks over independent Redis servers.
//!
//! It is Redlock, with rules that keep it safe when a server loses its data, a server's clock
//! jumps, or the leader freezes. `docs/safety.md` gives the promises and what they assume.
//!
//! ```
//! # #[path = "../tests/support/doc.rs"] mod doc;
//! # fn main() { doc::with_servers(async |urls| {
//! # async fn bill(_token: u64) {}
//! // For example ["redis://a", "redis://b", "redis://c"].
//! let client = redleader::Client::new(urls)?;
//! let leadership = client.election("billing")?.campaign().await?;
//! tokio::select! {
//!     () = bill(leadership.token()) => {}
//!     () = leadership.ending() => {}
//! }
//! leadership.release().await?;
//! # Ok(()) }) }
//! ```
//!
//! A [`Client`] connects. An [`Election`] or a [`Lock`] waits its turn, and gives a [`Leadership`].
//! It runs on tokio, on Linux. Turn the default features off: they build the `redleader` program.

#![forbid(unsafe_code)]

mod check;
mod client;
mod clock;
mod driver;
mod election;
mod error;
mod leadership;
mod limits;
mod lock;
mod observer;
mod protocol;
mod redis;
#[cfg(test)]
mod sim;
mod site;
mod status;
mod survey;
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
pub use status::{Renewal, ServerStatus, Status};
pub use survey::{ElectionSurvey, ServerSurvey, State, Survey};
pub use transfer::{Progress, Transfer, TransferRequest};

#[cfg(test)]
#[path = "../tests/support"]
#[allow(dead_code, reason = "the library's own tests use a part")]
mod support {
    pub mod process;
    pub mod redis_server;
    pub mod setting;
    pub mod wait;
}
