//! Moves the election from an app that has stopped asking, to one that keeps asking.
//!
//! Silence alone moves nothing, and neither does one question: apps may ask once an hour, or never.

use std::collections::HashMap;
use std::convert::Infallible;

use redleader::{Client, Error};
use redleader_election::internal::interest::{self, Interest};
use tokio::sync::broadcast::error::RecvError;
use tokio::time::sleep;

use crate::http::asks::Asks;

/// So many messages of one standby span two of its app's pauses. A live leader's app asks within one.
const MESSAGES_NEEDED: u64 = 3;

/// A standby's part: at most one message in half a lease, and only if its app has asked since the last.
pub async fn announce(client: &Client, election: &str, asks: &Asks) -> Result<Infallible, Error> {
    let mut count = asks.count();
    for number in 0.. {
        if !asks.is_asking() {
            asks.after(count).await;
        }
        count = asks.count();
        interest::announce(client, election, number).await?;
        sleep(client.lease() / 2).await;
    }
    unreachable!("the numbers outlast any process")
}

/// A leader's part: returns the standby that should lead in its place.
pub async fn successor(client: &Client, election: &str, asks: &Asks) -> Result<Interest, Error> {
    let mut messages = interest::listen(client).await?;
    // Each standby's first number since our app last asked.
    let (mut count, mut heard) = (asks.count(), HashMap::new());
    loop {
        let message = match messages.recv().await {
            Ok(message) if message.election == election => message,
            Ok(_) | Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return Err(Error::Closed),
        };
        if std::mem::replace(&mut count, asks.count()) != count {
            heard.clear();
        }
        let first = heard.entry(message.process.clone()).or_insert(message.number);
        // A standby counts from 0 in each campaign.
        *first = message.number.min(*first);
        if message.number - *first >= MESSAGES_NEEDED - 1 && asks.has_stopped(client.lease()) {
            return Ok(message);
        }
    }
}
