//! Rules 2 and 8.

use super::fixture::*;
use crate::protocol::{Output, Step};

#[tokio::test]
async fn a_key_that_expires_early_frees_no_vote() {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    fixture.processes[X].frozen = true;
    fixture.step_clock(A, LEASE * 2);
    assert_eq!(fixture.servers[A].lock_key(ELECTION), None);

    fixture.stand(Y);
    fixture.assert_waits_out_a_lease_then_leads(Y, MS * 5);
}

#[tokio::test]
async fn a_key_that_outlives_its_record_is_ignored_after_two_leases() {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    fixture.processes[X].frozen = true;
    for server in [A, B] {
        fixture.servers[server].run(&["PEXPIRE", "redleader:lock:job", "99999999"]);
    }
    fixture.stand(Y);
    fixture.pass(LEASE * 2 - MS);
    assert_eq!(fixture.leader(), None);
    fixture.pass(MS);
    assert_eq!(fixture.leader(), Some(Y));
}

#[tokio::test]
async fn a_key_that_has_lost_its_record_holds_up_an_election_only_until_the_server_settles() {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    fixture.processes[X].frozen = true;
    for server in [A, B] {
        fixture.servers[server].run(&["PEXPIRE", "redleader:lock:job", "99999999"]);
        fixture.servers[server].run(&["DEL", "redleader:state"]);
    }
    fixture.stand(Y);
    fixture.assert_waits_out_a_lease_then_leads(Y, MS * 5);
}

#[tokio::test]
async fn a_plain_redlock_holder_is_waited_for() {
    let mut fixture = Fixture::settled().await;
    for server in [A, B] {
        fixture.servers[server].run(&["SET", "redleader:lock:job", "theirs", "PX", "1000000"]);
    }
    fixture.stand(X);
    fixture.pass(LEASE * 3);
    assert_eq!(fixture.leader(), None);
    fixture.pass(LEASE * 2);
    assert_eq!(fixture.leader(), Some(X));
}

#[tokio::test]
async fn a_standby_with_a_shorter_lease_waits_out_the_leaders() {
    let mut fixture = Fixture::with_leases([LEASE, LEASE / 8, LEASE]).await;
    fixture.stand(X);
    fixture.pass(LEASE);
    fixture.processes[X].frozen = true;
    for server in [A, B, C] {
        fixture.step_clock(server, LEASE * 2);
    }
    fixture.stand(Y);
    fixture.assert_waits_out_a_lease_then_leads(Y, MS);
}

#[tokio::test]
async fn a_standby_wakes_on_a_release_and_never_polls_or_votes_before() {
    let mut fixture = Fixture::settled().await;
    fixture.stand(X);
    fixture.stand(Y);
    fixture.processes[Y].sent.clear();
    fixture.pass(LEASE * 2);
    let sent = &fixture.processes[Y].sent;
    assert!(!sent.contains(&Step::Observe) && !sent.contains(&Step::Vote), "{sent:?}");

    fixture.release(X);
    assert_eq!(fixture.leader(), Some(Y));
}

#[tokio::test]
async fn a_standby_times_a_dead_leader_from_its_last_renewal() {
    let mut fixture = Fixture::settled().await;
    fixture.stand(X);
    fixture.stand(Y);
    fixture.pass(LEASE / 4);
    fixture.processes[X].frozen = true;
    fixture.assert_waits_out_a_lease_then_leads(Y, MS * 5);
}

#[tokio::test]
async fn without_messages_polling_gives_the_same_result() {
    let mut fixture = Fixture::settled().await;
    fixture.notices = false;
    fixture.stand(X);
    fixture.stand(Y);
    fixture.pass(LEASE * 2);
    assert_eq!(fixture.leader(), Some(X));
    fixture.release(X);
    fixture.pass(LEASE / 3);
    assert_eq!(fixture.leader(), Some(Y));
}

#[tokio::test]
async fn a_split_vote_is_retried_at_once_though_the_deciding_server_is_silent() {
    let mut fixture = Fixture::settled().await;
    for who in [X, Y] {
        fixture.intercept(who, &[A, B, C]);
        fixture.stand(who);
    }
    fixture.deliver(X, A, Step::Vote);
    fixture.deliver(Y, B, Step::Vote);
    fixture.resume(X, &[A, B]);
    fixture.resume(Y, &[A, B]);
    assert_eq!(fixture.leader(), None);
    fixture.pass(MS * 20);
    assert!(fixture.leader().is_some());
}

#[tokio::test]
async fn a_candidate_that_withdraws_during_an_attempt_leaves_no_vote_behind() {
    let mut fixture = Fixture::settled().await;
    fixture.intercept(X, &[B, C]);
    fixture.stand(X);
    assert_eq!(fixture.holder_on(A).as_deref(), Some("X"));

    fixture.act(X, |node, now| node.forget(&ELECTION.into(), now));
    assert!(fixture.processes[X].node.is_releasing());
    fixture.resume(X, &[B, C]);
    assert!(!fixture.processes[X].node.is_releasing());
    for server in &fixture.servers {
        assert_eq!((server.record(ELECTION), server.lock_key(ELECTION)), (None, None));
    }
}

#[tokio::test]
async fn a_standby_names_the_leader_only_while_a_majority_shows_it() {
    let mut fixture = Fixture::settled().await;
    fixture.act(Y, |node, now| node.follow(&ELECTION.into(), None, now));
    let named = |fixture: &Fixture| {
        let mut outputs = fixture.processes[Y].outputs.iter().rev();
        let last = outputs.find_map(|output| match output {
            Output::RivalChanged { rival, .. } => Some(rival.clone()),
            _ => None,
        });
        last.flatten().map(|rival| (rival.claim.identity.to_string(), rival.claim.token))
    };
    fixture.stand(X);
    assert_eq!(named(&fixture), Some(("X".to_owned(), fixture.term(X).token)));

    fixture.cut(X, &[B, C]);
    fixture.pass(LEASE);
    assert_eq!(named(&fixture), None);
}

#[tokio::test]
async fn each_server_needs_its_own_record_watched_for_a_whole_lease() {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    fixture.stand(Y);
    fixture.cut(X, &[B]);
    fixture.pass(LEASE * 7 / 8);
    fixture.step_clock(A, LEASE);

    fixture.pass(LEASE / 8 + MS * 5);
    assert_eq!(fixture.leader(), Some(Y));
    assert_eq!(fixture.holder_on(A).as_deref(), Some("X"), "it was renewed there a moment ago");
}
