//! `redleader transfer`: one line for each step, on standard output.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use redleader::{ClientBuilder, Progress, Transfer};
use redleader_controller::named_site;

use super::job::Job;
use crate::config::error::UsageError;
use crate::config::flags::{self, ElectionFlag, ServerFlags};
use crate::config::{parse, settings};
use crate::daemon::stop_signal;
use crate::escape;
use crate::logging::{LogLevel, LogSettings};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The election's name [required]
    #[arg(long, value_name = "NAME")]
    election: Vec<String>,
    // These three are about one act, so no variable or file sets them.
    /// Who should lead next [default: anyone else]
    #[arg(long, value_name = "IDENTITY|SITE")]
    to: Vec<String>,
    /// Take over from a site that does not answer; you vouch that its work has stopped
    #[arg(long, requires = "to")]
    force: bool,
    /// How long to wait for the next leader [default: 2m]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    timeout: Option<String>,
    #[command(flatten)]
    servers: ServerFlags,
}

struct Options {
    election: String,
    to: Option<String>,
    force: bool,
    timeout: Duration,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let election = ElectionFlag { election: only_one("--election", self.election)? };
        let layer = settings::merge([election.layer(), self.servers.layer()])?;
        let client = settings::client(&layer)?;
        let timeout =
            flags::read("--timeout", self.timeout, |text| match parse::duration(text)? {
                Duration::ZERO => Err("it must be more than 0, for example 2m".to_owned()),
                timeout => Ok(timeout),
            })?;
        let options = Options {
            election: settings::election(&layer)?,
            to: flags::read("--to", only_one("--to", self.to)?, parse::name)?,
            force: self.force,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        };
        // It prints its own progress, also where it shares a controller's settings.
        let log = LogSettings { level: LogLevel::Warn, ..settings::log(&layer)? };
        Ok(Job::on_one_thread(log, async move { run(client, &options).await }))
    }
}

/// Elsewhere the last of a repeated flag wins. Here that would do half of what was asked, and succeed.
fn only_one(flag: &str, mut values: Vec<String>) -> Result<Option<String>, UsageError> {
    values.dedup();
    if values.len() > 1 {
        let problem = "it is given more than once; a transfer moves one election to one target";
        return Err(UsageError::at(flag, problem));
    }
    Ok(values.pop())
}

async fn run(client: ClientBuilder, options: &Options) -> anyhow::Result<ExitCode> {
    let stop = stop_signal()?;
    let client = client.build()?;
    let election = client.election(&options.election)?;
    let mut transfer = match &options.to {
        Some(to) if options.force => {
            say(&format!(
                "With --force you vouch that the work has stopped at every site but {to}, and will \
                 not start there by itself. If it still runs, it will run twice."
            ));
            election.force_transfer(to)?
        }
        to => election.transfer(to.as_deref())?,
    };
    let mut last = None;
    let failure = tokio::select! {
        result = follow(&mut transfer, options, &mut last) => result.err().map(|it| it.to_string()),
        () = tokio::time::sleep(options.timeout) => {
            Some(format!("timed out after {}", humantime::format_duration(options.timeout)))
        }
        () = stop => Some("interrupted".to_owned()),
    };
    drop(transfer);
    client.shutdown().await;
    let Some(failure) = failure else { return Ok(ExitCode::SUCCESS) };
    let remedy = match last {
        Some(Progress::Asked(_)) => {
            "; a leader that is alive still steps down, unless you transfer --to it"
        }
        Some(Progress::WaitingForTarget(_)) => "; no target was ready, so nothing was stopped",
        _ => "",
    };
    eprintln!("error: {}{remedy}", escape::text(&failure));
    Ok(ExitCode::FAILURE)
}

/// `last` is left at the step that it had reached, unless the transfer itself has ended.
async fn follow(
    transfer: &mut Transfer,
    options: &Options,
    last: &mut Option<Progress>,
) -> Result<(), redleader::Error> {
    loop {
        let progress = transfer.progress().await.inspect_err(|_| *last = None)?;
        say(&describe(&progress, options));
        if let Progress::Done { .. } = last.insert(progress) {
            return Ok(());
        }
    }
}

fn describe(progress: &Progress, options: &Options) -> String {
    let target = options.to.as_deref().unwrap_or("another candidate");
    match progress {
        Progress::NoQuorum => "Waiting for a majority of the Redis servers.".to_owned(),
        Progress::WaitingForTarget(site) => {
            format!("Site {site} is active. Waiting until {target} is ready to take over.")
        }
        Progress::Asked(leader) => format!("Asked {leader} to stop its work and step down."),
        Progress::Silent(site) if options.force => {
            format!(
                "Site {site} does not answer. {target} takes over once its lease is waited out."
            )
        }
        Progress::Silent(site) => {
            format!("Site {site} does not answer. If its work has stopped, use --to and --force.")
        }
        Progress::Done { identity, site, token } => {
            let site = site.as_deref().and_then(named_site);
            let site = site.map(|site| format!(" at site {site}")).unwrap_or_default();
            format!("{identity}{site} leads {}, with token {token}.", options.election)
        }
        _ => format!("Waiting for {target} to lead."),
    }
}

/// A closed pipe must not end a transfer halfway.
fn say(line: &str) {
    let _ = writeln!(stdout(), "{}", escape::text(line));
}
