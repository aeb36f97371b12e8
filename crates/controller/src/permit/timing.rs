//! Every interval that follows from a permit's length.

use std::ops::RangeInclusive;
use std::time::Duration;

/// A reading of one process's monotonic clock.
pub type Moment = Duration;

pub const LENGTHS: RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_mins(5);
/// Between two requests, while a guard lacks what it has asked for.
pub const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A guard sends TERM this long before its permit ends.
pub fn stop_grace(permit: Duration) -> Duration {
    permit / 5
}

pub fn renewal_interval(permit: Duration) -> Duration {
    permit / 4
}

/// From this age of its permit on, a guard asks for a write on its pod too.
pub fn urgent_after(permit: Duration) -> Duration {
    permit * 2 / 5
}
