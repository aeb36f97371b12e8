//! One election's task: it stands, and while it leads it keeps the workload as planned.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use redleader::{Election, Leadership, Observer};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{debug, warn};

use super::api::{ElectionApi, Failure};
use super::apply::{Applier, Next};
use super::board::{Board, Seat};
use super::events::{Events, Reason};
use super::objects::Text;
use super::plan::{Plan, plan};
use super::rivals::{Rivals, site_of};
use super::scene::Scene;
use super::turns::Turns;

/// Keeps lasting problems reported when nothing changes.
const REVIEW_INTERVAL: Duration = Duration::from_secs(5 * 60);
const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Stance {
    /// No workload and no mark is left.
    Done,
    CutOff,
    /// With no site when there are only marks to take off.
    Stand(Option<String>),
}

pub struct Worker {
    pub seat: Arc<Seat>,
    pub board: Arc<Board>,
    pub election: Election,
    pub api: ElectionApi,
    pub events: Events,
    pub turns: Turns,
    pub lease: Duration,
}

/// What a worker remembers from one look at the scene to the next.
struct Lookout {
    observer: Observer,
    rivals: Rivals,
    stance: Stance,
    reviews_at: Instant,
}

impl Worker {
    /// Dropping the future releases the election. A write that is on its way then is fenced.
    pub async fn run(self) {
        let observer = self.seat.observer.clone();
        let mut lookout = Lookout {
            observer,
            rivals: Rivals::default(),
            stance: Stance::Done,
            reviews_at: Instant::now(),
        };
        loop {
            self.review(&mut lookout, &BTreeSet::new());
            let election = match &lookout.stance {
                Stance::Done => return,
                Stance::CutOff => {
                    self.until_stance_changes(&mut lookout).await;
                    continue;
                }
                Stance::Stand(None) => self.election.clone(),
                Stance::Stand(Some(site)) => {
                    self.election.clone().at_site(site).expect("a uid is a short, plain name")
                }
            };
            let leadership = tokio::select! {
                elected = election.campaign() => match elected {
                    Ok(leadership) => leadership,
                    // The client has died, and the process is about to exit.
                    Err(_) => std::future::pending().await,
                },
                () = self.until_stance_changes(&mut lookout) => continue,
            };
            let transitions = &self.seat.transitions;
            transitions.note_elected(leadership.token());
            tokio::select! {
                biased;
                () = leadership.ending() => transitions.note_lost(),
                () = self.lead(&leadership, &mut lookout) => transitions.note_releasing(),
            }
            // A lost term is logged above.
            let _ = leadership.release().await;
        }
    }

    /// Returns when this replica should no longer hold the election as it does.
    async fn lead(&self, leadership: &Leadership, lookout: &mut Lookout) {
        let stance = lookout.stance.clone();
        let mut applier = Applier::new(&self.api, &self.events, &self.seat, leadership);
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_RETRY)
            .with_max_delay(LONGEST_RETRY)
            .without_max_times();
        let mut pauses = backoff.build();
        let mut last_cause = None;
        let mut turn = None;
        loop {
            let scene = self.review(lookout, &applier.remembered);
            if lookout.stance != stance {
                return;
            }
            let result = match turn.take() {
                None if matches!(plan(&scene), Plan::Rest) => applier.apply(&scene).await,
                None => {
                    // The scene is read again afterwards: the workload may be paused by then.
                    turn = Some(self.turns.take().await);
                    continue;
                }
                Some(turn) => turn.spend_on(applier.apply(&scene)).await,
            };
            let next = match result {
                Ok(next) => next,
                Err(failure) => {
                    self.report(&scene, failure, &mut last_cause);
                    // Not cut short by a change: our own fences are changes, and would make this spin.
                    sleep(pauses.next().unwrap_or(LONGEST_RETRY)).await;
                    continue;
                }
            };
            if applier.has_caught_up() {
                (pauses, last_cause) = (backoff.build(), None);
            }
            match next {
                Next::Now => continue,
                Next::At(at) => lookout.reviews_at = lookout.reviews_at.min(at),
                Next::OnChange => {}
            }
            self.until_change(lookout).await;
        }
    }

    /// What every replica does with a scene, leader or not.
    fn review(&self, lookout: &mut Lookout, remembered: &BTreeSet<Text>) -> Scene {
        let scene = self.seat.scope.cache().scene(&self.seat.election, remembered);
        for workload in &scene.workloads {
            if let Some(problem) = scene.problem(workload) {
                let note = format!("{problem} Until then, redleader leaves it alone.");
                self.events.lasts(workload, Reason::InvalidConfig, &note);
            }
        }
        let soon = lookout.rivals.review(&self.seat, &scene, &self.events, self.lease);
        lookout.reviews_at = soon.unwrap_or_else(|| Instant::now() + REVIEW_INTERVAL);

        let sites = || scene.workloads.iter().map(|workload| Some(site_of(workload)));
        lookout.stance = match &lookout.stance {
            _ if scene.is_empty() => Stance::Done,
            _ if self.board.is_cut_off() => Stance::CutOff,
            // The term goes on while its workload is there, or there is only cleaning up to do.
            Stance::Stand(site)
                if scene.workloads.is_empty() || sites().any(|own| own == *site) =>
            {
                Stance::Stand(site.clone())
            }
            _ => Stance::Stand(sites().next().flatten()),
        };
        scene
    }

    async fn until_stance_changes(&self, lookout: &mut Lookout) {
        let stance = lookout.stance.clone();
        while lookout.stance == stance {
            self.until_change(lookout).await;
            self.review(lookout, &BTreeSet::new());
        }
    }

    async fn until_change(&self, lookout: &mut Lookout) {
        tokio::select! {
            () = self.seat.changed.notified() => {}
            () = lookout.observer.changed() => {}
            () = sleep_until(lookout.reviews_at) => {}
        }
    }

    fn report(&self, scene: &Scene, failure: Failure, last_cause: &mut Option<String>) {
        let (election, cause) = (self.seat.election.to_string(), failure.to_string());
        match (failure, scene.former.iter().chain(&scene.workloads).next()) {
            (Failure::Stale | Failure::Deposed, _) => debug!(election, cause, "planning again"),
            (Failure::Refused(_), Some(workload)) => {
                self.events.lasts(workload, Reason::WriteRefused, &cause)
            }
            _ if last_cause.as_ref() == Some(&cause) => {}
            _ => {
                warn!(election, cause, "cannot update the workload; retrying");
                *last_cause = Some(cause);
            }
        }
    }
}
