use clap::Args;
use tokio::runtime::Builder;

use super::job::{Job, block_on};
use crate::config::error::UsageError;
use crate::config::flags::{self, OutputFlag, ServerFlags};
use crate::config::{parse, settings};
use crate::ops::status::{Question, View, run};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Show only this election; a workload's is NAMESPACE/NAME
    election: Option<String>,
    /// Show only elections with this text in their name, pod, site, candidates or problem
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Show only elections with a problem
    #[arg(long)]
    problems: bool,
    /// Show every row on a terminal too
    #[arg(long)]
    all: bool,
    /// Keep running, and print each change
    #[arg(long, short, conflicts_with = "check")]
    watch: bool,
    /// Exit with 1 if something that should be active is not, if it runs twice, if a job's last tick
    /// failed, or if there is no candidate
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    servers: ServerFlags,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([self.servers.layer()])?;
        let question = Question {
            election: flags::read("ELECTION", self.election, parse::name)?,
            filter: flags::read("--filter", self.filter, parse::name)?.map(|it| it.to_lowercase()),
            only_problems: self.problems,
            servers: settings::client(&layer)?,
        };
        let view = View {
            format: self.output.read()?,
            all: self.all,
            watch: self.watch,
            check: self.check,
        };
        let work = run(question, view);
        // With thousands of elections, parsing the servers' replies is much of the work.
        let work = || block_on(Builder::new_multi_thread().worker_threads(2), work);
        Ok(Job::new(settings::log(&layer)?, work))
    }
}
