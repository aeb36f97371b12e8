//! Rule 10: a hold for a whole site.

use std::time::Duration;

use super::scenario::*;
use crate::base::failover::Failover;
use crate::protocol::Step;
use crate::sim::ELECTION;

impl World {
    /// Nobody leads just before `time` has passed, and `process` leads soon after.
    #[track_caller]
    pub(super) fn assert_leads_after(&mut self, process: usize, time: Duration) {
        self.pass(time - LEASE / 100);
        assert!(self.processes[process].guard.is_none(), "{}", self.story());
        self.pass(LEASE / 100 + LEASE / 20);
        assert_eq!(self.leader(), Some(process), "{}", self.story());
    }
}

#[test]
fn a_dead_leader_s_site_waits_out_the_lease_and_another_site_the_delay_too() {
    for (standby, wait) in [(Y, LEASE), (Z, LEASE + DELAY)] {
        let mut world = Setup::sites().begin();
        world.elect(X);
        world.freeze(X, LONG);
        world.stand(Z);
        world.stand(standby);
        world.assert_leads_after(standby, wait);
    }
}

#[test]
fn a_shutdown_leaves_the_election_to_its_site_and_a_release_to_anyone() {
    let mut world = Setup::sites().begin();
    world.elect(X);
    world.stand(Z);
    world.shut_down(X);
    world.pass(LEASE * 2);
    world.challenge(Y);
    assert_eq!(world.leader(), Some(Y));

    world.step_down(Y);
    assert_eq!(world.leader(), Some(Z));
    world.stand(X);
    world.shut_down(Z);
    world.assert_leads_after(X, LEASE + DELAY);
}

#[test]
fn sites_that_split_the_vote_do_not_wait_out_each_other_s_delay() {
    let mut world = Setup::sites().begin();
    for (process, slow_server) in [(X, B), (Z, A)] {
        world.part(process, C);
        world.stand(process);
        world.delay_call(process, slow_server, Step::Vote, MOMENT);
    }
    world.pass(LEASE / 10);
    assert!(world.story().contains("refuses Z's Vote"), "{}", world.story());
    assert!(world.leader().is_some(), "{}", world.story());
}

#[test]
fn a_hold_with_no_failover_is_never_taken_or_swept_until_its_leader_sets_a_delay() {
    let mut world = Setup::sites().begin();
    world.processes[X].program.candidacy.failover = Some(Failover::Manual);
    world.elect(X);
    world.shut_down(X);
    world.stand(Z);
    world.pass(LEASE * 50);
    assert_eq!(world.leader(), None);

    world.elect(X);
    world.drive(X, |process, now| {
        process.program.candidacy.failover = Some(Failover::After(DELAY));
        process.node.mint(
            &ELECTION.into(),
            process.guard.as_ref().unwrap(),
            Some(Failover::After(DELAY)),
            now,
        );
    });
    world.pass(MOMENT);
    world.freeze(X, LONG);
    world.assert_leads_after(Z, LEASE + DELAY);
    assert_eq!(world.checker.violations, []);
}

#[test]
fn a_record_with_a_long_delay_is_swept_only_after_it() {
    let mut world = Setup::sites().begin();
    world.elect(X);
    world.shut_down(X);
    world.pass(LEASE + DELAY);
    assert!(!world.story().contains("Sweep"));
    world.pass(LEASE * 6);
    world.challenge(Z);
    assert_eq!(world.leader(), Some(Z), "{}", world.story());
}

#[test]
fn a_site_that_yields_leaves_a_free_election_to_another_also_on_new_servers() {
    for are_servers_settled in [true, false] {
        let begin = || {
            let mut world = Setup { are_servers_settled, ..Setup::sites() }.begin();
            world.processes[Z].program.candidacy.yields_for = DELAY;
            world.stand(Z);
            world
        };
        let settling = if are_servers_settled { Duration::ZERO } else { LEASE + DELAY };
        begin().assert_leads_after(Z, settling + DELAY);

        let mut world = begin();
        world.pass(settling + DELAY / 2);
        world.elect(X);
        world.freeze(X, LONG);
        world.assert_leads_after(Z, LEASE + DELAY);
    }
}
