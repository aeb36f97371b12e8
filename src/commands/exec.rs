//! `redleader exec`: its settings. `crate::exec` does the work.

use std::ffi::OsString;
use std::time::Duration;

use axum::http::Uri;
use clap::Args;

use super::job::Job;
use crate::config::error::UsageError;
use crate::config::flags::{DaemonFlags, ElectionFlag, ServerFlags, SiteFlag, completing, texts};
use crate::config::layer::{Key, Layer};
use crate::config::{parse, settings};
use crate::daemon::Servers;
use crate::exec::{self, FAILED, Health, LastRelease, MIN_STOP_GRACE, OnLoss, Options};

const DEFAULT_HEALTH_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_HEALTH_TIMEOUT: Duration = Duration::from_millis(500);

pub const STATUS_HELP: &str = "It exits with CMD's status, or 128 + n after signal n, or:
   69  CMD stayed unhealthy     125  redleader failed
   75  leadership was lost      126  CMD cannot be run
  124  --timeout passed         127  CMD was not found";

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
    exec: ExecFlags,
    #[command(flatten)]
    daemon: DaemonFlags,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Args)]
struct ExecFlags {
    /// How long before the deadline CMD gets TERM, from 100ms to half the lease [default: a third]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    stop_grace: Option<String>,
    /// How long to wait to be elected; 0 tries once [default: for ever]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    timeout: Option<String>,
    /// Once CMD was stopped for a lost election, a transfer or its health: exit, or restart to stand again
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
            (Key::StopGrace, self.stop_grace),
            (Key::Timeout, self.timeout),
            (Key::OnLoss, self.on_loss),
            (Key::HealthUrl, self.health_url),
            (Key::HealthTimeout, self.health_timeout),
        ])
    }
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([
            self.election.layer(),
            self.servers.layer(),
            self.exec.layer(),
            self.daemon.layer(),
        ])?;
        let servers = Servers::of(&layer)?;
        let warning = self.site.warning(&layer);
        let options = options(&layer, self.site.read()?, self.command)?;
        Ok(Job::on_one_thread(settings::log(&layer)?, exec::run(servers, options))
            .warning(warning)
            .failing_with(FAILED))
    }
}

fn options(
    layer: &Layer,
    site: Option<String>,
    command: Vec<OsString>,
) -> Result<Options, UsageError> {
    let lease = settings::lease(layer)?;
    let health_timeout = layer.read(Key::HealthTimeout, health_timeout)?;
    let health = |url| Health { url, timeout: health_timeout.unwrap_or(DEFAULT_HEALTH_TIMEOUT) };
    let election = settings::election(layer)?;
    let last_release = LastRelease {
        supervisor: std::process::id(),
        prefix: layer.texts.get(&Key::Prefix).map(|prefix| prefix.value.clone()),
        lease,
        election: election.clone(),
    };
    Ok(Options {
        command,
        election,
        site,
        last_release,
        listen: layer.read(Key::Listen, parse::listen)?,
        stop_grace: layer
            .read(Key::StopGrace, |text| stop_grace(text, lease))?
            .unwrap_or(lease / 3),
        timeout: layer.read(Key::Timeout, parse::duration)?,
        on_loss: layer.read(Key::OnLoss, parse::choice)?.unwrap_or(OnLoss::Exit),
        health: layer.read(Key::HealthUrl, health_url)?.map(health),
    })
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

fn health_url(text: &str) -> Result<Uri, &'static str> {
    let is_plain = |url: &url::Url| {
        url.scheme() == "http" && url.username().is_empty() && url.password().is_none()
    };
    let url = url::Url::parse(text).ok().filter(is_plain);
    url.and_then(|url| url.as_str().parse().ok()).ok_or(
        "expected an http:// URL with no user or password, such as http://127.0.0.1:8080/healthz",
    )
}

fn health_timeout(text: &str) -> Result<Duration, String> {
    let timeout = parse::duration(text)?;
    if timeout < MIN_HEALTH_TIMEOUT {
        return Err(format!("it must be at least {MIN_HEALTH_TIMEOUT:?}, for example 30s"));
    }
    Ok(timeout)
}
