//! All that an election's task does differently in a single cluster and at a site.

use std::ops::ControlFlow;

use redleader_election::Election;

use super::leader::Leader;
use crate::k8s::error::ApiError;
use crate::k8s::limiter::Permit;
use crate::model::hold::Hold;
use crate::model::snapshot::Snapshot;
use crate::plan::campaign::CampaignMode;
use crate::plan::leader::Exit;
use crate::reconcile::retry::Requeue;

pub const VALID_SITE: &str = "its name has been checked";

pub type Stepped = Result<ControlFlow<Exit, Requeue>, ApiError>;

pub trait Variant {
    /// What it campaigns as.
    type Candidacy: Clone + PartialEq;
    /// What it keeps for one term.
    type Term;

    fn campaign_mode(
        &mut self,
        snapshot: &Snapshot,
        previous: &CampaignMode<Self::Candidacy>,
        is_cut_off: bool,
    ) -> CampaignMode<Self::Candidacy>;

    /// Whether such a candidate waits for a transfer to name it.
    fn awaits_transfer(_: &Self::Candidacy) -> bool {
        false
    }

    /// What keeps this cluster from taking the group over.
    fn lack(&self) -> Option<&str> {
        None
    }

    /// Why the workload stops, if this leader is asked to step down.
    fn stop_cause(&self) -> Option<&'static str> {
        None
    }

    fn configure(&self, election: Election, candidacy: &Self::Candidacy) -> Election;

    /// One step while it does not lead.
    async fn stand_by(&mut self, snapshot: &Snapshot) -> Result<Requeue, ApiError>;

    fn begin_term(&mut self, candidacy: Self::Candidacy) -> Self::Term;

    /// One step while it leads.
    async fn lead(
        &mut self,
        term: &mut Self::Term,
        leader: &mut Leader<'_>,
        mode: &CampaignMode<Self::Candidacy>,
        snapshot: &Snapshot,
        permit: Option<Permit>,
    ) -> Stepped;

    /// A Conflict Event's note, if another site's hold keeps this cluster from its own workload.
    fn conflict_with_hold(&self, snapshot: &Snapshot, hold: &Hold) -> Option<String>;

    /// The same for a leader at a named site.
    fn conflict_with_leader(&self, snapshot: &Snapshot, leader: &str, site: &str)
    -> Option<String>;
}
