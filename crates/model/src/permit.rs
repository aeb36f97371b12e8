//! A guarded pod's permit: one guard, one container, three servers and the pod's record.
//!
//! Controllers keep no state that matters, so any step of a request may happen at any time. The
//! watcher is given every reading that it could have made.

use stateright::{Checker, Model, Property};
use strum::VariantArray;

use crate::election::only_if;

/// In ticks.
const PERMIT: u8 = 2;
const SERVERS: usize = 3;
const IN_FLIGHT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
enum Rule {
    StartOnPod,
    StartAfterAsking,
    DeadlineFromRequest,
    RenewOnMajority,
    KernelKills,
    RecordsInOrder,
    OnlyWhenCovered,
    NoStartAfterRevocation,
    WatchPod,
    OnePeriod,
    NoticeLostData,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Claim {
    #[default]
    Start,
    Nothing,
    Covered,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Request {
    claim: Claim,
    age: u8,
    servers: [bool; SERVERS],
    is_on_pod: bool,
    /// A later request is on the pod.
    is_overtaken: bool,
    /// The guard has changed its claim since.
    is_outdated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    /// Of the guard's permit.
    left: u8,
    claim: Claim,
    /// The oldest is first.
    requests: Vec<Request>,
    is_start_pending: bool,
    app_runs: bool,
    is_starting_on_pod: bool,
    is_revoked: bool,
    /// For how long each has not been written.
    pod_still: u8,
    servers_still: [u8; SERVERS],
    /// The servers that the watcher counts as still for a permit.
    proven: [bool; SERVERS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Tick,
    Send,
    Lose(usize),
    Renew(usize, usize),
    /// The server loses the write before the watcher's next reading.
    RenewAndForget(usize, usize),
    Record(usize),
    Hear(usize),
    PassLatch,
    StartApp,
    /// The guard finds the app, ties it to itself, and closes the latch.
    Cover,
    Crash,
    KillGuard,
    Revoke,
}

struct Permit {
    without: Option<Rule>,
}

impl State {
    /// The servers are alike, so states that differ only in their order count once.
    fn sort_servers(&mut self) {
        let written = |server: usize| {
            self.requests.iter().fold(0, |bits, it| bits * 2 + u8::from(it.servers[server]))
        };
        let mut order: [usize; SERVERS] = std::array::from_fn(|server| server);
        order.sort_by_key(|it| (self.servers_still[*it], self.proven[*it], written(*it)));
        (self.servers_still, self.proven) =
            (order.map(|it| self.servers_still[it]), order.map(|it| self.proven[it]));
        self.requests
            .iter_mut()
            .for_each(|request| request.servers = order.map(|it| request.servers[it]));
    }

    fn set_claim(&mut self, claim: Claim) {
        if std::mem::replace(&mut self.claim, claim) != claim {
            self.requests.iter_mut().for_each(|it| it.is_outdated = true);
        }
    }

    /// A container that the guard has yet to find may outlive it.
    fn end_permit(&mut self, kills: bool) {
        self.app_runs &= !(kills && self.claim == Claim::Covered);
        self.left = 0;
        self.set_claim(Claim::Start);
    }
}

impl Permit {
    fn keeps(&self, rule: Rule) -> bool {
        self.without != Some(rule)
    }

    fn tick(&self, state: &mut State) {
        let ages = state.requests.iter_mut().map(|it| &mut it.age);
        for age in ages.chain(&mut state.servers_still).chain([&mut state.pod_still]) {
            *age = PERMIT.min(*age + 1);
        }
        match state.left {
            0 => {}
            1 => state.end_permit(self.keeps(Rule::KernelKills)),
            _ => state.left -= 1,
        }
        let still = state.servers_still.map(|it| it == PERMIT);
        let is_pod_still = state.pod_still == PERMIT || !self.keeps(Rule::WatchPod);
        if is_pod_still && (is_majority(still) || !self.keeps(Rule::OnePeriod)) {
            state.proven = std::array::from_fn(|server| state.proven[server] || still[server]);
        }
    }

    fn record(&self, state: &mut State, index: usize) -> Option<()> {
        let request = state.requests.get_mut(index).filter(|it| !it.is_on_pod)?;
        only_if(!request.is_overtaken || !self.keeps(Rule::RecordsInOrder))?;
        only_if(!state.is_revoked || !self.keeps(Rule::NoStartAfterRevocation))?;
        request.is_on_pod = true;
        if request.claim != Claim::Nothing {
            state.is_starting_on_pod = request.claim == Claim::Start;
        }
        state.requests[..index].iter_mut().for_each(|it| it.is_overtaken = true);
        (state.pod_still, state.proven) = Default::default();
        Some(())
    }

    /// The request stays, because its answer may come twice.
    fn hear(&self, state: &mut State, index: usize) -> Option<()> {
        let request = *state.requests.get(index)?;
        let is_in_redis = match self.keeps(Rule::RenewOnMajority) {
            true => is_majority(request.servers),
            false => request.servers.contains(&true),
        };
        let left = PERMIT - if self.keeps(Rule::DeadlineFromRequest) { request.age } else { 0 };
        only_if(left > 0 && (is_in_redis || request.is_on_pod))?;
        let is_start = [request.claim, state.claim] == [Claim::Start; 2]
            && (request.is_on_pod || !self.keeps(Rule::StartOnPod))
            && (!request.is_outdated || !self.keeps(Rule::StartAfterAsking));
        only_if(is_start || state.left > 0)?;
        state.left = state.left.max(left);
        if is_start {
            // It has killed any stray before it asks.
            state.app_runs = false;
            state.set_claim(Claim::Nothing);
        }
        Some(())
    }
}

fn is_majority(servers: [bool; SERVERS]) -> bool {
    servers.iter().filter(|it| **it).count() * 2 > SERVERS
}

impl Model for Permit {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        use Step::*;
        steps.extend([Tick, Send, PassLatch, StartApp, Cover, Crash, KillGuard, Revoke]);
        for index in 0..state.requests.len() {
            steps.extend([Lose(index), Record(index), Hear(index)]);
            steps.extend((0..SERVERS).flat_map(|it| [Renew(index, it), RenewAndForget(index, it)]));
        }
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        let mut state = state.clone();
        // The latch is open from a start's answer until the app is covered or the permit ends.
        let is_latch_open = state.claim == Claim::Nothing;
        match step {
            Step::Tick => self.tick(&mut state),
            Step::Send => {
                only_if(state.requests.len() < IN_FLIGHT)?;
                state.requests.push(Request { claim: state.claim, ..Request::default() });
            }
            Step::Lose(index) => _ = state.requests.remove(index),
            Step::Renew(index, server) | Step::RenewAndForget(index, server) => {
                only_if(!std::mem::replace(&mut state.requests[index].servers[server], true))?;
                if matches!(step, Step::Renew(..)) || self.keeps(Rule::NoticeLostData) {
                    state.servers_still[server] = 0;
                }
            }
            Step::Record(index) => self.record(&mut state, index)?,
            Step::Hear(index) => self.hear(&mut state, index)?,
            Step::PassLatch => {
                state.is_start_pending = only_if(is_latch_open && !state.app_runs).map(|()| true)?
            }
            Step::StartApp => state.app_runs |= std::mem::take(&mut state.is_start_pending),
            Step::Cover => only_if(is_latch_open && state.app_runs)
                .map(|()| state.set_claim(Claim::Covered))?,
            Step::Crash => {
                only_if(std::mem::take(&mut state.app_runs))?;
                if state.claim == Claim::Covered {
                    state.set_claim(Claim::Start);
                }
            }
            Step::KillGuard => state.end_permit(true),
            Step::Revoke => {
                only_if(!state.is_starting_on_pod || !self.keeps(Rule::OnlyWhenCovered))?;
                state.is_revoked = only_if(is_majority(state.proven)).map(|()| true)?;
            }
        }
        state.sort_servers();
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("a revoked pod's app is dead", |_, it: &State| {
                !(it.is_revoked && it.app_runs)
            }),
            Property::sometimes("a pod is revoked", |_, it: &State| it.is_revoked),
        ]
    }
}

/// The number of states, or else a short way to an app that runs beside its successor.
fn search(without: Option<Rule>) -> Result<usize, Vec<Step>> {
    let checker = Permit { without }.checker().spawn_bfs().join();
    match checker.discovery("a revoked pod's app is dead") {
        Some(path) => Err(path.into_actions()),
        None => {
            checker.assert_any_discovery("a pod is revoked");
            Ok(checker.unique_state_count())
        }
    }
}

#[test]
fn no_state_within_the_small_bounds_has_a_revoked_pod_that_runs() {
    println!("the permit: {} states", search(None).unwrap());
}

#[test]
fn taking_out_any_rule_of_the_permit_gives_a_counterexample() {
    for rule in Rule::VARIANTS {
        let steps = search(Some(*rule)).expect_err(&format!("{rule:?} is not needed"));
        println!("without {rule:?}, in {} steps: {steps:?}", steps.len());
    }
}
