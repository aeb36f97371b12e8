//! What is active in one election, and what is wrong. The routes, the metrics, the Events and
//! `redleader status` all show this.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

/// What can be wrong. `docs/runbook.md` has an entry for each name.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "the runbook explains each")]
pub enum Fault {
    Overlap,
    SeveralActive,
    NoQuorum,
    NobodyStands,
    CannotSeeCluster,
    Conflict,
    NodeLost,
    Invalid,
    WritesRefused,
    Incomplete,
    NeverTransferred,
    SiteSilent,
    NoReadyPod,
    TickFailed,
    AppUnhealthy,
    SlotsDiffer,
    Paused,
    NoReplicas,
    Waiting,
    Ungated,
    /// Also a later release's.
    #[serde(other)]
    Unknown,
}

impl Fault {
    /// As in JSON, in a metric's label and in the runbook.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// Its kind.
    pub fault: Fault,
    /// A sentence or two, with any remedy.
    pub detail: String,
}

/// One election, as one controller sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The first few of this cluster's active pods that are Ready, and its resumed CronJobs.
    pub active: Vec<String>,
    /// When that last changed, in ms since 1970. At a standby site, when the other site took over.
    pub since_ms: u64,
    /// Why it changed. It is empty if that is not known.
    pub why: String,
    /// Whether a workload should be active, and is not known to be.
    #[serde(skip_serializing_if = "is_default")]
    pub is_down: bool,
    /// The most pressing.
    #[serde(skip_serializing_if = "is_default")]
    pub problem: Option<Problem>,
    /// The pods that can be asked for by name. Only an answer about this election alone has them.
    #[serde(skip_serializing_if = "is_default")]
    pub movable_pods: Vec<String>,
}

/// What a controller says of itself in a roll call.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// `None` in a single cluster.
    pub site: Option<String>,
    /// With none, it watches all.
    pub namespaces: Vec<String>,
    /// Whether it knows every workload in those.
    pub is_complete: bool,
}

impl Coverage {
    /// Whether it would know of this election, if that had a workload at this site.
    pub fn covers(&self, election: &str, site: Option<&str>) -> bool {
        let is_watched = |it: &String| election.split('/').next() == Some(it);
        self.is_complete
            && self.site.as_deref() == site
            && (self.namespaces.is_empty() || self.namespaces.iter().any(is_watched))
    }
}

pub fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_millis()).unwrap_or(u64::MAX)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
