//! Plain Redlock's three hazards, each played the same way against it and against redleader.

use std::time::Duration;

use rustix::process::Signal;

use super::fixture::{Fixture, Lock, evict, lagging_replica};
use testkit::process::Process;
use testkit::wait::until;

const LEASE: Duration = Duration::from_secs(5);
/// A contender that gets the lock keeps it.
const HOLD: Duration = Duration::from_secs(36_000);
const X: usize = 0;
const Y: usize = 1;
const A: usize = 0;
const C: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hazard {
    EmptyRestart,
    OldSnapshot,
    Flush,
    Eviction,
    Promotion,
    ClockJump,
}

async fn until_it_holds(fixture: &Fixture, process: &mut Process) {
    let pid = process.pid().as_raw_pid();
    until("the contender holds the lock", async || {
        process.assert_running();
        fixture.resource.history().terms.iter().any(|term| term.pid == pid)
    })
    .await;
}

/// X holds A and B. It loses touch with A, which then suffers the hazard. Y asks A and C.
async fn two_hold_at_once(lock: Lock, hazard: Hazard) -> bool {
    let (fixture, mut servers) = Fixture::start(lock, 2, LEASE, HOLD).await;
    servers[A].run(&["SAVE"]);
    let replica = lagging_replica(&servers[A]).await;
    fixture.proxies[X][C].cut();
    let mut x = fixture.contend(X, false);
    // Y's connections are new, but C has long been watched, as in a running system.
    let urls = servers.iter().map(|server| server.url().parse().unwrap());
    let watcher = redleader::Client::builder().servers(urls).unwrap().build().unwrap();
    until_it_holds(&fixture, &mut x).await;
    until("the servers have settled", async || {
        watcher.status().await.unwrap().servers.iter().all(|server| server.settled)
    })
    .await;

    fixture.proxies[X][A].cut();
    match hazard {
        Hazard::EmptyRestart => {
            std::fs::remove_file(servers[A].directory.path().join("dump.rdb")).unwrap();
            servers[A].restart().await;
        }
        Hazard::OldSnapshot => servers[A].restart().await,
        Hazard::Flush => servers[A].run(&["FLUSHALL"]),
        Hazard::Eviction => assert!(evict(&servers[A], "volatile-ttl").await > 0),
        Hazard::Promotion => fixture.promote(replica, A, &mut servers[A]),
        Hazard::ClockJump => servers[A].set_clock("+60"),
    }
    until_it_holds(&fixture, &mut fixture.contend(Y, false)).await;

    let overlaps = fixture.resource.history().overlaps();
    let overlap = overlaps.first().map(|(x, y)| Duration::from_micros(x.until_us - y.from_us));
    println!("{hazard:?}, {lock:?}: two holders for {:.1?}", overlap.unwrap_or_default());
    overlap.is_some()
}

async fn only_plain_redlock_gives_two_holders(hazard: Hazard) {
    let outcomes = tokio::join!(
        two_hold_at_once(Lock::Plain, hazard),
        two_hold_at_once(Lock::Redleader, hazard)
    );
    assert_eq!(outcomes, (true, false), "{hazard:?}: plain Redlock's outcome, then ours");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_loses_the_lock_gives_two_holders_only_with_plain_redlock() {
    use Hazard::*;
    let hazards = [EmptyRestart, OldSnapshot, Flush, Eviction, Promotion];
    futures_util::future::join_all(hazards.map(only_plain_redlock_gives_two_holders)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clock_that_jumps_gives_two_holders_only_with_plain_redlock() {
    only_plain_redlock_gives_two_holders(Hazard::ClockJump).await;
}

/// X checks its lock, freezes, and writes after Y has. Gives the stale writes taken and refused.
async fn write_after_a_freeze(lock: Lock) -> (usize, usize) {
    let (fixture, _servers) = Fixture::start(lock, 2, LEASE, HOLD).await;
    let mut x = fixture.contend(X, true);
    until_it_holds(&fixture, &mut x).await;
    let _y = fixture.contend(Y, false);
    until("Y has written", async || !fixture.resource.history().writes.is_empty()).await;
    x.signal(Signal::CONT);
    until("X sees that it has lost the lock", async || {
        fixture.resource.history().terms[0].has_stopped
    })
    .await;

    let history = fixture.resource.history();
    let (taken, refused) = (history.stale_writes(), history.refused_writes);
    println!("Freeze, {lock:?}: {taken} stale writes taken, {refused} refused");
    (taken, refused)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_that_wakes_overwrites_its_successor_only_with_plain_redlock() {
    let outcomes =
        tokio::join!(write_after_a_freeze(Lock::Plain), write_after_a_freeze(Lock::Redleader));
    assert_eq!(outcomes, ((1, 0), (0, 1)));
}
