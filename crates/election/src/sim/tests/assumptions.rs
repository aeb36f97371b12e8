//! Each bound in `docs/safety.md`: the promise holds at it, and fails past it.

use std::time::Duration;

use super::scenario::*;
use crate::sim::checker::Violation;
use crate::sim::mix::MOST_DRIFT_PPM;

#[test]
fn monotonic_clocks_may_differ_in_rate_by_under_one_percent() {
    let violations = |drift_ppm| {
        let mut setup = Setup::plain();
        setup.processes[Y].1.drift_ppm = drift_ppm;
        let mut world = setup.begin();
        world.elect(X);
        world.freeze(X, LONG);
        // Otherwise the keys' own expiry would cover for it.
        [A, B, C].into_iter().for_each(|server| world.evict_key(server));
        world.elect(Y);
        assert_eq!(world.checker.elected, [X, Y]);
        world.checker.violations
    };
    assert_eq!(violations(MOST_DRIFT_PPM), []);
    assert_eq!(violations(12_000), [Violation::TwoLeaders(X, Y)]);
}

#[test]
fn when_every_token_is_lost_wall_clocks_must_agree_to_within_99_percent_of_a_lease() {
    let violations = |wall_ahead: Duration| {
        let mut setup = Setup { servers: 1, ..Setup::plain() };
        setup.processes[X].1.wall_ahead = wall_ahead;
        setup.processes[Y].1.drift_ppm = MOST_DRIFT_PPM;
        let mut world = setup.begin();
        world.elect(X);
        world.step_down(X);
        world.flush(A);
        // Or it would remember the token.
        world.crash(Y, Duration::ZERO);
        world.rejoin(Y, A);
        world.elect(Y);
        assert_eq!(world.checker.elected, [X, Y]);
        world.checker.violations
    };
    assert_eq!(violations(LEASE * 99 / 100), []);
    assert!(matches!(violations(LEASE * 995 / 1000)[..], [Violation::TokenFell { .. }]));
}

#[test]
fn a_server_that_loses_its_data_protects_a_holder_only_for_the_lease_of_one_that_never_saw_it() {
    let violations = |lease| {
        let mut setup = Setup { servers: 1, ..Setup::plain() };
        setup.processes[Y].0 = lease;
        let mut world = setup.begin();
        world.elect(X);
        world.part(X, A);
        world.flush(A);
        world.elect(Y);
        assert_eq!(world.checker.elected, [X, Y]);
        world.checker.violations
    };
    assert_eq!(violations(LEASE), []);
    assert_eq!(violations(LEASE / 2), [Violation::TwoLeaders(X, Y)]);
}

#[test]
fn an_address_may_lead_to_the_old_primary_for_a_lease_after_a_promotion() {
    let violations = |lag| {
        let mut world = Setup::lone_server().begin();
        world.elect(X);
        world.move_address(A, true, &[lag, Duration::ZERO]);
        world.reset(Y, A);
        world.stand(Y);
        world.pass(lag - LEASE / 100);
        world.renew(X);
        world.freeze(X, LONG);
        world.pass(LEASE * 2);
        assert_eq!(world.checker.elected, [X, Y]);
        world.checker.violations
    };
    assert_eq!(violations(LEASE), []);
    assert_eq!(violations(LEASE * 11 / 10), [Violation::TwoLeaders(X, Y)]);
}

#[test]
fn a_token_that_a_candidate_has_seen_outlives_the_servers_data() {
    let mut setup = Setup::lone_server();
    setup.processes[X].1.wall_ahead = LONG;
    let mut world = setup.begin();
    world.elect(X);
    world.challenge(Y);
    world.crash(X, LONG);
    world.restart_empty(A, MOMENT);
    world.pass(LEASE * 3);
    assert_eq!((&world.checker.elected[..], &world.checker.violations[..]), (&[X, Y][..], &[][..]));
}
