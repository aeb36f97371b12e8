//! What a site's leader does next.

use redleader_election::Failover;

use super::campaign::SiteCandidacy;
use crate::objects::site::Site;
use crate::objects::snapshot::Snapshot;
use crate::plan::campaign::CampaignMode;

/// A transfer that waits for the leader.
pub struct PendingTransfer {
    /// The site that is ready to take over.
    pub accepted_by: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LeaderStep {
    /// Keeps the workload as planned.
    Maintain,
    /// Takes our marks off a workload that has left.
    CleanUp,
    ChangeFailover(Failover),
    /// Stops the workload, and releases the election once nothing runs.
    Drain,
    /// Steps down for good. It releases only if the workload was deleted and its pods have ended.
    Retire,
    /// Steps down, and leaves the election reserved for this site.
    Leave,
}

/// `failover` is what the term's record says.
pub fn step(
    site: &Site,
    failover: Failover,
    mode: &CampaignMode<SiteCandidacy>,
    snapshot: &Snapshot,
    transfer: Option<&PendingTransfer>,
) -> LeaderStep {
    let CampaignMode::Stand(SiteCandidacy { wanted, .. }) = *mode else { return LeaderStep::Leave };
    match transfer {
        _ if wanted != failover => LeaderStep::ChangeFailover(wanted),
        _ if snapshot.is_empty() => LeaderStep::Retire,
        _ if snapshot.workloads.is_empty() => LeaderStep::CleanUp,
        // The next leader is here too, so the workload runs on.
        Some(transfer) if transfer.accepted_by.as_deref() == Some(&site.name) => LeaderStep::Leave,
        Some(_) => LeaderStep::Drain,
        None => LeaderStep::Maintain,
    }
}
