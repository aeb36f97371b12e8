//! Rule 9, among candidates that have priorities.

use std::time::Duration;

use super::scenario::*;
use crate::sim::process::Clock;

const V: usize = 3;
const W: usize = 4;
const PATIENCE: Duration = Duration::from_secs(1);

/// Each process has a higher priority than the one before it, and X has none.
fn ranked(setup: Setup) -> World {
    let mut world = Setup { processes: vec![(LEASE, Clock::default()); 5], ..setup }.begin();
    for (process, priority) in world.processes.iter_mut().zip(0..) {
        process.program.candidacy.declared.priority = priority;
    }
    world
}

fn x_leads_and_these_wait(setup: Setup, waiters: &[usize]) -> World {
    let mut world = ranked(setup);
    world.elect(X);
    for waiter in waiters {
        world.stand(*waiter);
        world.pass(PATIENCE);
    }
    world
}

fn next_leader(world: &mut World) -> (usize, Duration) {
    let (started, terms) = (world.now, world.checker.elected.len());
    if let Some(leader) = world.leader() {
        world.release(leader);
    }
    world.until(|world| world.checker.elected.len() > terms);
    (world.checker.elected[terms], world.now - started)
}

#[test]
fn the_highest_goes_first_in_any_order_of_arrival_and_as_quickly_as_a_plain_waiter() {
    for waiters in [[Y, Z, V, W], [W, V, Z, Y], [Z, W, Y, V]] {
        let mut world = x_leads_and_these_wait(Setup::plain(), &waiters);
        for expected in [W, V, Z, Y] {
            let (leader, took) = next_leader(&mut world);
            assert!(leader == expected && took < MOMENT, "{}", world.story());
        }
    }
}

#[test]
fn equals_take_turns() {
    let mut world = x_leads_and_these_wait(Setup::plain(), &[]);
    for waiter in [V, Y, Z] {
        world.processes[waiter].program.candidacy.declared.priority = 7;
        world.challenge(waiter);
    }
    assert_eq!([(); 3].map(|()| next_leader(&mut world).0), [V, Y, Z]);
}

#[test]
fn the_highest_wins_after_a_crash_and_from_afar() {
    let far = Duration::from_millis(50);
    let mut world =
        x_leads_and_these_wait(Setup { latency: far / 10..=far, ..Setup::plain() }, &[Y, Z]);
    // So that both count from one renewal.
    world.pass(LEASE / 2);
    world.crash(X, LONG);
    world.until(|world| world.checker.elected.len() == 2);
    assert_eq!(world.checker.elected, [X, Z], "{}", world.story());
}

#[test]
fn on_new_servers_the_highest_wins_though_it_starts_last() {
    for head_start in [MOMENT, LEASE / 2, LEASE * 9 / 10] {
        let mut world = ranked(Setup { are_servers_settled: false, ..Setup::plain() });
        world.crash(Z, head_start);
        world.stand(X);
        world.pass(head_start + MOMENT);
        world.stand(Z);
        let (leader, took) = next_leader(&mut world);
        assert!(leader == Z && head_start + took < LEASE + PATIENCE, "{}", world.story());
    }
}

#[test]
fn each_dead_one_costs_its_patience_once_and_the_highest_that_lives_wins() {
    let mut world = x_leads_and_these_wait(Setup::plain(), &[Y, Z, V, W]);
    world.freeze(W, LONG);
    world.freeze(V, LONG);
    let (leader, took) = next_leader(&mut world);
    assert!(leader == Z && took.abs_diff(PATIENCE * 2) < MOMENT, "{}", world.story());
    world.pass(MOMENT);
    let (leader, took) = next_leader(&mut world);
    assert!(leader == Y && took < MOMENT, "{}", world.story());
}

#[test]
fn a_transfer_to_anyone_goes_to_the_highest_and_one_by_name_to_its_target() {
    for (to, expected) in [("", V), ("Y", Y)] {
        let mut world = x_leads_and_these_wait(Setup::plain(), &[Y, V, Z]);
        world.transfer(W, to, false);
        world.pass(MOMENT);
        let (leader, took) = next_leader(&mut world);
        assert!(leader == expected && took < MOMENT, "{}", world.story());
    }
}

#[test]
fn a_failback_waits_its_time_afresh_after_the_servers_were_lost_and_asks_the_lowest_leader() {
    let mut world = ranked(Setup::plain());
    world.checker.last_slot = 1;
    world.processes.iter_mut().for_each(|it| it.program.candidacy.declared.slots = 2);
    world.processes[Z].program.fails_back_after = Some(LEASE);
    [Y, X].into_iter().for_each(|process| world.elect(process));
    world.stand(Z);
    world.pass(LEASE * 3 / 4);
    [A, B].into_iter().for_each(|server| world.reset(Z, server));
    world.pass(LEASE * 3 / 4);
    assert!(!world.processes[X].is_asked(), "{}", world.story());
    world.pass(LEASE / 2);
    assert_eq!([X, Y].map(|it| world.processes[it].is_asked()), [true, false], "{}", world.story());
    assert_eq!(world.checker.violations, []);
}

#[test]
fn a_failback_leaves_an_equal_or_higher_leader_alone() {
    let mut world = ranked(Setup::plain());
    world.processes[Z].program.candidacy.declared.priority = 3;
    world.processes.iter_mut().for_each(|it| it.program.fails_back_after = Some(Duration::ZERO));
    world.elect(V);
    [Y, Z].into_iter().for_each(|process| world.stand(process));
    world.pass(LEASE * 2);
    assert_eq!((world.checker.failbacks, world.processes[V].is_asked()), (0, false));
}

#[test]
fn one_that_dies_as_it_fails_back_costs_only_its_patience() {
    let mut world = x_leads_and_these_wait(Setup::plain(), &[Y]);
    world.processes[Z].program.fails_back_after = Some(PATIENCE);
    world.stand(Z);
    world.until(|world| world.processes[X].is_asked());
    world.freeze(Z, LONG);
    let (leader, took) = next_leader(&mut world);
    assert!(leader == Y && took < PATIENCE + MOMENT, "{}", world.story());
}
