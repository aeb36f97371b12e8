//! The election's clock, which counts suspend. Its readings mean the same in every process.

use std::time::Duration;

use redleader_election::internal::term::TermView;
use rustix::time::{ClockId, clock_gettime};

/// The time since boot.
pub type Moment = Duration;

pub fn now() -> Moment {
    Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default()
}

/// The clock is read first, so a pause between the two readings makes it early, never late.
pub fn deadline(term: &TermView) -> Moment {
    let now = now();
    now + term.remaining()
}
