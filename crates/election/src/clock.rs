//! The only reader of a clock.

use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

use crate::protocol::{Instant, Now};

/// Unlike `std`'s and tokio's, this clock runs on while the machine is suspended.
pub(crate) fn instant() -> Instant {
    Instant(Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default())
}

pub(crate) fn now() -> Now {
    let wall_us = u64::try_from(wall().as_micros()).unwrap_or(u64::MAX);
    Now { instant: instant(), wall_us }
}

/// The time since 1970. It may jump, so no term rests on it.
pub fn wall() -> Duration {
    // Through the C library, so that libfaketime can set it.
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(crate) fn wall_at(past: Instant) -> Duration {
    wall().saturating_sub(instant().since(past))
}
