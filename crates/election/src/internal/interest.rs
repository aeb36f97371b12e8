//! How a standby tells the leader that its app keeps asking.

use tokio::sync::broadcast;

use crate::driver::Command;
use crate::redis::fan_out::{Direct, Wait, fan_out};
pub use crate::redis::interest::Interest;
use crate::{Client, Error};

/// A message that is lost only delays a handover.
pub async fn announce(client: &Client, election: &str, number: u64) -> Result<(), Error> {
    let (election, identity) = (election.to_owned(), client.identity().to_owned());
    let process = client.driver.ask(Command::Process).await?;
    let message = &Interest { election, process, number, identity }.message();
    let publish = |server: Result<Direct, _>| async move { server?.publish(message).await };
    let servers = client.driver.ask(Command::Connections).await?;
    fan_out(Wait::ForMajority, Vec::from_iter(servers.into_iter().map(publish))).await;
    Ok(())
}

/// Gives each later message of any election, once for each server.
pub async fn listen(client: &Client) -> Result<broadcast::Receiver<Interest>, Error> {
    client.driver.ask(Command::Interests).await
}
