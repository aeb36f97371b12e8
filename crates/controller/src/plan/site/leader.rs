//! What a site's leader does next.

use redleader_election::Failover;

use super::campaign::Candidacy;
use crate::model::site::Site;
use crate::model::snapshot::Snapshot;
use crate::plan::campaign::CampaignMode;

/// A transfer that waits for the leader.
pub struct Transfer {
    /// The site that is ready to take over.
    pub accepted_by: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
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
    mode: &CampaignMode<Candidacy>,
    snapshot: &Snapshot,
    transfer: Option<&Transfer>,
) -> Step {
    let CampaignMode::Stand(Candidacy { wanted, .. }) = *mode else { return Step::Leave };
    match transfer {
        _ if wanted != failover => Step::ChangeFailover(wanted),
        _ if snapshot.is_empty() => Step::Retire,
        _ if snapshot.workloads.is_empty() => Step::CleanUp,
        // The next leader is here too, so the workload runs on.
        Some(transfer) if transfer.accepted_by.as_deref() == Some(&site.name) => Step::Leave,
        Some(_) => Step::Drain,
        None => Step::Maintain,
    }
}
