//! Rule 18: candidates whose lists of servers differ.

use fastrand::Rng;

use super::scenario::*;
use crate::sim::mix::pick;

/// Y's file is late. X's list grows at any moment, and then any of X's links is cut.
fn play(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let first = pick(&mut rng, &[1, 3]);
    let (lists, has_pub_sub) = (vec![first; 2], rng.bool());
    let mut world = Setup { servers: first + 2, lists, has_pub_sub, ..Setup::plain() }.begin();
    // As the program does, so each remembers what it has seen.
    world.processes.iter_mut().for_each(|process| process.program.observes = true);
    let order = pick(&mut rng, &[[X, Y], [Y, X]]);
    world.elect(order[0]);
    world.challenge(order[1]);
    for step in 0..2 {
        world.pass(LEASE.mul_f64(f64::from(step) + rng.f64()));
        world.grow_list(X);
    }
    world.pass(pick(&mut rng, &[MOMENT / 100, MOMENT, LEASE]));
    (0..first).filter(|_| rng.u8(..4) > 0).for_each(|server| world.part(X, server));
    for _ in 0..3 {
        world.pass(LEASE * 2);
        for process in order {
            if rng.bool() || !world.processes[process].is_renewing() {
                world.step_down(process);
                world.stand(process);
            }
        }
    }
    assert_eq!(world.checker.violations, [], "seed {seed}:\n{}", world.story());
}

#[test]
fn a_list_that_grows_twice_beside_one_that_does_not_gives_one_leader() {
    (0..100).for_each(play);
}

#[test]
fn a_longer_list_takes_over_and_then_needs_only_its_own_majority() {
    let mut world = Setup { lists: vec![1], ..Setup::plain() }.begin();
    world.elect(X);
    world.challenge(Y);
    world.step_down(X);
    assert_eq!(world.leader(), Some(Y));
    world.challenge(Z);
    [Y, Z].into_iter().for_each(|process| world.part(process, A));
    world.pass(LEASE * 2);
    world.step_down(Y);
    assert_eq!((world.leader(), &world.checker.elected[..]), (Some(Z), &[X, Y, Z][..]));
}

#[test]
fn two_lists_that_start_together_on_new_servers_give_one_leader() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let latency = MOMENT / 40..=MOMENT * pick(&mut rng, &[1, 20]);
        let (lists, are_servers_settled) = (vec![1], rng.bool());
        let setup = Setup { lists, latency, are_servers_settled, ..Setup::plain() };
        let mut world = World::new(setup, rng.fork());
        world.trace.text = Some(String::new());
        for process in pick(&mut rng, &[[X, Y], [Y, X]]) {
            world.stand(process);
            world.pass(MOMENT.mul_f64(rng.f64()));
        }
        world.pass(LEASE * 3 / 2);
        assert_eq!(world.checker.violations, [], "seed {seed}:\n{}", world.story());
        assert!(world.leader().is_some(), "seed {seed}:\n{}", world.story());
    }
}
