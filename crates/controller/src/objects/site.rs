//! One cluster among several that share the Redis servers. `docs/sites.md` has the rules.

use std::sync::Arc;

use super::hold::{FailoverMode, Hold};
use super::workload::Workload;

/// With no `--site`, a controller stands at one named for its workload's uid, which no other
/// cluster shares.
const UNNAMED_PREFIX: &str = "workload:";

/// A cluster that shares its workloads with others.
#[derive(Clone, Debug)]
pub struct Site {
    /// The name that the other sites know it by.
    pub name: Arc<str>,
    /// For a workload that names no mode of its own.
    pub failover: FailoverMode,
}

impl Site {
    pub(crate) fn has(&self, hold: &Hold) -> bool {
        hold.is_current && *hold.site == *self.name
    }
}

/// Whether a hold is the one that the workload runs under, whatever its site is called now.
pub fn runs_under(workload: &Workload, hold: &Hold) -> bool {
    workload.last_hold.as_ref().is_some_and(|last| last.site == hold.site)
        || (workload.is_started() && workload.fence_token == Some(hold.token))
}

pub fn unnamed_site(workload: &Workload) -> String {
    format!("{UNNAMED_PREFIX}{}", workload.uid)
}

/// The workload's uid, if this is such a site.
pub fn uid_of_unnamed_site(site: &str) -> Option<&str> {
    site.strip_prefix(UNNAMED_PREFIX)
}

/// `None` for the name that a controller with no `--site` makes up.
pub fn named_site(site: &str) -> Option<&str> {
    uid_of_unnamed_site(site).is_none().then_some(site)
}
