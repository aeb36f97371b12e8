//! A site's leader gives the election up: it stops the workload, and waits until nothing is left.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use redleader::Leadership;
use tokio::time::Instant;
use tracing::info;

use crate::controller::api::ApiError;
use crate::controller::apply::Requeue;
use crate::controller::context::Desk;
use crate::controller::events::Reason;
use crate::controller::snapshot::Snapshot;
use crate::controller::workload::{Kind, Workload};

/// For what no watch reports to this election, such as a deleted workload's pods.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A CronJob's status does not show whether its controller has seen that it is suspended.
const LAST_TICK_WAIT: Duration = Duration::from_secs(2);

pub struct Drain<'a> {
    desk: &'a Desk,
    stopped_at: Option<Instant>,
    logged: Option<String>,
}

impl<'a> Drain<'a> {
    pub fn begin(desk: &'a Desk) -> Self {
        desk.state.is_draining.store(true, Relaxed);
        Self { desk, stopped_at: None, logged: None }
    }

    /// A planned move. `None` once another site may start.
    pub async fn drain(
        &mut self,
        snapshot: &Snapshot,
        leadership: &Leadership,
    ) -> Result<Option<Requeue>, ApiError> {
        if let Some((workload, _)) = snapshot.managed()
            && (workload.replicas > 0 || self.stopped_at.is_none())
        {
            // Also when it is stopped already: an earlier leader's start may still be on its way.
            let token = leadership.next_token().await?;
            self.desk.stop_limiter.run(self.desk.api.scale_down(workload, Some(token))).await?;
            self.stopped_at = Some(Instant::now());
            if workload.replicas > 0 {
                let to = leadership.asked().and_then(|request| request.accepted_by);
                let note = format!("Stopped, to move to site {:?}.", to.unwrap_or_default());
                self.desk.events.happened(workload, Reason::SiteDraining, &note);
            }
            return Ok(Some(Requeue::OnChange));
        }
        if let Some(left) = snapshot.work_left() {
            return Ok(Some(self.wait_for(left, Requeue::OnChange)));
        }
        for workload in &snapshot.workloads {
            let calm_at = self.stopped_at.map(|at| at + LAST_TICK_WAIT);
            if let Some(at) =
                calm_at.filter(|at| workload.kind == Kind::CronJob && Instant::now() < *at)
            {
                return Ok(Some(Requeue::At(at)));
            }
            if let Some(next) = self.outlast(workload).await? {
                return Ok(Some(next));
            }
        }
        Ok(None)
    }

    /// `None` once the API server shows nothing left of a workload that was stopped or deleted.
    pub async fn outlast(&mut self, workload: &Workload) -> Result<Option<Requeue>, ApiError> {
        let left = self.desk.limiter.run(self.left_of(workload)).await?;
        Ok(left.map(|left| self.wait_for(left, Requeue::At(Instant::now() + POLL_INTERVAL))))
    }

    /// From owner to owned, so that none can still make the next after that was listed.
    async fn left_of(&self, workload: &Workload) -> Result<Option<String>, ApiError> {
        let Desk { api, state, .. } = self.desk;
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
        let cache = state.scope.cache();
        let pod = pods.iter().find(|pod| cache.may_own(workload, pod));
        Ok(pod.map(|pod| format!("Pod {}", pod.metadata.name.as_deref().unwrap_or_default())))
    }

    fn wait_for(&mut self, left: String, next: Requeue) -> Requeue {
        if self.logged.as_ref() != Some(&left) {
            let election = self.desk.state.election.to_string();
            info!(election, waiting_for = left, "draining this site");
            self.logged = Some(left);
        }
        next
    }
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        self.desk.state.is_draining.store(false, Relaxed);
    }
}
