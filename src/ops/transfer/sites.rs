//! What the sites' controllers have reported.

use std::collections::BTreeMap;
use std::time::Duration;

use redleader::{Client, Error};
use redleader_controller::{SiteReadiness, SiteReport};
use redleader_election::internal::sites::read_reports;

pub const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Sites(pub BTreeMap<String, SiteReport>);

impl Sites {
    /// It waits for a majority of the servers.
    pub async fn read(client: &Client) -> Result<Self, Error> {
        loop {
            match read_reports(client).await {
                Err(Error::NoQuorum) => tokio::time::sleep(POLL_INTERVAL / 4).await,
                read => return read.map(|reports| Self(SiteReport::all(reports))),
            }
        }
    }

    pub fn is_live(&self, site: &str) -> bool {
        self.0.get(site).is_some_and(|report| !report.live.is_empty())
    }

    pub fn has_election(&self, site: &str, election: &str) -> bool {
        self.0.get(site).is_some_and(|report| report.elections.contains_key(election))
    }

    pub fn readiness(&self, site: &str, election: &str) -> Option<&SiteReadiness> {
        self.0.get(site)?.readiness(election)
    }

    /// Why the workloads are not known to be Ready under a hold with at least this token.
    pub fn not_ready(&self, site: &str, election: &str, token: u64) -> Option<String> {
        Some(match self.readiness(site, election) {
            Some(SiteReadiness::Ready(ready)) if *ready >= token => return None,
            Some(SiteReadiness::Starting(awaited)) => {
                format!("{awaited} is not Ready at site {site}")
            }
            Some(SiteReadiness::Unable(reason) | SiteReadiness::Incomplete(reason)) => {
                format!("at site {site}, {reason}")
            }
            Some(_) => format!("site {site} has yet to start it"),
            None => format!("no controller at site {site} reports on it"),
        })
    }
}
