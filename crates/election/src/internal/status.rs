//! How live processes say that they stand, in a roll call.

use std::sync::Arc;

use crate::driver::Command;
use crate::inspect::roll_call;
pub use crate::inspect::roll_call::Roll;
pub use crate::telemetry::problem::{Fault, Problem};
pub use crate::telemetry::roll_call::{
    Activity, Coverage, ElectionStatus, ProcessStatus, Role, RollCallSource,
};
use crate::{Client, ClientBuilder, Observer};

pub async fn call_roll(client: &ClientBuilder, only: Option<&str>) -> Roll {
    roll_call::call(&client.settings, only).await
}

/// From now on the source adds to the client's answers.
pub fn answer_with(client: &Client, source: Arc<dyn RollCallSource>) {
    client.driver.send(Command::SetRollCallSource(source));
}

/// What this client would answer, before its source adds to that.
pub async fn own_status(client: &Client, election: &str) -> Option<ElectionStatus> {
    client.driver.ask(|reply| Command::ElectionStatus(election.into(), reply)).await.ok()
}

/// The identity of another process that leads, and how many slots it takes the election to have.
pub fn slots_of_rival(observer: &Observer) -> Option<(String, usize)> {
    observer.rival().map(|claim| (claim.identity.to_string(), claim.declared().slots.into()))
}
