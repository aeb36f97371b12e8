//! The tasks of this process that take part in one election, and what they are told.

use std::collections::VecDeque;

use tokio::sync::{mpsc, watch};

use super::handle::{TermGuard, Waiter};
use super::observed::{Holder, Observed};
use crate::protocol::{Candidacy, Declared, Hold, Instant, Name, Refusal, Rival, Stage, TermState};
use crate::records::answer::Role;
use crate::{Error, clock};

#[derive(Debug)]
struct OwnTerm {
    term: Name,
    candidacy: Candidacy,
    keeps_history: bool,
    /// Dropping it tells the holder that the term is ending.
    state: watch::Sender<TermState>,
}

#[derive(Debug, Default)]
pub(super) struct Subscribers {
    waiters: VecDeque<Waiter>,
    observers: Vec<(u64, watch::Sender<Observed>)>,
    own_term: Option<OwnTerm>,
    rival: Option<Rival>,
    hold: Option<Hold>,
    requester: Option<(u64, mpsc::UnboundedSender<Stage>)>,
    /// The number of slots that its last campaign had, and the rival's when they were last compared.
    slots: Option<(u8, u8)>,
}

impl Subscribers {
    pub(super) fn is_empty(&self) -> bool {
        self.waiters.is_empty()
            && self.observers.is_empty()
            && self.own_term.is_none()
            && self.requester.is_none()
    }

    /// That of the campaign whose turn is next.
    pub(super) fn candidacy(&self) -> Option<Candidacy> {
        self.waiters.front().map(|waiter| waiter.candidacy.clone())
    }

    pub(super) fn term(&self) -> Option<&Name> {
        self.own_term.as_ref().map(|own_term| &own_term.term)
    }

    pub(super) fn keeps_history(&self) -> bool {
        self.role().0 != Role::Watches
    }

    /// The present term, if it keeps a history.
    pub(super) fn recorded_term(&self) -> Option<(&Candidacy, TermState)> {
        let own_term = self.own_term.as_ref().filter(|it| it.keeps_history)?;
        Some((&own_term.candidacy, own_term.state.borrow().clone()))
    }

    /// With the site that it stands at.
    pub(super) fn role(&self) -> (Role, String) {
        let own_term = self.own_term.as_ref().filter(|it| it.keeps_history);
        let (role, candidacy) = match (own_term, self.waiters.iter().find(|it| it.keeps_history)) {
            (Some(own_term), _) => (Role::Leads, &own_term.candidacy),
            (None, Some(it)) if it.candidacy.only_when_named => {
                (Role::AwaitsTransfer, &it.candidacy)
            }
            (None, Some(it)) => (Role::Stands, &it.candidacy),
            (None, None) => return (Role::Watches, String::new()),
        };
        (role, candidacy.site.to_string())
    }

    pub(super) fn add_waiter(&mut self, election: &str, waiter: Waiter) {
        let Declared { priority, slots } = waiter.candidacy.declared;
        if self.slots.is_none_or(|(ours, _)| ours != slots) {
            self.slots = Some((slots, slots));
            self.compare_slots(election);
        }
        let turn = self.waiters.partition_point(|it| it.candidacy.declared.priority >= priority);
        self.waiters.insert(turn, waiter);
        if self.own_term.is_some() {
            self.refuse_tries(Refusal::Taken);
        }
    }

    pub(super) fn has_tries(&self) -> bool {
        self.waiters.iter().any(|waiter| waiter.only_tries)
    }

    pub(super) fn refuse_tries(&mut self, refusal: Refusal) {
        while let Some(index) = self.waiters.iter().rposition(|waiter| waiter.only_tries)
            && let Some(waiter) = self.waiters.remove(index)
        {
            let _ = waiter.reply.send(match refusal {
                Refusal::Taken => Ok(None),
                Refusal::NoQuorum => Err(Error::NoQuorum),
            });
        }
    }

    pub(super) fn add_observer(&mut self, id: u64, sender: watch::Sender<Observed>) {
        sender.send_replace(self.observed());
        self.observers.push((id, sender));
    }

    pub(super) fn set_requester(&mut self, id: u64, stages: mpsc::UnboundedSender<Stage>) {
        self.tell_requester(Stage::Replaced);
        self.requester = Some((id, stages));
    }

    pub(super) fn tell_requester(&self, stage: Stage) {
        if let Some((_, stages)) = &self.requester {
            let _ = stages.send(stage);
        }
    }

    /// True when it was the requester.
    pub(super) fn remove(&mut self, id: u64) -> bool {
        self.waiters.retain(|waiter| waiter.id != id);
        self.observers.retain(|(observer, _)| *observer != id);
        self.requester.take_if(|(requester, _)| *requester == id).is_some()
    }

    /// Hands the term to the next campaign. False when there is none.
    pub(super) fn begin_term(&mut self, election: &Name, term: &Name, state: TermState) -> bool {
        let Some(Waiter { candidacy, keeps_history, driver, reply, .. }) = self.waiters.pop_front()
        else {
            return false;
        };
        let (state, receiver) = watch::channel(state);
        self.own_term = Some(OwnTerm { term: term.clone(), candidacy, keeps_history, state });
        self.publish(true);
        // If the campaign was dropped just now, so is this, which releases.
        let _ =
            reply.send(Ok(Some(TermGuard::new(driver, election.clone(), term.clone(), receiver))));
        self.refuse_tries(Refusal::Taken);
        true
    }

    /// False when the holder may already have seen the old deadline pass.
    pub(super) fn extend_term(&mut self, token: u64, deadline: Instant) -> bool {
        self.own_term.as_ref().is_some_and(|own_term| {
            own_term.state.send_if_modified(|state| state.extend(token, deadline, clock::instant()))
        })
    }

    pub(super) fn change_term(&mut self, change: impl FnOnce(&mut TermState)) {
        if let Some(own_term) = &self.own_term {
            own_term.state.send_modify(change);
            self.publish(true);
        }
    }

    pub(super) fn set_hold(&mut self, hold: Option<Hold>) {
        let holder = |hold: &Option<Hold>| {
            hold.as_ref().map(|it| (it.site.clone(), it.is_current, it.delay))
        };
        let is_news = holder(&hold) != holder(&self.hold);
        self.hold = hold;
        self.publish(is_news);
    }

    pub(super) fn end_term(&mut self) {
        if self.own_term.take().is_some() {
            self.publish(true);
        }
    }

    /// Ends the term, and takes back the time that it had left.
    pub(super) fn revoke_term(&mut self) {
        if let Some(own_term) = &self.own_term {
            own_term.state.send_modify(|state| state.deadline = Instant::default());
        }
        self.end_term();
    }

    pub(super) fn set_rival(&mut self, election: &str, rival: Option<Rival>) {
        let term = |rival: &Option<Rival>| rival.as_ref().map(|rival| rival.claim.value.clone());
        let is_new_term = term(&rival) != term(&self.rival);
        self.rival = rival;
        self.publish(is_new_term);
        self.compare_slots(election);
    }

    fn compare_slots(&mut self, election: &str) {
        let (Some((ours, compared)), Some(rival)) = (&mut self.slots, &self.rival) else { return };
        let theirs = rival.claim.declared().slots;
        if std::mem::replace(compared, theirs) != theirs && theirs != *ours {
            let (leader, ours) = (&*rival.claim.identity, *ours);
            let message = "candidates disagree on the number of slots, and the highest counts";
            tracing::warn!(election, leader, theirs, ours, "{message}");
        }
    }

    fn observed(&self) -> Observed {
        let holder = match (&self.own_term, &self.rival) {
            (Some(own_term), _) => Holder::Us {
                site: own_term.candidacy.site.clone(),
                state: own_term.state.subscribe(),
            },
            (None, Some(rival)) => Holder::Rival(rival.clone()),
            (None, None) => Holder::Nobody,
        };
        Observed { holder, hold: self.hold.clone() }
    }

    fn publish(&self, wake: bool) {
        for (_, observer) in &self.observers {
            observer.send_if_modified(|observed| {
                *observed = self.observed();
                wake
            });
        }
    }
}
