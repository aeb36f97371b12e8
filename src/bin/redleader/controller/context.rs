//! What one election's task works with.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tracing::{debug, warn};

use super::api::{ApiError, ElectionApi};
use super::events::{Events, Reason};
use super::limiter::Limiter;
use super::snapshot::Snapshot;
use super::state::{Board, ElectionState};

const FIRST_RETRY: Duration = Duration::from_millis(5);

pub struct Desk {
    pub state: Arc<ElectionState>,
    pub board: Arc<Board>,
    pub api: ElectionApi,
    pub events: Events,
    pub limiter: Limiter,
    /// For a site's stops, which wait behind no other work.
    pub stop_limiter: Limiter,
    pub identity: String,
    pub lease: Duration,
}

/// Reports a run of failures once, and spaces out the retries.
pub struct Retry {
    longest_pause: Duration,
    pauses: ExponentialBackoff,
    last_cause: Option<String>,
}

impl Retry {
    pub fn new(longest_pause: Duration) -> Self {
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_RETRY).without_max_times();
        let pauses = backoff.with_max_delay(longest_pause).build();
        Self { longest_pause, pauses, last_cause: None }
    }

    pub fn end(&mut self) {
        *self = Self::new(self.longest_pause);
    }

    /// No change cuts the pause short: our own fences are changes, and would make the retries spin.
    pub async fn after(&mut self, desk: &Desk, snapshot: &Snapshot, failure: ApiError) {
        let (election, cause) = (desk.state.election.to_string(), failure.to_string());
        match (failure, snapshot.former.iter().chain(&snapshot.workloads).next()) {
            (ApiError::Stale | ApiError::Deposed, _) => debug!(election, cause, "planning again"),
            (ApiError::Refused(_), Some(workload)) => {
                desk.events.lasts(workload, Reason::WriteRefused, &cause)
            }
            _ if self.last_cause.as_ref() == Some(&cause) => {}
            _ => {
                warn!(election, cause, "cannot update the workload; retrying");
                self.last_cause = Some(cause);
            }
        }
        tokio::time::sleep(self.pauses.next().unwrap_or(self.longest_pause)).await;
    }
}
