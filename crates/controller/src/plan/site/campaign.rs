//! Whether and how a site's replica campaigns.

use std::sync::Arc;
use std::time::Duration;

use redleader_election::Failover;

use super::delay::delay;
use super::failover;
use crate::objects::hold::{FailoverMode, Hold};
use crate::objects::site::Site;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;
use crate::plan::campaign::CampaignMode;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SiteCandidacy {
    /// What it campaigns with.
    pub failover: Failover,
    /// What it changes that to once it leads.
    pub wanted: Failover,
    /// With the site's delay, when it stands only by transfer.
    pub by_transfer: Option<Duration>,
    /// How long it leaves an election that nobody holds to the preferred site.
    pub yields_for: Duration,
}

/// What a replica knows at one moment.
pub struct CampaignFacts<'a> {
    pub site: &'a Site,
    pub lease: Duration,
    pub snapshot: &'a Snapshot,
    pub hold: Option<&'a Hold>,
    /// Whether that hold is known not to come from an old Redis backup, although it stands still.
    pub is_hold_recent: bool,
    /// Whether this site is known to have every workload of the group.
    pub is_complete: bool,
    /// How many pods the site's workloads in `auto` have.
    pub auto_pods: usize,
    /// Whether this replica cannot reach the API server.
    pub is_cut_off: bool,
    /// Whether a workload that has left was deleted, and did not opt out.
    pub is_deleted: &'a dyn Fn(&Workload) -> bool,
}

/// What a replica remembers from one decision to the next.
#[derive(Default)]
pub struct Campaign {
    /// The last workloads that were in the election, until their hold is released or made `manual`.
    /// Those of a group that were deleted stay on it, because their pods may still run.
    pub last_workloads: Option<(Vec<Arc<Workload>>, Failover)>,
    /// Whether the API server has refused to let it stop the workload, since it lost its watches.
    pub cannot_stop: bool,
}

impl Campaign {
    pub fn mode(&mut self, facts: &CampaignFacts<'_>) -> CampaignMode<SiteCandidacy> {
        let hold = facts.hold.filter(|hold| facts.site.has(hold));
        let mode = match facts.snapshot.workloads.is_empty() {
            false => self.with_workloads(facts, hold),
            true => self.without_workload(facts, hold),
        };
        let should_give_way = mode.should_give_way(facts.snapshot, facts.is_cut_off);
        // Letting the hold lapse would start another site beside work that it cannot stop.
        self.cannot_stop &= should_give_way && facts.snapshot.is_running();
        if should_give_way && !self.cannot_stop { CampaignMode::Abstain } else { mode }
    }

    fn with_workloads(
        &mut self,
        facts: &CampaignFacts<'_>,
        hold: Option<&Hold>,
    ) -> CampaignMode<SiteCandidacy> {
        let CampaignFacts { site, snapshot, .. } = *facts;
        let delay = delay(facts.lease, snapshot.grace(), facts.auto_pods);
        let wanted = match failover::wanted(site, snapshot) {
            FailoverMode::Auto => Failover::After(delay),
            FailoverMode::Manual => Failover::Manual,
        };
        self.remember(facts, wanted);
        let confirmed = failover::confirmed_for_all(site, snapshot, hold);
        // A hold that was never seen to be written may come from an old Redis backup.
        let is_active = snapshot.is_running()
            || hold.is_some_and(|hold| hold.age.is_some() || facts.is_hold_recent);
        if !facts.is_complete && !snapshot.is_running() && hold.is_none() {
            return CampaignMode::Abstain;
        }
        let usual = candidacy(wanted);
        CampaignMode::Stand(match wanted {
            Failover::Manual if !is_active && !snapshot.is_managed() => {
                return CampaignMode::Abstain;
            }
            Failover::Manual if !is_active => SiteCandidacy { by_transfer: Some(delay), ..usual },
            // Only a leader changes the mode. Nor need it wait for servers to settle for a delay.
            _ if snapshot.is_running() && confirmed == Some(FailoverMode::Manual) => {
                SiteCandidacy { failover: Failover::Manual, ..usual }
            }
            // As if the preferred site had held it, and had just gone silent.
            _ if !snapshot.is_running()
                && snapshot.preferred_site().is_some_and(|(name, _)| *name != *site.name) =>
            {
                SiteCandidacy { yields_for: facts.lease + delay, ..usual }
            }
            _ => usual,
        })
    }

    fn remember(&mut self, facts: &CampaignFacts<'_>, failover: Failover) {
        let present = &facts.snapshot.workloads;
        let is_replaced = |old: &Workload| present.iter().any(|it| it.name == old.name);
        let (mut workloads, _) = self.last_workloads.take().unwrap_or((Vec::new(), failover));
        workloads.retain(|old| !is_replaced(old) && (facts.is_deleted)(old));
        workloads.extend_from_slice(present);
        self.last_workloads = Some((workloads, failover));
    }

    fn without_workload(
        &mut self,
        facts: &CampaignFacts<'_>,
        hold: Option<&Hold>,
    ) -> CampaignMode<SiteCandidacy> {
        let snapshot = facts.snapshot;
        self.last_workloads.take_if(|_| hold.is_none());
        match &self.last_workloads {
            Some((last, failover)) if last.iter().all(|it| (facts.is_deleted)(it)) => {
                stand(*failover)
            }
            // It has opted out, and goes on running where nothing can stop it.
            Some(_) => stand(Failover::Manual),
            None if snapshot.is_empty() => CampaignMode::Done,
            None if snapshot.running_former().is_some() || hold.is_some() => {
                stand(Failover::Manual)
            }
            None => CampaignMode::Abstain,
        }
    }
}

fn stand(failover: Failover) -> CampaignMode<SiteCandidacy> {
    CampaignMode::Stand(candidacy(failover))
}

pub fn candidacy(failover: Failover) -> SiteCandidacy {
    SiteCandidacy { failover, wanted: failover, by_transfer: None, yields_for: Duration::ZERO }
}
