//! Holding an election for a whole site.

use std::time::Duration;

use crate::clock;
use crate::protocol::{FOREVER, Hold};

/// When another site may take over from one that has gone silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failover {
    /// After the lease and this delay, in which the silent site must notice and stop its work.
    After(Duration),
    /// Only by [`Election::force_transfer`](crate::Election::force_transfer).
    Manual,
}

impl Failover {
    /// A vote that inherits the delay of `Manual` may have a little more or less.
    pub(crate) fn of(delay: Duration) -> Self {
        if delay > FOREVER / 2 { Self::Manual } else { Self::After(delay) }
    }

    /// In whole milliseconds, as servers count. Zero would mean a hold for no site.
    pub(crate) fn delay(self) -> Duration {
        match self {
            Self::Manual => FOREVER,
            Self::After(delay) => {
                let millis = delay.min(FOREVER).as_nanos().div_ceil(1_000_000).max(1);
                Duration::from_nanos_u128(millis * 1_000_000)
            }
        }
    }
}

/// A site's hold on an election. It outlasts any one leader there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SiteHold {
    /// What its candidates passed to [`Election::at_site`](crate::Election::at_site).
    pub site: String,
    /// The newest token that its records show.
    pub token: u64,
    /// What a majority of the servers last showed.
    pub failover: Failover,
    /// Whether a majority of the servers shows it now.
    pub is_current: bool,
    /// The longest that it can be since a majority stored it afresh. The lease and the delay count
    /// from then. `None` until that has been seen to happen.
    pub age: Option<Duration>,
}

impl SiteHold {
    pub(crate) fn of(hold: &Hold) -> Self {
        Self {
            site: hold.site.to_string(),
            token: hold.token,
            failover: Failover::of(hold.delay),
            is_current: hold.is_current,
            age: hold.confirmed_at.map(|at| clock::instant().since(at)),
        }
    }
}
