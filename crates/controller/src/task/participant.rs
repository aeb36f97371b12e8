//! All that an election's task does differently in a single cluster and at a site.

use std::ops::ControlFlow;

use redleader_election::Election;

use super::leader::Leader;
use crate::k8s::error::ApiError;
use crate::k8s::limiter::Permit;
use crate::objects::group::Group;
use crate::objects::hold::Hold;
use crate::objects::site_readiness::SiteReadiness;
use crate::objects::snapshot::Snapshot;
use crate::plan::campaign::CampaignMode;
use crate::plan::leader::Exit;
use crate::reconcile::drain::DrainProgress;
use crate::reconcile::retry::Requeue;

pub const VALID_SITE: &str = "its name has been checked";

pub type Stepped = Result<ControlFlow<Exit, Requeue>, ApiError>;

pub struct Review<Candidacy> {
    pub mode: CampaignMode<Candidacy>,
    /// Whether it stands only once a transfer names it.
    pub awaits_transfer: bool,
    /// What keeps this cluster from taking the group over.
    pub lack: Option<String>,
    /// What other sites are told.
    pub readiness: Option<(SiteReadiness, Group)>,
}

pub trait Participant {
    /// What it campaigns as.
    type Candidacy: Clone + PartialEq;
    /// What it keeps for one term.
    type Term;

    /// Every replica calls it with each snapshot, whether it leads or not.
    fn review(
        &mut self,
        snapshot: &Snapshot,
        previous: &CampaignMode<Self::Candidacy>,
        is_cut_off: bool,
    ) -> Review<Self::Candidacy>;

    /// Whether this term may start nothing yet, because another site's followers may still run.
    fn awaits_followers(_: &Self::Term) -> bool {
        false
    }

    /// Set while this term stops its site's workloads.
    fn drain(_: &Self::Term) -> Option<&DrainProgress> {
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

    /// A Conflict Event's note, if a leader at a named site keeps this cluster from its own workload.
    fn conflict_with_leader(&self, snapshot: &Snapshot, leader: &str, site: &str)
    -> Option<String>;
}
