//! When to reconcile again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::Instant;
use tracing::{debug, warn};

use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::objects::snapshot::Snapshot;

const FIRST_RETRY: Duration = Duration::from_millis(5);

/// When to look again after a success, if nothing changes first.
pub enum Requeue {
    Now,
    At(Instant),
    OnChange,
}

impl Requeue {
    /// Whichever comes first.
    pub fn or_at(self, at: Option<Instant>) -> Self {
        match (self, at) {
            (Self::At(ours), Some(at)) => Self::At(ours.min(at)),
            (Self::OnChange, Some(at)) => Self::At(at),
            (ours, _) => ours,
        }
    }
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

    pub fn reset(&mut self) {
        *self = Self::new(self.longest_pause);
    }

    /// No change cuts the pause short: our own fences are changes, and would make the retries spin.
    pub async fn after(&mut self, events: &Events, snapshot: &Snapshot, failure: ApiError) {
        tokio::time::sleep(self.note(events, snapshot, failure)).await;
    }

    /// Returns the pause before the next try.
    pub fn note(&mut self, events: &Events, snapshot: &Snapshot, failure: ApiError) -> Duration {
        let (election, cause) = (snapshot.election.to_string(), failure.to_string());
        match (failure, snapshot.former.iter().chain(&snapshot.workloads).next()) {
            (ApiError::Stale | ApiError::Deposed, _) => debug!(election, cause, "planning again"),
            (ApiError::Refused(_), Some(workload)) => {
                events.lasts(workload, Reason::WriteRefused, &cause)
            }
            _ if self.last_cause.as_ref() == Some(&cause) => {}
            _ => {
                warn!(election, cause, "cannot update the workload; retrying");
                self.last_cause = Some(cause);
            }
        }
        self.pauses.next().unwrap_or(self.longest_pause)
    }
}
