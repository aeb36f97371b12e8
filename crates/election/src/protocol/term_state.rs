//! What a term's holder reads to know whether it leads: an expiry, never a flag (rule 4).

use std::time::Duration;

use super::message::TransferRecord;
use super::time::Instant;
use crate::base::failover::Failover;
use crate::base::names::Site;

#[derive(Clone, Debug)]
pub(crate) struct TermState {
    pub(crate) token: u64,
    pub(crate) deadline: Instant,
    pub(crate) asked_by: Option<TransferRecord>,
    pub(crate) origin: Origin,
    /// False only in a simulation that lacks rule 4.
    pub(super) reads_the_clock: bool,
}

impl TermState {
    pub(crate) fn until(token: u64, deadline: Instant) -> Self {
        Self { token, deadline, asked_by: None, origin: Origin::default(), reads_the_clock: true }
    }

    /// False when its holder may already have seen the old deadline pass.
    pub(crate) fn extend(&mut self, token: u64, deadline: Instant, now: Instant) -> bool {
        let is_in_time = !self.remaining(now).is_zero();
        if is_in_time {
            (self.token, self.deadline) = (token, self.deadline.max(deadline));
        }
        is_in_time
    }

    pub(crate) fn remaining(&self, now: Instant) -> Duration {
        self.deadline.since(if self.reads_the_clock { now } else { Instant::default() })
    }
}

/// How a term came about.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// The last hold that was seen before it.
    pub(crate) after: Option<Hold>,
    /// The newest transfer that has named its site, or 0.
    pub(crate) transfer: u64,
    /// Whether a transfer stood for it when it was won.
    pub(crate) was_requested: bool,
    /// How the last rival's term was seen to end.
    pub(crate) rival_end: Option<RivalEnd>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum RivalEnd {
    Released {
        at: Instant,
    },
    /// It has no time unless a renewal was seen: the record may have stood for hours.
    Lapsed {
        last_renewal: Option<Instant>,
    },
}

/// Which site holds an election.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hold {
    pub(crate) site: Site,
    pub(crate) token: u64,
    /// The latest that a majority of the servers is known to have stored.
    pub(crate) failover: Failover,
    /// False when this is only the last that was known.
    pub(crate) is_current: bool,
    /// No other site gets a majority until a lease and a delay after this, unless it is released.
    pub(crate) confirmed_at: Option<Instant>,
    /// The end of that time, less drift.
    pub(crate) lasts_until: Option<Instant>,
    /// Whether it ended while its leader was renewing it.
    pub(crate) was_released: bool,
}
