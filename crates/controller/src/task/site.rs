//! A controller with a `--site`. Its workloads run only while the site holds their elections.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::internal::history::{REQUESTED, Subject, explain_end};
use redleader_election::internal::sites::{Takeover, yielding};
use redleader_election::{Election, Failover};
use tokio::time::Instant;

use super::followers::FollowersWait;
use super::leader::Leader;
use super::participant::{Participant, Review, Stepped, VALID_SITE};
use super::servers::Servers;
use super::site_failback::SiteFailback;
use crate::k8s::error::ApiError;
use crate::k8s::limiter::{Limiter, Permit};
use crate::objects::group::Group;
use crate::objects::hold::{FailoverMode, HeldAs, Hold};
use crate::objects::site::Site;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;
use crate::plan::campaign::CampaignMode;
use crate::plan::leader::{Exit, open_hold_check, with_outdated_hold};
use crate::plan::site::campaign::{Campaign, CampaignFacts, SiteCandidacy};
use crate::plan::site::conflict;
use crate::plan::site::failback::Overruled;
use crate::plan::site::leader::{LeaderStep, PendingTransfer, step};
use crate::plan::site::readiness::{lack, readiness};
use crate::reconcile::drain::{DrainProgress, Drainer};
use crate::reconcile::retry::Requeue;
use crate::reconcile::self_fence::SelfFencer;
use crate::status::election::ElectionHandle;
use crate::status::site_reports::Reports;

const FAILED_BACK: &str = "it failed back to the preferred site";

pub struct AtSite<'a> {
    pub site: &'a Site,
    pub lease: Duration,
    pub election: &'a Election,
    pub handle: &'a ElectionHandle,
    pub limiter: &'a Limiter,
    pub auto_pods: &'a AtomicUsize,
    pub reports: &'a Reports,
    pub servers: &'a Servers,
    pub failback: SiteFailback<'a>,
    pub campaign: Campaign,
    pub self_fencer: SelfFencer<'a>,
    pub drainer: Drainer<'a>,
}

pub struct SiteTerm {
    /// What the term's record says.
    failover: Failover,
    drain: Option<DrainProgress>,
    followers: FollowersWait,
    overruled: Overruled,
}

impl<'a> Participant for AtSite<'a> {
    type Candidacy = SiteCandidacy;
    type Term = SiteTerm;

    fn review(
        &mut self,
        snapshot: &Snapshot,
        _: &CampaignMode<SiteCandidacy>,
        is_cut_off: bool,
    ) -> Review<SiteCandidacy> {
        let (site, handle, hold) = (self.site, self.handle, Hold::seen_by(&self.handle.observer));
        let reports = self.reports.of_sites();
        let lack = reports.as_ref().and_then(|it| lack(site, snapshot, hold.as_ref(), it));
        let readiness = readiness(site, snapshot, hold.as_ref(), lack.as_deref(), is_cut_off);
        if let Some(hold) = hold.as_ref().filter(|hold| hold.is_current) {
            self.failback.timer.note_holder(site, snapshot, &hold.site, Instant::now());
            self.failback.request.take_if(|_| !site.has(hold));
        }
        let mode = self.campaign.mode(&CampaignFacts {
            site,
            lease: self.lease,
            snapshot,
            hold: hold.as_ref(),
            is_hold_recent: hold
                .as_ref()
                .is_some_and(|it| self.servers.predate(it.token, self.lease)),
            is_complete: reports.is_some() && lack.is_none(),
            auto_pods: self.auto_pods.load(Relaxed),
            is_cut_off,
            is_deleted: &|workload| is_deleted(handle, workload),
        });
        let awaits_transfer = matches!(&mode, CampaignMode::Stand(it) if it.by_transfer.is_some());
        let readiness = readiness.map(|it| (it, Group::of(snapshot)));
        Review { mode, awaits_transfer, lack, readiness }
    }

    fn awaits_followers(term: &SiteTerm) -> bool {
        !term.followers.is_over()
    }

    fn drain(term: &SiteTerm) -> Option<&DrainProgress> {
        term.drain.as_ref()
    }

    fn stop_cause(&self) -> Option<&'static str> {
        Some(if self.failback.request.is_some() { FAILED_BACK } else { REQUESTED })
    }

    fn configure(&self, election: Election, candidacy: &SiteCandidacy) -> Election {
        let election = election.at_site(&self.site.name).expect(VALID_SITE);
        let election = yielding(election.with_failover(candidacy.failover), candidacy.yields_for);
        match candidacy.by_transfer {
            Some(delay) => election.only_by_transfer(delay),
            None => election,
        }
    }

    async fn stand_by(&mut self, snapshot: &Snapshot) -> Result<Requeue, ApiError> {
        // Another replica leads, and decides for itself.
        self.failback.request.take_if(|_| self.handle.observer.leader().is_some());
        let result = self.self_fencer.reconcile(snapshot).await;
        self.campaign.cannot_stop = self.self_fencer.was_stop_refused;
        result
    }

    fn begin_term(&mut self, candidacy: SiteCandidacy) -> SiteTerm {
        self.failback.begin_term();
        let (followers, overruled) = Default::default();
        SiteTerm { failover: candidacy.failover, drain: None, followers, overruled }
    }

    async fn lead(
        &mut self,
        term: &mut SiteTerm,
        leader: &mut Leader<'_>,
        mode: &CampaignMode<SiteCandidacy>,
        snapshot: &Snapshot,
        mut permit: Option<Permit>,
    ) -> Stepped {
        loop {
            let transfer =
                leader.transfer().map(|it| PendingTransfer { accepted_by: it.accepted_by });
            let held_as = self.held_as(term.failover);
            return match step(self.site, term.failover, mode, snapshot, transfer.as_ref()) {
                LeaderStep::ChangeFailover(failover) => {
                    permit = None;
                    self.change_failover(term, leader, snapshot, failover).await?;
                    continue;
                }
                LeaderStep::Maintain => {
                    self.maintain(term, leader, snapshot, permit).await.map(Continue)
                }
                LeaderStep::CleanUp => {
                    leader.maintain(snapshot, held_as, permit).await.map(Continue)
                }
                LeaderStep::Drain => {
                    drop(permit);
                    self.stop_for_move(term, leader, snapshot).await
                }
                LeaderStep::Retire => {
                    drop(permit);
                    self.retire(term).await
                }
                LeaderStep::Leave => Ok(Break(Exit::Leave)),
            };
        }
    }

    fn conflict_with_hold(&self, snapshot: &Snapshot, hold: &Hold) -> Option<String> {
        conflict::with_hold(self.site, snapshot, hold)
    }

    fn conflict_with_leader(
        &self,
        snapshot: &Snapshot,
        leader: &str,
        site: &str,
    ) -> Option<String> {
        conflict::with_leader(self.site, snapshot, leader, site)
    }
}

impl<'a> AtSite<'a> {
    async fn maintain(
        &mut self,
        term: &mut SiteTerm,
        leader: &mut Leader<'_>,
        snapshot: &Snapshot,
        permit: Option<Permit>,
    ) -> Result<Requeue, ApiError> {
        term.drain = None;
        let takeover = Takeover::of(leader.leadership, &self.site.name);
        term.overruled.review(self.site, snapshot, &takeover);
        let reviews_at = self.failback.review(snapshot, &term.overruled);
        // First, because only this replica knows of it.
        let overruled = &term.overruled.site;
        if let Some(workload) = snapshot.managed().iter().find(|it| it.no_failback_to != *overruled)
            && open_hold_check(snapshot).is_none()
        {
            drop(permit);
            self.limiter
                .run(leader.reconciler.record_overruled(workload, overruled.as_deref()))
                .await?;
            return Ok(Requeue::OnChange);
        }
        if snapshot.managed().iter().any(|workload| !snapshot.runs(workload)) {
            term.followers.begin(self.election, &self.site.name, &self.handle.wake);
        }
        let requeue = leader.maintain(snapshot, self.held_as(term.failover), permit).await?;
        Ok(requeue.or_at(reviews_at))
    }

    async fn change_failover(
        &self,
        term: &mut SiteTerm,
        leader: &mut Leader<'_>,
        snapshot: &Snapshot,
        failover: Failover,
    ) -> Result<(), ApiError> {
        let held_as = self.held_as(failover);
        // Each workload must say `auto` before Redis does.
        let outdated = with_outdated_hold(snapshot, held_as);
        for workload in outdated.into_iter().filter(|_| term.failover == Failover::Manual) {
            self.limiter.run(leader.reconciler.record_hold(workload, held_as)).await?;
        }
        leader.leadership.set_failover(failover).await?;
        term.failover = failover;
        Ok(())
    }

    async fn stop_for_move(
        &self,
        term: &mut SiteTerm,
        leader: &Leader<'_>,
        snapshot: &Snapshot,
    ) -> Stepped {
        if let Some((workload, nonce)) = open_hold_check(snapshot) {
            leader.reconciler.confirm_hold(workload, nonce).await?;
        }
        let progress = term.drain.get_or_insert_default();
        let requeue = self
            .drainer
            .drain(progress, snapshot, self.last_workloads(), leader.leadership)
            .await?;
        // The release alone would say that someone had requested it.
        if requeue.is_none() && self.failback.request.is_some() {
            explain_end(leader.leadership, &[Subject::Leader, Subject::Site], FAILED_BACK);
        }
        Ok(requeue.map_or(Break(Exit::Release), Continue))
    }

    /// The workloads have left the election. Only deleted ones free it for other sites.
    async fn retire(&mut self, term: &mut SiteTerm) -> Stepped {
        let mut exit = Exit::Leave;
        let last = self.last_workloads();
        if !last.is_empty() && last.iter().all(|workload| is_deleted(self.handle, workload)) {
            let progress = term.drain.get_or_insert_default();
            if let Some(requeue) = self.drainer.verify_ended(progress, last).await? {
                return Ok(Continue(requeue));
            }
            exit = Exit::Release;
        }
        self.campaign.last_workloads = None;
        Ok(Break(exit))
    }

    fn last_workloads(&self) -> &[Arc<Workload>] {
        self.campaign.last_workloads.as_ref().map_or(&[], |(workloads, _)| workloads)
    }

    fn held_as(&self, failover: Failover) -> HeldAs<'a> {
        Some((&self.site.name, FailoverMode::of(failover)))
    }
}

/// Whether a workload that has left was deleted, and did not opt out.
fn is_deleted(handle: &ElectionHandle, workload: &Workload) -> bool {
    handle.cache.read().workload(&workload.uid).is_none()
}
