//! Leader election and locks over independent Redis servers.
//!
//! It is Redlock, with rules that keep it safe when a server loses its data, a server's clock
//! jumps, or the leader freezes. `docs/safety.md` gives the promises and what they assume.
//!
//! ```
//! # fn main() { testkit::doc::with_servers(async |urls| {
//! # async fn bill(_token: u64) {}
//! // For example ["redis://a", "redis://b", "redis://c"].
//! let client = redleader::Client::new(urls)?;
//! let leadership = client.election("billing")?.campaign().await?;
//! tokio::select! {
//!     () = bill(leadership.token()) => {}
//!     () = leadership.ending() => {}
//! }
//! leadership.release().await?;
//! # Ok::<(), redleader::Error>(()) }) }
//! ```
//!
//! A [`Client`] connects. An [`Election`] or a [`Lock`] waits its turn, and gives a [`Leadership`].
//! It runs on tokio, on Linux. Turn the default features off: they build the `redleader` program.

#![forbid(unsafe_code)]

#[doc(inline)]
pub use redleader_election::{
    Client, ClientBuilder, Election, ElectionSurvey, Endpoint, Error, Failover, Leader, Leadership,
    Lock, Observer, Progress, Renewal, ServerCheck, ServerStatus, ServerSurvey, SiteHold, Slots,
    State, Status, Survey, Tick, Transfer, TransferRequest, Witnesses,
};
