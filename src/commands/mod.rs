//! The command line. Each subcommand has a file, which makes a `Job` of its flags.

mod check;
mod controller;
mod exec;
mod guard;
mod history;
mod install;
mod job;
mod plan;
#[cfg(test)]
mod reference;
mod sidecar;
mod status;
mod transfer;
mod ungate;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::config::error::hide_passwords;
use crate::config::flags::{SHARED_SOURCES, SOURCES};
use crate::support::logging::LogSettings;
use crate::support::output::print;
use job::Job;

/// Keeps one replica of a workload active, by an election over independent Redis servers.
#[derive(Parser)]
#[command(version)]
pub enum Command {
    /// Keep one replica active in each workload that has the label redleader.io/election
    #[command(after_help = SOURCES, args_override_self = true)]
    Controller(controller::Flags),
    /// Run a program only while elected, and stop it before anyone else can be
    #[command(after_help = format!("{}\n\n{SOURCES}", exec::STATUS_HELP), args_override_self = true)]
    Exec(exec::Flags),
    /// Hold an election, locks and ticks for an app that asks over HTTP
    #[command(after_help = SOURCES, args_override_self = true)]
    Sidecar(sidecar::Flags),
    /// Say what is wrong with the Redis servers; exit with 1 if they cannot elect a leader
    #[command(after_help = SOURCES, args_override_self = true)]
    Check(check::Flags),
    /// Show what is active in each election, what is wrong, and each server; exit with 1 if there is no quorum
    #[command(after_help = SHARED_SOURCES.replace(", --lease and --election", " and --lease"), args_override_self = true)]
    Status(status::Flags),
    /// List each change of leader, active pod and site, with its cause
    #[command(after_help = SHARED_SOURCES.replace(", --lease and --election", " and --lease"), args_override_self = true)]
    History(history::Flags),
    /// Print each write that a controller would make, and change nothing; exit with 1 if a workload is invalid
    #[command(
        after_help = "It takes the controller's flags, variables and --config file. It needs Redis only with --site.",
        args_override_self = true
    )]
    Plan(plan::Flags),
    /// Move one election, or all that a site holds, and wait for the next leader; exit with 1 if that fails
    #[command(after_help = SHARED_SOURCES, args_override_self = true)]
    Transfer(transfer::Flags),
    /// Remove the webhook and each gate and guard, as the last step of an uninstall
    #[command(
        after_help = "It takes the controller's flags, variables and --config file. It needs no Redis.",
        args_override_self = true
    )]
    Ungate(ungate::Flags),
    /// Print a script that completes these commands in a shell
    Completions {
        /// bash, elvish, fish, powershell or zsh
        #[arg(value_name = "SHELL", hide_possible_values = true)]
        shell: Shell,
    },
    /// Copy this program to DIR/redleader, as an init container does for exec
    Install(install::Flags),
    /// What admission adds to a pod that has the annotation redleader.io/guard
    #[command(hide = true)]
    Guard(guard::Flags),
}

impl Command {
    /// Exits after `--help`, or on a usage error.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            if !error.use_stderr() {
                error.exit();
            }
            // A stray word may be the half of a password that the shell split off.
            if error.kind() != clap::error::ErrorKind::MissingRequiredArgument
                && let Some(word) = error.get(ContextKind::InvalidArg)
                && !word.to_string().starts_with('-')
            {
                error.insert(ContextKind::InvalidArg, ContextValue::String("***".to_owned()));
            }
            eprintln!("{}", hide_passwords(&error.to_string()));
            std::process::exit(error.exit_code());
        })
    }

    pub fn run(self) -> ExitCode {
        let job = match self {
            Self::Controller(flags) => flags.job(),
            Self::Exec(flags) => flags.job(),
            Self::Sidecar(flags) => flags.job(),
            Self::Check(flags) => flags.job(),
            Self::Status(flags) => flags.job(),
            Self::History(flags) => flags.job(),
            Self::Plan(flags) => flags.job(),
            Self::Transfer(flags) => flags.job(),
            Self::Ungate(flags) => flags.job(),
            Self::Install(flags) => flags.job(),
            Self::Guard(flags) => flags.job(),
            Self::Completions { shell } => {
                Ok(Job::new(LogSettings::default(), move || Self::print_completions(shell)))
            }
        };
        job.map_or_else(job::refuse, Job::run)
    }

    fn print_completions(shell: Shell) -> anyhow::Result<ExitCode> {
        // Into memory first: the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Self::command(), "redleader", &mut script);
        print(String::from_utf8(script)?.trim_end())?;
        Ok(ExitCode::SUCCESS)
    }
}
