use std::time::Duration;

use clap::{Args, Subcommand};

use super::job::Job;
use crate::config::error::UsageError;
use crate::guard;
use crate::support::logging::LogSettings;

/// These run in someone else's image, so they read no variable and no settings file.
#[derive(Args)]
#[group(skip)]
pub struct Flags {
    #[command(subcommand)]
    part: Part,
}

#[derive(Subcommand)]
enum Part {
    /// Copy this program into the pod, and make the pod's key
    Install,
    /// Hold a permit for these containers
    Run {
        #[arg(long, value_parser = humantime::parse_duration)]
        permit: Duration,
        /// Its place among the pod's guards
        #[arg(long)]
        index: u8,
        #[arg(long)]
        container: Vec<String>,
        /// An init container that runs to its end
        #[arg(long)]
        init: Vec<String>,
        /// A container that starts once the init containers have ended
        #[arg(long)]
        after_init: String,
    },
    /// Exit with 0 once each guard has a permit
    Wait {
        #[arg(long)]
        guards: u8,
    },
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let log = LogSettings::default();
        Ok(match self.part {
            Part::Install => Job::new(log, guard::install),
            Part::Wait { guards } => Job::new(log, move || guard::wait(guards)),
            Part::Run { permit, index, container, init, after_init } => {
                let options = guard::Options {
                    index,
                    permit,
                    containers: container,
                    inits: init,
                    after_init,
                };
                let signals = guard::block_signals();
                Job::new(log, move || guard::run(options, signals?))
            }
        })
    }
}
