//! Rule 1.

use super::fixture::*;

#[tokio::test]
async fn new_servers_cost_one_lease_once_and_new_names_cost_nothing() {
    let mut fixture = Fixture::with_leases([LEASE; 3]).await;
    fixture.stand(X);
    fixture.pass(LEASE - MS);
    assert_eq!(fixture.leader(), None);
    fixture.pass(MS);
    assert_eq!(fixture.leader(), Some(X));

    fixture.act(Y, |node, now| node.follow(&"another".into(), Some(Default::default()), now));
    assert_eq!(fixture.processes[Y].times_elected(), 1);
}

/// Y still believes that A is settled, so it is the script that refuses.
#[tokio::test]
async fn a_wiped_server_does_not_vote_until_it_has_settled() {
    let mut fixture = Fixture::with_x_leading_on_a_and_b().await;
    fixture.processes[X].frozen = true;
    fixture.wipe(A);
    fixture.cut(Y, &[B]);
    fixture.stand(Y);
    fixture.assert_waits_out_a_lease_then_leads(Y, MS);
}

#[tokio::test]
async fn a_server_that_restarts_from_an_old_snapshot_does_not_vote_until_it_has_settled() {
    let mut fixture = Fixture::settled().await;
    fixture.servers[A].run(&["SAVE"]);
    fixture.cut(X, &[C]);
    fixture.stand(X);
    fixture.cut(X, &[A]);
    fixture.restart(A).await;
    assert!(fixture.servers[A].query::<bool>(&["EXISTS", "redleader:state"]));

    fixture.stand(Y);
    fixture.assert_waits_out_a_lease_then_leads(Y, LEASE);
}

#[tokio::test]
async fn a_server_that_was_a_replica_for_a_moment_starts_a_new_epoch() {
    let mut fixture = Fixture::settled().await;
    let field = |fixture: &Fixture, name| {
        fixture.servers[A].query::<String>(&["HGET", "redleader:state", name])
    };
    let (epoch, run_id) = (field(&fixture, "epoch"), field(&fixture, "run_id"));
    fixture.servers[A].run(&["REPLICAOF", "127.0.0.1", "0"]);
    fixture.servers[A].run(&["REPLICAOF", "NO", "ONE"]);

    fixture.stand(X);
    assert_ne!(field(&fixture, "epoch"), epoch);
    assert_eq!(
        (field(&fixture, "run_id"), field(&fixture, "settled_ms")),
        (run_id, "0".to_owned())
    );
    assert_eq!(fixture.holder_on(A), None);
}
