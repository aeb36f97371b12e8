use clap::Args;

use super::job::Job;
use crate::config::error::UsageError;
use crate::config::flags::ServerFlags;
use crate::config::settings;
use crate::ops::check::run;

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    servers: ServerFlags,
    /// Exit with 1 unless every server can vote
    #[arg(long)]
    require_all: bool,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([self.servers.layer()])?;
        let work = run(settings::client(&layer)?, self.require_all);
        Ok(Job::on_one_thread(settings::log(&layer)?, work))
    }
}
