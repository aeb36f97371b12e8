//! `redleader exec`. Three processes share the work:
//!
//! - the supervisor (`supervisor.rs`) holds the election, and passes each new deadline on;
//! - its child, the watchdog, owns the command and stops it in time, whatever became of the supervisor;
//! - the watchdog's child, the launcher, waits for the token and then becomes the command.
//!
//! The last two are this same program under other names. They start before the election is won, so
//! that a handover costs one `exec` and no `fork`.

mod clock;
mod health;
mod ipc;
mod launcher;
mod process_tree;
mod signals;
mod stop_timer;
mod supervisor;
mod watchdog;
mod watchdog_handle;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

pub use health::Health;
pub use stop_timer::MIN_STOP_GRACE;
pub use supervisor::run;

// Exit statuses. The first two are from sysexits.h, the rest as timeout(1) and shells have them.
const UNHEALTHY: u8 = 69;
const LOST: u8 = 75;
const TIMED_OUT: u8 = 124;
pub const FAILED: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

pub struct Options {
    /// The program and its arguments. It is never empty.
    pub command: Vec<OsString>,
    pub election: String,
    pub listen: Option<Vec<SocketAddr>>,
    pub stop_grace: Duration,
    /// Zero tries once.
    pub timeout: Option<Duration>,
    pub on_loss: OnLoss,
    pub health: Option<Health>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnLoss {
    Exit,
    Restart,
}

/// `None` unless this process was started as the watchdog or the launcher.
pub fn run_as_helper() -> Option<ExitCode> {
    let name = std::env::args_os().next()?;
    let result = match name.to_str()? {
        watchdog::NAME => watchdog::run(),
        launcher::NAME => launcher::run(),
        _ => return None,
    };
    Some(ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("{}: {error:#}", name.display());
        FAILED
    })))
}

fn status_after_signal(number: i32) -> u8 {
    128_u8.saturating_add(number.try_into().unwrap_or(u8::MAX))
}
