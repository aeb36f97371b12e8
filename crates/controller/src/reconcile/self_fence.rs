//! What a site's replica does while it does not lead: it stops the workload when it must.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use redleader_election::Observer;
use tokio::time::{Instant, timeout_at};

use super::cleanup::clean_up;
use super::retry::Requeue;
use super::stop::stop;
use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::limiter::Limiters;
use crate::k8s::requests::{ElectionApi, Written, all_written, write_all};
use crate::objects::hold::{Hold, HoldCheck};
use crate::objects::site::Site;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;
use crate::plan::site::delay::time_to_notice;
use crate::plan::site::self_fence::{
    Cause, FenceFacts, Order, SelfFence, may_clean_up, to_stand_by,
};
use crate::plan::workload::cleanup;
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
        let Some(facts) = FenceFacts::of(self.site, snapshot, hold.as_ref(), now) else {
            return self.tidy(snapshot, hold.as_ref()).await;
        };
        match self.self_fence.order(&facts, now) {
            // A workload that has opted out is cleaned up once nothing is left to stop.
            Order::Wait(None) => return self.tidy(snapshot, hold.as_ref()).await,
            Order::Wait(Some(until)) => return Ok(Requeue::At(until)),
            Order::Ask { nonce, by } => {
                let ask = api.write_hold_check(facts.asked_on(), HoldCheck::Asked(nonce));
                timeout_at(by, limiters.work.run(ask)).await.unwrap_or(Ok(None))?;
            }
            Order::Stop(_) => {
                let result =
                    limiters.stops.run(self.stop_as_it_is_now(snapshot, &facts.workloads)).await;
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
        workloads: &[&Workload],
    ) -> Result<(), ApiError> {
        let result = self.stop(cached).await;
        if !matches!(result, Err(ApiError::Stale)) {
            return result;
        }
        let mut snapshot = cached.clone();
        let api = self.api;
        let listed = join_all(workloads.iter().map(|workload| api.read_again(workload))).await;
        for (old, fresh) in workloads.iter().zip(listed) {
            snapshot = match fresh? {
                Some(fresh) => snapshot.with_workload(fresh),
                None => snapshot.without(old),
            };
        }
        self.stop(&snapshot).await
    }

    async fn stop(&mut self, snapshot: &Snapshot) -> Result<(), ApiError> {
        let Self { events, conflicts, lease, .. } = *self;
        let (now, hold) = (Instant::now(), Hold::seen_by(self.observer));
        let facts =
            FenceFacts::of(self.site, snapshot, hold.as_ref(), now).ok_or(ApiError::Stale)?;
        let Order::Stop(cause) = self.self_fence.order(&facts, now) else {
            return Err(ApiError::Stale);
        };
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
        // All at once, whatever their order: the next site waits for no step.
        let stops = facts.workloads.iter().map(|workload| self.stop_one(snapshot, workload, &note));
        all_written(write_all(stops.collect()).await)?;
        if self.self_fence.note_stop(Instant::now()) {
            for workload in facts.workloads.iter().filter(|it| it.stops_by.sets_replicas()) {
                if let Some(opt_in) = workload.opt_in.as_ref().filter(|_| workload.is_started()) {
                    conflicts.fetch_add(1, Relaxed);
                    events.lasts(workload, Reason::Conflict, &workload.revert_note(opt_in, 0));
                }
            }
        }
        Ok(())
    }

    async fn stop_one(&self, snapshot: &Snapshot, workload: &Workload, note: &str) -> Written {
        let api = self.api;
        stop(api, snapshot, workload, None).await?;
        let jobs = api.list_unfinished_jobs(workload).await?;
        let jobs: Vec<_> = jobs.iter().filter(|job| !job.terminating).collect();
        let deleted = join_all(jobs.iter().map(|job| api.delete_job(job))).await;
        if snapshot.runs(workload) || deleted.iter().any(Result::is_ok) {
            self.events.happened(workload, Reason::SiteFenced, note);
        }
        deleted.into_iter().collect::<Result<(), _>>().map(|()| None)
    }

    /// What needs no leader: taking our marks off and, at a standby site, making pods standbys.
    async fn tidy(&self, snapshot: &Snapshot, hold: Option<&Hold>) -> Result<Requeue, ApiError> {
        let Self { api, limiters, site, .. } = *self;
        if let Plan::CleanUp { pods, workloads } = cleanup(snapshot)
            && may_clean_up(site, snapshot, hold)
        {
            let writes = clean_up(api, self.events, self.cache, snapshot, &pods, &workloads);
            limiters.work.run(writes).await?;
        }
        if let Some((token, pods)) = to_stand_by(site, snapshot, hold) {
            let writes = write_all(pods.iter().map(|pod| api.make_standby(pod, token)).collect());
            all_written(limiters.work.run(writes).await)?;
        }
        Ok(Requeue::OnChange)
    }
}
