//! The `redleader` program.

mod candidate;
mod commands;
mod config;
mod daemon;
mod escape;
mod exec;
mod health;
mod logging;
mod output;
mod server;
#[cfg(target_env = "gnu")]
mod static_nss;

use std::process::ExitCode;

use commands::Command;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    static_nss::use_built_in_sources();
    exec::run_as_helper().unwrap_or_else(|| Command::read().run())
}
