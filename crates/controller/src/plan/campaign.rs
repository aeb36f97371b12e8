//! Whether a replica campaigns for an election.

use crate::objects::snapshot::Snapshot;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CampaignMode<Candidacy> {
    /// No workload and no mark is left, so the election's task ends.
    Done,
    /// It only watches.
    Abstain,
    Stand(Candidacy),
}

impl<Candidacy> CampaignMode<Candidacy> {
    /// Whether it should leave the election to a replica that can see the cluster.
    pub fn should_give_way(&self, snapshot: &Snapshot, is_cut_off: bool) -> bool {
        !matches!(self, Self::Done) && (is_cut_off || snapshot.is_stale)
    }
}
