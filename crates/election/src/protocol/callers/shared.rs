//! How several callers share one election: whose turn it is, and which of the node's outputs is whose.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::base::names::{ElectionName, Party};
use crate::protocol::candidacy::Candidacy;
use crate::protocol::message::CallerId;
use crate::protocol::node::Node;
use crate::protocol::output::{News, Output, Refusal, replaced};
use crate::protocol::time::{Instant, Now};
use crate::protocol::transfer::requester::Precedence;

pub(super) enum Next {
    /// The caller waits for an event, or else until this time.
    Wait(Option<Instant>),
    Done,
}

#[derive(Debug)]
struct Waiter {
    caller: CallerId,
    candidacy: Candidacy,
    /// Whether it gives up once the election is found held, or out of reach.
    only_tries: bool,
}

#[derive(Debug, Default)]
struct Election {
    callers: Vec<CallerId>,
    /// The highest priority first, and then in order of arrival.
    waiters: VecDeque<Waiter>,
    requester: Option<CallerId>,
    leads: bool,
    /// How many slots the last waiter had, and how many the last rival had.
    slots: Option<(u8, u8)>,
}

#[derive(Debug, Default)]
pub(super) struct Shared {
    elections: HashMap<ElectionName, Election>,
    /// For callers.
    pub(super) events: VecDeque<(CallerId, Option<Output>)>,
    /// For the driver.
    pub(super) outputs: VecDeque<Output>,
    /// Since when a majority of the servers has been up.
    pub(super) quorum_since: Option<Instant>,
}

impl Shared {
    pub(super) fn elections(&self) -> impl Iterator<Item = &ElectionName> {
        self.elections.keys()
    }

    pub(super) fn waiting(&self, name: &ElectionName) -> impl Iterator<Item = &Candidacy> {
        self.elections.get(name).into_iter().flat_map(|it| &it.waiters).map(|it| &it.candidacy)
    }

    pub(super) fn route(&mut self, node: &mut Node, output: Output, now: Now) {
        match output {
            Output::Elected { election, term, state } => {
                let next = self.change(node, &election, now, |it| {
                    it.waiters.pop_front().inspect(|_| it.leads = true)
                });
                let Some(Waiter { caller, candidacy, .. }) = next else {
                    return node.release(&election, &term, true, now);
                };
                let won =
                    Output::Won { caller, election: election.clone(), candidacy, term, state };
                self.events.push_back((caller, Some(won)));
                self.refuse_tries(node, &election, Refusal::Taken, now);
            }
            Output::Refused { election, refusal } => {
                self.refuse_tries(node, &election, refusal, now)
            }
            Output::TransferAdvanced { ref election, .. } => {
                let requester = self.elections.get(election).and_then(|it| it.requester);
                self.events.extend(requester.map(|caller| (caller, Some(output))));
            }
            Output::Marked { ref election, .. } => self.wake(election, Some(&output)),
            output => {
                match &output {
                    Output::Ended { election, .. } => {
                        self.change(node, election, now, |it| it.leads = false);
                        self.wake(election, None);
                    }
                    Output::Changed(election) => {
                        self.compare_slots(node, election);
                        self.wake(election, None);
                    }
                    Output::HealthChanged { .. } | Output::Removed { .. } => {
                        let since = self.quorum_since.unwrap_or(now.instant);
                        self.quorum_since = node.has_quorum().then_some(since);
                    }
                    _ => {}
                }
                self.outputs.push_back(output);
            }
        }
    }

    fn wake(&mut self, name: &ElectionName, event: Option<&Output>) {
        let callers = self.elections.get(name).into_iter().flat_map(|it| &it.callers);
        self.events.extend(callers.map(|caller| (*caller, event.cloned())));
    }

    fn refuse_tries(&mut self, node: &mut Node, name: &ElectionName, refusal: Refusal, now: Now) {
        let waiters = self.elections.get(name).into_iter().flat_map(|it| &it.waiters);
        for caller in Vec::from_iter(waiters.filter(|it| it.only_tries).map(|it| it.caller)) {
            self.change(node, name, now, |it| it.waiters.retain(|it| it.caller != caller));
            self.events
                .push_back((caller, Some(Output::Refused { election: name.clone(), refusal })));
        }
    }

    fn compare_slots(&mut self, node: &Node, name: &ElectionName) {
        let slots = self.elections.get_mut(name).and_then(|it| it.slots.as_mut());
        let Some(((ours, compared), rival)) = slots.zip(node.rival(name)) else { return };
        let theirs = rival.claim.declared().slots;
        if std::mem::replace(compared, theirs) != theirs && theirs != *ours {
            let (election, rival) = (name.clone(), rival.claim.clone());
            self.outputs.push_back(Output::SlotsDiffer { election, rival, ours: *ours });
        }
    }

    /// Changes an election, and makes the node follow, stand in or forget it to match.
    fn change<T>(
        &mut self,
        node: &mut Node,
        name: &ElectionName,
        now: Now,
        change: impl FnOnce(&mut Election) -> T,
    ) -> T {
        let election = self.elections.entry(name.clone()).or_default();
        let result = change(election);
        if election.callers.is_empty() && !election.leads {
            self.elections.remove(name);
            node.forget(name, now);
        } else {
            node.follow(name, election.waiters.front().map(|it| it.candidacy.clone()), now);
        }
        result
    }
}

/// What one caller can do, at one instant.
pub(super) struct Scope<'a> {
    pub(super) node: &'a mut Node,
    pub(super) shared: &'a mut Shared,
    pub(super) caller: CallerId,
    pub(super) now: Now,
}

impl Scope<'_> {
    pub(super) fn enter(&mut self, name: &ElectionName) {
        self.shared.elections.entry(name.clone()).or_default().callers.push(self.caller);
    }

    pub(super) fn exit(&mut self, name: &ElectionName) {
        let was_requester = self.shared.change(self.node, name, self.now, |it| {
            it.callers.retain(|caller| *caller != self.caller);
            it.waiters.retain(|waiter| waiter.caller != self.caller);
            it.requester.take_if(|caller| *caller == self.caller).is_some()
        });
        if was_requester {
            self.node.stop_transfer(name, self.now);
        }
    }

    /// It then waits until it gets `Won` or `Refused`, or withdraws.
    pub(super) fn stand(&mut self, name: &ElectionName, candidacy: &Candidacy) {
        let (caller, declared) = (self.caller, candidacy.declared);
        self.shared.change(self.node, name, self.now, |it| {
            let turn = it
                .waiters
                .partition_point(|it| it.candidacy.declared.priority >= declared.priority);
            it.waiters
                .insert(turn, Waiter { caller, candidacy: candidacy.clone(), only_tries: false });
            it.slots.take_if(|(ours, _)| *ours != declared.slots);
            it.slots.get_or_insert((declared.slots, declared.slots));
        });
        self.shared.compare_slots(self.node, name);
    }

    pub(super) fn withdraw(&mut self, name: &ElectionName) {
        self.shared.change(self.node, name, self.now, |it| {
            it.waiters.retain(|it| it.caller != self.caller)
        });
    }

    /// From now on it is refused rather than wait for a holder, or for servers that are down. If it
    /// `has_waited`, a rival that was just seen to renew needs no further round trip.
    pub(super) fn only_try(&mut self, name: &ElectionName, has_waited: bool) {
        let is_renewed = self.node.rival(name).is_some_and(|rival| {
            rival.was_renewed && self.now.instant + rival.claim.lease / 2 < rival.until
        });
        let Some(election) = self.shared.elections.get_mut(name) else { return };
        election.waiters.iter_mut().for_each(|it| it.only_tries |= it.caller == self.caller);
        if election.leads || (has_waited && is_renewed) {
            self.shared.refuse_tries(self.node, name, Refusal::Taken, self.now);
        } else {
            self.node.ask_for_refusal(name, self.now);
        }
    }

    /// It replaces any other caller's transfer.
    pub(super) fn transfer(&mut self, name: &ElectionName, to: Party, precedence: Precedence) {
        let old =
            self.shared.change(self.node, name, self.now, |it| it.requester.replace(self.caller));
        if let Some(old) = old.filter(|old| *old != self.caller) {
            let event = Output::TransferAdvanced { election: name.clone(), stage: replaced() };
            self.shared.events.push_back((old, Some(event)));
        }
        self.node.transfer(name, to, precedence, self.now);
    }

    pub(super) fn tell(&mut self, news: News) {
        self.shared.outputs.push_back(Output::News { caller: self.caller, news });
    }
}
