//! Rule 11: transfers.

use super::scenario::*;
use crate::base::failover::Failover;
use crate::sim::process::Clock;
use crate::{Error, Progress};

/// It only asks for transfers.
const OPERATOR: usize = 3;

fn with_operator(setup: Setup) -> World {
    Setup { processes: vec![(LEASE, Clock::default()); 4], ..setup }.begin()
}

/// X leads for the east. The west stands only when it is named.
fn manual_sites() -> World {
    let mut world = with_operator(Setup::sites());
    for process in [X, Y, Z] {
        world.processes[process].program.candidacy.failover = Some(Failover::Manual);
        world.processes[process].program.candidacy.only_when_named = process != X;
    }
    world.elect(X);
    world.challenge(Z);
    world
}

impl World {
    fn ask(&mut self, to: &str) {
        self.transfer(OPERATOR, to, false);
        self.pass(MOMENT);
    }

    fn stage(&self) -> &Result<Progress, Error> {
        self.processes[OPERATOR].stages.last().unwrap()
    }

    #[track_caller]
    fn assert_transfer_ended(&mut self, leader: usize, as_wanted: bool) {
        self.pass(LEASE / 2);
        assert_eq!(self.leader(), Some(leader), "{}", self.story());
        assert!(!self.processes[leader].is_asked(), "{}", self.story());
        let end = if as_wanted { "Done" } else { "no target stood in time" };
        assert!(format!("{:?}", self.stage()).contains(end), "{}", self.story());
    }
}

#[test]
fn the_target_goes_before_the_queue_with_or_without_messages() {
    for has_pub_sub in [true, false] {
        let mut world = with_operator(Setup { has_pub_sub, ..Setup::plain() });
        world.elect(X);
        world.challenge(Y);
        world.challenge(Z);
        world.ask("Z");
        world.until(|world| world.processes[X].is_asked());
        world.step_down(X);
        world.until(|world| world.leader().is_some());
        world.assert_transfer_ended(Z, true);
    }
}

#[test]
fn with_no_target_the_old_leader_gives_way_for_two_leases_and_then_stands_again() {
    let mut world = with_operator(Setup::plain());
    world.elect(X);
    world.ask("");
    assert!(world.processes[X].is_asked());
    world.step_down(X);
    world.stand(X);
    world.assert_leads_after(X, LEASE * 2);
    world.assert_transfer_ended(X, false);
}

#[test]
fn a_target_that_never_stands_leaves_the_election_to_the_others_even_if_the_asker_died() {
    let mut world = with_operator(Setup::plain());
    world.elect(X);
    world.challenge(Y);
    world.ask("nobody");
    world.freeze(OPERATOR, LONG);
    world.step_down(X);
    world.assert_leads_after(Y, LEASE * 2);
    assert!(!world.processes[Y].is_asked());
}

#[test]
fn the_target_s_time_runs_from_the_release_however_long_the_work_took_to_stop() {
    let mut world = with_operator(Setup::plain());
    world.elect(X);
    world.challenge(Y);
    world.ask("nobody");
    world.pass(LEASE * 3);
    world.step_down(X);
    world.assert_leads_after(Y, LEASE * 2);
}

#[test]
fn a_transfer_outlives_a_flush_and_one_to_the_leader_calls_it_off() {
    let mut world = with_operator(Setup::plain());
    world.elect(X);
    world.ask("Y");
    [A, B, C].into_iter().for_each(|server| world.flush(server));
    world.pass(LEASE);
    assert!(world.processes[X].is_asked(), "{}", world.story());

    world.ask("X");
    world.assert_transfer_ended(X, true);
}

#[test]
fn an_asker_that_gives_up_takes_its_request_back_only_from_a_silent_leader() {
    for is_alive in [true, false] {
        let mut world = with_operator(Setup::plain());
        world.elect(X);
        world.freeze(X, if is_alive { MOMENT } else { LEASE * 3 / 4 });
        world.ask("Y");
        world.pass(LEASE * 2 / 3);
        world.stop_transfer(OPERATOR);
        world.pass(LEASE / 2);
        assert_eq!(world.processes[X].is_asked(), is_alive, "{}", world.story());
    }
}

#[test]
fn the_asker_names_a_leader_that_only_one_of_the_first_servers_to_answer_shows() {
    let mut world = with_operator(Setup::plain());
    world.part(X, C);
    world.elect(X);
    world.cut_replies(OPERATOR, A, LONG);
    world.ask("Y");
    assert_eq!(world.processes[OPERATOR].stages, [Ok(Progress::Asked("X".into()))]);
}

#[test]
fn the_asker_names_no_leader_for_a_record_that_one_server_kept() {
    let mut world = with_operator(Setup::plain());
    world.elect(X);
    world.part(X, C);
    world.step_down(X);
    world.ask("Y");
    assert_eq!(*world.stage(), Ok(Progress::Open));
}

#[test]
fn a_site_is_asked_only_once_the_target_is_ready() {
    let mut world = manual_sites();
    world.ask("wets");
    world.pass(LEASE * 3);
    assert!(!world.processes[X].is_asked());
    assert_eq!(*world.stage(), Ok(Progress::WaitingForTarget("east".into())));

    world.ask("west");
    assert!(world.processes[X].is_asked());
    world.step_down(X);
    world.assert_transfer_ended(Z, true);
}

#[test]
fn a_site_s_next_leader_is_asked_too_and_the_site_resumes_if_the_target_has_died() {
    let mut world = manual_sites();
    world.stand(Y);
    world.ask("west");
    world.freeze(X, LONG);
    world.until(|world| world.processes[Y].is_asked());
    assert_eq!(world.leader(), Some(Y));

    world.freeze(Z, LONG);
    world.step_down(Y);
    world.stand(Y);
    world.assert_leads_after(Y, LEASE * 2);
    world.assert_transfer_ended(Y, false);
}

#[test]
fn a_site_that_is_not_named_does_not_take_a_free_election() {
    let mut world = manual_sites();
    world.freeze(X, LONG);
    [A, B, C].into_iter().for_each(|server| world.flush(server));
    world.pass((LEASE + DELAY) * 3);
    assert_eq!(world.leader(), None);
}

#[test]
fn only_a_forced_transfer_takes_from_a_silent_site_and_it_waits_out_the_lease() {
    let mut world = manual_sites();
    world.freeze(X, LONG);
    world.ask("west");
    world.pass((LEASE + DELAY) * 3);
    assert_eq!(*world.stage(), Ok(Progress::Silent("east".into())));
    assert_eq!(world.leader(), None);

    world.stop_transfer(OPERATOR);
    world.transfer(OPERATOR, "west", true);
    world.assert_leads_after(Z, LEASE);
    world.assert_transfer_ended(Z, true);
}

#[test]
fn a_forced_transfer_takes_nothing_from_a_site_that_answers() {
    let mut world = manual_sites();
    world.transfer(OPERATOR, "west", true);
    world.pass(LEASE * 5);
    assert!(world.processes[X].is_asked());
    assert_eq!(world.checker.elected, [X]);
}

#[test]
fn a_request_that_nobody_follows_is_swept() {
    let mut world = with_operator(Setup::plain());
    world.ask("nobody");
    world.freeze(OPERATOR, LONG);
    world.pass(LEASE * 10);
    world.challenge(X);
    assert_eq!(world.leader(), Some(X), "{}", world.story());
}

#[test]
fn a_request_ends_with_its_requester_unless_a_leader_is_acting_on_it() {
    for (has_target, has_leader) in [(false, true), (true, false), (true, true)] {
        let mut world = manual_sites();
        if !has_target {
            world.withdraw(Z);
        }
        if !has_leader {
            world.shut_down(X);
        }
        world.ask("west");
        let is_stored = |world: &World| world.field(A, "transfer:job").is_some();
        world.pass(LEASE * 10);
        assert!(is_stored(&world), "{}", world.story());
        world.freeze(OPERATOR, LONG);
        world.pass(LEASE * 5 / 2);
        assert_eq!(is_stored(&world), has_target && has_leader, "{}", world.story());
    }
}
