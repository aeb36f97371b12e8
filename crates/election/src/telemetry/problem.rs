//! What can be wrong with an election. A controller and a candidate each report it, and `redleader
//! status` shows it.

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
    GuardSilent,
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
    Unguarded,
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
