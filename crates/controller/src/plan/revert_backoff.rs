//! Slows our writes to one a minute while something, such as Argo CD or Flux, keeps reverting
//! `replicas`.

use std::time::Duration;

use tokio::time::Instant;

/// A change of `replicas` this soon after our own counts as a revert.
const MEMORY: Duration = Duration::from_secs(15 * 60);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub struct RevertBackoff {
    last_write: Option<Instant>,
    pause: Duration,
    reported: bool,
}

impl RevertBackoff {
    /// The earliest time for the next write, if our last one was reverted.
    pub fn next_write_at(&self, now: Instant) -> Option<Instant> {
        self.last_write.filter(|last| now - *last < MEMORY).map(|last| last + self.pause)
    }

    /// True once for each write that was reverted.
    pub fn should_report(&mut self) -> bool {
        !std::mem::replace(&mut self.reported, true)
    }

    pub fn note_write(&mut self, now: Instant) {
        let pause =
            self.next_write_at(now).map_or(FIRST_PAUSE, |_| (self.pause * 2).min(LONGEST_PAUSE));
        *self = Self { last_write: Some(now), pause, reported: false };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_minute_and_start_afresh_after_no_revert() {
        let (mut revert_backoff, mut now) = (RevertBackoff::default(), Instant::now());
        assert_eq!(revert_backoff.next_write_at(now), None);
        let mut pauses = Vec::new();
        for _ in 0..8 {
            revert_backoff.note_write(now);
            let next = revert_backoff.next_write_at(now).unwrap();
            pauses.push((next - now).as_secs());
            now = next;
        }
        assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 60, 60]);

        now += MEMORY;
        assert_eq!(revert_backoff.next_write_at(now), None);
        revert_backoff.note_write(now);
        assert_eq!(revert_backoff.next_write_at(now), Some(now + FIRST_PAUSE));
    }
}
