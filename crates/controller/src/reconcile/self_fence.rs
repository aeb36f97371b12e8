//! What a site's replica does while it does not lead: it stops the workload when it must.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use redleader_election::Observer;
use tokio::time::{Instant, timeout_at};

use super::cleanup::clean_up;
use super::retry::Requeue;
use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::limiter::Limiters;
use crate::k8s::requests::ElectionApi;
use crate::model::hold::{Hold, HoldCheck};
use crate::model::site::Site;
use crate::model::snapshot::Snapshot;
use crate::model::workload::Workload;
use crate::plan::site::delay::time_to_notice;
use crate::plan::site::self_fence::{Cause, Facts, Order, SelfFence, may_clean_up};
use crate::plan::workload::plan;
use crate::plan::writes::Plan;

pub struct SelfFencer<'a> {
    pub api: &'a ElectionApi,
    pub events: &'a Events,
    pub cache: &'a SharedCache,
    pub limiters: &'a Limiters,
    pub conflicts: &'a AtomicU64,
    pub observer: &'a Observer,
    pub site: &'a Site,
    pub lease: Duration,
    pub self_fence: SelfFence,
    /// Whether the API server refused its last order, and that was a stop.
    pub was_stop_refused: bool,
}

impl SelfFencer<'_> {
    pub async fn reconcile(&mut self, snapshot: &Snapshot) -> Result<Requeue, ApiError> {
        let Self { api, limiters, .. } = *self;
        let (now, hold) = (Instant::now(), Hold::seen_by(self.observer));
        self.was_stop_refused = false;
        let Some(facts) = Facts::of(self.site, snapshot, hold.as_ref(), now) else {
            return self.clean_up(snapshot, hold.as_ref()).await;
        };
        match self.self_fence.order(&facts, now) {
            // A workload that has opted out is cleaned up once nothing is left to stop.
            Order::Wait(None) => return self.clean_up(snapshot, hold.as_ref()).await,
            Order::Wait(Some(until)) => return Ok(Requeue::At(until)),
            Order::Ask { nonce, by } => {
                let ask = api.write_hold_check(facts.workload, HoldCheck::Asked(nonce));
                timeout_at(by, limiters.work.run(ask)).await.unwrap_or(Ok(None))?;
            }
            Order::Stop(_) => {
                let result =
                    limiters.stops.run(self.stop_as_it_is_now(snapshot, facts.workload)).await;
                self.was_stop_refused =
                    matches!(result, Err(ApiError::Refused(_) | ApiError::Unauthorized(_)));
                result?;
            }
        }
        Ok(Requeue::Now)
    }

    /// If the cache is behind, it decides again on what the API server shows, because a dead watch
    /// must not hold this up.
    async fn stop_as_it_is_now(
        &mut self,
        cached: &Snapshot,
        workload: &Workload,
    ) -> Result<(), ApiError> {
        let result = self.stop(cached).await;
        if !matches!(result, Err(ApiError::Stale)) {
            return result;
        }
        let fresh = self.api.read_again(workload).await?;
        let mut snapshot = cached.clone();
        snapshot.workloads.retain(|other| other.uid != fresh.uid);
        snapshot.former.retain(|other| other.uid != fresh.uid);
        match fresh.opt_in_to(&snapshot.election) {
            Some(_) => snapshot.workloads.push(fresh),
            None => snapshot.former.push(fresh),
        }
        self.stop(&snapshot).await
    }

    async fn stop(&mut self, snapshot: &Snapshot) -> Result<(), ApiError> {
        let Self { api, events, conflicts, lease, .. } = *self;
        let (now, hold) = (Instant::now(), Hold::seen_by(self.observer));
        let facts = Facts::of(self.site, snapshot, hold.as_ref(), now).ok_or(ApiError::Stale)?;
        let Order::Stop(cause) = self.self_fence.order(&facts, now) else {
            return Err(ApiError::Stale);
        };
        let workload = facts.workload;

        api.scale_down(workload, None).await?;
        let jobs = api.list_unfinished_jobs(workload).await?;
        let jobs: Vec<_> = jobs.iter().filter(|job| !job.terminating).collect();
        let deleted = join_all(jobs.iter().map(|job| api.delete_job(job))).await;
        if workload.replicas > 0 || deleted.iter().any(Result::is_ok) {
            let why = match cause {
                Cause::HeldBy(site) => format!("site {site:?} holds the election"),
                Cause::Unconfirmed if !facts.has_seen_hold => {
                    "its hold could not be confirmed at all".to_owned()
                }
                Cause::Unconfirmed => {
                    format!("its hold could not be confirmed for {:?}", time_to_notice(lease))
                }
            };
            let note = format!("Stopped at site {:?}, because {why}.", self.site.name);
            events.happened(workload, Reason::SiteFenced, &note);
        }
        deleted.into_iter().collect::<Result<(), _>>()?;
        if self.self_fence.note_stop(Instant::now())
            && let Some(opt_in) = workload.opt_in.as_ref().filter(|_| workload.replicas > 0)
        {
            conflicts.fetch_add(1, Relaxed);
            events.lasts(workload, Reason::Conflict, &workload.revert_note(opt_in, 0));
        }
        Ok(())
    }

    async fn clean_up(
        &self,
        snapshot: &Snapshot,
        hold: Option<&Hold>,
    ) -> Result<Requeue, ApiError> {
        if let Plan::CleanUp { pods, workloads } = plan(snapshot)
            && may_clean_up(self.site, snapshot, hold)
        {
            let writes = clean_up(self.api, self.events, self.cache, snapshot, &pods, &workloads);
            self.limiters.work.run(writes).await?;
        }
        Ok(Requeue::OnChange)
    }
}
