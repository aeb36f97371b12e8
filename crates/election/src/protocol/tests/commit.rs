//! Rule 3.

use super::fixture::*;
use crate::protocol::{Candidacy, Output, Step};

/// X leads on A and B. Y has asked all three for votes, and only C has heard so far.
async fn y_holds_the_vote_of_c() -> Fixture {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    fixture.intercept(Y, &[A, B, C]);
    fixture.stand(Y);
    fixture.deliver(Y, C, Step::Vote);
    // From here on Y is slow: it has no timeouts, and its clock stands still.
    fixture.processes[Y].frozen = true;
    fixture
}

/// Makes a server forget X and settle, as if Y's messages had been under way for a lease.
fn lapse(fixture: &mut Fixture, server: usize) {
    fixture.servers[server].run(&["HDEL", "redleader:state", "election:job"]);
    fixture.servers[server].run(&["DEL", "redleader:lock:job"]);
}

#[tokio::test]
async fn votes_that_never_stood_together_elect_nobody() {
    let mut fixture = y_holds_the_vote_of_c().await;
    fixture.cut(X, &[B]);
    fixture.connect(X, &[C]);
    assert_eq!(fixture.holder_on(C).as_deref(), Some("X"));

    lapse(&mut fixture, B);
    fixture.deliver(Y, B, Step::Vote);
    assert!(fixture.is_on_its_way(Y, C, Step::Commit));
    fixture.resume(Y, &[B, C]);
    assert_eq!(fixture.leader(), Some(X));
    assert_eq!(fixture.holder_on(B), None, "the failed attempt gave its vote back");
}

#[tokio::test]
async fn a_vote_that_arrives_after_the_first_commit_was_sent_does_not_count() {
    let mut fixture = y_holds_the_vote_of_c().await;
    fixture.cut(X, &[B]);
    fixture.connect(X, &[C]);
    lapse(&mut fixture, B);
    fixture.deliver(Y, B, Step::Commit);
    assert_eq!(fixture.holder_on(B).as_deref(), Some("Y"));

    fixture.cut(X, &[A]);
    fixture.connect(X, &[B]);
    lapse(&mut fixture, A);
    fixture.deliver(Y, A, Step::Commit);
    assert_eq!(fixture.holder_on(A).as_deref(), Some("Y"));
    fixture.resume(Y, &[A, B, C]);
    assert_eq!(fixture.leader(), Some(X));
}

#[tokio::test]
async fn a_vote_from_before_a_restart_cannot_be_committed() {
    let mut fixture = Fixture::settled().await;
    fixture.cut(X, &[C]);
    fixture.intercept(X, &[B]);
    fixture.stand(X);
    fixture.servers[A].run(&["SAVE"]);
    fixture.restart(A).await;
    assert_eq!(fixture.holder_on(A).as_deref(), Some("X"));

    fixture.resume(X, &[B]);
    assert_eq!(fixture.leader(), None);
}

#[tokio::test]
async fn an_attempt_that_ends_after_its_deadline_elects_nobody() {
    let mut fixture = Fixture::settled().await;
    fixture.intercept(X, &[A, B, C]);
    fixture.stand(X);
    fixture.deliver(X, A, Step::Vote);
    fixture.deliver(X, B, Step::Vote);
    fixture.deliver(X, A, Step::Commit);
    fixture.processes[X].frozen = true;
    fixture.pass(LEASE);
    fixture.deliver(X, B, Step::Commit);
    assert!(fixture.processes[X].term.is_none());
}

#[tokio::test]
async fn tokens_rise_though_the_next_leaders_wall_clock_is_behind() {
    let mut fixture = Fixture::settled().await;
    fixture.processes[X].wall_us = 1_700_000_000_123_457;
    fixture.processes[Y].wall_us = 5;
    fixture.stand(X);
    assert_eq!(fixture.term(X).token, 1_700_000_000_123_457);

    let minted = fixture.act(X, |node, now| node.mint(&ELECTION.into(), None, now));
    assert_eq!(
        (minted, fixture.term(X).token),
        (Some(1_700_000_000_123_458), 1_700_000_000_123_458)
    );
    fixture.stand(Y);
    fixture.release(X);
    assert_eq!(fixture.term(Y).token, 1_700_000_000_123_459);
}

#[tokio::test]
async fn a_wild_wall_clock_keeps_tokens_below_2_to_the_53() {
    let mut fixture = Fixture::settled().await;
    fixture.processes[X].wall_us = u64::MAX;
    fixture.stand(X);
    let first = fixture.term(X).token;
    fixture.stand(Y);
    fixture.release(X);
    assert!(first < fixture.term(Y).token && fixture.term(Y).token < 1 << 53);
}

/// A controller stands differently once its site holds, so it would give up the attempt.
#[tokio::test]
async fn a_candidate_s_own_commit_is_no_hold_until_it_has_won() {
    let mut fixture = Fixture::settled().await;
    let candidacy = Candidacy { site: "east".into(), delay: MS, ..Candidacy::default() };
    let has_hold = |fixture: &Fixture| {
        let mut outputs = fixture.processes[X].outputs.iter();
        outputs.any(|it| matches!(it, Output::HoldChanged { hold: Some(_), .. }))
    };
    fixture.intercept(X, &[B, C]);
    fixture.act(X, |node, now| node.follow(&ELECTION.into(), Some(candidacy), now));
    fixture.deliver(X, B, Step::Vote);
    // A and C show its token, but C's vote came too late to count.
    fixture.deliver(X, C, Step::Commit);
    assert_eq!((fixture.leader(), has_hold(&fixture)), (None, false));
    fixture.resume(X, &[B, C]);
    assert_eq!((fixture.leader(), has_hold(&fixture)), (Some(X), true));
}
