//! What the tasks of one process ask of its node. Each is a *caller*, and runs as a small state
//! machine until it is done or removed. The driver and the simulation both run these.

mod campaign;
mod follower;
mod priority_failback;
mod shared;
mod tick;

use std::collections::BTreeSet;

use super::candidacy::Candidacy;
use super::message::CallerId;
use super::node::Node;
use super::output::{News, Output};
use super::time::{Instant, Now};
use super::transfer::requester::Precedence;
use crate::base::names::{ElectionName, Party};
pub(crate) use campaign::Campaign;
use foldhash::HashMap;
pub(crate) use follower::{Follower, FollowersWait, is_of_followers};
use shared::{Next, Scope, Shared};
pub(crate) use tick::{Schedule, TickClaim};

#[derive(Debug)]
pub(crate) enum Intent {
    Observe(ElectionName),
    /// An empty party is anyone else.
    Transfer(ElectionName, Party, Precedence),
    Campaign(Box<Campaign>),
    Tick(Box<TickClaim>),
    Follow(Box<Follower>),
    OutlastFollowers(FollowersWait),
}

impl Intent {
    fn elections(&self) -> &[ElectionName] {
        match self {
            Self::Observe(election) | Self::Transfer(election, ..) => {
                std::slice::from_ref(election)
            }
            Self::Campaign(campaign) => &campaign.slots,
            Self::Tick(tick) => std::slice::from_ref(&tick.election),
            Self::Follow(follower) => &follower.elections,
            Self::OutlastFollowers(wait) => std::slice::from_ref(&wait.followers),
        }
    }

    /// `event` is an output for this caller. With none, it has just begun, its time has come, or one of
    /// its elections has changed.
    fn handle(&mut self, scope: &mut Scope<'_>, event: Option<Output>) -> Next {
        match (self, event) {
            (Self::Transfer(..), Some(Output::TransferAdvanced { stage, .. })) => {
                scope.tell(News::Transfer(stage));
                Next::Wait(None)
            }
            (Self::Observe(_) | Self::Transfer(..), _) => Next::Wait(None),
            (Self::Campaign(campaign), event) => campaign.handle(scope, event),
            (Self::Tick(tick), event) => tick.handle(scope, event),
            (Self::Follow(follower), event) => follower.handle(scope, event),
            (Self::OutlastFollowers(wait), event) => wait.handle(scope, event),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Callers {
    /// What each caller wants, with its entry in `timers`.
    intents: HashMap<CallerId, (Intent, Option<Instant>)>,
    timers: BTreeSet<(Instant, CallerId)>,
    shared: Shared,
}

impl Callers {
    pub(crate) fn add(&mut self, node: &mut Node, caller: CallerId, intent: Intent, now: Now) {
        let mut scope = Scope { node, shared: &mut self.shared, caller, now };
        intent.elections().iter().for_each(|election| scope.enter(election));
        if let Intent::Transfer(election, to, precedence) = &intent {
            scope.transfer(election, to.clone(), *precedence);
        }
        self.intents.insert(caller, (intent, None));
        self.run(node, caller, None, now);
        // Only now, so that a campaign's first call is its vote and not a poll.
        for election in self.intents.get(&caller).map_or(&[][..], |(it, _)| it.elections()) {
            if !node.candidates.contains_key(election) {
                node.follow(election, None, now);
            }
        }
    }

    /// Takes back its votes, its places in the queues and its transfer. A term that it was given goes on.
    pub(crate) fn remove(&mut self, node: &mut Node, caller: CallerId, now: Now) {
        let Some((mut intent, wakes_at)) = self.intents.remove(&caller) else { return };
        wakes_at.inspect(|at| _ = self.timers.remove(&(*at, caller)));
        let mut scope = Scope { node, shared: &mut self.shared, caller, now };
        if let Intent::Follow(follower) = &mut intent {
            follower.step_down(&mut scope);
        }
        intent.elections().iter().for_each(|election| scope.exit(election));
    }

    /// Removes every caller, and leaves each term to lapse.
    pub(crate) fn clear(&mut self, node: &mut Node, now: Now) {
        node.elections().iter().for_each(|election| node.forget(election, now));
        *self = Self::default();
    }

    pub(crate) fn elections(&self) -> impl Iterator<Item = &ElectionName> {
        self.shared.elections()
    }

    /// The campaigns that wait in an election, the next first.
    pub(crate) fn waiting(&self, election: &ElectionName) -> impl Iterator<Item = &Candidacy> {
        self.shared.waiting(election)
    }

    /// It does the node's too.
    pub(crate) fn handle_timeout(&mut self, node: &mut Node, now: Now) {
        node.handle_timeout(now);
        let due = self.timers.iter().take_while(|(at, _)| *at <= now.instant);
        self.shared.events.extend(due.map(|(_, caller)| (*caller, None)));
    }

    pub(crate) fn poll_timeout(&self, node: &Node) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at).into_iter().chain(node.poll_timeout()).min()
    }

    /// Gives the node's outputs, less those that a caller has used up, and the callers' own.
    pub(crate) fn poll_output(&mut self, node: &mut Node, now: Now) -> Option<Output> {
        loop {
            if let Some(output) = self.shared.outputs.pop_front() {
                return Some(output);
            } else if let Some((caller, event)) = self.shared.events.pop_front() {
                self.run(node, caller, event, now);
            } else {
                let output = node.poll_output()?;
                self.shared.route(node, output, now);
            }
        }
    }

    fn run(&mut self, node: &mut Node, caller: CallerId, event: Option<Output>, now: Now) {
        let Some((intent, wakes_at)) = self.intents.get_mut(&caller) else { return };
        match intent.handle(&mut Scope { node, shared: &mut self.shared, caller, now }, event) {
            Next::Wait(until) => {
                std::mem::replace(wakes_at, until)
                    .inspect(|at| _ = self.timers.remove(&(*at, caller)));
                self.timers.extend(until.map(|at| (at, caller)));
            }
            Next::Done => self.remove(node, caller, now),
        }
    }
}
