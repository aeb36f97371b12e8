//! The `redleader` program.

mod candidate;
mod check;
mod controller;
mod daemon;
mod escape;
mod exec;
mod http;
mod install;
mod logging;
mod metrics;
mod settings;
mod sidecar;
#[cfg(target_env = "gnu")]
mod static_nss;
mod status;
mod status_source;
mod transfer;

use std::io::Write;
use std::process::ExitCode;

use tokio::runtime::Builder;
use tracing::error;

use settings::{Job, Settings, UsageError};

const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    if let Some(status) = exec::run_as_helper() {
        return status;
    }
    #[cfg(target_env = "gnu")]
    static_nss::use_built_in_sources();
    let mut failure = ExitCode::FAILURE;
    let mut log = None;
    let result = Settings::load().map_err(anyhow::Error::from).and_then(|settings| {
        log = Some(logging::init(settings.log_format, settings.log_level)?);
        if matches!(settings.job, Job::Exec { .. }) {
            failure = exec::FAILED.into();
        }
        run(settings.job)
    });
    match result {
        Ok(status) => status,
        Err(error) if error.is::<UsageError>() || log.is_none() => {
            eprintln!("error: {error}");
            ExitCode::from(BAD_USAGE)
        }
        Err(error) => {
            error!("{error:#}");
            failure
        }
    }
}

fn run(job: Job) -> anyhow::Result<ExitCode> {
    let one_thread = &mut Builder::new_current_thread();
    match job {
        Job::Check { client, require_all } => {
            return block_on(one_thread, check::run(&client, require_all));
        }
        Job::Exec { client, options } => return block_on(one_thread, exec::run(client, options)),
        Job::Status { client, election, output } => {
            return block_on(one_thread, status::run(&client, election.as_deref(), output));
        }
        Job::Transfer { client, options } => {
            return block_on(one_thread, transfer::run(client, &options));
        }
        Job::Completions { script } => std::io::stdout().write_all(&script)?,
        Job::Controller { client, listen, namespaces, site } => {
            // Two threads, so that a long list from the API server does not delay a renewal.
            let mut runtime = Builder::new_multi_thread();
            block_on(
                runtime.worker_threads(2),
                controller::run(client, &listen, &namespaces, site),
            )?;
        }
        Job::Sidecar { client, election, listen } => {
            block_on(one_thread, sidecar::run(client, &election, &listen))?;
        }
        Job::Install { directory } => install::run(&directory)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(
    runtime: &mut Builder,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let runtime = runtime.enable_all().build()?;
    let result = runtime.block_on(work);
    // Dropping it would wait for any DNS lookup that hangs.
    runtime.shutdown_background();
    result
}
