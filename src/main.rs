//! The `redleader` program. `docs/architecture.md` has its layers.

mod commands;
mod config;
mod controller;
mod daemon;
mod exec;
mod guard;
mod http;
mod ops;
mod sidecar;
mod support;

use std::process::ExitCode;

use commands::Command;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    support::static_nss::use_built_in_sources();
    exec::run_as_helper().unwrap_or_else(|| Command::read().run())
}
