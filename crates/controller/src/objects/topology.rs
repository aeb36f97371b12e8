//! Whether this cluster is alone or one site of several. Shared code asks these questions, and only
//! `task::run` looks at the variant, to pick the code that campaigns and leads.

use super::hold::{FailoverMode, Hold};
use super::site::Site;

/// Who else may run this cluster's workloads.
#[derive(Clone, Debug)]
pub enum Topology {
    /// Nobody.
    SingleCluster,
    /// Other clusters, one at a time.
    Site(Site),
}

impl Topology {
    /// This cluster, if it is one of several.
    pub fn site(&self) -> Option<&Site> {
        match self {
            Self::SingleCluster => None,
            Self::Site(site) => Some(site),
        }
    }

    /// Whether this is a present hold of our own.
    pub(crate) fn has(&self, hold: &Hold) -> bool {
        self.site().is_some_and(|site| site.has(hold))
    }

    /// Whether nothing should run here while a candidate at `leading_site` leads.
    pub(crate) fn is_standby_to(&self, leading_site: &str) -> bool {
        self.site().is_some_and(|site| *site.name != *leading_site)
    }

    /// Whether a workload that already runs must get a fence. It tells a site's other replicas which
    /// hold the workload runs under.
    pub(crate) fn fences_running_workloads(&self) -> bool {
        self.site().is_some()
    }

    /// The values of a workload's failover annotation under which it is stopped when Redis is lost.
    pub(crate) fn settings_in_auto(&self) -> &'static [Option<FailoverMode>] {
        match self.site().map(|site| site.failover) {
            None => &[],
            Some(FailoverMode::Manual) => &[Some(FailoverMode::Auto)],
            Some(FailoverMode::Auto) => &[Some(FailoverMode::Auto), None],
        }
    }
}
