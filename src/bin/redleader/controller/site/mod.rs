//! One cluster among several that share the Redis servers. `docs/sites.md` has the rules.

pub mod drain;
pub mod last_hold;
pub mod overlap;
pub mod self_fence;
pub mod standby;

use std::sync::Arc;
use std::time::Duration;

use redleader::{Failover, SiteHold};
use serde::{Deserialize, Serialize};

use super::api::REQUEST_TIMEOUT;
use super::snapshot::Snapshot;
use super::workload::Workload;

/// With no `--site`, a controller stands at one named for its workload's uid, which no other
/// cluster shares.
const UNNAMED_PREFIX: &str = "workload:";

/// The delay grows in steps of this many workloads. Its margin covers the first step.
pub const WORKLOADS_PER_STEP: usize = 10;
/// kube-controller-manager, at its default 20 requests a second, takes up to 2.6 s to stop that many.
const TIME_PER_STEP: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailoverMode {
    Auto,
    Manual,
}

impl FailoverMode {
    pub fn of(failover: Failover) -> Self {
        if failover == Failover::Manual { Self::Manual } else { Self::Auto }
    }

    pub fn read(text: &str) -> Option<Self> {
        match text.to_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "manual" => Some(Self::Manual),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Site {
    pub name: String,
    pub failover: FailoverMode,
}

impl Site {
    /// The mode to ask Redis for. A workload that is left alone could not be stopped, so it never fails over by itself.
    pub fn mode(&self, snapshot: &Snapshot) -> FailoverMode {
        let managed = snapshot.managed().map(|(_, opt_in)| opt_in);
        managed.map_or(FailoverMode::Manual, |opt_in| opt_in.failover.unwrap_or(self.failover))
    }

    /// The mode under which a workload runs: the newer of what Redis has shown and what the
    /// workload's annotation says.
    pub fn confirmed_mode(
        &self,
        snapshot: &Snapshot,
        workload: &Workload,
        hold: Option<&SiteHold>,
    ) -> Option<FailoverMode> {
        let is_covered =
            !workload.is_self_fenced && (workload.mark.is_some() || snapshot.workloads.len() == 1);
        let seen = hold.filter(|hold| hold.site == self.name && is_covered);
        let seen = seen.map(|hold| (hold.token, FailoverMode::of(hold.failover)));
        let noted = workload.last_hold.as_ref().map(|hold| (hold.token, hold.failover));
        // Of equals, the last is taken.
        seen.into_iter().chain(noted).max_by_key(|(token, _)| *token).map(|(_, mode)| mode)
    }

    /// The workload that this site may stop, and its mode. Pausing it or opting out counts only
    /// once Redis has confirmed that, because other sites go by what Redis holds.
    pub fn guarded<'a>(
        &self,
        snapshot: &'a Snapshot,
        hold: Option<&SiteHold>,
    ) -> Option<(&'a Arc<Workload>, FailoverMode)> {
        let confirmed = |workload: &Workload| self.confirmed_mode(snapshot, workload, hold);
        let mut stoppable = snapshot.all_workloads().filter(|workload| !workload.deletes_claims);
        if let Some(workload) = stoppable.find(|it| confirmed(it) == Some(FailoverMode::Auto)) {
            return Some((workload, FailoverMode::Auto));
        }
        let (workload, _) = snapshot.managed()?;
        Some((workload, confirmed(workload).unwrap_or_else(|| self.mode(snapshot))))
    }

    pub fn has(&self, hold: &SiteHold) -> bool {
        hold.is_current && hold.site == self.name
    }
}

/// Whether a hold is the one that the workload runs under, whatever its site is called now.
pub fn runs_under(workload: &Workload, hold: &SiteHold) -> bool {
    workload.last_hold.as_ref().is_some_and(|last| last.site == hold.site)
        || (workload.replicas > 0 && workload.fence_token == Some(hold.token))
}

/// A failover within a site is confirmed within two leases. The third is for asking its leader.
pub fn time_to_notice(lease: Duration) -> Duration {
    lease * 3
}

/// `workloads` counts the site's in `auto`, which all stop together. The margin is one slow write,
/// and the drift of another site's clock.
pub fn delay(lease: Duration, grace: Duration, workloads: usize) -> Duration {
    let steps = u32::try_from(workloads.saturating_sub(1) / WORKLOADS_PER_STEP).unwrap_or(u32::MAX);
    let to_stop = time_to_notice(lease) + TIME_PER_STEP * steps + grace;
    to_stop + REQUEST_TIMEOUT + Duration::from_secs((lease + to_stop).as_secs() / 100)
}

pub fn unnamed_site(workload: &Workload) -> String {
    format!("{UNNAMED_PREFIX}{}", workload.uid)
}

/// The workload's uid, if this is such a site.
pub fn uid_of_unnamed_site(site: &str) -> Option<&str> {
    site.strip_prefix(UNNAMED_PREFIX)
}

pub fn named_site(site: &str) -> Option<&str> {
    uid_of_unnamed_site(site).is_none().then_some(site)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_is_as_documented() {
        let delay_s = |(grace, workloads)| {
            delay(Duration::from_secs(5), Duration::from_secs(grace), workloads).as_secs()
        };
        let cases = [(30, 1), (30, 10), (30, 11), (30, 100), (30, 1000), (3600, 1)];
        assert_eq!(cases.map(delay_s), [50, 50, 54, 86, 450, 3656]);
    }
}
