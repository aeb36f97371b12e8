//! How the requests of many elections share calls and messages.

use std::collections::BTreeSet;
use std::time::Duration;

use super::scenario::*;
use crate::protocol::{Instant, Intent, MAX_REQUESTS_PER_CALL, Step, Timing};

const FULL_CALLS: usize = 3;

#[test]
fn calls_are_full_and_a_standby_follows_every_election_from_the_messages_alone() {
    let mut world = Setup::plain().begin();
    let names = Vec::from_iter((0..FULL_CALLS * MAX_REQUESTS_PER_CALL).map(|it| format!("e{it}")));
    world.processes[X].node.pretend_to_have_seen_a_term();
    world.stand_in(X, &names);
    let sent = world.sent_within(X, LEASE / 4);
    for step in [Step::Vote, Step::Commit, Step::Renew] {
        assert_eq!(sent.iter().filter(|it| **it == step).count(), FULL_CALLS, "{step:?}");
    }

    world.drive(Y, |it, now| {
        names.iter().for_each(|name| _ = it.add(Intent::Observe((**name).into()), now));
    });
    world.pass(MOMENT);
    assert!(!world.sent_within(Y, LEASE * 2).contains(&Step::Observe));
    assert!(names.iter().all(|name| world.processes[Y].node.rival(&(**name).into()).is_some()));
}

#[test]
fn steps_share_calls_across_elections_and_keep_their_order_within_one() {
    let mut world = Setup::plain().begin();
    world.processes[X].node.pretend_to_have_seen_a_term();
    world.drive(X, |it, now| {
        for (name, withdraws) in [("a", true), ("b", true), ("a", false), ("c", false)] {
            let caller = it.add(campaign_in(name), now).filter(|_| withdraws);
            caller.inspect(|caller| it.callers.remove(&mut it.node, *caller, now));
        }
    });
    let calls = world.processes[X].routes[A].calls.queue.iter().map(|(_, sent)| {
        let names = String::from_iter(sent.call.requests.iter().map(|it| &*it.election));
        format!("{:?} {names}", sent.call.step)
    });
    assert_eq!(Vec::from_iter(calls), ["Vote ab", "Release ab", "Vote ac"]);
}

#[test]
fn a_batch_renews_once_in_each_quarter_lease_and_batches_spread_over_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let timing = Timing { lease: Duration::from_millis(random.u64(500..=300_000)) };
        let (started, interval) = (Instant(Duration::from_nanos(random.u64(..))), timing.lease / 4);
        let batches: BTreeSet<_> = (0..100).map(|batch| timing.renews_at(started, batch)).collect();
        assert!(batches.iter().all(|at| started < *at && *at <= started + interval));
        let gaps = batches.iter().zip(batches.iter().skip(1)).map(|(at, next)| next.since(*at));
        assert!(batches.len() == 32 && gaps.min().unwrap() >= interval / 33);

        let batch = random.u64(..);
        let first = timing.renews_at(started, batch);
        assert_eq!(timing.renews_at(first, batch), first + interval);
    }
}
