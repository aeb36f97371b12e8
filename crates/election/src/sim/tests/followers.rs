//! Rule 14: followers that follow a site.

use super::scenario::*;
use crate::base::failover::Failover;
use crate::protocol::Step;
use crate::sim::process::Clock;
use crate::sim::slot;

impl World {
    fn may_run(&self, follower: usize) -> bool {
        self.checker.followers.get(&follower).is_some_and(|(_, until)| self.now < *until)
    }

    fn part_from_all(&mut self, process: usize) {
        [A, B, C].into_iter().for_each(|server| self.part(process, server));
    }

    /// Whether it would still run, if it went by its site's hold alone.
    fn trusts_site_hold(&self, follower: usize) -> bool {
        let process = &self.processes[follower];
        let now = process.clock.read(self.now).instant;
        process.node.hold(&slot(0)).is_some_and(|hold| hold.covers(&"east".into(), now).is_some())
    }

    fn holds_for_followers(&self, follower: usize) -> bool {
        let field = "election:job\u{1f}copies";
        let record = self.servers[A].command(self.now, &["HMGET", "redleader:state", field]);
        let [record]: [String; 1] = redis::from_redis_value(record).unwrap();
        record.ends_with(&**self.processes[follower].node.identity())
    }

    #[track_caller]
    fn assert_starts(&mut self, follower: usize) {
        self.until(|world| world.may_run(follower));
        assert!(self.may_run(follower), "{}", self.story());
        assert_eq!(self.checker.violations, [], "{}", self.story());
    }
}

/// X leads for the east, where two followers run. The west has one.
fn running(mut world: World) -> (World, [usize; 3]) {
    let followers =
        ["east", "east", "west"].map(|site| world.add_follower(site, Clock::default(), LEASE));
    world.elect(X);
    world.stand(Z);
    world.pass(LEASE);
    assert_eq!(
        followers.map(|follower| world.may_run(follower)),
        [true, true, false],
        "{}",
        world.story()
    );
    (world, followers)
}

#[test]
fn followers_have_stopped_before_another_site_takes_over_from_dead_controllers() {
    let (mut world, [one, other, west]) = running(Setup::sites().begin());
    world.freeze(X, LONG);
    world.pass(DELAY);
    assert!(world.may_run(one) && world.may_run(other));
    world.until(|world| world.leader() == Some(Z));
    assert!(!world.may_run(one) && !world.may_run(other));
    world.assert_starts(west);
}

#[test]
fn a_release_waits_for_a_follower_that_is_cut_off_and_that_the_site_s_hold_would_let_run() {
    let (mut world, [one, _, west]) = running(Setup::sites().begin());
    world.part_from_all(one);
    world.step_down(X);
    assert!(world.leader() == Some(Z) && world.may_run(one));
    world.assert_starts(west);
    assert!(world.trusts_site_hold(one));
}

#[test]
fn in_manual_a_forced_transfer_waits_for_followers_too() {
    let mut world = Setup::sites().begin();
    world
        .processes
        .iter_mut()
        .for_each(|process| process.program.candidacy.failover = Some(Failover::Manual));
    let (mut world, [one, other, west]) = running(world);
    world.freeze(X, LONG);
    world.pass(LEASE * 20);
    assert!(world.may_run(one) && world.may_run(other));

    world.part_from_all(one);
    world.checker.end_hold(&world.processes[X].guard.clone().unwrap());
    world.transfer(Y, "west", true);
    world.until(|world| world.leader() == Some(Z));
    world.assert_starts(west);
    assert!(world.trusts_site_hold(one));
}

#[test]
fn followers_run_on_through_the_death_of_any_one_and_of_their_site_s_leader() {
    for victim in 0..2 {
        let (mut world, followers) = running(Setup::sites().begin());
        world.stand(Y);
        [X, followers[victim]].into_iter().for_each(|process| world.freeze(process, LONG));
        for _ in 0..200 {
            world.pass(LEASE / 20);
            // The longest grace for a stop.
            let (_, until) = world.checker.followers[&followers[1 - victim]];
            assert!(world.now + LEASE / 2 < until, "{}", world.story());
        }
    }
}

#[test]
fn a_follower_that_wins_late_does_not_start_on_an_old_renewal() {
    let mut world = Setup { has_pub_sub: false, ..Setup::sites() }.begin();
    let follower = world.add_follower("east", Clock::default(), LEASE);
    world.elect(X);
    world.until(|world| world.trusts_site_hold(follower));
    // Its votes wait, and meanwhile the west finds no follower and starts.
    [A, B, C].into_iter().for_each(|server| world.delay_call(follower, server, Step::Vote, LONG));
    world.step_down(X);
    world.elect(Z);
    world.pass(MOMENT);
    world.renew(Z);
    assert!(world.checker.started.is_some(), "{}", world.story());
    [A, B, C].into_iter().for_each(|server| world.end_delays(follower, server));
    world.pass(LEASE);
    assert!(!world.may_run(follower) && world.checker.violations.is_empty(), "{}", world.story());
}

#[test]
fn a_follower_with_a_shorter_lease_does_not_shorten_the_hold_of_one_that_is_cut_off() {
    let mut world = Setup::sites().begin();
    let long = world.add_follower("east", Clock::default(), LEASE * 2);
    world.elect(X);
    world.assert_starts(long);
    let short = world.add_follower("east", Clock::default(), LEASE / 4);
    world.stand(Z);
    world.pass(LEASE);
    world.part_from_all(long);
    world.until(|world| world.holds_for_followers(short));
    world.pass(LEASE / 8);
    world.release(X);
    world.pass(LEASE / 2);
    assert!(world.may_run(long) && world.checker.started.is_none(), "{}", world.story());
    world.pass(LEASE * 4);
    assert_eq!(world.checker.violations, [], "{}", world.story());
    assert_eq!(world.checker.started, Some((Z, "west".into())));
}
