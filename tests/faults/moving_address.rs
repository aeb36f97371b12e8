//! One address follows a primary, whose old self goes on taking writes, under both locks.

use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::fixture::{Fixture, Lock};
use testkit::redis_server::Redis;
use testkit::setting::setting;
use testkit::tcp_proxy::TcpProxy;

const LEASE: Duration = Duration::from_millis(500);

/// Gives the number of failovers in which two held.
async fn run(lock: Lock) -> u64 {
    let mut rng = Rng::with_seed(setting("FAULT_SEED", 0));
    let mut servers = Redis::start_many(2).await;
    let addresses = join_all([(); 4].map(|()| TcpProxy::start(servers[0].address()))).await;
    let fixture = Fixture::without_servers(lock, LEASE, LEASE * 4);
    let contend = |it: &TcpProxy| fixture.contend_at([format!("redis://{}", it.address)], false);
    let mut contenders: Vec<_> = addresses.iter().map(contend).collect();
    let history = || fixture.resource.history();

    let (failovers, mut two_held) = (setting("FAULT_MOVES", 3), 0);
    for _ in 0..failovers {
        servers[1].follow(&servers[0]).await;
        fixture.until_more_terms().await;
        let overlaps = history().overlaps().len();
        servers[1].run(&["REPLICAOF", "NO", "ONE"]);
        // Each learns the new address at a time of its own, and half keep their connections.
        let learn = |(index, address): (usize, _)| {
            let (lag, primary) = (LEASE.mul_f64(rng.f64() * 0.8), servers[1].address());
            async move {
                sleep(lag).await;
                TcpProxy::redirect(address, primary);
                if index % 2 == 0 {
                    address.reset();
                }
            }
        };
        join_all(addresses.iter().enumerate().map(learn)).await;
        sleep(LEASE * 3).await;
        addresses.iter().for_each(TcpProxy::reset);
        two_held += u64::from(history().overlaps().len() > overlaps);
        servers.swap(0, 1);
    }
    fixture.until_more_terms().await;
    contenders.iter_mut().for_each(|contender| contender.assert_running());

    let history = history();
    let (terms, stale) = (history.terms.len(), history.stale_writes());
    println!(
        "{lock:?}: two held in {two_held} of {failovers} failovers; {terms} terms, {stale} stale writes"
    );
    let is_sound = history.overlaps().is_empty() && history.tokens_rise() && stale == 0;
    assert!(lock == Lock::Plain || is_sound, "{:?}", history.terms);
    two_held
}

#[tokio::test(flavor = "multi_thread")]
async fn no_failover_behind_one_address_gives_two_holders() {
    assert_eq!(run(Lock::Redleader).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_plain_redlock_a_failover_behind_one_address_gives_two_holders() {
    assert!(run(Lock::Plain).await > 0);
}
