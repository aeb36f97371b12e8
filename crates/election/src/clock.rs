//! The only reader of a clock.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::protocol::{Instant, Now};

/// Unlike `std`'s and tokio's, this clock runs on while the machine is suspended.
pub(crate) fn instant() -> Instant {
    Instant(read(ClockId::Boottime))
}

pub(crate) fn now() -> Now {
    let wall_us = u64::try_from(read(ClockId::Realtime).as_micros()).unwrap_or(u64::MAX);
    Now { instant: instant(), wall_us }
}

/// Since 1970. It may jump, so it is only for display.
pub fn wall() -> Duration {
    read(ClockId::Realtime)
}

pub(crate) fn wall_at(past: Instant) -> Duration {
    wall().saturating_sub(instant().since(past))
}

fn read(clock: ClockId) -> Duration {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default()
}
