//! Whether and how a site's replica campaigns.

use std::sync::Arc;
use std::time::Duration;

use redleader_election::Failover;

use super::delay::delay;
use super::failover;
use crate::model::hold::{FailoverMode, Hold};
use crate::model::site::Site;
use crate::model::snapshot::Snapshot;
use crate::model::workload::Workload;
use crate::plan::campaign::CampaignMode;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidacy {
    /// What it campaigns with.
    pub failover: Failover,
    /// What it changes that to once it leads.
    pub wanted: Failover,
    /// With the site's delay, when it stands only by transfer.
    pub by_transfer: Option<Duration>,
}

/// What a replica knows at one moment.
pub struct Facts<'a> {
    pub site: &'a Site,
    pub lease: Duration,
    pub snapshot: &'a Snapshot,
    pub hold: Option<&'a Hold>,
    /// How many of the site's workloads are in `auto`.
    pub auto_workloads: usize,
    /// From the API server.
    pub is_cut_off: bool,
    /// Whether `Campaign::last_workload` has been deleted, as against opted out.
    pub last_is_deleted: bool,
}

/// What a replica remembers from one decision to the next.
#[derive(Default)]
pub struct Campaign {
    /// The last workload that was in the election, until its hold is released or made `manual`.
    pub last_workload: Option<(Arc<Workload>, Failover)>,
    /// Whether the API server has refused to let it stop the workload, since it lost its watches.
    pub cannot_stop: bool,
}

impl Campaign {
    pub fn mode(&mut self, facts: &Facts<'_>) -> CampaignMode<Candidacy> {
        let hold = facts.hold.filter(|hold| facts.site.has(hold));
        let mode = match facts.snapshot.workloads.first() {
            Some(workload) => self.with_workload(facts, workload, hold),
            None => self.without_workload(facts, hold),
        };
        let should_give_way = mode.should_give_way(facts.snapshot, facts.is_cut_off);
        // Letting the hold lapse would start another site beside work that it cannot stop.
        self.cannot_stop &= should_give_way && facts.snapshot.is_scaled_up();
        if should_give_way && !self.cannot_stop { CampaignMode::Abstain } else { mode }
    }

    fn with_workload(
        &mut self,
        facts: &Facts<'_>,
        workload: &Arc<Workload>,
        hold: Option<&Hold>,
    ) -> CampaignMode<Candidacy> {
        let Facts { site, snapshot, .. } = *facts;
        let delay = delay(facts.lease, snapshot.grace(), facts.auto_workloads);
        let wanted = match failover::wanted(site, snapshot) {
            FailoverMode::Auto => Failover::After(delay),
            FailoverMode::Manual => Failover::Manual,
        };
        self.last_workload = Some((workload.clone(), wanted));
        let confirmed = failover::confirmed(site, snapshot, workload, hold);
        // A hold that was never seen to be written may come from an old Redis backup.
        let is_active = snapshot.is_scaled_up() || hold.is_some_and(|hold| hold.age.is_some());
        match wanted {
            Failover::Manual if !is_active && snapshot.managed().is_none() => CampaignMode::Abstain,
            Failover::Manual if !is_active => CampaignMode::Stand(Candidacy {
                failover: wanted,
                wanted,
                by_transfer: Some(delay),
            }),
            // Only a leader changes the mode. Nor need it wait for servers to settle for a delay.
            _ if snapshot.is_scaled_up() && confirmed == Some(FailoverMode::Manual) => {
                CampaignMode::Stand(Candidacy {
                    failover: Failover::Manual,
                    wanted,
                    by_transfer: None,
                })
            }
            _ => stand(wanted),
        }
    }

    fn without_workload(
        &mut self,
        facts: &Facts<'_>,
        hold: Option<&Hold>,
    ) -> CampaignMode<Candidacy> {
        let snapshot = facts.snapshot;
        self.last_workload.take_if(|_| hold.is_none());
        match &self.last_workload {
            Some((_, failover)) if facts.last_is_deleted => stand(*failover),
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

fn stand(failover: Failover) -> CampaignMode<Candidacy> {
    CampaignMode::Stand(Candidacy { failover, wanted: failover, by_transfer: None })
}
