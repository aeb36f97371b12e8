//! Time as the protocol sees it: always passed in, never read.

use std::ops::Add;
use std::time::Duration;

/// A point on this process's monotonic clock, which counts suspend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant(pub(crate) Duration);

impl Instant {
    pub(crate) const NEVER: Self = Self(Duration::MAX);

    /// Zero when `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    pub(crate) fn less(self, time: Duration) -> Self {
        Self(self.0.saturating_sub(time))
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

/// Both clocks, read together. The wall clock only seeds tokens, and dates ticks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub(crate) instant: Instant,
    pub(crate) wall_us: u64,
}

impl Now {
    pub(crate) fn wall_ms(self) -> u64 {
        self.wall_us / 1000
    }

    /// Rule 3's token, given the highest one seen.
    pub(crate) fn token_above(self, highest: u64) -> u64 {
        // The year 2223. A wild clock must leave room below 2^53 for later tokens.
        const LATEST_WALL_US: u64 = 8_000_000_000_000_000;
        (highest + 1).max(self.wall_us.min(LATEST_WALL_US))
    }
}

/// What is certain to be left of a time that someone else waits out, on a clock of their own.
pub fn less_drift(time: Duration) -> Duration {
    time.saturating_sub(time / 100 + Duration::from_millis(2))
}

/// A lease, and every interval that follows from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub(crate) lease: Duration,
}

impl Timing {
    /// Rule 4.
    pub(crate) fn deadline(self, round_started: Instant) -> Instant {
        round_started + less_drift(self.lease)
    }

    pub(crate) fn renewal_interval(self) -> Duration {
        self.lease / 4
    }

    /// A batch's next renewal, which is at most an interval away. Terms in one batch share calls. The batches
    /// are spread over the interval, so that many terms make no burst.
    pub(crate) fn renews_at(self, round_started: Instant, batch: u64) -> Instant {
        const BATCHES: u64 = 32;
        let interval = self.renewal_interval();
        let offset = interval * (batch % BATCHES) as u32 / BATCHES as u32;
        let since_batch = (round_started.0 + interval - offset).as_nanos() % interval.as_nanos();
        round_started + (interval - Duration::from_nanos_u128(since_batch))
    }

    /// How old an answer of a group's witnesses may be, for a call that gives out no token. This
    /// bounds how often they are asked. A plain server's address is dialled as often.
    pub(crate) fn witness_interval(self) -> Duration {
        self.renewal_interval() / 2
    }

    /// Rule 17: how old the last new connection to a plain server may be, for any call.
    pub(crate) fn longest_unconfirmed(self) -> Duration {
        self.witness_interval() * 2
    }

    /// How long a process that has just started waits for its last servers, before it goes on without.
    pub(crate) fn first_hearing(self) -> Duration {
        self.lease / 10
    }

    /// Longer than the renewal interval, so a standby that hears of each renewal never polls.
    pub(crate) fn poll_interval(self) -> Duration {
        self.lease / 3
    }

    /// Longer than the poll interval, so that a waiter that hears no messages gets its turn too.
    pub(crate) fn longest_patience(self) -> Duration {
        self.lease / 2
    }

    /// For a waiter with a priority, which should not lose its turn for being distant or busy.
    pub(crate) fn preferred_patience(self) -> Duration {
        self.lease / 10
    }

    /// With `reply_timeout`, this finds a half-open connection within a lease.
    pub(crate) fn probe_interval(self) -> Duration {
        self.poll_interval().min(Duration::from_secs(2))
    }

    pub(crate) fn reply_timeout(self) -> Duration {
        (self.lease / 2).min(Duration::from_secs(5))
    }

    /// A renewal may have to wait for a new connection, which takes up to five.
    pub(crate) fn longest_round_trip(self) -> Duration {
        (self.lease / 8).min(self.reply_timeout())
    }

    /// The longest pause between two dials, or two attempts. A leader gets several a lease.
    pub(crate) fn longest_pause(self) -> Duration {
        (self.lease / 4).min(Duration::from_secs(5))
    }
}
