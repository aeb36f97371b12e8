//! Rules 3 to 7: how a term begins, goes on and ends. `rules.rs` has the overlaps that they prevent.

use std::time::Duration;

use super::scenario::*;
use crate::protocol::{Step, TermState};
use crate::sim::slot;

fn term(world: &World, process: usize) -> TermState {
    world.processes[process].state.clone().unwrap()
}

/// X has asked for every vote, and these servers have yet to hear of it.
fn attempt(setup: Setup, late: &[usize]) -> World {
    let mut world = setup.begin();
    world.processes[X].node.pretend_to_have_seen_a_term();
    world.stand(X);
    late.iter().for_each(|server| world.intercept(X, *server, Step::Vote));
    world.pass(MOMENT);
    world
}

#[test]
fn a_vote_from_before_a_restart_cannot_be_committed() {
    let mut world = attempt(Setup::plain(), &[B, C]);
    world.save(A);
    world.restart_from_snapshot(A, Duration::ZERO);
    world.disconnect(X, A);
    world.rejoin(X, A);
    world.pass(MOMENT);
    assert_eq!(world.holder_on(A).as_deref(), Some("X"));
    world.deliver(X, B);
    assert!(world.checker.elected.is_empty(), "{}", world.story());
}

#[test]
fn the_deadline_counts_from_before_the_first_request_and_an_attempt_that_outlasts_it_fails() {
    for (freeze, is_elected) in [(LEASE / 10, true), (LEASE, false)] {
        let mut world = attempt(Setup::plain(), &[A, B, C]);
        let started = world.processes[X].clock.read(world.now - MOMENT).instant;
        [A, B].into_iter().for_each(|server| world.end_delays(X, server));
        world.until(|world| world.sent.contains(&(X, B, Step::Commit)));
        world.freeze(X, freeze);
        world.pass(freeze + MOMENT / 100);
        let deadline = world.processes[X].state.as_ref().map(|it| it.deadline);
        assert_eq!(deadline, is_elected.then_some(started + (LEASE * 99 / 100 - MOMENT)));
    }
}

/// A controller stands differently once its site holds, so it would give up the attempt.
#[test]
fn a_candidate_s_own_commit_is_no_hold_until_it_has_won() {
    let mut world = attempt(Setup::sites(), &[B, C]);
    let has_hold = |world: &World| world.processes[X].node.hold(&slot(0)).is_some();
    world.end_delays(X, B);
    world.intercept(X, B, Step::Commit);
    // A and C show its token, but C's vote came too late to count.
    world.deliver(X, C);
    assert_eq!((world.leader(), has_hold(&world)), (None, false));
    world.deliver(X, B);
    assert_eq!((world.leader(), has_hold(&world)), (Some(X), true));
}

#[test]
fn tokens_rise_by_one_while_the_wall_clock_is_behind_and_a_wild_one_keeps_them_below_2_to_the_53() {
    for wall_ahead in [LONG, Duration::from_micros(u64::MAX / 2)] {
        let mut world = Setup::plain().begin();
        world.processes[X].clock.wall_ahead = wall_ahead;
        world.elect(X);
        let first = term(&world, X).token;
        world.processes[X].clock.wall_ahead = Duration::ZERO;
        world.renew(X);
        world.challenge(Y);
        world.step_down(X);
        assert!(term(&world, Y).token == first + 2 && first + 2 < 1 << 53);
    }
}

#[test]
fn a_silent_server_delays_no_renewal_and_after_a_failed_one_the_term_goes_on() {
    let mut world = attempt(Setup::plain(), &[A]);
    let first = term(&world, X);
    world.pass(LEASE / 4);
    let renewed = term(&world, X);
    assert!(renewed.deadline > first.deadline);

    world.part(X, B);
    world.pass(LEASE / 4);
    assert_eq!(term(&world, X).deadline, renewed.deadline);
    world.rejoin(X, B);
    world.pass(LEASE * 2);
    assert_eq!((world.leader(), &*world.checker.elected), (Some(X), &[X][..]));
}

#[test]
fn a_rolling_restart_and_a_flush_of_every_server_change_no_leader_and_lose_no_token() {
    let mut world = Setup::plain().begin();
    world.processes[X].clock.wall_ahead = LONG;
    world.elect(X);
    let token = term(&world, X).token;
    for server in [A, B, C] {
        world.restart_empty(server, Duration::ZERO);
        world.disconnect(X, server);
        world.pass(LEASE / 100);
        assert_eq!(world.holder_on(server).as_deref(), Some("X"));
    }
    world.pass(LEASE * 2);
    [A, B, C].into_iter().for_each(|server| world.flush(server));
    world.pass(LEASE * 2);
    assert_eq!((world.leader(), term(&world, X).token), (Some(X), token));

    world.step_down(X);
    world.crash(Y, Duration::ZERO);
    world.elect(Y);
    assert_eq!(term(&world, Y).token, token + 1);
}

#[test]
fn when_a_renewal_races_a_release_the_lock_stays_released() {
    let mut world = attempt(Setup::plain(), &[]);
    world.flush(C);
    [B, C].into_iter().for_each(|server| world.intercept(X, server, Step::Renew));
    // The release overtakes that renewal, on a new connection.
    world.disconnect(X, B);
    world.rejoin(X, B);
    world.pass(MOMENT);
    world.step_down(X);
    [C, B].into_iter().for_each(|server| world.deliver(X, server));
    assert!(world.is_free("job"), "{}", world.story());
}
