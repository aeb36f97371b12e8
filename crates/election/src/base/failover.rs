//! How long a site's hold outlasts its leader (rule 10).

use std::time::Duration;

/// How a record says `Manual`: as a delay of a thousand years.
const MANUAL_MS: u64 = 1000 * 365 * 86_400_000;

/// When another site may take over from one that has gone silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failover {
    /// After the lease and this delay, in which the silent site must notice and stop its work.
    After(Duration),
    /// Only by [`Election::force_transfer`](crate::Election::force_transfer).
    Manual,
}

impl Failover {
    /// Reads a record's delay. A record with none holds for no site.
    pub(crate) fn from_stored(delay_ms: u64) -> Option<Self> {
        match delay_ms {
            0 => None,
            // A stored `Manual` may be off by a lease.
            _ if delay_ms > MANUAL_MS / 2 => Some(Self::Manual),
            _ => Some(Self::After(Duration::from_millis(delay_ms))),
        }
    }

    pub(crate) fn stored_ms(self) -> u64 {
        let millis = |delay: Duration| delay.as_nanos().div_ceil(1_000_000).try_into().ok();
        self.delay().and_then(millis).unwrap_or(MANUAL_MS).clamp(1, MANUAL_MS)
    }

    /// What others read back once it is stored.
    pub(crate) fn as_stored(self) -> Self {
        Self::from_stored(self.stored_ms()).unwrap_or(self)
    }

    /// `None` for `Manual`, which no wait ends.
    pub(crate) fn delay(self) -> Option<Duration> {
        match self {
            Self::After(delay) => Some(delay),
            Self::Manual => None,
        }
    }
}
