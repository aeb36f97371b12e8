//! What a replica does for its site while it does not lead: it carries out its guard's orders.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use redleader::SiteHold;
use tokio::time::{Instant, timeout_at};

use super::guard::{Cause, Facts, Guard, Order};
use super::{FailoverMode, Site, time_to_notice};
use crate::controller::api::Failure;
use crate::controller::apply::Next;
use crate::controller::desk::Desk;
use crate::controller::events::Reason;
use crate::controller::plan::{Plan, plan};
use crate::controller::scene::Scene;
use crate::controller::unmark::unmark;
use crate::controller::workload::{Inquiry, OptIn, Workload};

pub struct Watchman<'a> {
    desk: &'a Desk,
    site: &'a Site,
    guard: Guard,
}

impl<'a> Watchman<'a> {
    pub fn new(desk: &'a Desk, site: &'a Site) -> Self {
        Self { desk, site, guard: Guard::new(desk.lease, Instant::now()) }
    }

    pub async fn look(&mut self, scene: &Scene) -> Result<Next, Failure> {
        let Desk { api, turns, seat, .. } = self.desk;
        let (now, hold) = (Instant::now(), seat.observer.site_hold());
        let Some((workload, opt_in)) = scene.managed() else {
            return self.tidy(scene, hold.as_ref()).await;
        };
        match self.guard.order(&self.facts(scene, opt_in, hold.as_ref(), now), now) {
            Order::Wait(until) => return Ok(until.map_or(Next::OnChange, Next::At)),
            Order::Ask { nonce, by } => {
                let ask = turns.run(api.inquire(workload, Inquiry::Asked(nonce)));
                timeout_at(by, ask).await.unwrap_or(Ok(None))?;
            }
            Order::Stop(_) => turns.run(self.stop(scene, workload)).await?,
        }
        Ok(Next::Now)
    }

    fn facts<'b>(
        &self,
        scene: &Scene,
        opt_in: &'b OptIn,
        hold: Option<&'b SiteHold>,
        now: Instant,
    ) -> Facts<'b> {
        let ours = hold.filter(|hold| hold.site == self.site.name);
        let theirs = hold.filter(|hold| hold.is_current && hold.site != self.site.name);
        Facts {
            opt_in,
            has_jobs: scene.jobs.iter().any(|job| !job.terminating),
            is_auto: self.site.mode(scene) == FailoverMode::Auto,
            confirmed_at: ours.and_then(|hold| now.checked_sub(hold.age?)),
            elsewhere: theirs.map(|hold| (&*hold.site, hold.token)),
        }
    }

    /// It decides again on what the API server shows, because a dead watch must not hold this up.
    async fn stop(&mut self, cached: &Scene, workload: &Workload) -> Result<(), Failure> {
        let Desk { api, events, seat, lease, .. } = self.desk;
        let workloads = api.list_workloads(workload.kind).await?;
        let scene = Scene { workloads, ..cached.clone() };
        let (workload, opt_in) = scene.managed().ok_or(Failure::Stale)?;
        let (now, hold) = (Instant::now(), seat.observer.site_hold());
        let facts = self.facts(&scene, opt_in, hold.as_ref(), now);
        let cause = self.guard.cause(&facts, now).ok_or(Failure::Stale)?;

        api.switch_off(workload, None).await?;
        let jobs = api.list_unfinished_jobs(workload).await?;
        let jobs: Vec<_> = jobs.iter().filter(|job| !job.terminating).collect();
        let deleted = join_all(jobs.iter().map(|job| api.delete_job(job))).await;
        if opt_in.replicas > 0 || deleted.iter().any(Result::is_ok) {
            let why = match cause {
                Cause::HeldBy(site) => format!("site {site:?} holds the election"),
                Cause::Unconfirmed => {
                    format!("its hold could not be confirmed for {:?}", time_to_notice(*lease))
                }
            };
            let note = format!("Stopped at site {:?}, because {why}.", self.site.name);
            events.happened(workload, Reason::SiteFenced, &note);
        }
        deleted.into_iter().collect::<Result<(), _>>()?;
        if self.guard.note_stop(Instant::now()) && opt_in.replicas > 0 {
            seat.conflicts.fetch_add(1, Relaxed);
            events.lasts(workload, Reason::Conflict, &workload.put_back_note(opt_in, 0));
        }
        Ok(())
    }

    /// A standby site never leads, so any of its replicas takes our marks off.
    async fn tidy(&self, scene: &Scene, hold: Option<&SiteHold>) -> Result<Next, Failure> {
        if let Plan::Unmark { pods, workloads } = plan(scene)
            && !hold.is_some_and(|hold| self.site.has(hold))
        {
            self.desk.turns.run(unmark(self.desk, scene, &pods, &workloads)).await?;
        }
        Ok(Next::OnChange)
    }
}
