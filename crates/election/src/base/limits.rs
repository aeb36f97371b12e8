//! The limits that `docs/command-line.md` states.

use std::time::{Duration, SystemTime};

use crate::Error;

const MAX_SERVERS: usize = 9;
const MAX_NAME_BYTES: usize = 253;
const MIN_LEASE: Duration = Duration::from_millis(500);
const MAX_LEASE: Duration = Duration::from_secs(300);
/// As many slots as one call carries.
const MAX_SLOTS: u8 = 64;
const MIN_PERIOD: Duration = Duration::from_millis(100);
const MAX_PERIOD: Duration = Duration::from_hours(366 * 24);
const MAX_TICK_LEAD: Duration = Duration::from_mins(1);
/// A mark is swept a little later.
const MAX_TICK_AGE: Duration = Duration::from_hours(24);
pub(crate) const MAX_URL_BYTES: usize = 2048;
pub(crate) const MAX_CREDENTIAL_FILE_BYTES: u64 = 1 << 20;

pub(crate) fn check_server_count(count: usize) -> Result<(), Error> {
    match count {
        0 => Err(Error::invalid("no Redis server is given")),
        1..=MAX_SERVERS => Ok(()),
        _ => Err(Error::invalid(format!(
            "{count} servers are given, and the limit is {MAX_SERVERS}"
        ))),
    }
}

/// Records and notices are split at tabs and newlines, so a name may hold neither.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    let problem = if name.is_empty() {
        "is empty".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("has {} bytes, and the limit is {MAX_NAME_BYTES}", name.len())
    } else if name.contains(char::is_control) {
        "holds a control character, such as a tab or a newline".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the {what} {problem}")))
}

/// Servers count in whole milliseconds, so the deadline must too.
pub(crate) fn whole_lease(lease: Duration) -> Result<Duration, Error> {
    if !(MIN_LEASE..=MAX_LEASE).contains(&lease) {
        return Err(Error::invalid("the lease must be from 500ms to 5m, for example 5s"));
    }
    Ok(Duration::new(lease.as_secs(), lease.subsec_millis() * 1_000_000))
}

/// The name of one slot's election.
pub fn slot_name(election: &str, slot: usize) -> String {
    if slot == 0 { election.to_owned() } else { format!("{election}#{slot}") }
}

/// Whether an election may have so many slots.
pub fn check_slots(election: &str, count: usize) -> Result<u8, Error> {
    let slots = u8::try_from(count).ok().filter(|count| (1..=MAX_SLOTS).contains(count));
    let slots = slots.ok_or_else(|| {
        Error::invalid(format!("the number of slots must be from 1 to {MAX_SLOTS}"))
    })?;
    check_name("last slot's name", &slot_name(election, count - 1)).map(|()| slots)
}

/// Whether ticks may be so long. It gives the period in ms.
pub fn check_period(period: Duration) -> Result<u64, Error> {
    if !(MIN_PERIOD..=MAX_PERIOD).contains(&period) {
        return Err(Error::invalid("the period must be from 100ms to 366d, for example 1m"));
    }
    Ok(period.as_millis() as u64)
}

/// Whether a tick that begins then may be claimed at `now`, a time since 1970. It gives the start in ms.
pub fn check_tick_start(start: SystemTime, now: Duration) -> Result<u64, Error> {
    let start = start.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    if start > now + MAX_TICK_LEAD {
        return Err(Error::invalid(format!(
            "the tick is {} s ahead of this clock, and the limit is a minute; claim it when it is due",
            (start - now).as_secs()
        )));
    }
    if start + MAX_TICK_AGE < now {
        return Err(Error::invalid(
            "the tick is over a day old, so its mark may have been deleted",
        ));
    }
    Ok(start.as_millis() as u64)
}
