//! `redleader sidecar`: stands in one election, and tells whoever asks over HTTP.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::process::ExitCode;

use clap::Args;
use futures_util::future::OptionFuture;
use redleader::{Error, Leadership};
use redleader_election::history::{Subject, explain_end};
use tracing::{info, warn};

use super::job::Job;
use crate::candidate::Candidate;
use crate::config::error::UsageError;
use crate::config::flags::{DaemonFlags, ElectionFlag, ServerFlags, SiteFlag, texts};
use crate::config::layer::Key;
use crate::config::standing::{Standing, StandingFlags};
use crate::config::{health, settings};
use crate::daemon::{Daemon, Servers, stop_signal};
use crate::health::Health;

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
    standing: StandingFlags,
    /// An http:// URL that answers 2xx or 3xx while the app is healthy; it stands only then
    #[arg(long, value_name = "URL")]
    health_url: Option<String>,
    /// How long a leader's app may go without a healthy answer [default: the lease]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    health_timeout: Option<String>,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer = settings::merge([
            self.election.layer(),
            self.servers.layer(),
            self.standing.layer(),
            texts([(Key::HealthUrl, self.health_url), (Key::HealthTimeout, self.health_timeout)]),
            self.daemon.layer(),
        ])?;
        let (servers, warning) = (Servers::of(&layer)?, self.site.warning(&layer));
        let standing = Standing::read(&layer, self.site.read()?)?;
        if standing.site.is_some() {
            layer.refuse(&[Key::HealthUrl], "a sidecar's --site")?;
        }
        let health = health::read(&layer, settings::lease(&layer)?)?;
        let work = run(servers, standing, health, settings::listen(&layer)?);
        Ok(Job::on_one_thread(settings::log(&layer)?, work).warning(warning))
    }
}

async fn run(
    servers: Servers,
    standing: Standing,
    health: Option<Health>,
    listen: Vec<SocketAddr>,
) -> anyhow::Result<ExitCode> {
    let stop = stop_signal()?;
    let mut daemon = Daemon::connect(servers, Some(&listen))?;
    let candidate = Candidate::new(&daemon.client, &standing)?;
    candidate.app_problem.send_replace(health.as_ref().map(|_| "it has not answered yet".into()));
    daemon.serve(candidate.clone())?;
    let result = tokio::select! {
        () = stop => Ok(ExitCode::SUCCESS),
        failure = daemon.death() => Err(failure),
        Err(failure) = keep_campaigning(&candidate, health.as_ref()) => Err(failure.into()),
    };
    info!("stopping, and releasing the election if it is held");
    candidate.stop().await;
    daemon.stop().await;
    result
}

/// Dropping it releases.
async fn keep_campaigning(
    candidate: &Candidate,
    health: Option<&Health>,
) -> Result<Infallible, Error> {
    loop {
        if let Some(health) = health {
            until_app_answers(candidate, health).await;
        }
        let problem = tokio::select! {
            biased;
            won = candidate.next_term() => lead(candidate, won?, health).await,
            // No work depends on a standby yet, so it gets no grace.
            Some(problem) = OptionFuture::from(health.map(Health::first_failure)) => {
                warn!(problem, "not standing, because --health-url fails");
                Some(problem)
            }
        };
        candidate.app_problem.send_replace(problem);
    }
}

async fn until_app_answers(candidate: &Candidate, health: &Health) {
    let report = |problem: String| {
        if candidate.app_problem.send_replace(Some(problem.clone())).as_ref() != Some(&problem) {
            info!(problem, "waiting for --health-url to answer");
        }
    };
    health.until_healthy(report).await;
    if candidate.app_problem.send_replace(None).is_some() {
        info!("standing, because --health-url answers");
    }
}

/// Returns what is wrong with the app, if that has ended the term.
async fn lead(
    candidate: &Candidate,
    leadership: Leadership,
    health: Option<&Health>,
) -> Option<String> {
    let transitions = &candidate.slot_of(&leadership).transitions;
    transitions.note_elected(&leadership);
    let problem = tokio::select! {
        () = leadership.ending() => None,
        Some(problem) = OptionFuture::from(health.map(Health::failure)) => Some(problem),
    };
    if let Some(problem) = &problem {
        warn!(problem, "stepping down, because --health-url stays unhealthy");
        explain_end(&leadership, &[Subject::Leader], "the app's health check kept failing");
    } else if let Some(request) = leadership.asked() {
        transitions.note_asked(&request);
    } else {
        transitions.note_lost();
        return None;
    }
    transitions.note_releasing();
    // The app may work for as long as its last answer said, so the term lapses.
    leadership.abandon();
    problem
}
