//! A site's leader asks for a transfer to the preferred site, once that has been healthy for long enough.

use std::time::Duration;

use futures_util::FutureExt;
use redleader_election::internal::sites::transfer_unless_asked;
use redleader_election::{Election, Progress, Transfer};
use tokio::time::Instant;

use crate::k8s::events::{Events, Reason};
use crate::objects::site::Site;
use crate::objects::snapshot::Snapshot;
use crate::plan::site::failback::{Overruled, SiteFailbackTimer, target};
use crate::status::site_reports::Reports;

pub struct SiteFailback<'a> {
    pub site: &'a Site,
    pub lease: Duration,
    pub election: &'a Election,
    pub reports: &'a Reports,
    pub events: &'a Events,
    pub timer: SiteFailbackTimer,
    /// It outlives the term, until the next site has the election. Dropping it takes it back.
    pub request: Option<Transfer>,
}

impl SiteFailback<'_> {
    /// For a leader that no transfer asks to stop. Returns when to call it again.
    pub fn review(&mut self, snapshot: &Snapshot, overruled: &Overruled) -> Option<Instant> {
        let (now, target) = (Instant::now(), target(self.site, snapshot, overruled));
        let election = snapshot.election.to_string();
        let has_ended = self.request.as_mut().is_some_and(has_ended);
        let healthy = target.filter(|(site, _)| self.reports.can_take_over(site, &election));
        // After a request that came to nothing, the wait begins again.
        let due = self.timer.review(healthy.filter(|_| !has_ended), now);
        match healthy.filter(|_| due.is_some_and(|due| due <= now)) {
            None => self.request = None,
            Some(_) if self.request.is_some() => {}
            Some((site, _)) => {
                self.request = transfer_unless_asked(self.election, site).ok();
                let note =
                    format!("Site {site:?} is preferred, and has been healthy for long enough.");
                for workload in snapshot.workloads.iter().take(1) {
                    self.events.happened(workload, Reason::SiteFailback, &note);
                }
            }
        }
        target.map(|_| {
            due.filter(|due| now < *due).into_iter().fold(now + self.lease / 4, Instant::min)
        })
    }

    /// Each term waits the whole time.
    pub fn begin_term(&mut self) {
        self.request = None;
        self.timer.review(None, Instant::now());
    }
}

fn has_ended(request: &mut Transfer) -> bool {
    let mut steps = std::iter::from_fn(|| request.progress().now_or_never());
    steps.any(|step| matches!(step, Ok(Progress::Done { .. }) | Err(_)))
}
