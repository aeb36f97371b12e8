//! Rule 1.

use super::world::*;

#[tokio::test]
async fn new_servers_cost_one_lease_once_and_new_names_cost_nothing() {
    let mut world = World::with_leases([LEASE; 3]).await;
    world.stand(X);
    world.pass(LEASE - MS);
    assert_eq!(world.leader(), None);
    world.pass(MS);
    assert_eq!(world.leader(), Some(X));

    world.act(Y, |node, now| node.follow(&"another".into(), Some(Default::default()), now));
    assert_eq!(world.processes[Y].times_elected(), 1);
}

/// Y still believes that A is settled, so it is the script that refuses.
#[tokio::test]
async fn a_wiped_server_does_not_vote_until_it_has_settled() {
    let mut world = World::with_x_leading_on_a_and_b().await;
    world.processes[X].frozen = true;
    world.wipe(A);
    world.cut(Y, &[B]);
    world.stand(Y);
    world.assert_waits_out_a_lease_then_leads(Y, MS);
}

#[tokio::test]
async fn a_server_that_restarts_from_an_old_snapshot_does_not_vote_until_it_has_settled() {
    let mut world = World::settled().await;
    world.servers[A].run(&["SAVE"]);
    world.cut(X, &[C]);
    world.stand(X);
    world.cut(X, &[A]);
    world.restart(A).await;
    assert!(world.servers[A].query::<bool>(&["EXISTS", "redleader:state"]));

    world.stand(Y);
    world.assert_waits_out_a_lease_then_leads(Y, LEASE);
}

#[tokio::test]
async fn a_server_that_was_a_replica_for_a_moment_starts_a_new_epoch() {
    let mut world = World::settled().await;
    let field =
        |world: &World, name| world.servers[A].query::<String>(&["HGET", "redleader:state", name]);
    let (epoch, run_id) = (field(&world, "epoch"), field(&world, "run_id"));
    world.servers[A].run(&["REPLICAOF", "127.0.0.1", "0"]);
    world.servers[A].run(&["REPLICAOF", "NO", "ONE"]);

    world.stand(X);
    assert_ne!(field(&world, "epoch"), epoch);
    assert_eq!((field(&world, "run_id"), field(&world, "settled_ms")), (run_id, "0".to_owned()));
    assert_eq!(world.holder_on(A), None);
}
