//! What a guard and a controller tell each other. A guard outlives upgrades of the controllers, so
//! a field may be added, and none changed.

use serde::{Deserialize, Serialize};

use super::roster::Roster;
use super::timing::Moment;

/// From a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Its index among its pod's guards.
    pub(crate) guard: u8,
    /// By its clock. It rises with each request.
    pub(crate) sent_at: Moment,
    pub(crate) claim: Claim,
    pub(crate) renewal: Renewal,
    /// The only list of Redis servers whose renewals it counts.
    pub(crate) list: u32,
    /// The version of the roster that it has.
    pub(crate) roster: u64,
}

impl Request {
    /// What it means to a controller that has this list. A pod that is being deleted starts nothing.
    pub(crate) fn at_controller(mut self, list: u32, is_terminating: bool) -> Self {
        if self.renewal == Renewal::Due && self.list != list {
            self.renewal = Renewal::Urgent;
        }
        if self.claim == Claim::Start && is_terminating {
            self.claim = Claim::Nothing;
        }
        self
    }
}

/// What a guard says of its containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// Nothing new.
    Nothing,
    /// It asks to let one start.
    Start,
    /// None can start, and the kernel kills each one before the permit ends.
    Covered,
    /// One runs that it may not signal.
    Uncovered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Renewal {
    /// It has no permit.
    None,
    Due,
    /// Redis has not done it, so it is worth a write on the pod.
    Urgent,
}

/// From a controller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The request's.
    pub(crate) sent_at: Moment,
    pub(crate) verdict: Verdict,
    /// This controller's list of Redis servers.
    pub(crate) list: u32,
    /// Only if it is newer than the guard's.
    pub roster: Option<Roster>,
}

/// Each time is the permit's length, from the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Wait,
    /// On a majority of the Redis servers.
    Renewed(Moment),
    /// On the pod.
    Recorded(Moment),
    /// On the pod, which now says that a container may be starting.
    Started(Moment),
    /// The guard is switched off for good.
    Off,
}

impl Answer {
    /// Whether the guard is switched off for good.
    pub fn is_off(&self) -> bool {
        self.verdict == Verdict::Off
    }
}
