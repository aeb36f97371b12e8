//! A site's leader gives the election up: it stops the workload, and waits until nothing is left.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::Leadership;
use tokio::time::Instant;
use tracing::info;

use super::retry::Requeue;
use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::limiter::Limiters;
use crate::k8s::requests::ElectionApi;
use crate::model::snapshot::Snapshot;
use crate::model::workload::Workload;
use crate::plan::site::drain::{self, Step};

/// For what no watch reports to this election, such as a deleted workload's pods.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What a drain needs. Each drain has a `Progress` of its own.
pub struct Drainer<'a> {
    pub api: &'a ElectionApi,
    pub events: &'a Events,
    pub cache: &'a SharedCache,
    pub limiters: &'a Limiters,
}

/// It keeps `is_draining` set for as long as it lives.
pub struct Progress<'a> {
    is_draining: &'a AtomicBool,
    stopped_at: Option<Instant>,
    logged: Option<String>,
}

impl<'a> Progress<'a> {
    pub fn begin(is_draining: &'a AtomicBool) -> Self {
        is_draining.store(true, Relaxed);
        Self { is_draining, stopped_at: None, logged: None }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.is_draining.store(false, Relaxed);
    }
}

impl Drainer<'_> {
    /// A planned move. `None` once another site may start.
    pub async fn drain(
        &self,
        progress: &mut Progress<'_>,
        snapshot: &Snapshot,
        leadership: &Leadership,
    ) -> Result<Option<Requeue>, ApiError> {
        match drain::step(snapshot, progress.stopped_at, Instant::now()) {
            Step::Stop(workload) => {
                let token = leadership.next_token().await?;
                self.limiters.stops.run(self.api.scale_down(workload, Some(token))).await?;
                progress.stopped_at = Some(Instant::now());
                if workload.replicas > 0 {
                    let to = leadership.asked().and_then(|request| request.accepted_by);
                    let note = format!("Stopped, to move to site {:?}.", to.unwrap_or_default());
                    self.events.happened(workload, Reason::SiteDraining, &note);
                }
            }
            Step::WaitFor(left) => self.log_wait(progress, left),
            Step::WaitUntil(at) => return Ok(Some(Requeue::At(at))),
            Step::Verify => {
                for workload in &snapshot.workloads {
                    if let Some(requeue) = self.verify_ended(progress, workload).await? {
                        return Ok(Some(requeue));
                    }
                }
                return Ok(None);
            }
        }
        Ok(Some(Requeue::OnChange))
    }

    /// `None` once the API server shows nothing left of a workload that was stopped or deleted.
    pub async fn verify_ended(
        &self,
        progress: &mut Progress<'_>,
        workload: &Workload,
    ) -> Result<Option<Requeue>, ApiError> {
        let left = self.limiters.work.run(self.left_of(workload)).await?;
        let Some(left) = left else { return Ok(None) };
        self.log_wait(progress, left);
        Ok(Some(Requeue::At(Instant::now() + POLL_INTERVAL)))
    }

    /// From owner to owned, so that none can still make the next after that was listed.
    async fn left_of(&self, workload: &Workload) -> Result<Option<String>, ApiError> {
        let api = self.api;
        let Some(opt_in) = &workload.opt_in else { return Ok(None) };
        let listed = api.list_workloads(workload.kind).await?;
        let is_observed = |it: &Workload| it.opt_in.iter().all(|opt_in| opt_in.is_observed);
        if listed.iter().any(|it| it.replicas > 0 || !is_observed(it)) {
            return Ok(Some(workload.to_string()));
        }
        if let Some(name) = api.list_busy_replica_sets(workload, &opt_in.selector).await?.first() {
            return Ok(Some(format!("ReplicaSet {name}")));
        }
        if let Some(job) = api.list_unfinished_jobs(workload).await?.first() {
            return Ok(Some(format!("Job {}", job.name)));
        }
        let pods = api.list_live_pods(&opt_in.selector).await?;
        let cache = self.cache.read();
        let pod = pods.iter().find(|pod| cache.may_own(workload, pod));
        Ok(pod.map(|pod| format!("Pod {}", pod.metadata.name.as_deref().unwrap_or_default())))
    }

    fn log_wait(&self, progress: &mut Progress<'_>, left: String) {
        if progress.logged.as_ref() != Some(&left) {
            let election = self.api.election.to_string();
            info!(election, waiting_for = left, "draining this site");
            progress.logged = Some(left);
        }
    }
}
