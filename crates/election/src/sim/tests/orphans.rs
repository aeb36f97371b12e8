//! A leader is killed, and its watchdog releases for it, on connections of its own.

use super::scenario::*;
use crate::protocol::Step;

#[test]
fn the_next_candidate_leads_at_once() {
    let mut world = Setup::plain().begin();
    world.elect(X);
    world.stand(Y);
    world.kill(X, LONG, MOMENT);
    assert_eq!(world.leader(), None);
    world.pass(MOMENT * 2);
    assert_eq!(world.leader(), Some(Y), "{}", world.story());
}

/// X's re-seeds of B and C are overtaken by its release, and land before or after Y has won.
#[test]
fn a_late_reseed_delays_the_next_leader_and_never_unseats_it() {
    for lands_first in [true, false] {
        let mut world = Setup::plain().begin();
        world.elect(X);
        for server in [B, C] {
            world.release_on(server, X, MOMENT / 20);
        }
        world.pass(MOMENT);
        world.mint(X);
        for server in [B, C] {
            world.intercept(X, server, Step::Reseed);
        }
        world.kill(X, LONG, MOMENT / 20);
        world.pass(MOMENT);
        if lands_first {
            [B, C].into_iter().for_each(|server| world.deliver(X, server));
        }
        world.challenge(Y);
        assert_eq!(world.leader(), (!lands_first).then_some(Y), "{}", world.story());

        [B, C].into_iter().for_each(|server| world.deliver(X, server));
        world.stand(Z);
        world.pass(LEASE * 3);
        assert_eq!(world.checker.elected, [X, Y], "{}", world.story());
        assert_eq!(world.checker.violations, []);
    }
}

#[test]
fn a_late_release_frees_no_later_term() {
    let mut world = Setup::plain().begin();
    world.elect(X);
    world.kill(X, LONG, LEASE * 2);
    world.elect(Y);
    world.stand(Z);
    world.pass(LEASE * 3);
    assert_eq!(world.checker.elected, [X, Y], "{}", world.story());
    assert_eq!(world.checker.violations, []);
}
