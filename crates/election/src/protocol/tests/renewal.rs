//! Rules 4 to 7.

use super::fixture::*;
use crate::protocol::{Output, Step};

#[tokio::test]
async fn the_deadline_counts_from_before_the_first_request_less_the_drift() {
    let mut fixture = Fixture::settled().await;
    let started = fixture.now;
    fixture.intercept(X, &[A, B, C]);
    fixture.stand(X);
    fixture.pass(MS * 700);
    fixture.resume(X, &[A, B, C]);
    assert_eq!(fixture.term(X).deadline, started + (LEASE - LEASE / 100 - MS * 2));
}

#[tokio::test]
async fn a_silent_server_delays_neither_an_election_nor_a_renewal() {
    let mut fixture = Fixture::settled().await;
    fixture.intercept(X, &[A]);
    fixture.stand(X);
    let elected = fixture.term(X);
    fixture.pass(LEASE / 4);
    assert_eq!(fixture.term(X).deadline, elected.deadline + LEASE / 4);
}

#[tokio::test]
async fn after_a_failed_renewal_the_next_is_tried_and_the_term_goes_on() {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    let term = fixture.term(X);
    fixture.cut(X, &[B]);
    fixture.pass(LEASE / 4);
    assert!(fixture.processes[X].outputs.contains(&Output::RenewalFailed));

    fixture.connect(X, &[B]);
    fixture.pass(LEASE * 2);
    assert_eq!((fixture.leader(), fixture.term(X).name), (Some(X), term.name));
}

#[tokio::test]
async fn an_expired_term_never_resumes() {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    let term = fixture.term(X);
    fixture.intercept(X, &[B]);
    fixture.pass(LEASE / 4);
    fixture.processes[X].frozen = true;
    fixture.pass(term.deadline.since(fixture.now));

    fixture.resume(X, &[B]);
    assert_eq!((fixture.leader(), fixture.term(X).deadline), (None, term.deadline));
    assert!(fixture.processes[X].outputs.contains(&Output::Expired { election: ELECTION.into() }));
}

#[tokio::test]
async fn a_rolling_restart_and_a_flush_of_every_server_change_no_leader() {
    let mut fixture = Fixture::settled().await;
    fixture.stand(X);
    fixture.stand(Y);
    let term = fixture.term(X);
    for server in [A, B, C] {
        fixture.restart(server).await;
        assert_eq!(fixture.holder_on(server).as_deref(), Some("X"));
    }
    fixture.pass(LEASE * 2);
    [A, B, C].into_iter().for_each(|server| fixture.wipe(server));
    fixture.pass(LEASE * 2);
    assert_eq!(
        (fixture.leader(), fixture.term(X).name, fixture.term(X).token),
        (Some(X), term.name, term.token)
    );

    fixture.processes[Y].wall_us = 0;
    fixture.release(X);
    assert_eq!(fixture.term(Y).token, term.token + 1, "the re-seeds restored the highest token");
}

#[tokio::test]
async fn a_delayed_reseed_does_not_overwrite_a_newer_leader() {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    fixture.connect(X, &[C]);
    fixture.wipe(C);
    fixture.intercept(X, &[C]);
    fixture.pass(LEASE / 4);
    fixture.deliver(X, C, Step::Renew);
    let late =
        fixture.cut(X, &[A, B, C]).into_iter().find(|call| call.step == Step::Reseed).unwrap();

    fixture.cut(Y, &[B]);
    fixture.stand(Y);
    fixture.pass(LEASE * 3 / 2);
    assert_eq!(fixture.leader(), Some(Y));
    assert!(!fixture.run(C, &late).unwrap().sightings[0].done);
    assert_eq!(fixture.holder_on(C).as_deref(), Some("Y"));
}

#[tokio::test]
async fn a_leader_that_hears_not_yours_after_its_deadline_does_not_reseed() {
    let mut fixture = Fixture::settled().await;
    fixture.stand(X);
    fixture.intercept(X, &[A, B, C]);
    fixture.pass(LEASE / 4);
    fixture.processes[X].frozen = true;
    fixture.stand(Y);
    fixture.pass(LEASE * 9 / 8);
    assert_eq!(fixture.leader(), Some(Y));

    fixture.resume(X, &[A, B, C]);
    assert!(!fixture.processes[X].sent.contains(&Step::Reseed));
    fixture.release(X);
    for server in [A, B, C] {
        assert_eq!(fixture.holder_on(server).as_deref(), Some("Y"));
        assert_eq!(
            fixture.servers[server].lock_key(ELECTION).as_deref(),
            Some(&*fixture.term(Y).name)
        );
    }
}

#[tokio::test]
async fn when_a_renewal_races_a_release_the_lock_stays_released() {
    let mut fixture = Fixture::settled().await;
    fixture.stand(X);
    fixture.wipe(C);
    fixture.intercept(X, &[B, C]);
    fixture.pass(LEASE / 4);
    let late = fixture.cut(X, &[B]).into_iter().find(|call| call.step == Step::Renew).unwrap();
    fixture.connect(X, &[B]);

    fixture.release(X);
    fixture.resume(X, &[C]);
    fixture.run(B, &late).unwrap();
    for server in &fixture.servers {
        assert_eq!((server.record(ELECTION), server.lock_key(ELECTION)), (None, None));
    }
}
