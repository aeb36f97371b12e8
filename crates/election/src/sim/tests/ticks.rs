//! Rule 16, where its promise rests on clocks. `rules.rs` and the seeds have the rest.

use std::time::Duration;

use super::scenario::*;
use crate::protocol::Step;
use crate::sim::checker::Violation;

impl World {
    /// Each process claims ticks of ten leases from now on, and one has just begun.
    pub(super) fn begin_ticks(&mut self) {
        self.processes.iter_mut().for_each(|it| it.program.period = Some(LEASE * 10));
        self.pass(LEASE * 10);
    }

    fn run_the_job(&mut self, process: usize) {
        self.elect(process);
        self.step_down(process);
    }
}

#[test]
fn a_tick_that_ran_early_runs_again_only_if_its_mark_is_lost_before_it_begins_for_the_others() {
    for (is_lost_early, expected) in [(false, &[][..]), (true, &[Violation::TickRanTwice(X, Y)])] {
        let mut world = Setup::lone_server().begin();
        world.processes[X].clock.wall_ahead = LEASE * 5;
        world.begin_ticks();
        world.pass(LEASE * 6);
        world.run_the_job(X);
        world.pass(LEASE * if is_lost_early { 1 } else { 5 });
        world.restart_empty(A, MOMENT);
        world.pass(LEASE * 4);
        world.run_the_job(Y);
        assert_eq!(world.checker.violations, expected, "{}", world.story());
    }
}

#[test]
fn a_tick_runs_again_after_a_restart_only_if_the_server_s_clock_then_steps_ahead() {
    for (step_ms, expected) in [(-60_000, &[][..]), (60_000, &[Violation::TickRanTwice(X, Y)])] {
        let mut world = Setup::lone_server().begin();
        world.begin_ticks();
        world.run_the_job(X);
        world.restart_empty(A, MOMENT);
        world.jump_clock(A, step_ms);
        world.run_the_job(Y);
        assert_eq!(world.checker.violations, expected, "{}", world.story());
    }
}

#[test]
fn a_named_tick_is_not_marked_before_it_begins_so_a_restart_cannot_hide_that_it_ran() {
    let mut world = Setup::lone_server().begin();
    world.processes.iter_mut().for_each(|it| it.program.names_ticks = true);
    world.begin_ticks();
    world.run_the_job(X);
    let ran_at = world.now;
    world.pass(LEASE * 9);
    world.run_the_job(X);
    let (start_ms, (_, second_at)) = world.checker.ticks.last_key_value().unwrap();
    assert_eq!(world.checker.ticks.len(), 2, "{}", world.story());
    assert!(*second_at > ran_at + LEASE * 19 / 2, "{start_ms}: {}", world.story());
}

#[test]
fn a_mark_does_not_count_on_a_server_that_the_address_left_just_before_the_tick() {
    let mut world = Setup::lone_server().begin();
    world.begin_ticks();
    world.pass(LEASE * 10 - LEASE / 8);
    // Only X's open connection still leads to the old server.
    world.move_address(A, false, &[Duration::ZERO; 3]);
    world.reset(Y, A);
    world.pass(LEASE / 8 + MOMENT);
    world.run_the_job(X);
    world.pass(LEASE * 2);
    world.run_the_job(Y);
    assert_eq!(
        (world.checker.ticks.len(), &world.checker.violations[..]),
        (1, &[][..]),
        "{}",
        world.story()
    );
}

#[test]
fn a_node_that_a_slot_has_moved_to_does_not_vouch_by_its_uptime() {
    let mut world = Setup::lone_group().begin();
    world.begin_ticks();
    world.run_the_job(X);
    // A failover loses the mark, and then the slot moves.
    for keeps_data in [false, true] {
        world.fail_over(A, keeps_data, Duration::ZERO, &[Duration::ZERO; 5]);
        world.pass(LEASE * 2);
    }
    world.run_the_job(Y);
    assert_eq!(
        (world.checker.ticks.len(), &world.checker.violations[..]),
        (1, &[][..]),
        "{}",
        world.story()
    );
}

#[test]
fn a_mark_does_not_count_on_a_new_primary_while_others_may_still_reach_the_old_one() {
    let mut world = Setup::lone_server().begin();
    world.processes.iter_mut().for_each(|it| it.program.names_ticks = true);
    world.begin_ticks();
    world.stand(X);
    world.until(|world| world.processes[X].guard.is_some());
    // X reads on the old primary, and its first writing is lost.
    world.sent.clear();
    world.intercept(X, A, Step::Mark);
    world.pass(MOMENT);
    world.challenge(Y);
    world.move_address(A, true, &[Duration::ZERO, LEASE * 99 / 100, Duration::ZERO]);
    world.reset(X, A);
    world.pass(LEASE * 2);
    assert_eq!(world.checker.violations, [], "{}", world.story());
    assert_eq!(world.checker.ticks.len(), 1, "{}", world.story());
}

#[test]
fn a_fast_clock_does_not_date_a_failover_before_the_tick_that_it_followed() {
    let mut world = Setup::lone_group().begin();
    world.processes.iter_mut().for_each(|it| it.program.names_ticks = true);
    world.processes[Y].clock.drift_ppm = 9999;
    world.begin_ticks();
    world.run_the_job(X);
    world.fail_over(A, false, Duration::ZERO, &[Duration::ZERO; 5]);
    world.pass(LEASE * 8);
    world.challenge(Y);
    world.pass(LEASE);
    assert_eq!(world.checker.violations, [], "{}", world.story());
}
