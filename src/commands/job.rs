//! A command whose settings have been read, and how it is run.

use std::process::ExitCode;

use tokio::runtime::Builder;
use tracing::{error, warn};

use crate::config::error::UsageError;
use crate::support::logging::{self, LogSettings};

const BAD_USAGE: u8 = 2;

pub struct Job {
    log: LogSettings,
    /// The exit status after an error.
    failure: ExitCode,
    work: Box<dyn FnOnce() -> anyhow::Result<ExitCode>>,
}

impl Job {
    pub fn new(
        log: LogSettings,
        work: impl FnOnce() -> anyhow::Result<ExitCode> + 'static,
    ) -> Self {
        Self { log, failure: ExitCode::FAILURE, work: Box::new(work) }
    }

    pub fn on_one_thread(
        log: LogSettings,
        work: impl Future<Output = anyhow::Result<ExitCode>> + 'static,
    ) -> Self {
        Self::new(log, || block_on(&mut Builder::new_current_thread(), work))
    }

    pub fn failing_with(self, status: u8) -> Self {
        Self { failure: status.into(), ..self }
    }

    /// It is logged first.
    pub fn warning(self, warning: Option<String>) -> Self {
        let work = self.work;
        let work = Box::new(move || {
            warning.inspect(|warning| warn!("{warning}"));
            work()
        });
        Self { work, ..self }
    }

    pub fn run(self) -> ExitCode {
        let _log = match logging::init(self.log) {
            Ok(log) => log,
            Err(error) => return refuse(error),
        };
        match (self.work)() {
            Ok(status) => status,
            Err(error) if error.is::<UsageError>() => refuse(error),
            Err(error) => {
                error!("{error:#}");
                self.failure
            }
        }
    }
}

/// For a command that cannot start.
pub fn refuse(error: impl std::fmt::Display) -> ExitCode {
    eprintln!("error: {error}");
    BAD_USAGE.into()
}

pub fn block_on<T>(
    runtime: &mut Builder,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let runtime = runtime.enable_all().build()?;
    let result = runtime.block_on(work);
    // Dropping it would wait for any DNS lookup that hangs.
    runtime.shutdown_background();
    result
}
