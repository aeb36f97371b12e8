//! Rule 9.

use std::time::Duration;

use super::scenario::*;
use crate::protocol::QUEUE_LIMIT;
use crate::sim::process::Clock;

/// Each holds for a moment, releases, and stands again at once. Gives the winners in order.
fn contend(mut world: World, terms: usize) -> Vec<usize> {
    (0..world.processes.len()).for_each(|process| world.stand(process));
    while world.checker.elected.len() < terms {
        world.until(|world| world.leader().is_some());
        let leader = world.leader().expect("someone leads");
        world.pass(MOMENT);
        world.release(leader);
        world.stand(leader);
    }
    assert_eq!(world.checker.violations, []);
    world.checker.elected
}

/// The most terms in a row that any one process went without.
fn longest_wait(winners: &[usize], processes: usize) -> usize {
    let waits = |process| winners.split(move |winner| *winner == process).map(<[_]>::len);
    (0..processes).flat_map(waits).max().unwrap()
}

fn crowd(processes: usize) -> Setup {
    Setup { processes: vec![(LEASE, Clock::default()); processes], ..Setup::plain() }
}

#[test]
fn waiters_take_turns() {
    let winners = contend(crowd(5).begin(), 50);
    assert_eq!(longest_wait(&winners[5..], 5), 4, "{winners:?}");
}

#[test]
fn more_waiters_than_a_queue_holds_all_get_turns() {
    let processes = QUEUE_LIMIT + 6;
    let winners = contend(Setup { servers: 1, ..crowd(processes) }.begin(), processes * 4);
    assert!(longest_wait(&winners, processes) < processes * 2, "{winners:?}");
}

#[test]
fn a_waiter_that_only_polls_gets_its_turn_from_a_process_that_never_pauses() {
    let lease = Duration::from_millis(500);
    let processes = vec![(lease, Clock::default()); 2];
    let winners = contend(Setup { processes, has_pub_sub: false, ..Setup::plain() }.begin(), 600);
    assert!(longest_wait(&winners, 2) < 300, "{winners:?}");
}

#[test]
fn a_dead_waiter_holds_up_the_next_for_only_its_patience() {
    let mut world = Setup::plain().begin();
    world.elect(X);
    world.challenge(Y);
    world.challenge(Z);
    world.freeze(Y, LONG);
    world.step_down(X);
    world.pass(Duration::from_millis(15));
    assert_eq!(world.leader(), None);
    world.pass(Duration::from_millis(10));
    assert_eq!(world.leader(), Some(Z));
}

#[test]
fn the_queue_of_an_election_that_nobody_uses_is_swept() {
    let mut world = Setup::plain().begin();
    world.elect(X);
    world.challenge(Y);
    world.freeze(Y, LONG);
    world.step_down(X);
    assert_ne!(world.field(A, "queue:job"), None);
    world.pass(LEASE * 5);
    assert_eq!(world.field(A, "queue:job"), None);
}

#[test]
fn a_waiter_with_a_timeout_gives_up_at_that_very_time_on_a_leader_that_renews() {
    let mut world = Setup::plain().begin();
    world.elect(X);
    let due = world.now + LEASE;
    world.campaign(Y, Some(LEASE));
    world.until(|world| world.processes[Y].campaign.is_none());
    assert_eq!((world.now, world.leader()), (due, Some(X)));
}

#[test]
fn a_leader_that_releases_and_stands_again_goes_behind_a_waiter_that_it_has_not_heard_of() {
    let mut world = Setup::plain().begin();
    world.processes.iter_mut().for_each(|it| it.program.observes = true);
    world.elect(X);
    // Tickets have jitter, so one turn could be right by luck.
    for (leader, waiter) in [(X, Y), (Y, X)].repeat(8) {
        world.withdraw(waiter);
        world.pass(MOMENT);
        world.renew(leader);
        world.challenge(waiter);
        world.release(leader);
        world.stand(leader);
        world.pass(MOMENT * 2);
        assert_eq!(world.leader(), Some(waiter), "{}", world.story());
    }
}
