//! A controller with a `--site`. Its workloads run only while the site holds their elections.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::{Election, Failover, Observer};

use super::leader::Leader;
use super::variant::{Stepped, VALID_SITE, Variant};
use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::limiter::Limiter;
use crate::k8s::limiter::Permit;
use crate::model::hold::{FailoverMode, HeldAs, Hold};
use crate::model::site::Site;
use crate::model::snapshot::Snapshot;
use crate::model::workload::Workload;
use crate::plan::campaign::CampaignMode;
use crate::plan::leader::{Exit, open_hold_check, with_outdated_hold};
use crate::plan::site::campaign::{Campaign, Candidacy, Facts};
use crate::plan::site::conflict;
use crate::plan::site::leader::{Step, Transfer, step};
use crate::reconcile::drain::{Drainer, Progress};
use crate::reconcile::retry::Requeue;
use crate::reconcile::self_fence::SelfFencer;

pub struct AtSite<'a> {
    pub site: &'a Site,
    pub lease: Duration,
    pub cache: &'a SharedCache,
    pub observer: &'a Observer,
    pub limiter: &'a Limiter,
    pub auto_workloads: &'a AtomicUsize,
    pub is_draining: &'a AtomicBool,
    pub campaign: Campaign,
    pub self_fencer: SelfFencer<'a>,
    pub drainer: Drainer<'a>,
}

pub struct Term<'a> {
    /// What the term's record says.
    failover: Failover,
    drain: Option<Progress<'a>>,
}

impl<'a> Variant for AtSite<'a> {
    type Candidacy = Candidacy;
    type Term = Term<'a>;

    fn campaign_mode(
        &mut self,
        snapshot: &Snapshot,
        _: &CampaignMode<Candidacy>,
        is_cut_off: bool,
    ) -> CampaignMode<Candidacy> {
        self.campaign.mode(&Facts {
            site: self.site,
            lease: self.lease,
            snapshot,
            hold: Hold::seen_by(self.observer).as_ref(),
            auto_workloads: self.auto_workloads.load(Relaxed),
            is_cut_off,
            last_is_deleted: self.deleted_workload().is_some(),
        })
    }

    fn configure(&self, election: Election, candidacy: &Candidacy) -> Election {
        let election = election.at_site(&self.site.name).expect(VALID_SITE);
        let election = election.with_failover(candidacy.failover);
        match candidacy.by_transfer {
            Some(delay) => election.only_by_transfer(delay),
            None => election,
        }
    }

    async fn stand_by(&mut self, snapshot: &Snapshot) -> Result<Requeue, ApiError> {
        let result = self.self_fencer.reconcile(snapshot).await;
        self.campaign.cannot_stop = self.self_fencer.was_stop_refused;
        result
    }

    fn begin_term(&self, candidacy: Candidacy) -> Term<'a> {
        Term { failover: candidacy.failover, drain: None }
    }

    async fn lead(
        &mut self,
        term: &mut Term<'a>,
        leader: &mut Leader<'_>,
        mode: &CampaignMode<Candidacy>,
        snapshot: &Snapshot,
        mut permit: Option<Permit>,
    ) -> Stepped {
        loop {
            let transfer = leader.transfer().map(|it| Transfer { accepted_by: it.accepted_by });
            let held_as = self.held_as(term.failover);
            return match step(self.site, term.failover, mode, snapshot, transfer.as_ref()) {
                Step::ChangeFailover(failover) => {
                    permit = None;
                    self.change_failover(term, leader, snapshot, failover).await?;
                    continue;
                }
                Step::Maintain => {
                    term.drain = None;
                    leader.maintain(snapshot, held_as, permit).await.map(Continue)
                }
                Step::CleanUp => leader.maintain(snapshot, held_as, permit).await.map(Continue),
                Step::Drain => {
                    drop(permit);
                    self.drain(term, leader, snapshot).await
                }
                Step::Retire => {
                    drop(permit);
                    self.retire(term).await
                }
                Step::Leave => Ok(Break(Exit::Leave)),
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
    async fn change_failover(
        &self,
        term: &mut Term<'a>,
        leader: &mut Leader<'_>,
        snapshot: &Snapshot,
        failover: Failover,
    ) -> Result<(), ApiError> {
        let held_as = self.held_as(failover);
        // The workload must say `auto` before Redis does.
        if term.failover == Failover::Manual
            && let Some(workload) = with_outdated_hold(snapshot, held_as)
        {
            self.limiter.run(leader.reconciler.record_hold(workload, held_as)).await?;
        }
        leader.leadership.set_failover(failover).await?;
        term.failover = failover;
        Ok(())
    }

    async fn drain(
        &self,
        term: &mut Term<'a>,
        leader: &Leader<'_>,
        snapshot: &Snapshot,
    ) -> Stepped {
        if let Some((workload, nonce)) = open_hold_check(snapshot) {
            leader.reconciler.confirm_hold(workload, nonce).await?;
        }
        let progress = term.drain.get_or_insert_with(|| Progress::begin(self.is_draining));
        let requeue = self.drainer.drain(progress, snapshot, leader.leadership).await?;
        Ok(requeue.map_or(Break(Exit::Release), Continue))
    }

    /// The workload has left the election. Only a deleted one frees it for other sites.
    async fn retire(&mut self, term: &mut Term<'a>) -> Stepped {
        let mut exit = Exit::Leave;
        if let Some(workload) = self.deleted_workload() {
            let progress = term.drain.get_or_insert_with(|| Progress::begin(self.is_draining));
            if let Some(requeue) = self.drainer.verify_ended(progress, workload).await? {
                return Ok(Continue(requeue));
            }
            exit = Exit::Release;
        }
        self.campaign.last_workload = None;
        Ok(Break(exit))
    }

    /// The last workload, if it has left the election by being deleted, not by opting out.
    fn deleted_workload(&self) -> Option<&Arc<Workload>> {
        let (workload, _) = self.campaign.last_workload.as_ref()?;
        self.cache.read().workload(&workload.uid).is_none().then_some(workload)
    }

    fn held_as(&self, failover: Failover) -> HeldAs<'a> {
        Some((&self.site.name, FailoverMode::of(failover)))
    }
}
