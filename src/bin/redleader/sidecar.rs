//! `redleader sidecar`: stands in one election, and tells whoever asks over HTTP.

use std::net::SocketAddr;

use redleader::ClientBuilder;
use tracing::info;

use crate::candidate::Candidate;
use crate::service::{Service, stop_signal};

pub async fn run(
    client: ClientBuilder,
    election: &str,
    listen: &[SocketAddr],
) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let mut service = Service::connect(client, Some(listen))?;
    let candidate = Candidate::new(&service.client, election)?;
    service.serve(candidate.clone())?;
    let result = tokio::select! {
        () = stop => Ok(()),
        failure = service.death() => Err(failure),
        failure = keep_standing(&candidate) => Err(failure.into()),
    };
    info!("stopping, and releasing the election if it is held");
    service.stop().await;
    result
}

/// Dropping it releases.
async fn keep_standing(candidate: &Candidate) -> redleader::Error {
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
