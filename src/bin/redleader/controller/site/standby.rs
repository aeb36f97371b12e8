//! What a replica does for its site while it does not lead: it carries out its guard's orders.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use redleader::SiteHold;
use tokio::time::{Instant, timeout_at};

use super::self_fence::{Cause, Facts, Order, SelfFence};
use super::{FailoverMode, Site, runs_under, time_to_notice};
use crate::controller::api::ApiError;
use crate::controller::apply::Requeue;
use crate::controller::cleanup::unmark;
use crate::controller::context::Desk;
use crate::controller::events::Reason;
use crate::controller::plan::{Plan, plan};
use crate::controller::snapshot::Snapshot;
use crate::controller::workload::{HoldCheck, Workload};

pub struct Watchman<'a> {
    desk: &'a Desk,
    site: &'a Site,
    self_fence: SelfFence,
    /// Whether the API server refused its last order, and that was a stop.
    pub was_stop_refused: bool,
}

impl<'a> Watchman<'a> {
    pub fn new(desk: &'a Desk, site: &'a Site) -> Self {
        Self {
            desk,
            site,
            self_fence: SelfFence::new(desk.lease, Instant::now()),
            was_stop_refused: false,
        }
    }

    pub async fn look(&mut self, snapshot: &Snapshot) -> Result<Requeue, ApiError> {
        let Desk { api, limiter, stop_limiter, state, .. } = self.desk;
        let (now, hold) = (Instant::now(), state.observer.site_hold());
        self.was_stop_refused = false;
        let Some(facts) = self.facts(snapshot, hold.as_ref(), now) else {
            return self.tidy(snapshot, hold.as_ref()).await;
        };
        match self.self_fence.order(&facts, now) {
            // A workload that has opted out is cleaned up once nothing is left to guard.
            Order::Wait(None) => return self.tidy(snapshot, hold.as_ref()).await,
            Order::Wait(Some(until)) => return Ok(Requeue::At(until)),
            Order::Ask { nonce, by } => {
                let ask =
                    limiter.run(api.write_hold_check(facts.workload, HoldCheck::Asked(nonce)));
                timeout_at(by, ask).await.unwrap_or(Ok(None))?;
            }
            Order::Stop(_) => {
                let result =
                    stop_limiter.run(self.stop_as_it_is_now(snapshot, facts.workload)).await;
                self.was_stop_refused =
                    matches!(result, Err(ApiError::Refused(_) | ApiError::Unauthorized(_)));
                result?;
            }
        }
        Ok(Requeue::Now)
    }

    /// `None` when there is no workload that this site may stop.
    fn facts<'b>(
        &self,
        snapshot: &'b Snapshot,
        hold: Option<&'b SiteHold>,
        now: Instant,
    ) -> Option<Facts<'b>> {
        let (workload, mode) = self.site.guarded(snapshot, hold)?;
        let ours = hold.filter(|hold| hold.site == self.site.name);
        let theirs = hold.filter(|it| it.is_current && ours.is_none() && !runs_under(workload, it));
        Some(Facts {
            workload,
            has_jobs: snapshot.jobs.iter().any(|job| !job.terminating),
            is_auto: mode == FailoverMode::Auto,
            has_seen_hold: ours.is_some(),
            confirmed_at: ours.and_then(|hold| now.checked_sub(hold.age?)),
            elsewhere: theirs.map(|hold| (&*hold.site, hold.token)),
        })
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
        let fresh = self.desk.api.read_again(workload).await?;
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
        let Desk { api, events, state, lease, .. } = self.desk;
        let (now, hold) = (Instant::now(), state.observer.site_hold());
        let facts = self.facts(snapshot, hold.as_ref(), now).ok_or(ApiError::Stale)?;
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
                    format!("its hold could not be confirmed for {:?}", time_to_notice(*lease))
                }
            };
            let note = format!("Stopped at site {:?}, because {why}.", self.site.name);
            events.happened(workload, Reason::SiteFenced, &note);
        }
        deleted.into_iter().collect::<Result<(), _>>()?;
        if self.self_fence.note_stop(Instant::now())
            && let Some(opt_in) = workload.opt_in.as_ref().filter(|_| workload.replicas > 0)
        {
            state.conflicts.fetch_add(1, Relaxed);
            events.lasts(workload, Reason::Conflict, &workload.revert_note(opt_in, 0));
        }
        Ok(())
    }

    /// A standby site never leads, so any of its replicas takes our marks off. A workload that
    /// still runs keeps them until a leader here has made its hold `manual`.
    async fn tidy(
        &self,
        snapshot: &Snapshot,
        hold: Option<&SiteHold>,
    ) -> Result<Requeue, ApiError> {
        if let Plan::Unmark { pods, workloads } = plan(snapshot)
            && !hold.is_some_and(|hold| self.site.has(hold))
            && snapshot.running_former().is_none()
            && !snapshot.is_stale
        {
            self.desk.limiter.run(unmark(self.desk, snapshot, &pods, &workloads)).await?;
        }
        Ok(Requeue::OnChange)
    }
}
