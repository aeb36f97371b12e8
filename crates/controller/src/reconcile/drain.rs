//! A site's leader gives the election up: it stops the workload, and waits until nothing is left.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use redleader_election::Leadership;
use tokio::time::Instant;
use tracing::info;

use super::retry::Requeue;
use super::stop::stop;
use super::stuck::StepTimer;
use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::limiter::Limiters;
use crate::k8s::requests::{Age, ElectionApi};
use crate::objects::id::Text;
use crate::objects::pod::Pod;
use crate::objects::snapshot::{Left, Snapshot};
use crate::objects::workload::Workload;
use crate::plan::order::patience;
use crate::plan::site::drain::{self, DrainStep};

/// For what no watch reports to this election, such as a deleted workload's pods.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What a drain needs. Each drain has a `DrainProgress` of its own.
pub struct Drainer<'a> {
    pub api: &'a ElectionApi,
    pub events: &'a Events,
    pub cache: &'a SharedCache,
    pub limiters: &'a Limiters,
    pub lease: Duration,
}

#[derive(Default)]
pub struct DrainProgress {
    /// The sentences that say what the drain waits for.
    pub awaited: Option<String>,
    /// When each workload was stopped, by its uid.
    stopped_at: BTreeMap<Text, Instant>,
    timer: StepTimer,
}

impl Drainer<'_> {
    /// A planned move. `None` once another site may start. `all` has the deleted workloads too.
    pub async fn drain(
        &self,
        progress: &mut DrainProgress,
        snapshot: &Snapshot,
        all: &[Arc<Workload>],
        leadership: &Leadership,
    ) -> Result<Option<Requeue>, ApiError> {
        match drain::step(snapshot, &progress.stopped_at, Instant::now()) {
            DrainStep::Stop(workload) => {
                let token = leadership.next_token().await?;
                self.limiters.stops.run(stop(self.api, snapshot, workload, Some(token))).await?;
                progress.stopped_at.insert(workload.uid.clone(), Instant::now());
                if workload.is_started() {
                    let to = leadership.asked().and_then(|request| request.accepted_by);
                    let note = format!("Stopped, to move to site {:?}.", to.unwrap_or_default());
                    self.events.happened(workload, Reason::SiteDraining, &note);
                }
            }
            DrainStep::WaitFor(workload, left) => {
                let due = self.wait_for(progress, workload, &left, snapshot.grace());
                return Ok(Some(due.map_or(Requeue::OnChange, Requeue::At)));
            }
            DrainStep::WaitUntil(at) => return Ok(Some(Requeue::At(at))),
            // A list costs the API server a scan of the namespace, and would show the same.
            DrainStep::Verify => match snapshot.workloads.iter().find(|it| !is_stopped(it)) {
                Some(workload) => {
                    self.wait_for(progress, workload, &Left::named(workload), snapshot.grace());
                    return Ok(Some(Requeue::At(Instant::now() + POLL_INTERVAL)));
                }
                None => return self.verify_ended(progress, all).await,
            },
        }
        Ok(Some(Requeue::OnChange))
    }

    /// `None` once the API server shows nothing left of workloads that were stopped or deleted.
    pub async fn verify_ended(
        &self,
        progress: &mut DrainProgress,
        workloads: &[Arc<Workload>],
    ) -> Result<Option<Requeue>, ApiError> {
        for workload in workloads {
            if let Some(left) = self.limiters.work.run(self.left_of(workload)).await? {
                let grace = workload.opt_in.as_ref().map(|it| workload.time_to_end(it.grace));
                self.wait_for(progress, workload, &left, grace.unwrap_or_default());
                return Ok(Some(Requeue::At(Instant::now() + POLL_INTERVAL)));
            }
        }
        Ok(None)
    }

    /// From owner to owned, so that none can still make the next after that was listed.
    async fn left_of(&self, workload: &Workload) -> Result<Option<Left>, ApiError> {
        let api = self.api;
        let Some(opt_in) = &workload.opt_in else { return Ok(None) };
        let is_served = self.cache.read().kinds().any(|kind| *kind == workload.kind);
        let listed =
            if is_served { api.list_workloads(workload.kind.clone()).await? } else { Vec::new() };
        if !listed.iter().all(|it| is_stopped(it)) {
            return Ok(Some(Left::named(workload)));
        }
        if workload.stops_by.labels_pods() {
            let pods = api.list_marked_pods().await?;
            return Ok(pods.iter().find(|pod| pod.is_active()).map(Left::pod));
        }
        if let Some(set) = api.list_busy_replica_sets(workload, &opt_in.selector).await?.pop() {
            return Ok(Some(Left::named(format!("ReplicaSet {}", set.name.unwrap_or_default()))));
        }
        if let Some(job) = api.list_unfinished_jobs(workload).await?.first() {
            return Ok(Some(Left::named(format!("Job {}", job.name))));
        }
        let pods = api.list_live_pods(&opt_in.selector, Age::Present).await?;
        let cache = self.cache.read();
        let pod = pods.iter().find(|pod| cache.may_own(workload, pod));
        Ok(pod.map(|pod| Left::pod(&Arc::new(Pod::read(pod)))))
    }

    /// Returns when the wait will be overdue.
    fn wait_for(
        &self,
        progress: &mut DrainProgress,
        workload: &Workload,
        Left { name: left, pod }: &Left,
        grace: Duration,
    ) -> Option<Instant> {
        let election = self.api.election.to_string();
        let why =
            pod.as_ref().map(|pod| format!(" It is {}.", pod.whereabouts())).unwrap_or_default();
        let note = format!("{left} has not ended, so {election} cannot leave this site.{why}");
        if progress.awaited.replace(note.clone()).as_ref() != Some(&note) {
            info!(election, waiting_for = left, "draining this site");
        }
        progress.timer.wait_for(self.events, &[workload], grace + patience(self.lease), &note)
    }
}

/// And its controller has seen that.
fn is_stopped(workload: &Workload) -> bool {
    let is_observed = workload.opt_in.iter().all(|opt_in| opt_in.is_observed);
    !workload.is_started() && (is_observed || workload.stops_by.labels_pods())
}
