use std::path::PathBuf;

use clap::Args;

use super::job::Job;
use crate::config::error::UsageError;
use crate::config::{env, settings};
use crate::ops::install::run;

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Where to put the copy
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        Ok(Job::new(settings::log(&env::read()?)?, move || run(&self.directory)))
    }
}
