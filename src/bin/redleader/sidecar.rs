//! `redleader sidecar`: stands in one election, and tells whoever asks over HTTP.

use std::net::SocketAddr;

use redleader::ClientBuilder;
use tracing::info;

use crate::candidate::Candidate;
use crate::daemon::{Daemon, stop_signal};

pub async fn run(
    client: ClientBuilder,
    election: &str,
    listen: &[SocketAddr],
) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let mut daemon = Daemon::connect(client, Some(listen))?;
    let candidate = Candidate::new(&daemon.client, election)?;
    daemon.serve(candidate.clone())?;
    let result = tokio::select! {
        () = stop => Ok(()),
        failure = daemon.death() => Err(failure),
        failure = keep_campaigning(&candidate) => Err(failure.into()),
    };
    info!("stopping, and releasing the election if it is held");
    daemon.stop().await;
    result
}

/// Dropping it releases.
async fn keep_campaigning(candidate: &Candidate) -> redleader::Error {
    loop {
        match candidate.election.campaign().await {
            Ok(leadership) => {
                candidate.transitions.note_elected(leadership.token());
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
