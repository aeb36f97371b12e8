//! Rules 1, 2 and 8: when a server gives its vote.

use std::time::Duration;

use super::scenario::*;
use crate::protocol::Step;
use crate::sim::slot;

fn with_x_leading_on_a_and_b(setup: Setup) -> World {
    let mut world = setup.begin();
    world.part(X, C);
    world.elect(X);
    world
}

/// Y stands, and wins just after this time.
#[track_caller]
fn assert_y_waits(mut world: World, time: Duration) {
    world.processes[Y].node.pretend_to_have_seen_a_term();
    world.stand(Y);
    world.assert_leads_after(Y, time);
    assert_eq!(world.checker.violations, []);
}

#[test]
fn no_fault_of_a_server_shortens_the_wait_for_a_dead_leader_and_none_makes_it_endless() {
    for (faults, leases) in [
        ("", 1),
        ("ahead", 1),
        ("back", 2),
        ("evict", 1),
        ("back evict", 1),
        // Y still believes that the servers are settled, so it is the script that refuses.
        ("flush", 1),
    ] {
        let mut world = with_x_leading_on_a_and_b(Setup::plain());
        world.freeze(X, LONG);
        for (fault, server) in faults.split_whitespace().flat_map(|it| [(it, A), (it, B)]) {
            match fault {
                "ahead" => world.jump_clock(server, 60_000),
                "back" => world.jump_clock(server, -100_000_000),
                "evict" => world.evict_hash(server),
                _ => world.flush(server),
            }
        }
        assert_y_waits(world, LEASE * leases);
    }
}

#[test]
fn a_server_that_restarts_from_an_old_snapshot_must_settle() {
    let mut world = Setup::lone_server().begin();
    world.save(A);
    world.restart_from_snapshot(A, Duration::ZERO);
    world.reset(Y, A);
    world.disconnect(Y, A);
    assert!(world.field(A, "settled_ms").is_some_and(|it| it != "0"));
    assert_y_waits(world, LEASE);
}

#[test]
fn new_servers_cost_one_lease_once_and_new_names_cost_nothing() {
    let new = || Setup { are_servers_settled: false, ..Setup::plain() }.begin();
    assert_y_waits(new(), LEASE);
    let mut world = new();
    world.elect(X);
    world.stand_in(Y, &["another".to_owned()]);
    assert!(world.sent_within(Y, MOMENT).contains(&Step::Commit));
}

#[test]
fn a_plain_redlock_holder_is_waited_for() {
    let mut world = Setup::plain().begin();
    for server in &world.servers[..2] {
        server.command(world.now, &["SET", "redleader:lock:job", "theirs", "PX", "35000"]);
    }
    world.part(Y, C);
    assert_y_waits(world, LEASE * 7 / 2);
}

#[test]
fn a_standby_with_a_shorter_lease_waits_out_the_leader_s() {
    let mut setup = Setup::plain();
    setup.processes[Y].0 = LEASE / 8;
    let mut world = with_x_leading_on_a_and_b(setup);
    world.freeze(X, LONG);
    [A, B].into_iter().for_each(|server| world.evict_key(server));
    assert_y_waits(world, LEASE);
}

#[test]
fn each_server_s_record_is_timed_from_its_own_last_renewal() {
    let mut world = with_x_leading_on_a_and_b(Setup::plain());
    world.challenge(Y);
    world.pass(LEASE / 2);
    world.renew(X);
    world.part(X, B);
    world.pass(LEASE * 99 / 100);
    world.evict_key(A);
    assert_eq!(world.checker.elected, [X]);
    world.pass(LEASE / 100 + MOMENT * 2);
    assert_eq!((world.leader(), world.holder_on(A).as_deref()), (Some(Y), Some("X")));
}

#[test]
fn a_standby_wakes_on_a_release_and_polls_only_if_it_hears_no_messages() {
    for (has_pub_sub, takes) in [(true, MOMENT), (false, LEASE / 3 + MOMENT)] {
        let mut world = Setup { has_pub_sub, ..Setup::plain() }.begin();
        world.elect(X);
        world.challenge(Y);
        let sent = world.sent_within(Y, LEASE * 2);
        assert!(sent.contains(&Step::Observe) != has_pub_sub && !sent.contains(&Step::Vote));
        world.release(X);
        world.pass(takes);
        assert_eq!(world.leader(), Some(Y), "{}", world.story());
    }
}

#[test]
fn a_split_vote_is_retried_at_once_though_the_deciding_server_is_silent() {
    let mut world = Setup::plain().begin();
    for (process, late) in [(X, B), (Y, A)] {
        world.processes[process].node.pretend_to_have_seen_a_term();
        world.cut(process, C, LONG);
        world.stand(process);
        world.delay_call(process, late, Step::Vote, MOMENT / 10);
    }
    world.pass(MOMENT / 12);
    assert_eq!([A, B].map(|it| world.holder_on(it).unwrap()), ["X", "Y"]);
    world.pass(MOMENT * 10);
    assert!(world.leader().is_some(), "{}", world.story());
}

#[test]
fn a_candidate_that_withdraws_during_an_attempt_leaves_no_vote_behind() {
    let mut world = Setup::plain().begin();
    world.stand(X);
    [B, C].into_iter().for_each(|server| world.intercept(X, server, Step::Vote));
    world.pass(MOMENT);
    assert_eq!(world.holder_on(A).as_deref(), Some("X"));

    world.withdraw(X);
    assert!(world.processes[X].node.is_releasing());
    [B, C].into_iter().for_each(|server| world.deliver(X, server));
    assert!(!world.processes[X].node.is_releasing() && world.is_free("job"));
}

#[test]
fn a_standby_names_the_leader_only_while_a_majority_shows_it() {
    let mut world = Setup::plain().begin();
    let named = |world: &World| Some(world.processes[Y].node.rival(&slot(0))?.claim.token);
    world.processes[Y].program.observes = true;
    world.elect(X);
    assert_eq!(named(&world), Some(world.processes[X].state.as_ref().unwrap().token));
    [B, C].into_iter().for_each(|server| world.part(X, server));
    world.pass(LEASE);
    assert_eq!(named(&world), None);
}
