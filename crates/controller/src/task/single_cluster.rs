//! A controller with no `--site`. Its workloads run whoever leads, so a standby has nothing to do.

use std::ops::ControlFlow::{Break, Continue};

use redleader_election::Election;

use super::leader::Leader;
use super::participant::{Participant, Review, Stepped, VALID_SITE};
use crate::k8s::error::ApiError;
use crate::k8s::limiter::Permit;
use crate::objects::hold::Hold;
use crate::objects::snapshot::Snapshot;
use crate::plan::campaign::CampaignMode;
use crate::plan::single_cluster::{self as plan, Candidacy};
use crate::reconcile::retry::Requeue;

pub struct SingleCluster<'a> {
    pub identity: &'a str,
}

impl Participant for SingleCluster<'_> {
    type Candidacy = Candidacy;
    type Term = Candidacy;

    fn review(
        &mut self,
        snapshot: &Snapshot,
        previous: &CampaignMode<Candidacy>,
        is_cut_off: bool,
    ) -> Review<Candidacy> {
        let mode = plan::campaign_mode(snapshot, previous, is_cut_off);
        Review { mode, awaits_transfer: false, lack: None, readiness: None }
    }

    fn configure(&self, election: Election, candidacy: &Candidacy) -> Election {
        match candidacy {
            Some(site) => election.at_site(site).expect(VALID_SITE),
            None => election,
        }
    }

    async fn stand_by(&mut self, _: &Snapshot) -> Result<Requeue, ApiError> {
        Ok(Requeue::OnChange)
    }

    fn begin_term(&mut self, candidacy: Candidacy) -> Candidacy {
        candidacy
    }

    async fn lead(
        &mut self,
        term: &mut Candidacy,
        leader: &mut Leader<'_>,
        mode: &CampaignMode<Candidacy>,
        snapshot: &Snapshot,
        permit: Option<Permit>,
    ) -> Stepped {
        match plan::exit(term, mode, leader.transfer().is_some()) {
            Some(exit) => Ok(Break(exit)),
            None => leader.maintain(snapshot, None, permit).await.map(Continue),
        }
    }

    fn conflict_with_hold(&self, snapshot: &Snapshot, hold: &Hold) -> Option<String> {
        Some(plan::conflict_with_hold(&snapshot.election, self.identity, hold))
    }

    fn conflict_with_leader(&self, snapshot: &Snapshot, leader: &str, _: &str) -> Option<String> {
        Some(plan::conflict_with_leader(&snapshot.election, leader))
    }
}
