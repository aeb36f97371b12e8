//! `Lock`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redleader::{Client, Error, Leadership, Lock};
use tokio::task::{JoinHandle, JoinSet};

use super::{LEASE, builder, client, client_at, lead};
use testkit::redis_server::Redis;
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::{soon, until};

fn job(client: &Client) -> Lock {
    client.lock("job").unwrap()
}

async fn try_lock(client: &Client) -> Result<Option<Leadership>, Error> {
    soon("the try is answered", job(client).try_lock()).await
}

fn waiters(server: &Redis) -> usize {
    let queue: Option<String> = server.query(&["HGET", "redleader:state", "queue:job"]);
    queue.unwrap_or_default().split_whitespace().count()
}

/// Returns once every server lists it.
async fn join_queue(client: &Client, servers: &[Redis]) -> JoinHandle<Leadership> {
    let (client, before) = (client.clone(), waiters(&servers[0]));
    let waiter = tokio::spawn(async move { lead(&client).await });
    until("it waits", async || servers.iter().all(|server| waiters(server) > before)).await;
    waiter
}

fn is_clean(server: &Redis) -> bool {
    (server.record("job"), server.lock_key("job"), waiters(server)) == (None, None, 0)
}

#[tokio::test]
async fn on_one_server_it_is_a_plain_redis_lock() {
    let servers = Redis::start_many(1).await;
    let client = client("a", &servers);
    let set_nx =
        || servers[0].query::<bool>(&["SET", "redleader:lock:job", "theirs", "NX", "PX", "600000"]);
    let guard = job(&client).lock().await.unwrap();
    assert!(!set_nx());
    guard.release().await.unwrap();

    assert!(set_nx());
    assert!(try_lock(&client).await.unwrap().is_none());
    servers[0].run(&["DEL", "redleader:lock:job"]);
    assert!(try_lock(&client).await.unwrap().is_some());
}

#[tokio::test]
async fn a_waiter_does_not_spin_while_the_holder_is_renewed_in_the_background() {
    let servers = Redis::start_many(1).await;
    let renewals = Arc::new(AtomicUsize::new(0));
    let counter = renewals.clone();
    let holder = builder("a", [servers[0].url().parse().unwrap()])
        .on_renewal(move |_| _ = counter.fetch_add(1, SeqCst));
    let guard = lead(&holder.build().unwrap()).await;
    let waiter = join_queue(&client("b", &servers), &servers).await;

    servers[0].run(&["CONFIG", "RESETSTAT"]);
    renewals.store(0, SeqCst);
    until("two leases have passed", async || renewals.load(SeqCst) >= 8).await;
    let stats: String = servers[0].query(&["INFO", "commandstats"]);
    let calls = stats.split("cmdstat_evalsha:calls=").nth(1).unwrap().split(',').next().unwrap();
    // A renewal, a probe, and now and then a sweep.
    assert!(calls.parse::<usize>().unwrap() <= 3 * renewals.load(SeqCst), "{stats}");

    assert!(!waiter.is_finished());
    assert_eq!(guard.release().await, Ok(()));
    assert!(!waiter.await.unwrap().remaining().is_zero());
}

#[tokio::test]
async fn a_try_is_refused_while_the_lock_is_held_and_succeeds_once_it_is_released() {
    let servers = Redis::start_many(3).await;
    let (a, b) = (client("a", &servers), client("b", &servers));
    // With these, each client has a view of the lock that may be behind.
    let _observers = [&a, &b].map(|client| client.election("job").unwrap().observe());
    for round in 0..40 {
        let guard = try_lock([&a, &b][round / 2 % 2]).await.unwrap().expect("it is free");
        if round % 3 == 0 {
            assert!(try_lock(&a).await.unwrap().is_none() && try_lock(&b).await.unwrap().is_none());
        }
        guard.release().await.unwrap();
    }
    until("nothing is left", async || servers.iter().all(is_clean)).await;
}

#[tokio::test]
async fn of_several_tries_at_once_exactly_one_succeeds() {
    let servers = Redis::start_many(3).await;
    let clients = ["a", "b", "c"].map(|identity| client(identity, &servers));
    for _ in 0..20 {
        let tries = clients.iter().chain(&clients).map(try_lock);
        let answers = futures_util::future::join_all(tries).await;
        let mut guards: Vec<_> = answers.into_iter().filter_map(Result::unwrap).collect();
        assert_eq!(guards.len(), 1);
        guards.remove(0).release().await.unwrap();
    }
}

#[tokio::test]
async fn a_try_waits_out_a_holder_that_died_long_ago() {
    let servers = Redis::start_many(3).await;
    let guard = lead(&client("a", &servers)).await;
    let token = guard.token();
    guard.abandon();
    let has_expired = |server: &Redis| server.lock_key("job").is_none();
    until("its keys expire", async || servers.iter().all(has_expired)).await;
    assert!(servers.iter().any(|server| server.record("job").is_some()));

    assert!(try_lock(&client("b", &servers)).await.unwrap().unwrap().token() > token);
}

#[tokio::test]
async fn with_no_majority_a_try_fails_and_a_timeout_gives_up() {
    let mut servers = Redis::start_many(3).await;
    servers[0].kill();
    servers[1].freeze();
    let client = client("a", &servers);
    assert_eq!(try_lock(&client).await.unwrap_err(), Error::NoQuorum);
    assert!(job(&client).lock_timeout(LEASE / 10).await.unwrap().is_none());

    client.shutdown().await;
    assert_eq!(job(&client).lock_timeout(Duration::MAX).await.unwrap_err(), Error::Closed);
}

#[tokio::test]
async fn a_timeout_gives_up_no_sooner_than_its_time_and_leaves_the_queue() {
    let servers = Redis::start_many(3).await;
    let guard = lead(&client("a", &servers)).await;
    let lock = job(&client("b", &servers));
    let started = tokio::time::Instant::now();
    assert!(soon("it gives up", lock.lock_timeout(LEASE)).await.unwrap().is_none());
    assert!(started.elapsed() >= LEASE);
    drop(guard);
    until("nothing is left", async || servers.iter().all(is_clean)).await;
}

#[tokio::test]
async fn a_dropped_waiter_leaves_no_vote_and_no_place_behind() {
    let servers = Redis::start_many(3).await;
    let client = client("a", &servers);
    drop(lead(&client).await);
    // Each is dropped a little later: before its votes, between the rounds, after it has won.
    for turns in 0..200 {
        let lock = job(&client);
        tokio::select! {
            _ = lock.lock() => {}
            () = async { for _ in 0..turns { tokio::task::yield_now().await } } => {}
        }
    }
    let guard = lead(&client).await;
    let other = super::client("b", &servers);
    join_queue(&other, &servers).await.abort();
    until("it has left", async || servers.iter().all(|server| waiters(server) == 0)).await;
    drop(guard);
    until("nothing is left", async || servers.iter().all(is_clean)).await;
}

#[tokio::test]
async fn a_release_after_the_lease_was_lost_says_so_and_frees_nobody_elses_lock() {
    let servers = Redis::start_many(1).await;
    let client = client("a", &servers);
    let lost = lead(&client).await;
    servers[0].freeze();
    soon("the lease is lost", lost.ending()).await;
    servers[0].thaw();
    // Of the same client, which is the harder case.
    let guard = lead(&client).await;
    let key = servers[0].lock_key("job").unwrap();

    assert_eq!(lost.release().await, Err(Error::Lost));
    assert_eq!(servers[0].lock_key("job"), Some(key));
    assert!(guard.next_token().await.is_ok());
    assert_eq!(guard.release().await, Ok(()));
}

/// Without the queue, the near clients would win every race.
#[tokio::test(flavor = "multi_thread")]
async fn a_distant_waiter_gets_its_turns_among_near_ones_that_never_pause() {
    let servers = Redis::start_many(3).await;
    let mut greedy = JoinSet::new();
    for client in ["a", "b"].map(|identity| client(identity, &servers)) {
        for client in [client.clone(), client] {
            greedy.spawn(async move {
                loop {
                    drop(lead(&client).await);
                }
            });
        }
    }
    let mut proxies = Vec::new();
    for server in &servers {
        proxies.push(TcpProxy::with_lag(server.address(), Duration::from_millis(30)).await);
    }
    let far = client_at("far", proxies.iter().map(|proxy| format!("redis://{}", proxy.address)));
    let mut last_token = 0;
    for _ in 0..5 {
        let guard = lead(&far).await;
        assert!(std::mem::replace(&mut last_token, guard.token()) < guard.token());
    }
    assert!(greedy.try_join_next().is_none(), "the near ones still contend");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_threads_share_one_client() {
    let servers = Redis::start_many(3).await;
    let (client, tokens) = (client("a", &servers), Mutex::new(Vec::new()));
    let work = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        for _ in 0..20 {
            let guard = runtime.block_on(lead(&client));
            let mut tokens = tokens.try_lock().expect("no other thread holds the lock");
            tokens.push(runtime.block_on(guard.next_token()).unwrap());
        }
    };
    std::thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(work)));
    let tokens = tokens.into_inner().unwrap();
    assert_eq!(tokens.len(), 320);
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later));
}

#[tokio::test]
async fn a_short_timeout_still_waits_out_new_servers_and_a_holder_that_has_died() {
    let servers = Redis::start_many(3).await;
    let take = async |identity| job(&client(identity, &servers)).lock_timeout(LEASE / 10).await;
    take("a").await.unwrap().unwrap().abandon();
    let has_expired = |server: &Redis| server.lock_key("job").is_none();
    until("its keys expire", async || servers.iter().all(has_expired)).await;
    assert!(take("b").await.unwrap().is_some());
}
