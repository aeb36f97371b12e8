//! `redleader sidecar`: stands in one election, and tells whoever asks over HTTP.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::process::ExitCode;

use futures_util::future::OptionFuture;
use redleader::Error;
use tracing::{info, warn};

use crate::config::candidate::CandidateSettings;
use crate::daemon::candidate::{Candidate, Term};
use crate::daemon::{Daemon, Servers, stop_signal};
use crate::support::health::Health;

pub async fn run(
    servers: Servers,
    settings: CandidateSettings,
    health: Option<Health>,
    listen: Vec<SocketAddr>,
) -> anyhow::Result<ExitCode> {
    let stop = stop_signal()?;
    let mut daemon = Daemon::connect(servers, Some(&listen))?;
    let candidate = Candidate::new(&daemon.client, &settings)?;
    candidate.app_problem.send_replace(health.as_ref().map(|_| "it has not answered yet".into()));
    daemon.serve(candidate.clone())?;
    let result = tokio::select! {
        () = stop => Ok(ExitCode::SUCCESS),
        failure = daemon.death() => Err(failure),
        Err(failure) = keep_campaigning(&candidate, health.as_ref()) => Err(failure.into()),
    };
    info!("stopping, and releasing the election if it is held");
    candidate.stop();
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
async fn lead(candidate: &Candidate, term: Term, health: Option<&Health>) -> Option<String> {
    let transitions = &candidate.slot_of(&term).transitions;
    transitions.note_elected(&term.view);
    let problem = tokio::select! {
        () = term.view.ending() => None,
        Some(problem) = OptionFuture::from(health.map(Health::failure)) => Some(problem),
    };
    if let Some(problem) = &problem {
        warn!(problem, "stepping down, because --health-url stays unhealthy");
        term.explain_end("the app's health check kept failing");
    } else if let Some(request) = term.view.asked() {
        transitions.note_asked(&request);
    } else {
        transitions.note_lost();
        return None;
    }
    transitions.note_releasing();
    // The app may work for as long as its last answer said, so the term lapses.
    term.abandon();
    problem
}
