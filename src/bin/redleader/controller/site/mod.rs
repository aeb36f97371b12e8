//! One cluster among several that share the Redis servers. `docs/sites.md` has the rules.

pub mod departure;
pub mod guard;
pub mod watchman;

use std::time::Duration;

use redleader::SiteHold;

use super::api::REQUEST_TIMEOUT;
use super::scene::Scene;
use super::workload::Workload;

/// With no `--site`, a controller stands at one named for its workload's uid, which no other
/// cluster shares.
const UNNAMED_PREFIX: &str = "workload:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailoverMode {
    Auto,
    Manual,
}

impl FailoverMode {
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
    /// A workload that is left alone could not be stopped, so it never fails over by itself.
    pub fn mode(&self, scene: &Scene) -> FailoverMode {
        let managed = scene.managed().map(|(_, opt_in)| opt_in);
        managed.map_or(FailoverMode::Manual, |opt_in| opt_in.failover.unwrap_or(self.failover))
    }

    pub fn has(&self, hold: &SiteHold) -> bool {
        hold.is_current && hold.site == self.name
    }
}

/// A failover within a site is confirmed within two leases. The third is for asking its leader.
pub fn time_to_notice(lease: Duration) -> Duration {
    lease * 3
}

/// The margin is one slow write, and the drift of another site's clock.
pub fn delay(lease: Duration, grace: Duration) -> Duration {
    let to_stop = time_to_notice(lease) + grace;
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
        let delay_s = |lease, grace| delay(Duration::from_secs(lease), Duration::from_secs(grace));
        assert_eq!([delay_s(5, 30).as_secs(), delay_s(5, 3600).as_secs()], [50, 3656]);
    }
}
