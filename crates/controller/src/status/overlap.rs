//! Reports a workload that runs here while another site holds its election, whatever the reason.

use std::time::Duration;

use tokio::time::Instant;

use crate::k8s::events::{Events, Reason};
use crate::objects::hold::Hold;
use crate::objects::site::runs_under;
use crate::objects::snapshot::Snapshot;

/// In a planned move, Redis and the API server tell their halves of the news a moment apart.
const CONFIRM_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Overlap {
    since: Option<Instant>,
    pub is_certain: bool,
}

impl Overlap {
    /// `theirs` is another site's present hold. Returns when to call it again.
    pub fn review(
        &mut self,
        events: &Events,
        snapshot: &Snapshot,
        theirs: Option<&Hold>,
    ) -> Option<Instant> {
        let runs = || {
            snapshot.workloads.iter().any(|it| snapshot.may_work(it))
                || snapshot.running_former().is_some()
                || snapshot
                    .jobs
                    .iter()
                    .any(|job| snapshot.former.iter().any(|it| it.uid == job.owner))
        };
        let is_ours = |hold: &Hold| snapshot.all_workloads().any(|it| runs_under(it, hold));
        let hold = theirs.filter(|hold| runs() && !is_ours(hold));
        self.since = hold.map(|_| self.since.unwrap_or_else(Instant::now));
        let certain_at =
            self.since.map(|since| since + CONFIRM_AFTER).filter(|at| Instant::now() < *at);
        let hold = hold.filter(|_| certain_at.is_none());
        self.is_certain = hold.is_some();
        if let Some(Hold { site, .. }) = hold {
            let note = format!(
                "It runs here, and site {site:?} holds the election {}, so it may be running twice. \
                 Stop it here, or transfer the election here; see docs/runbook.md.",
                snapshot.election
            );
            for workload in snapshot.all_workloads() {
                events.lasts(workload, Reason::SiteOverlap, &note);
            }
        }
        certain_at
    }
}
