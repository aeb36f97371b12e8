//! Rule 3.

use super::world::*;
use crate::protocol::Step;

/// X leads on A and B. Y has asked all three for votes, and only C has heard so far.
async fn y_holds_the_vote_of_c() -> World {
    let mut world = World::with_x_leading_on_a_and_b().await;
    world.hold(Y, &[A, B, C]);
    world.stand(Y);
    world.deliver(Y, C, Step::Vote);
    // From here on Y is slow: it has no timeouts, and its clock stands still.
    world.processes[Y].frozen = true;
    world
}

/// Makes a server forget X and settle, as if Y's messages had been under way for a lease.
fn lapse(world: &mut World, server: usize) {
    world.servers[server].run(&["HDEL", "redleader:state", "election:job"]);
    world.servers[server].run(&["DEL", "redleader:lock:job"]);
}

#[tokio::test]
async fn votes_that_never_stood_together_elect_nobody() {
    let mut world = y_holds_the_vote_of_c().await;
    world.cut(X, &[B]);
    world.connect(X, &[C]);
    assert_eq!(world.holder_on(C).as_deref(), Some("X"));

    lapse(&mut world, B);
    world.deliver(Y, B, Step::Vote);
    assert!(world.is_on_its_way(Y, C, Step::Commit));
    world.resume(Y, &[B, C]);
    assert_eq!(world.leader(), Some(X));
    assert_eq!(world.holder_on(B), None, "the failed attempt gave its vote back");
}

#[tokio::test]
async fn a_vote_that_arrives_after_the_first_commit_was_sent_does_not_count() {
    let mut world = y_holds_the_vote_of_c().await;
    world.cut(X, &[B]);
    world.connect(X, &[C]);
    lapse(&mut world, B);
    world.deliver(Y, B, Step::Commit);
    assert_eq!(world.holder_on(B).as_deref(), Some("Y"));

    world.cut(X, &[A]);
    world.connect(X, &[B]);
    lapse(&mut world, A);
    world.deliver(Y, A, Step::Commit);
    assert_eq!(world.holder_on(A).as_deref(), Some("Y"));
    world.resume(Y, &[A, B, C]);
    assert_eq!(world.leader(), Some(X));
}

#[tokio::test]
async fn a_vote_from_before_a_restart_cannot_be_committed() {
    let mut world = World::settled().await;
    world.cut(X, &[C]);
    world.hold(X, &[B]);
    world.stand(X);
    world.servers[A].run(&["SAVE"]);
    world.restart(A).await;
    assert_eq!(world.holder_on(A).as_deref(), Some("X"));

    world.resume(X, &[B]);
    assert_eq!(world.leader(), None);
}

#[tokio::test]
async fn an_attempt_that_ends_after_its_deadline_elects_nobody() {
    let mut world = World::settled().await;
    world.hold(X, &[A, B, C]);
    world.stand(X);
    world.deliver(X, A, Step::Vote);
    world.deliver(X, B, Step::Vote);
    world.deliver(X, A, Step::Commit);
    world.processes[X].frozen = true;
    world.pass(LEASE);
    world.deliver(X, B, Step::Commit);
    assert!(world.processes[X].term.is_none());
}

#[tokio::test]
async fn tokens_rise_though_the_next_leaders_wall_clock_is_behind() {
    let mut world = World::settled().await;
    world.processes[X].wall_us = 1_700_000_000_123_457;
    world.processes[Y].wall_us = 5;
    world.stand(X);
    assert_eq!(world.term(X).token, 1_700_000_000_123_457);

    let minted = world.act(X, |node, now| node.mint(&ELECTION.into(), None, now));
    assert_eq!((minted, world.term(X).token), (Some(1_700_000_000_123_458), 1_700_000_000_123_458));
    world.stand(Y);
    world.release(X);
    assert_eq!(world.term(Y).token, 1_700_000_000_123_459);
}

#[tokio::test]
async fn a_wild_wall_clock_keeps_tokens_below_2_to_the_53() {
    let mut world = World::settled().await;
    world.processes[X].wall_us = u64::MAX;
    world.stand(X);
    let first = world.term(X).token;
    world.stand(Y);
    world.release(X);
    assert!(first < world.term(Y).token && world.term(Y).token < 1 << 53);
}
