//! One term as leader: it keeps the workload as planned, until there is a reason to step down.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use redleader::{Failover, Leadership};

use super::api::ApiError;
use super::apply::{Reconciler, Requeue};
use super::campaign::{CampaignMode, Lookout};
use super::context::{Desk, Retry};
use super::limiter::Permit;
use super::plan::{Plan, plan};
use super::site::FailoverMode;
use super::site::drain::Drain;
use super::site::last_hold::{self, HeldAs};
use super::snapshot::Snapshot;
use super::workload::HoldCheck;

const LONGEST_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// Anyone may lead next.
    Release,
    /// The election stays reserved for this site, if there is one.
    Leave,
}

type Step = Result<ControlFlow<Exit, Requeue>, ApiError>;

pub struct Tenure<'a> {
    desk: &'a Desk,
    leadership: &'a Leadership,
    /// What the term's record says.
    mode: CampaignMode,
    reconciler: Reconciler<'a>,
    permit: Option<Permit>,
    drain: Option<Drain<'a>>,
    is_asked: bool,
}

impl<'a> Tenure<'a> {
    pub fn new(desk: &'a Desk, leadership: &'a Leadership, mode: CampaignMode) -> Self {
        let reconciler = Reconciler::new(desk, leadership);
        Self { desk, leadership, mode, reconciler, permit: None, drain: None, is_asked: false }
    }

    pub async fn serve(mut self, lookout: &mut Lookout<'_>) -> Exit {
        let mut retry = Retry::new(LONGEST_RETRY);
        loop {
            let snapshot = lookout.review(&self.reconciler.remembered);
            let permit = self.permit.take();
            match self.step(&snapshot, lookout, permit).await {
                Ok(Break(exit)) => return exit,
                Ok(Continue(next)) => {
                    if self.permit.is_none() && self.reconciler.has_caught_up() {
                        retry.end();
                    }
                    lookout.wait(next).await;
                }
                Err(failure) => retry.after(self.desk, &snapshot, failure).await,
            }
        }
    }

    async fn step(
        &mut self,
        snapshot: &Snapshot,
        lookout: &mut Lookout<'_>,
        mut permit: Option<Permit>,
    ) -> Step {
        match (&self.mode, &lookout.mode) {
            (CampaignMode::ForSite { failover, .. }, CampaignMode::ForSite { wanted, .. })
                if failover == wanted => {}
            (CampaignMode::ForSite { .. }, CampaignMode::ForSite { wanted, .. }) => {
                permit = None;
                self.change_failover(snapshot, *wanted).await?;
            }
            (old, new) if old != new => return Ok(Break(Exit::Leave)),
            _ => {}
        }
        let request = self.leadership.asked();
        if let Some(request) = request.as_ref().filter(|_| !self.is_asked) {
            self.desk.state.transitions.note_asked(request);
        }
        self.is_asked = request.is_some();
        let Some(site) = &self.desk.board.site else {
            return if self.is_asked {
                Ok(Break(Exit::Release))
            } else {
                self.keep(snapshot, permit).await
            };
        };
        if snapshot.workloads.is_empty() && !snapshot.is_empty() {
            return self.keep(snapshot, permit).await;
        }
        match request {
            _ if snapshot.workloads.is_empty() => {
                drop(permit);
                self.part(lookout).await
            }
            Some(request) if request.accepted_by.as_ref() == Some(&site.name) => {
                Ok(Break(Exit::Leave))
            }
            Some(_) => {
                drop(permit);
                self.answer(snapshot).await?;
                let drain = self.drain.get_or_insert_with(|| Drain::begin(self.desk));
                Ok(drain
                    .drain(snapshot, self.leadership)
                    .await?
                    .map_or(Break(Exit::Release), Continue))
            }
            None => {
                self.drain = None;
                self.keep(snapshot, permit).await
            }
        }
    }

    async fn change_failover(
        &mut self,
        snapshot: &Snapshot,
        failover: Failover,
    ) -> Result<(), ApiError> {
        let mode = CampaignMode::ForSite { failover, wanted: failover, by_transfer: None };
        let held_as = held_as(self.desk, &mode);
        // The workload must say `auto` before Redis does.
        if matches!(self.mode, CampaignMode::ForSite { failover: Failover::Manual, .. })
            && let Some(workload) = last_hold::outdated(snapshot, held_as)
        {
            self.desk.limiter.run(self.reconciler.note_hold(workload, held_as)).await?;
        }
        self.leadership.set_failover(failover).await?;
        self.mode = mode;
        Ok(())
    }

    async fn keep(&mut self, snapshot: &Snapshot, permit: Option<Permit>) -> Step {
        if self.answer(snapshot).await? {
            return Ok(Continue(Requeue::OnChange));
        }
        let held_as = held_as(self.desk, &self.mode);
        let is_at_rest = matches!(plan(snapshot), Plan::Idle);
        let outdated = last_hold::outdated(snapshot, held_as).filter(|_| is_at_rest);
        Ok(Continue(match (permit, outdated) {
            (None, None) if is_at_rest => self.reconciler.apply(snapshot, held_as).await?,
            (None, _) => {
                // The scene is read again afterwards: the workload may be paused by then.
                self.permit = Some(self.desk.limiter.take().await);
                Requeue::Now
            }
            (Some(permit), Some(workload)) => {
                permit.run(self.reconciler.note_hold(workload, held_as)).await?;
                Requeue::OnChange
            }
            (Some(permit), None) => permit.run(self.reconciler.apply(snapshot, held_as)).await?,
        }))
    }

    /// Confirms the hold to a replica that cannot see Redis. True when one had asked.
    async fn answer(&self, snapshot: &Snapshot) -> Result<bool, ApiError> {
        let Some((workload, _)) = snapshot.managed() else { return Ok(false) };
        let Some(HoldCheck::Asked(nonce)) = workload.hold_check else { return Ok(false) };
        // A round that began after the question.
        self.leadership.next_token().await?;
        self.desk.api.write_hold_check(workload, HoldCheck::Confirmed(nonce)).await?;
        Ok(true)
    }

    /// The workload has left the election. Only a deleted one frees it for other sites.
    async fn part(&mut self, lookout: &mut Lookout<'_>) -> Step {
        let mut exit = Exit::Leave;
        if let Some((workload, _)) = lookout.deleted_workload() {
            let drain = self.drain.get_or_insert_with(|| Drain::begin(self.desk));
            if let Some(next) = drain.outlast(workload).await? {
                return Ok(Continue(next));
            }
            exit = Exit::Release;
        }
        lookout.last_workload = None;
        Ok(Break(exit))
    }
}

fn held_as<'a>(desk: &'a Desk, mode: &CampaignMode) -> HeldAs<'a> {
    let CampaignMode::ForSite { failover, .. } = mode else { return None };
    Some((&desk.board.site.as_ref()?.name, FailoverMode::of(*failover)))
}
