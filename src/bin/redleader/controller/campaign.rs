//! What every replica does with an election's scene, leader or not: it reports problems, and
//! decides whether and how to stand.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use redleader::{Failover, Observer, SiteHold};
use tokio::time::{Instant, sleep_until};

use super::apply::Requeue;
use super::context::Desk;
use super::events::Reason;
use super::foreign_leader::Rivals;
use super::objects::Text;
use super::site::overlap::Overlap;
use super::site::{self, FailoverMode, Site, unnamed_site};
use super::snapshot::Snapshot;
use super::workload::Workload;

/// Keeps lasting problems reported when nothing changes.
const REVIEW_INTERVAL: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CampaignMode {
    /// No workload and no mark is left.
    Done,
    Abstain,
    /// With no `--site`. It has no unnamed one either when there are only marks to take off.
    ForCluster(Option<String>),
    ForSite {
        /// What it campaigns with.
        failover: Failover,
        /// What it changes that to once it leads.
        wanted: Failover,
        /// With the site's delay, when it stands only by transfer.
        by_transfer: Option<Duration>,
    },
}

impl CampaignMode {
    fn for_site(failover: Failover, by_transfer: Option<Duration>) -> Self {
        Self::ForSite { failover, wanted: failover, by_transfer }
    }
}

pub struct Lookout<'a> {
    desk: &'a Desk,
    observer: Observer,
    rivals: Rivals,
    overlap: Overlap,
    pub mode: CampaignMode,
    /// With a site: the last workload that was in the election, until its hold is seen to.
    pub last_workload: Option<(Arc<Workload>, Failover)>,
    /// Whether the API server has refused to let it stop its site's workload, since it went blind.
    pub cannot_stop: bool,
    reviews_at: Instant,
}

impl<'a> Lookout<'a> {
    pub fn new(desk: &'a Desk) -> Self {
        Self {
            desk,
            observer: desk.state.observer.clone(),
            rivals: Rivals::default(),
            overlap: Overlap::default(),
            mode: CampaignMode::Done,
            last_workload: None,
            cannot_stop: false,
            reviews_at: Instant::now(),
        }
    }

    pub fn review(&mut self, remembered: &BTreeSet<Text>) -> Snapshot {
        let Desk { state, events, board, .. } = self.desk;
        let snapshot = state.scope.cache().snapshot(&state.election, remembered);
        for workload in &snapshot.workloads {
            if let Some(problem) = snapshot.problem(workload) {
                let note = format!("{problem} Until then, redleader leaves it alone.");
                events.lasts(workload, Reason::InvalidConfig, &note);
            }
        }
        let is_ours = |hold: &SiteHold| board.site.as_ref().is_some_and(|site| site.has(hold));
        let theirs = self.observer.site_hold().filter(|hold| hold.is_current && !is_ours(hold));
        let soon = [
            self.rivals.review(self.desk, &snapshot, theirs.as_ref()),
            self.overlap.review(self.desk, &snapshot, theirs.as_ref()),
        ];
        self.reviews_at =
            soon.into_iter().flatten().fold(Instant::now() + REVIEW_INTERVAL, Instant::min);
        let mode = match &board.site {
            Some(site) => self.stance_at(site, &snapshot),
            None => self.stance_alone(&snapshot),
        };
        let is_blind = mode != CampaignMode::Done && (board.is_cut_off() || snapshot.is_stale);
        // Letting the hold lapse would start another site beside work that it cannot stop.
        self.cannot_stop &= is_blind && snapshot.is_scaled_up();
        self.mode = if is_blind && !self.cannot_stop { CampaignMode::Abstain } else { mode };
        snapshot
    }

    pub async fn wait(&mut self, next: Requeue) {
        match next {
            Requeue::Now => return,
            Requeue::At(at) => self.reviews_at = self.reviews_at.min(at),
            Requeue::OnChange => {}
        }
        tokio::select! {
            () = self.desk.state.changed.notified() => {}
            () = self.observer.changed() => {}
            () = sleep_until(self.reviews_at) => {}
        }
    }

    /// The last workload, if it has left the election by being deleted, not by opting out.
    pub fn deleted_workload(&self) -> Option<&(Arc<Workload>, Failover)> {
        let cache = self.desk.state.scope.cache();
        self.last_workload.as_ref().filter(|(workload, _)| cache.workload(&workload.uid).is_none())
    }

    fn stance_alone(&self, snapshot: &Snapshot) -> CampaignMode {
        let sites = || snapshot.workloads.iter().map(|workload| Some(unnamed_site(workload)));
        match &self.mode {
            _ if snapshot.is_empty() => CampaignMode::Done,
            // The term goes on while its workload is there, or there is only cleaning up to do.
            CampaignMode::ForCluster(site)
                if snapshot.workloads.is_empty() || sites().any(|it| it == *site) =>
            {
                CampaignMode::ForCluster(site.clone())
            }
            _ => CampaignMode::ForCluster(sites().next().flatten()),
        }
    }

    fn stance_at(&mut self, site: &Site, snapshot: &Snapshot) -> CampaignMode {
        let hold = self.observer.site_hold().filter(|hold| site.has(hold));
        let Some(workload) = snapshot.workloads.first() else {
            self.last_workload.take_if(|_| hold.is_none());
            return match self.deleted_workload() {
                Some((_, failover)) => CampaignMode::for_site(*failover, None),
                // It has opted out, and goes on running where nothing can stop it.
                None if self.last_workload.is_some()
                    || snapshot.running_former().is_some()
                    || (hold.is_some() && !snapshot.is_empty()) =>
                {
                    CampaignMode::for_site(Failover::Manual, None)
                }
                None if snapshot.is_empty() => CampaignMode::Done,
                None => CampaignMode::Abstain,
            };
        };
        let delay = site::delay(self.desk.lease, snapshot.grace(), self.desk.board.load());
        let failover = match site.mode(snapshot) {
            FailoverMode::Auto => Failover::After(delay),
            FailoverMode::Manual => Failover::Manual,
        };
        self.last_workload = Some((workload.clone(), failover));
        let confirmed = site.confirmed_mode(snapshot, workload, hold.as_ref());
        // A hold that was never seen to be written may come from an old snapshot.
        let is_active = snapshot.is_scaled_up() || hold.is_some_and(|hold| hold.age.is_some());
        match failover {
            Failover::Manual if !is_active && snapshot.managed().is_none() => CampaignMode::Abstain,
            Failover::Manual if !is_active => CampaignMode::for_site(failover, Some(delay)),
            // Only a leader changes the mode. Nor need it wait for servers to settle for a delay.
            _ if snapshot.is_scaled_up() && confirmed == Some(FailoverMode::Manual) => {
                CampaignMode::ForSite {
                    failover: Failover::Manual,
                    wanted: failover,
                    by_transfer: None,
                }
            }
            _ => CampaignMode::for_site(failover, None),
        }
    }
}
