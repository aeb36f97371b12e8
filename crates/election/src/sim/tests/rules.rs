//! For each safety rule, an order of events that gives an overlap without it, and none with it.
//! X, Y and Z are candidates, and A, B and C are servers.
//! `cargo test --lib sim::tests::rules -- --nocapture` prints each trace.

use std::time::Duration;

use super::scenario::*;
use crate::protocol::{Rule, Step};

/// A new rule does not compile until it has a story here.
const _: fn(Rule) -> fn() = |rule| match rule {
    Rule::Settling => settling,
    Rule::Watch => the_watch,
    Rule::CommitRound => the_commit_round,
    Rule::EarlyVotes => counting_only_early_votes,
    Rule::Deadline => the_deadline,
    Rule::NoResuming => an_expired_term_never_resumes,
    Rule::ReseedCompares => compare_and_set_on_a_reseed,
    Rule::ReseedInTime => the_deadline_check_before_a_reseed,
    Rule::Delay => the_delay,
    Rule::Reservation => the_reservation_that_a_returned_vote_leaves,
    Rule::SettlingForDelay => settling_for_the_delay_too,
    Rule::Witnesses => the_witnesses,
    Rule::FreshWitnesses => counting_from_when_the_witnesses_were_asked,
    Rule::SteadyWitnesses => waiting_until_the_witnesses_have_named_it_for_a_lease,
    Rule::Redial => dialling_the_address_again,
    Rule::SettlingAfterPromotion => settling_for_longer_after_a_promotion,
    Rule::ReseedAfterMove => not_carrying_a_term_over_a_moved_address_too_late,
    Rule::OtherLists => outvoting_other_lists,
    Rule::LongestLease => settling_for_the_longest_lease,
    Rule::InheritedHold => keeping_the_hold_that_a_term_took_over,
    Rule::AgeOfData => asking_only_servers_that_are_older_than_the_tick,
    Rule::ReadingAsLeader => reading_the_mark_again_as_the_leader,
};

/// With no pub/sub, a process knows only what it has asked.
fn needs(rule: Rule, story: impl Fn(&mut World)) {
    needs_in(Setup::plain(), rule, story);
}

fn needs_in(setup: Setup, rule: Rule, story: impl Fn(&mut World)) {
    let play = |without| {
        let mut world = Setup { without, has_pub_sub: false, ..setup.clone() }.begin();
        world.processes.iter_mut().for_each(|it| it.node.pretend_to_have_seen_a_term());
        story(&mut world);
        world
    };
    let broken = play(Some(rule));
    println!("Without {rule:?}:\n{}", broken.story());
    assert!(broken.checker.saw_overlap());
    let whole = play(None);
    assert_eq!(whole.checker.violations, [], "{}", whole.story());
}

/// X leads on A and B. A is wiped. Y wins A and C.
#[test]
fn settling() {
    needs(Rule::Settling, |world| {
        world.part(X, C);
        world.elect(X);
        world.flush(A);
        world.challenge(Y);
    });
}

/// X leads on A and B. A's clock jumps. Y wins A and C.
#[test]
fn the_watch() {
    needs(Rule::Watch, |world| {
        world.part(X, C);
        world.elect(X);
        world.jump_clock(A, 60_000);
        world.challenge(Y);
    });
}

/// C votes for Y, and X then re-seeds C. B, wiped a lease ago, takes Y's delayed vote. Y counts B
/// and C.
#[test]
fn the_commit_round() {
    needs(Rule::CommitRound, |world| {
        world.part(X, C);
        world.part(Y, A);
        world.elect(X);
        world.challenge(Y);
        // Y sleeps through B's flush, so it wakes to think that B has lapsed. Z watches B settle.
        world.freeze(Y, LONG);
        world.pass(LEASE / 2);
        world.renew(X);
        world.part(X, B);
        world.flush(B);
        world.reset(Z, B);
        world.pass(LEASE * 9 / 10);

        world.thaw(Y);
        world.intercept(Y, B, Step::Vote);
        world.pass(MOMENT);
        // Y has C's vote. X re-seeds C, and so renews on A and C.
        world.rejoin(X, C);
        world.pass(LEASE * 4 / 10);
        world.deliver(Y, B);
    });
}

/// Y commits on B. A short term writes over that. While X leads on B and C, A takes Y's delayed
/// vote and commit. Y counts A and B.
#[test]
fn counting_only_early_votes() {
    needs(Rule::EarlyVotes, |world| {
        world.stand(Y);
        world.intercept(Y, A, Step::Vote);
        world.intercept(Y, B, Step::Vote);
        world.pass(MOMENT);
        // Y has C's vote. A whole term passes, and writes over it.
        world.elect(X);
        world.renew(X);
        world.step_down(X);
        // Y gets B's vote, and commits there. Another term writes over that.
        world.deliver(Y, B);
        world.elect(Z);
        world.renew(Z);
        world.step_down(Z);

        world.part(X, A);
        world.elect(X);
        // A takes Y's vote and commit. Y counts A and B.
        world.deliver(Y, A);
    });
}

/// X freezes, and Y is elected. X does not read the clock, so it still says that it leads.
#[test]
fn the_deadline() {
    needs(Rule::Deadline, |world| {
        world.elect(X);
        world.freeze(X, LONG);
        world.elect(Y);
    });
}

/// X expires, and renews on C. While Z leads on B and C, A takes X's old vote and then the renewal.
/// X counts A and C.
#[test]
fn an_expired_term_never_resumes() {
    needs(Rule::NoResuming, |world| {
        world.stand(X);
        world.intercept(X, A, Step::Vote);
        world.pass(MOMENT);
        world.part(X, A);
        // X leads on B and C, and expires. Y wins A and B.
        world.part(X, B);
        world.freeze(X, LONG);
        world.part(Y, C);
        world.elect(Y);
        // X's late renewal gets C.
        world.thaw(X);
        world.rejoin(X, A);
        world.intercept(X, A, Step::Renew);
        world.pass(MOMENT);

        world.rejoin(Y, C);
        world.pass(MOMENT);
        world.step_down(Y);
        world.part(Z, A);
        world.elect(Z);
        // A takes X's old vote, and then its renewal.
        world.deliver(X, A);
    });
}

/// X's re-seed of C is delayed, and Y leads on A and C. It lands, and X releases. Z wins B and C.
#[test]
fn compare_and_set_on_a_reseed() {
    needs(Rule::ReseedCompares, |world| {
        world.part(X, C);
        world.elect(X);
        world.rejoin(X, C);
        world.intercept(X, C, Step::Reseed);
        world.freeze(X, LONG);
        world.part(Y, B);
        world.elect(Y);

        world.deliver(X, C);
        world.thaw(X);
        world.step_down(X);
        world.pass(LEASE / 100);
        world.challenge(Z);
    });
}

/// As above, with X hearing from C after its deadline, and having proposed a higher token than Y's.
#[test]
fn the_deadline_check_before_a_reseed() {
    let mut setup = Setup::plain();
    setup.processes[X].1.wall_ahead = LONG;
    needs_in(setup, Rule::ReseedInTime, |world| {
        world.elect(X);
        // X proposes a token that only B hears of, and that is above the one that Y will get.
        world.part(X, A);
        world.mint(X);
        world.intercept(X, C, Step::Renew);
        world.pass(MOMENT);
        world.freeze(X, LONG);
        world.part(Y, B);
        world.elect(Y);

        // C's "not yours" is the first thing that X reads.
        world.deliver(X, C);
        world.thaw(X);
        world.pass(MOMENT);
        world.step_down(X);
        world.challenge(Z);
    });
}

/// X leads for the east, and freezes. Z, in the west, waits only the lease.
#[test]
fn the_delay() {
    needs_in(Setup::sites(), Rule::Delay, |world| {
        world.elect(X);
        world.freeze(X, LONG);
        world.elect(Z);
    });
}

/// X shuts down. Y, of its site, votes over its reservation on A, and withdraws. Z wins A and C.
#[test]
fn the_reservation_that_a_returned_vote_leaves() {
    needs_in(Setup::sites(), Rule::Reservation, |world| {
        world.part(X, C);
        world.part(Y, C);
        world.elect(X);
        world.shut_down(X);
        // Y's vote replaces the reservation on A, and the attempt fails for want of B.
        world.stand(Y);
        world.intercept(Y, B, Step::Vote);
        world.pass(MOMENT);
        world.withdraw(Y);
        world.pass(MOMENT);
        world.challenge(Z);
    });
}

/// X freezes, and every server is wiped. Z waits only the lease.
#[test]
fn settling_for_the_delay_too() {
    needs_in(Setup::sites(), Rule::SettlingForDelay, |world| {
        world.elect(X);
        world.freeze(X, LONG);
        [A, B, C].into_iter().for_each(|server| world.flush(server));
        world.elect(Z);
    });
}

/// A is a group, and fails over. X goes on renewing on the old primary. Y wins the new one.
#[test]
fn the_witnesses() {
    needs_in(Setup::lone_group(), Rule::Witnesses, |world| {
        world.elect(X);
        world.fail_over(A, true, LONG, &[MOMENT; 3]);
        world.pass(MOMENT);
        world.reset(Y, A);
        world.elect(Y);
    });
}

/// X asks the witnesses, and A fails over. X renews on the old primary with that answer, and counts
/// its lease from the renewal. Y waits one lease from the failover.
#[test]
fn counting_from_when_the_witnesses_were_asked() {
    needs_in(Setup::lone_group(), Rule::FreshWitnesses, |world| {
        world.elect(X);
        // X asks the witnesses, a little before its next renewal is due.
        world.pass(LEASE * 15 / 100);
        world.renew(X);
        world.fail_over(A, false, LONG, &[MOMENT; 3]);
        world.pass(MOMENT);
        world.reset(Y, A);
        world.stand(Y);
        // It renews on the old primary, on the strength of that answer.
        world.pass(LEASE / 8);
        world.freeze(X, LONG);
        world.pass(LEASE);
    });
}

/// A fails over, and X leads on the new primary. Two witnesses start from their first files. Y wins
/// the old one.
#[test]
fn waiting_until_the_witnesses_have_named_it_for_a_lease() {
    needs_in(Setup::lone_group(), Rule::SteadyWitnesses, |world| {
        world.fail_over(A, true, LONG, &[MOMENT; 3]);
        world.pass(LEASE * 2);
        world.elect(X);
        world.freeze(X, LONG);
        (0..2).for_each(|witness| world.restart_witness(A, witness, LONG));
        world.crash(Y, MOMENT);
        world.pass(LEASE / 4);
        world.challenge(Y);
    });
}

/// A's address moves to its replica. X goes on renewing on the old primary. Y wins the new one.
#[test]
fn dialling_the_address_again() {
    needs_in(Setup::lone_server(), Rule::Redial, |world| {
        world.elect(X);
        world.move_address(A, true, &[Duration::ZERO]);
        world.reset(Y, A);
        world.elect(Y);
    });
}

/// As above, with the address leading X to the old primary for most of a lease.
#[test]
fn settling_for_longer_after_a_promotion() {
    needs_in(Setup::lone_server(), Rule::SettlingAfterPromotion, |world| {
        world.elect(X);
        world.move_address(A, true, &[LEASE * 9 / 10, Duration::ZERO]);
        world.reset(Y, A);
        world.stand(Y);
        world.pass(LEASE * 8 / 10);
        world.freeze(X, LONG);
        world.pass(LEASE * 2);
    });
}

/// X follows the address at once, and re-seeds. Y is still led to the old primary, and wins there.
#[test]
fn not_carrying_a_term_over_a_moved_address_too_late() {
    needs_in(Setup::lone_server(), Rule::ReseedAfterMove, |world| {
        world.elect(X);
        world.challenge(Y);
        world.pass(LEASE / 8);
        world.move_address(A, true, &[Duration::ZERO, LEASE * 9 / 10]);
        world.reset(X, A);
        world.pass(LEASE);
    });
}

/// X lists only A, and leads. Y wins B and C.
#[test]
fn outvoting_other_lists() {
    let setup = Setup { lists: vec![1], ..Setup::plain() };
    needs_in(setup.clone(), Rule::OtherLists, |world| {
        world.elect(X);
        world.elect(Y);
    });
    needs_in(setup, Rule::OtherLists, |world| {
        world.elect(Y);
        world.part(Y, A);
        world.elect(X);
    });
}

/// X is cut off, and A is wiped. Y waits only its own, shorter lease.
#[test]
fn settling_for_the_longest_lease() {
    let mut setup = Setup::lone_server();
    setup.processes[Y].0 = LEASE / 4;
    needs_in(setup, Rule::LongestLease, |world| {
        world.elect(X);
        world.challenge(Y);
        world.part(X, A);
        world.flush(A);
        world.pass(LEASE * 2);
    });
}

/// X is cut off. Y, of its site, takes over with a shorter lease and delay, and freezes. Z leads
/// within X's hold.
#[test]
fn keeping_the_hold_that_a_term_took_over() {
    let mut setup = Setup::sites();
    (setup.processes[Y].0, setup.sites[Y].1) = (LEASE / 4, DELAY / 8);
    needs_in(setup, Rule::InheritedHold, |world| {
        world.elect(X);
        let promised_until = world.now + LEASE + DELAY;
        world.freeze(X, LONG);
        world.elect(Y);
        world.renew(Y);
        // X is cut off, and its work goes on for as long as its own record said.
        world.checker.confirm_hold(&"east".into(), world.now, promised_until - LEASE / 10);
        world.freeze(Y, LONG);
        world.stand(Z);
        world.pass(DELAY * 2);
    });
}

/// X runs a tick on A and B. A restarts empty. Y finds no mark on A and C, and runs it again.
#[test]
fn asking_only_servers_that_are_older_than_the_tick() {
    needs(Rule::AgeOfData, |world| {
        world.begin_ticks();
        world.part(X, C);
        world.elect(X);
        world.step_down(X);
        world.part(Y, B);
        world.restart_empty(A, MOMENT);
        world.stand(Y);
        world.pass(LEASE * 3);
    });
}

/// Y and Z find no mark, and wait. Y runs the tick, and releases. Z wins, and runs it again.
#[test]
fn reading_the_mark_again_as_the_leader() {
    needs(Rule::ReadingAsLeader, |world| {
        world.setup.has_pub_sub = true;
        world.begin_ticks();
        // Y and Z find no mark, and queue behind X, which claims no tick.
        world.processes[X].program.period = None;
        world.elect(X);
        [Y, Z].into_iter().for_each(|process| world.challenge(process));
        world.pass(LEASE);
        world.step_down(X);
        world.step_down(Y);
    });
}
