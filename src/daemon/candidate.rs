//! A process's part in one election: the sidecar's, and `exec`'s.

use std::sync::Arc;
use std::time::Duration;

use redleader::{Client, Election, Error, Leadership, Observer, Slots, Status, Tick};
use redleader_election::internal::history::{Subject, explain_end};
use redleader_election::internal::sites::Follower;
use redleader_election::internal::slot_name;
use redleader_election::internal::status::{
    ElectionStatus, Fault, Problem, RollCallSource, answer_with, slots_of_rival,
};
use redleader_election::internal::term::{
    TermView, Transitions, id_of, set_release_on_drop, view_of,
};
use tokio::sync::watch;

use crate::config::candidate::CandidateSettings;
use crate::http::scrape::Scrape;
use crate::http::status_source::{Observed, StatusSource};

pub struct Candidate {
    client: Client,
    campaign: Slots,
    /// The same, with no priority and no failback.
    in_turn: Slots,
    /// A follower stands for nothing, and has a term while its site holds the election.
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

/// A time in which this process may work.
pub struct Term {
    pub view: TermView,
    /// A follower has none: it holds nothing that it could release.
    leadership: Option<Leadership>,
}

impl Term {
    pub fn leading(leadership: Leadership) -> Self {
        Self { view: view_of(&leadership).clone(), leadership: Some(leadership) }
    }

    fn following(view: TermView) -> Self {
        Self { view, leadership: None }
    }

    pub fn slot(&self) -> usize {
        self.leadership.as_ref().map_or(0, Leadership::slot)
    }

    /// What another process needs to release it.
    pub fn id(&self) -> Option<&str> {
        self.leadership.as_ref().map(id_of)
    }

    pub fn explain_end(&self, cause: &str) {
        self.leadership.iter().for_each(|it| explain_end(it, &[Subject::Leader], cause));
    }

    /// It is on at first.
    pub fn set_release_on_drop(&mut self, releases: bool) {
        self.leadership.iter_mut().for_each(|it| set_release_on_drop(it, releases));
    }
}

impl Candidate {
    pub fn new(client: &Client, settings: &CandidateSettings) -> Result<Arc<Self>, Error> {
        let plain = client.election(&settings.election)?;
        let in_turn = plain.slots(settings.slots)?;
        let mut election = plain.with_priority(settings.priority);
        if let Some(after) = settings.failback {
            election = election.with_failback(after);
        }
        let campaign = election.slots(settings.slots)?;
        let follower =
            settings.site.as_ref().map(|site| Follower::start(&election, site)).transpose()?;
        let slots = campaign.elections().iter().enumerate().map(|(slot, election)| {
            let name = slot_name(&settings.election, slot);
            let observer = follower.as_ref().map_or_else(|| election.observe(), Follower::observe);
            Slot { transitions: Transitions::new(&name), name, observer }
        });
        let (slots, app_problem) = (slots.collect(), watch::Sender::new(None));
        let client = client.clone();
        let candidate = Arc::new(Self { client, campaign, in_turn, follower, slots, app_problem });
        answer_with(&candidate.client, candidate.clone());
        Ok(candidate)
    }

    pub fn slot_of(&self, term: &Term) -> &Slot {
        &self.slots[term.slot()]
    }

    pub fn election_of(&self, term: &Term) -> &Election {
        &self.campaign.elections()[term.slot()]
    }

    pub async fn next_term(&self) -> Result<Term, Error> {
        self.next_term_of(&self.campaign).await
    }

    /// It takes the election from nobody, and goes ahead of nobody.
    pub async fn next_term_in_turn(&self) -> Result<Term, Error> {
        self.next_term_of(&self.in_turn).await
    }

    async fn next_term_of(&self, campaign: &Slots) -> Result<Term, Error> {
        match &self.follower {
            Some(follower) => follower.next_term().await.map(Term::following),
            None => campaign.campaign().await.map(Term::leading),
        }
    }

    /// `None` if another leads once `timeout` has passed. Zero tries once.
    pub async fn next_term_within(&self, timeout: Duration) -> Result<Option<Term>, Error> {
        Ok(match &self.follower {
            Some(follower) => follower.next_term_within(timeout).await?.map(Term::following),
            None => self.campaign.campaign_within(timeout).await?.map(Term::leading),
        })
    }

    pub async fn tick(&self, once: OncePer, wait: Duration) -> Result<Tick, Error> {
        let election = self.campaign.elections()[0].clone();
        let election = if once.assumes_not_run { election.assuming_not_run() } else { election };
        election.once_per(once.period, wait).await
    }

    /// Call it before the client stops.
    pub fn stop(&self) {
        if let Some(follower) = &self.follower {
            follower.stop();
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

impl RollCallSource for Candidate {
    fn describe(&self, status: &mut ElectionStatus, _: bool) {
        status.problem = self.problem(&status.election);
    }
}

impl StatusSource for Candidate {
    fn elections(&self) -> Vec<Observed> {
        let status = |slot: &Slot| Observed {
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
