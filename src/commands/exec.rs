use std::ffi::OsString;
use std::time::Duration;

use clap::Args;
use redleader_election::internal::check_period;

use super::job::Job;
use crate::config::candidate::{CandidateFlags, CandidateSettings};
use crate::config::error::UsageError;
use crate::config::flags::{DaemonFlags, ElectionFlag, ServerFlags, SiteFlag, completing, texts};
use crate::config::layer::{Key, Layer};
use crate::config::{health, parse, settings};
use crate::daemon::Servers;
use crate::daemon::candidate::OncePer;
use crate::exec::{self, FAILED, LastRelease, MIN_STOP_GRACE, OnLoss, Options};

const DEFAULT_HEALTH_TIMEOUT: Duration = Duration::from_secs(30);
/// What Kubernetes gives a pod.
const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

pub const STATUS_HELP: &str = "It exits with CMD's status, or 128 + n after signal n, or:
   68  no quorum could answer     124  another still leads
   69  CMD stayed unhealthy       125  redleader failed
   73  the tick has already run   126  CMD cannot be run
   75  leadership was lost        127  CMD was not found";

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    election: ElectionFlag,
    #[command(flatten)]
    site: SiteFlag,
    #[command(flatten)]
    servers: ServerFlags,
    #[command(flatten)]
    candidate: CandidateFlags,
    #[command(flatten)]
    exec: ExecFlags,
    #[command(flatten)]
    daemon: DaemonFlags,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Args)]
struct ExecFlags {
    /// Run CMD at most once in each tick of this length, across machines; ticks count from 1970 in UTC
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    once_per: Option<String>,
    /// Run a tick that the servers are too new to know about; only for one run by hand
    #[arg(long)]
    assume_not_run: bool,
    /// How long CMD has to end after a transfer's or a failback's TERM [default: 30s]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    drain_timeout: Option<String>,
    /// How long before the deadline CMD gets TERM, from 100ms to half the lease
    /// [default: a third of the lease]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    stop_grace: Option<String>,
    /// How long to wait for another leader; 0 tries once [default: for ever; with --once-per, two leases]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    timeout: Option<String>,
    /// What to do after CMD was stopped for a lost election, a transfer or its health: exit, or
    /// restart to campaign again
    /// [default: exit]
    #[arg(long, value_name = "ACTION", value_parser = completing::<OnLoss>(), hide_possible_values = true)]
    on_loss: Option<String>,
    /// An http:// URL that answers 2xx or 3xx while CMD is healthy
    #[arg(long, value_name = "URL")]
    health_url: Option<String>,
    /// How long CMD may go without a healthy answer, from its start too [default: 30s]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    health_timeout: Option<String>,
}

impl ExecFlags {
    fn layer(self) -> Layer {
        texts([
            (Key::OncePer, self.once_per),
            (Key::StopGrace, self.stop_grace),
            (Key::DrainTimeout, self.drain_timeout),
            (Key::Timeout, self.timeout),
            (Key::OnLoss, self.on_loss),
            (Key::HealthUrl, self.health_url),
            (Key::HealthTimeout, self.health_timeout),
        ])
    }
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let assumes_not_run = self.exec.assume_not_run;
        let layer = settings::merge([
            self.election.layer(),
            self.servers.layer(),
            self.candidate.layer(),
            self.exec.layer(),
            self.daemon.layer(),
        ])?;
        let servers = Servers::of(&layer)?;
        let warning = self.site.warning(&layer);
        let options = options(&layer, self.site.read()?, assumes_not_run, self.command)?;
        Ok(Job::on_one_thread(settings::log(&layer)?, exec::run(servers, options))
            .warning(warning)
            .failing_with(FAILED))
    }
}

fn options(
    layer: &Layer,
    site: Option<String>,
    assumes_not_run: bool,
    command: Vec<OsString>,
) -> Result<Options, UsageError> {
    let lease = settings::lease(layer)?;
    let candidate = CandidateSettings::read(layer, site)?;
    let last_release = LastRelease {
        supervisor: std::process::id(),
        prefix: layer.texts.get(&Key::Prefix).map(|prefix| prefix.value.clone()),
        lease,
        election: candidate.election.clone(),
    };
    let options = Options {
        command,
        candidate,
        once_per: layer
            .read(Key::OncePer, period)?
            .map(|period| OncePer { period, assumes_not_run }),
        last_release,
        listen: layer.read(Key::Listen, parse::listen)?,
        stop_grace: layer
            .read(Key::StopGrace, |text| stop_grace(text, lease))?
            .unwrap_or(lease / 3),
        drain_timeout: layer
            .read(Key::DrainTimeout, parse::duration)?
            .unwrap_or(DEFAULT_DRAIN_TIMEOUT),
        timeout: layer.read(Key::Timeout, parse::duration)?,
        on_loss: layer.read(Key::OnLoss, parse::choice)?.unwrap_or(OnLoss::Exit),
        health: health::read(layer, DEFAULT_HEALTH_TIMEOUT)?,
    };
    if assumes_not_run && options.once_per.is_none() {
        return Err(UsageError::at("--assume-not-run", "it needs --once-per"));
    }
    let CandidateSettings { site, slots, failback, .. } = &options.candidate;
    let against_ticks = [
        ("--site", site.is_some()),
        ("--slots", *slots > 1),
        ("--failback", failback.is_some()),
        ("--on-loss restart", options.on_loss == OnLoss::Restart),
    ];
    if let Some((other, _)) = against_ticks.iter().find(|(_, is_given)| *is_given) {
        layer.refuse(&[Key::OncePer], other)?;
    }
    Ok(options)
}

fn period(text: &str) -> Result<Duration, String> {
    let period = parse::duration(text)?;
    check_period(period).map(|_| period).map_err(|error| error.to_string())
}

/// Just before a renewal, three quarters of the lease are left. Half leaves a quarter for it.
fn stop_grace(text: &str, lease: Duration) -> Result<Duration, String> {
    let (grace, longest) = (parse::duration(text)?, lease / 2);
    if (MIN_STOP_GRACE..=longest).contains(&grace) {
        return Ok(grace);
    }
    Err(format!(
        "it must be from {MIN_STOP_GRACE:?} to half the lease, which is {longest:?}; \
         a longer one needs a longer --lease"
    ))
}
