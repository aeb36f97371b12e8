//! A process's part in one election: the sidecar's, and `exec`'s.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use redleader::{Client, Error, Leadership, Observer, Slots, Status, Tick};
use redleader_controller::{Fault, Problem};
use redleader_election::follower::Follower;
use redleader_election::lifecycle::{Transitions, slot_name, slots_of_rival};
use redleader_election::roll_call::{self, Notes};
use tokio::sync::watch;

use crate::config::standing::Standing;
use crate::server::scrape::Scrape;
use crate::server::status_source::{ElectionStatus, StatusSource};

/// What sets a candidate's note in a roll call apart from a controller's.
const PROBLEM: &str = "problem ";

pub struct Candidate {
    client: Client,
    campaign: Slots,
    /// With one, it stands for nothing, and has a term while its site holds the election.
    follower: Option<Follower>,
    /// A plain election has one.
    slots: Vec<Slot>,
    /// Why a sidecar does not stand.
    pub app_problem: watch::Sender<Option<String>>,
}

#[derive(Clone, Copy)]
pub struct OncePer {
    pub period: Duration,
    pub assumes_not_run: bool,
}

pub struct Slot {
    name: String,
    pub observer: Observer,
    pub transitions: Transitions,
}

impl Candidate {
    pub fn new(client: &Client, standing: &Standing) -> Result<Arc<Self>, Error> {
        let mut election = client.election(&standing.election)?.with_priority(standing.priority);
        if let Some(after) = standing.failback {
            election = election.with_failback(after);
        }
        let campaign = election.slots(standing.slots)?;
        let follower =
            standing.site.as_ref().map(|site| Follower::start(election, site)).transpose()?;
        let slots = campaign.elections().iter().enumerate().map(|(slot, election)| {
            let name = slot_name(&standing.election, slot);
            let observer = follower.as_ref().map_or_else(|| election.observe(), Follower::observe);
            Slot { transitions: Transitions::new(&name), name, observer }
        });
        let (slots, app_problem) = (slots.collect(), watch::Sender::new(None));
        let candidate =
            Arc::new(Self { client: client.clone(), campaign, follower, slots, app_problem });
        roll_call::set_notes(client, candidate.clone());
        Ok(candidate)
    }

    pub fn slot_of(&self, leadership: &Leadership) -> &Slot {
        &self.slots[leadership.slot()]
    }

    pub async fn next_term(&self) -> Result<Leadership, Error> {
        match &self.follower {
            Some(follower) => follower.next_term().await,
            None => self.campaign.campaign().await,
        }
    }

    /// `None` if another leads once `timeout` has passed. Zero tries once.
    pub async fn next_term_within(&self, timeout: Duration) -> Result<Option<Leadership>, Error> {
        let Some(follower) = &self.follower else {
            return self.campaign.campaign_within(timeout).await;
        };
        follower.next_term_within(timeout).await
    }

    pub async fn tick(&self, once: OncePer, wait: Duration) -> Result<Tick, Error> {
        let election = self.campaign.elections()[0].clone();
        let election = if once.assumes_not_run { election.assuming_not_run() } else { election };
        election.once_per(once.period, wait).await
    }

    /// Call it before the client stops.
    pub async fn stop(&self) {
        if let Some(follower) = &self.follower {
            follower.stop().await;
        }
    }

    /// That slot's leader and its number of slots, if that is not ours.
    fn disagreement(&self, slot: &Slot) -> Option<(String, usize)> {
        slots_of_rival(&slot.observer).filter(|(_, theirs)| *theirs != self.slots.len())
    }

    fn problem(&self, election: &str) -> Option<Problem> {
        let identity = self.client.identity();
        if let Some(problem) = &*self.app_problem.borrow() {
            let detail =
                format!("{identity} does not stand, because its --health-url fails: {problem}.");
            return Some(Problem { fault: Fault::AppUnhealthy, detail });
        }
        let (leader, theirs) =
            self.disagreement(self.slots.iter().find(|it| it.name == election)?)?;
        let detail =
            format!("{leader} has --slots {theirs}, and {identity} has {}.", self.slots.len());
        Some(Problem { fault: Fault::SlotsDiffer, detail })
    }
}

pub fn problem_in_note(note: &str) -> Option<Problem> {
    serde_json::from_str(note.strip_prefix(PROBLEM)?).ok()
}

impl Notes for Candidate {
    fn of_process(&self) -> String {
        String::new()
    }

    fn of_election(&self, election: &str, _: bool) -> String {
        let problem = self.problem(election);
        problem.map(|it| format!("{PROBLEM}{}", serde_json::json!(it))).unwrap_or_default()
    }
}

impl fmt::Debug for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Candidate").finish_non_exhaustive()
    }
}

impl StatusSource for Candidate {
    fn elections(&self) -> Vec<ElectionStatus> {
        let status = |slot: &Slot| ElectionStatus {
            election: slot.name.clone(),
            observer: slot.observer.clone(),
            transitions: slot.transitions.count(),
        };
        self.slots.iter().map(status).collect()
    }

    fn observers(&self, election: &str) -> Vec<Observer> {
        let is_named = |slot: &&Slot| election == slot.name || election == self.slots[0].name;
        self.slots.iter().filter(is_named).map(|slot| slot.observer.clone()).collect()
    }

    fn only_election(&self) -> Option<&str> {
        Some(&self.slots[0].name)
    }

    fn readiness_problem(&self, _: &Status) -> Option<String> {
        self.app_problem.borrow().as_ref().map(|problem| format!("--health-url fails: {problem}"))
    }

    fn add_metrics(&self, scrape: &Scrape) {
        let help = "Slots whose leader has another --slots than this process.";
        let mismatches = self.slots.iter().filter_map(|slot| self.disagreement(slot)).count();
        scrape.set("redleader_slot_count_mismatches", help, mismatches as i64);
    }
}
