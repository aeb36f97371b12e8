//! `redleader sidecar`: stands in one election, and tells whoever asks over HTTP.

use std::net::SocketAddr;
use std::process::ExitCode;

use clap::Args;
use tracing::info;

use super::job::Job;
use crate::candidate::Candidate;
use crate::config::error::UsageError;
use crate::config::flags::{DaemonFlags, ElectionFlag, ServerFlags, SiteFlag};
use crate::config::settings;
use crate::daemon::{Daemon, Servers, stop_signal};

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
    daemon: DaemonFlags,
}

impl Flags {
    pub fn job(self) -> Result<Job, UsageError> {
        let layer =
            settings::merge([self.election.layer(), self.servers.layer(), self.daemon.layer()])?;
        let warning = self.site.warning(&layer);
        let work = run(
            Servers::of(&layer)?,
            settings::election(&layer)?,
            self.site.read()?,
            settings::listen(&layer)?,
        );
        Ok(Job::on_one_thread(settings::log(&layer)?, work).warning(warning))
    }
}

async fn run(
    servers: Servers,
    election: String,
    site: Option<String>,
    listen: Vec<SocketAddr>,
) -> anyhow::Result<ExitCode> {
    let stop = stop_signal()?;
    let mut daemon = Daemon::connect(servers, Some(&listen))?;
    let candidate = Candidate::new(&daemon.client, &election, site.as_deref())?;
    daemon.serve(candidate.clone())?;
    let result = tokio::select! {
        () = stop => Ok(ExitCode::SUCCESS),
        failure = daemon.death() => Err(failure),
        failure = keep_campaigning(&candidate) => Err(failure.into()),
    };
    info!("stopping, and releasing the election if it is held");
    candidate.stop().await;
    daemon.stop().await;
    result
}

/// Dropping it releases.
async fn keep_campaigning(candidate: &Candidate) -> redleader::Error {
    loop {
        match candidate.next_term().await {
            Ok(leadership) => {
                candidate.transitions.note_elected(&leadership);
                leadership.ending().await;
                match leadership.asked() {
                    None => candidate.transitions.note_lost(),
                    Some(request) => {
                        candidate.transitions.note_asked(&request);
                        candidate.transitions.note_releasing();
                        // The app may work for as long as its last answer said, so the term lapses.
                        leadership.abandon();
                    }
                }
            }
            Err(error) => return error,
        }
    }
}
