//! The same failovers under redleader, and under plain Redlock at an address that follows the primary.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::Instant;

use super::fixture::{Fixture, Lock};
use super::groups::{Fault, Group, Kind, LEFT_BEHIND, USERS};
use testkit::setting::setting;
use testkit::tcp_proxy::TcpProxy;

const LEASE: Duration = Duration::from_secs(1);

/// Each fault once, and again until the time is up. Gives the faults under which two held.
async fn run(kind: Kind, lock: Lock) -> Vec<Fault> {
    let mut rng = Rng::with_seed(setting("FAULT_SEED", 0));
    let ends_at = Instant::now() + Duration::from_secs(setting("FAULT_SECONDS", 0));
    let mut group = Group::start(kind).await;
    let primary = group.primary_address().await;
    let addresses = join_all(USERS.map(|_| TcpProxy::start(primary.clone()))).await;
    let fixture = Fixture::without_servers(lock, LEASE, LEASE * 2);
    let contend = |(user, address): (&&str, &TcpProxy)| match lock {
        Lock::Plain => {
            fixture.contend_at([format!("redis://{user}:pw@{}", address.address)], false)
        }
        _ => fixture.contend_at([group.url(user)], false),
    };
    let mut contenders: Vec<_> = USERS.iter().zip(&addresses).map(contend).collect();
    let history = || fixture.resource.history();

    // For each fault, how often it struck, and how often two held.
    let (mut counts, mut faults) = (BTreeMap::<_, (u32, u32)>::new(), group.faults());
    fixture.until_more_terms().await;
    while counts.is_empty() || Instant::now() < ends_at {
        rng.shuffle(&mut faults);
        for &fault in &faults {
            let overlaps = history().overlaps().len();
            // Half keep their connections, as through a Service, and half lose them, as through HAProxy.
            let moved = |primary: String| {
                for (index, address) in addresses.iter().enumerate() {
                    if !matches!(fault, Fault::Partition | Fault::ForcedFailover)
                        || index != LEFT_BEHIND
                    {
                        address.redirect(primary.clone());
                    }
                    if index % 2 == 0 {
                        address.reset();
                    }
                }
            };
            group.suffer(fault, LEASE * 3, moved).await;
            let primary = group.primary_address().await;
            for address in &addresses {
                address.redirect(primary.clone());
                address.reset();
            }
            fixture.until_more_terms().await;
            let (struck, two_held) = counts.entry(fault).or_default();
            *struck += 1;
            *two_held += u32::from(history().overlaps().len() > overlaps);
        }
    }
    contenders.iter_mut().for_each(|contender| contender.assert_running());

    let history = history();
    let (terms, stale) = (history.terms.len(), history.stale_writes());
    println!(
        "{kind:?}, {lock:?}: {terms} terms, {stale} stale writes; (faults, with two holders): {counts:?}"
    );
    assert!(lock == Lock::Plain || history.tokens_rise() && stale == 0, "{:?}", history.terms);
    counts.into_iter().filter(|(_, (_, two_held))| *two_held > 0).map(|(fault, _)| fault).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn no_fault_of_a_sentinel_group_gives_two_holders() {
    assert_eq!(run(Kind::Sentinel, Lock::Redleader).await, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_fault_of_a_cluster_gives_two_holders() {
    assert_eq!(run(Kind::Cluster, Lock::Redleader).await, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_plain_redlock_a_sentinel_group_gives_two_holders() {
    assert!(run(Kind::Sentinel, Lock::Plain).await.contains(&Fault::Partition));
}

/// A Cluster's old primary soon refuses writes, so whether two hold is a race.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "a measurement: make faults"]
async fn count_the_faults_of_a_cluster_that_give_plain_redlock_two_holders() {
    run(Kind::Cluster, Lock::Plain).await;
}
