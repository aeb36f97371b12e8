//! What a candidate tells the others of itself. In format 1 a record or a queue with more
//! fields is junk, so this travels in its random value and in its ticket.

use std::ops::Range;

/// No release's ticket grows past this while it waits among its own kind.
const TICKETS_PER_PRIORITY: u64 = 10_u64.pow(12);
/// The scripts read 15 digits.
const TICKETS: u64 = 10_u64.pow(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Declared {
    pub(crate) priority: u8,
    /// How many slots it takes the election to have.
    pub(crate) slots: u8,
}

impl Default for Declared {
    fn default() -> Self {
        Self { priority: 0, slots: 1 }
    }
}

impl Declared {
    /// What goes before the count in a random value. A count never starts with 0.
    pub(super) fn digits(self) -> String {
        let Self { priority, slots } = self;
        if self == Self::default() { String::new() } else { format!("0{priority:02x}{slots:02x}") }
    }

    pub(super) fn in_value(value: &str) -> Self {
        let read = || {
            let digits = value.split_once("-0")?.1.get(..4)?;
            let [priority, slots] = u16::from_str_radix(digits, 16).ok()?.to_be_bytes();
            Some(Self { priority, slots })
        };
        read().unwrap_or_default()
    }
}

/// A higher priority has lower tickets.
pub(super) fn tickets_of(priority: u8) -> Range<u64> {
    let first = (256 - u64::from(priority)) * TICKETS_PER_PRIORITY;
    first..if priority == 0 { TICKETS } else { first + TICKETS_PER_PRIORITY }
}

/// A stored ticket that is below every priority's has none.
pub(super) fn priority_of(ticket: u64) -> u8 {
    u8::try_from(256_u64.saturating_sub(ticket / TICKETS_PER_PRIORITY)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_priority_and_count_is_read_back() {
        for priority in 0..=u8::MAX {
            let tickets = tickets_of(priority);
            assert_eq!([tickets.start, tickets.end - 1].map(priority_of), [priority; 2]);
            for slots in [1, 2, 64] {
                let declared = Declared { priority, slots };
                assert_eq!(Declared::in_value(&format!("0a-{}1f00a", declared.digits())), declared);
            }
        }
        assert_eq!(priority_of(1), 0);
        assert_eq!(Declared::in_value("-"), Declared::default());
    }
}
