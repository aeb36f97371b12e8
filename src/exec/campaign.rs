//! One wait for the election, and what is said when the command does not get to run.

use anyhow::bail;
use redleader::{Client, Error, Leadership, Tick};
use tracing::{info, warn};

use super::exit_status::{ALREADY_RAN, NO_QUORUM, TIMED_OUT};
use super::options::Options;
use crate::candidate::Candidate;

pub enum Outcome {
    /// With its tick's start.
    Elected(Leadership, Option<String>),
    Exit(u8),
}

/// A held election is no news to cron, so that is no warning. An outage is.
pub async fn campaign(
    client: &Client,
    candidate: &Candidate,
    options: &Options,
) -> anyhow::Result<Outcome> {
    let election = &options.standing.election;
    let elected = match (options.once_per, options.timeout) {
        (Some(period), wait) => {
            return of_tick(
                client,
                election,
                candidate.tick(period, wait.unwrap_or_default()).await,
            )
            .await;
        }
        (None, None) => Some(candidate.next_term().await?),
        (None, Some(timeout)) => candidate.next_term_within(timeout).await?,
    };
    match elected {
        Some(leadership) => return Ok(Outcome::Elected(leadership, None)),
        None if client.status().await?.has_quorum => {
            info!(election, "not elected within --timeout")
        }
        None => warn!(election, "not elected within --timeout: {}", Error::NoQuorum),
    }
    Ok(Outcome::Exit(TIMED_OUT))
}

async fn of_tick(
    client: &Client,
    election: &str,
    tick: Result<Tick, Error>,
) -> anyhow::Result<Outcome> {
    Ok(Outcome::Exit(match tick {
        Ok(Tick::Ours { leadership, start }) => {
            let start = jiff::Timestamp::try_from(start)?.to_string();
            return Ok(Outcome::Elected(leadership, Some(start)));
        }
        Ok(Tick::AlreadyRan { by }) => {
            info!(election, by, "this tick has already run");
            ALREADY_RAN
        }
        Ok(_) => {
            warn!(
                election,
                "not elected in time, so this tick has not run; an earlier run may go on"
            );
            TIMED_OUT
        }
        Err(Error::NoQuorum) if client.status().await?.has_quorum => {
            let why = "one server gives no answer, and another is new or has lost its data";
            warn!(election, "not running, because this tick may have run: {why}");
            NO_QUORUM
        }
        Err(Error::NoQuorum) => {
            warn!(election, "not running: {}", Error::NoQuorum);
            NO_QUORUM
        }
        Err(error) => bail!(error),
    }))
}
