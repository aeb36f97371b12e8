use std::time::Duration;

use clap::Args;

use super::job::Job;
use crate::config::error::UsageError;
use crate::config::flags::{self, ElectionFlag, ServerFlags};
use crate::config::{parse, settings};
use crate::ops::transfer::evacuation::Evacuation;
use crate::ops::transfer::one;
use crate::ops::transfer::options::Options;
use crate::support::logging::{LogLevel, LogSettings};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The election's name [required, unless --from is given]
    #[arg(long, value_name = "NAME")]
    election: Vec<String>,
    // These are about one act, so no variable or file sets them.
    /// Move every election that this site holds
    #[arg(long, value_name = "SITE", requires = "to", conflicts_with = "election")]
    from: Vec<String>,
    /// Who should lead next [default: anyone else]
    #[arg(long, value_name = "IDENTITY|SITE")]
    to: Vec<String>,
    /// Take over from a site that does not answer; you vouch that its work has stopped
    #[arg(long, requires = "to")]
    force: bool,
    /// With --from: say what would move, and move nothing
    #[arg(long, requires = "from", conflicts_with = "election")]
    dry_run: bool,
    /// Also wait until the workloads are Ready at their new site
    #[arg(long)]
    wait_ready: bool,
    /// How long to wait in all [default: 2m; with --from, 2m after the last that finished]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    timeout: Option<String>,
    #[command(flatten)]
    servers: ServerFlags,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let election = ElectionFlag { election: only_one("--election", self.election)? };
        let layer = settings::merge([election.layer(), self.servers.layer()])?;
        let timeout =
            flags::read("--timeout", self.timeout, |text| match parse::duration(text)? {
                Duration::ZERO => Err("it must be more than 0, for example 2m".to_owned()),
                timeout => Ok(timeout),
            })?;
        let servers = settings::client(&layer)?;
        let options = Options { servers, force: self.force, wait_ready: self.wait_ready, timeout };
        let from = flags::read("--from", only_one("--from", self.from)?, parse::site)?;
        let to = flags::read("--to", only_one("--to", self.to)?, parse::name)?;
        // It prints its own progress, also where it shares a controller's settings.
        let log = LogSettings { level: LogLevel::Warn, ..settings::log(&layer)? };
        Ok(match (from, to) {
            (Some(from), Some(to)) if from == to => {
                return Err(UsageError::at("--to", "it must be another site than --from"));
            }
            (Some(from), Some(to)) => Job::on_one_thread(
                log,
                Evacuation { from, to, dry_run: self.dry_run, options }.run(),
            ),
            (_, to) => Job::on_one_thread(log, one::run(settings::election(&layer)?, to, options)),
        })
    }
}

/// Elsewhere the last of a repeated flag wins. Here that would do half of what was asked, and succeed.
fn only_one(flag: &str, mut values: Vec<String>) -> Result<Option<String>, UsageError> {
    values.dedup();
    if values.len() > 1 {
        let problem =
            "it is given more than once; a transfer moves one election, or one site, to one target";
        return Err(UsageError::at(flag, problem));
    }
    Ok(values.pop())
}
