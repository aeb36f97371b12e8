//! Stands in one election for an app, and keeps what it has promised to that app.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use redleader::{Client, Error};
use redleader_election::internal::interest::Interest;
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use super::silence;
use super::stopping::Stopping;
use crate::config::candidate::CandidateSettings;
use crate::daemon::candidate::{Candidate, Term};
use crate::http::asks::Asks;
use crate::http::promises::Promises;
use crate::http::status_source::App;
use crate::support::health::Health;

pub struct Elector {
    pub candidate: Arc<Candidate>,
    pub app: App,
    client: Client,
    election: String,
    health: Option<Health>,
    /// Every follower at a site has a term, so none waits for another's.
    is_follower: bool,
    stopping: Stopping,
}

/// Why a term ends.
enum End {
    /// It was lost, or a transfer has asked for it.
    Ending,
    Stopping,
    Resigned,
    Unhealthy(String),
    Silent(Interest),
}

impl Elector {
    pub fn new(
        client: &Client,
        settings: &CandidateSettings,
        health: Option<Health>,
        stopping: &Stopping,
    ) -> Result<Self, Error> {
        let candidate = Candidate::new(client, settings)?;
        let problem = health.as_ref().map(|_| "it has not answered yet".into());
        candidate.app_problem.send_replace(problem);
        Ok(Self {
            candidate,
            app: App { asks: Asks::new(), promises: Promises::default() },
            client: client.clone(),
            election: settings.election.clone(),
            health,
            is_follower: settings.site.is_some(),
            stopping: stopping.clone(),
        })
    }

    /// Returns once the sidecar is stopping, and it holds nothing.
    pub async fn run(&self) {
        loop {
            let term = tokio::select! {
                biased;
                () = self.stopping.begun() => break,
                // After an error the client has died, which stops the sidecar.
                Ok(term) = self.stand_while_healthy() => term,
            };
            self.lead(term).await;
        }
        self.candidate.stop();
    }

    async fn stand_while_healthy(&self) -> Result<Term, Error> {
        let Some(health) = &self.health else { return self.stand().await };
        loop {
            self.until_app_answers(health).await;
            tokio::select! {
                biased;
                won = self.stand() => return won,
                // No work depends on a standby yet, so it gets no grace.
                problem = health.first_failure() => {
                    warn!(problem, "not standing, because --health-url fails");
                    self.candidate.app_problem.send_replace(Some(problem));
                }
            }
        }
    }

    async fn until_app_answers(&self, health: &Health) {
        let app_problem = &self.candidate.app_problem;
        let report = |problem: String| {
            if app_problem.send_replace(Some(problem.clone())).as_ref() != Some(&problem) {
                info!(problem, "waiting for --health-url to answer");
            }
        };
        health.until_healthy(report).await;
        if app_problem.send_replace(None).is_some() {
            info!("standing, because --health-url answers");
        }
    }

    async fn stand(&self) -> Result<Term, Error> {
        let Self { candidate, client, election, app: App { asks, .. }, .. } = self;
        let campaign = async {
            // Or a priority would bring the election back to an app that does not want it.
            tokio::select! {
                biased;
                () = asks.present() => candidate.next_term().await,
                won = candidate.next_term_in_turn() => won,
            }
        };
        tokio::select! {
            biased;
            won = campaign => won,
            Err(error) = silence::announce(client, election, asks), if !self.is_follower => Err(error),
        }
    }

    async fn lead(&self, mut term: Term) {
        let Self { client, election, health, app: App { asks, promises }, .. } = self;
        let transitions = &self.candidate.slot_of(&term).transitions;
        term.set_release_on_drop(false);
        transitions.note_elected(&term.view);
        promises.open(term.view.token());
        let goes_by_silence = health.is_none() && !self.is_follower;
        let end = tokio::select! {
            () = term.view.ending() => End::Ending,
            () = self.stopping.begun() => End::Stopping,
            () = promises.closed() => End::Resigned,
            Some(problem) = OptionFuture::from(health.as_ref().map(Health::failure)) => {
                End::Unhealthy(problem)
            }
            Ok(standby) = silence::successor(client, election, asks), if goes_by_silence => {
                End::Silent(standby)
            }
        };
        promises.close();
        if let End::Resigned | End::Silent(_) = end {
            asks.leave();
        }
        if matches!(end, End::Ending) && term.view.asked().is_none() {
            transitions.note_lost();
        } else {
            self.step_down(&term, &end).await;
            transitions.note_releasing();
        }
        term.set_release_on_drop(true);
    }

    /// Returns once the term may be released.
    async fn step_down(&self, term: &Term, end: &End) {
        let cause = match end {
            End::Ending => {
                let transitions = &self.candidate.slot_of(term).transitions;
                term.view.asked().inspect(|request| transitions.note_asked(request));
                None
            }
            End::Stopping => None,
            End::Resigned => {
                info!("stepping down, because the app has resigned");
                Some("the app resigned")
            }
            End::Unhealthy(problem) => {
                warn!(problem, "stepping down, because --health-url stays unhealthy");
                self.candidate.app_problem.send_replace(Some(problem.clone()));
                Some("the app's health check kept failing")
            }
            End::Silent(Interest { identity, process, .. }) => {
                warn!(to = identity, "stepping down, because the app has stopped asking");
                self.transfer(term, process).await;
                Some("the app stopped asking, and another kept asking")
            }
        };
        // A follower releases nothing, so its promises hold without it.
        if let Some(ends_at) = self.app.promises.outstanding().filter(|_| !self.is_follower) {
            let left_ms = (ends_at - Instant::now()).as_millis() as u64;
            info!(left_ms, "waiting for the last remaining_ms to end, or for the app to resign");
            self.app.promises.kept().await;
        }
        cause.inspect(|cause| term.explain_end(cause));
    }

    /// Returns once the servers have the request, so that no other standby goes first.
    async fn transfer(&self, term: &Term, to: &str) {
        let lease = self.client.lease();
        if let Ok(transfer) = self.candidate.election_of(term).transfer(Some(to)) {
            // A target that has gone is waited for during two leases.
            tokio::spawn(timeout(lease * 3, transfer.finish()));
            let _ = timeout(lease, term.view.ending()).await;
        }
    }
}
