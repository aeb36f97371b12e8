//! `redleader exec`. Three processes share the work:
//!
//! - the supervisor (`supervisor.rs`) holds the election, and passes each new deadline on;
//! - its child, the watchdog, owns the command and stops it in time, whatever became of the supervisor.
//!   If that has died, it then releases the election (`last_release.rs`);
//! - the watchdog's child, the launcher, waits for the token and then becomes the command.
//!
//! The last two are this same program under other names. They start before the election is won, so
//! that a handover costs one `exec` and no `fork`.

mod campaign;
pub mod clock;
mod exit_status;
mod ipc;
mod last_release;
mod launcher;
mod options;
pub mod process_tree;
mod shebang;
pub mod signals;
pub mod stop_timer;
mod supervisor;
mod watchdog;
mod watchdog_handle;

use std::process::ExitCode;

pub use exit_status::FAILED;
pub use last_release::LastRelease;
pub use options::{OnLoss, Options};
pub use stop_timer::MIN_STOP_GRACE;
pub use supervisor::run;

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
