//! `redleader status`: what is active in each election, what is wrong, and the servers.

mod json;
mod look;
mod row;
mod table;
mod tick;
mod watch;

use std::io::{IsTerminal, stdout};
use std::process::ExitCode;

use clap::Args;
use tokio::runtime::Builder;

use super::job::{Job, block_on};
use crate::config::error::UsageError;
use crate::config::flags::{self, ServerFlags};
use crate::config::{parse, settings};
use crate::output::{self, Format, OutputFlag, print};
use look::Question;

/// With more, the problems would scroll off a terminal.
const ROWS_ON_A_TERMINAL: usize = 20;

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Show only this one; a workload's is NAMESPACE/NAME
    election: Option<String>,
    /// Show only those with this text in their name, pod, site, candidates or problem
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Show only those with a problem
    #[arg(long)]
    problems: bool,
    /// Show every row on a terminal too
    #[arg(long)]
    all: bool,
    /// Go on, and print each change
    #[arg(long, short, conflicts_with = "check")]
    watch: bool,
    /// Exit with 1 if something that should be active is not, if it runs twice, if a job's last tick
    /// failed, or if nobody stands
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
        let format = self.output.read()?;
        let most_rows =
            if !self.all && stdout().is_terminal() { ROWS_ON_A_TERMINAL } else { usize::MAX };
        let work = async move {
            let look = question.ask().await?;
            let is_read = match format {
                Format::Table | Format::Wide => print(&table::tables(&look, most_rows, format))?,
                Format::Json if self.watch => print(&json::line(&look)?)?,
                Format::Json => print(&output::json(&json::report(&look))?)?,
            };
            let passes = look.survey.has_quorum && (!self.check || look.failure.is_none());
            look.failure
                .as_ref()
                .filter(|_| self.check)
                .inspect(|failure| eprintln!("error: {failure}"));
            if self.watch && is_read {
                watch::follow(&question, look, format).await?;
            }
            Ok(if passes || self.watch { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        };
        // With thousands of elections, parsing the servers' replies is much of the work.
        let work = || block_on(Builder::new_multi_thread().worker_threads(2), work);
        Ok(Job::new(settings::log(&layer)?, work))
    }
}
