//! One wait for the election, and what is said when the command does not get to run.

use redleader::{Error, Tick};
use tracing::{info, warn};

use super::exit_status::{ALREADY_RAN, NO_QUORUM, TIMED_OUT};
use super::options::Options;
use crate::daemon::candidate::{Candidate, Term};

pub enum Outcome {
    /// The term, and its tick's start.
    Elected(Term, Option<String>),
    Exit(u8),
}

/// A held election is no news to cron, so that is no warning. An outage is.
pub async fn campaign(candidate: &Candidate, options: &Options) -> anyhow::Result<Outcome> {
    let election = &options.candidate.election;
    let outcome = async {
        let elected = match (options.once_per, options.timeout) {
            (Some(once), wait) => {
                return of_tick(election, candidate.tick(once, wait.unwrap_or_default()).await?);
            }
            (None, None) => Some(candidate.next_term().await?),
            (None, Some(timeout)) => candidate.next_term_within(timeout).await?,
        };
        Ok(match elected {
            Some(term) => Outcome::Elected(term, None),
            None => {
                info!(election, "not elected within --timeout");
                Outcome::Exit(TIMED_OUT)
            }
        })
    };
    outcome.await.or_else(|error: anyhow::Error| match error.downcast_ref() {
        Some(Error::NoQuorum) => {
            warn!(election, "not running: {error}");
            Ok(Outcome::Exit(NO_QUORUM))
        }
        _ => Err(error),
    })
}

fn of_tick(election: &str, tick: Tick) -> anyhow::Result<Outcome> {
    Ok(Outcome::Exit(match tick {
        Tick::Ours { leadership, start } => {
            let start = jiff::Timestamp::try_from(start)?.to_string();
            return Ok(Outcome::Elected(Term::leading(leadership), Some(start)));
        }
        Tick::AlreadyRan { by } => {
            info!(election, by, "this tick has already run");
            ALREADY_RAN
        }
        Tick::Unknown => {
            warn!(
                election,
                "not running, because this tick may have run: the servers are too new to know, as \
                 after an install, a restart or a failover; if it has not, run this once with \
                 --assume-not-run"
            );
            NO_QUORUM
        }
        _ => {
            warn!(
                election,
                "not elected in time, so this tick has not run; an earlier run may go on"
            );
            TIMED_OUT
        }
    }))
}
