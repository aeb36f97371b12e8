//! Those below 124 are from sysexits.h, and the rest are as timeout(1) and shells have them.

pub const NO_QUORUM: u8 = 68;
pub const UNHEALTHY: u8 = 69;
pub const ALREADY_RAN: u8 = 73;
pub const LOST: u8 = 75;
pub const TIMED_OUT: u8 = 124;
pub const FAILED: u8 = 125;
pub const CANNOT_RUN: u8 = 126;
pub const NOT_FOUND: u8 = 127;

pub fn status_after_signal(number: i32) -> u8 {
    128_u8.saturating_add(number.try_into().unwrap_or(u8::MAX))
}
