//! `redleader status`: the servers and their elections, on standard output.

mod json;
mod report;
mod table;

use std::io::{Write, stdout};
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use redleader::ClientBuilder;

use super::job::Job;
use crate::config::error::UsageError;
use crate::config::flags::{self, ServerFlags, completing};
use crate::config::{parse, settings};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Show only this one; a workload's is NAMESPACE/NAME
    election: Option<String>,
    /// table or json [default: table]
    #[arg(long, short, value_name = "FORMAT", value_parser = completing::<Output>(), hide_possible_values = true)]
    output: Option<String>,
    #[command(flatten)]
    servers: ServerFlags,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Output {
    #[default]
    Table,
    Json,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([self.servers.layer()])?;
        let election = flags::read("ELECTION", self.election, parse::name)?;
        let client = settings::client(&layer)?;
        let output = flags::read("--output", self.output, parse::choice)?.unwrap_or_default();
        Ok(Job::on_one_thread(settings::log(&layer)?, run(client, election, output)))
    }
}

async fn run(
    client: ClientBuilder,
    election: Option<String>,
    output: Output,
) -> anyhow::Result<ExitCode> {
    let survey = client.survey(election.as_deref()).await?;
    let report = match output {
        Output::Table => table::tables(&survey),
        Output::Json => json::json(&survey)?,
    };
    writeln!(stdout(), "{report}")?;
    Ok(if survey.has_quorum { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
