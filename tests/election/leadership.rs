//! Campaigns, terms and observers.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use redleader::{Error, Observer, Progress};
use redleader_election::internal::term::campaign_until;
use tokio::sync::watch;

use super::{LEASE, builder, client, lead};
use testkit::redis_server::Redis;
use testkit::wait::{WAIT_TIMEOUT, soon, until};

#[tokio::test]
async fn a_release_or_a_drop_hands_over_with_a_higher_token() {
    let servers = Redis::start_many(3).await;
    let (a, b) = (client("a", &servers), client("b", &servers));
    let observer = b.election("job").unwrap().observe();

    let first = lead(&a).await;
    let minted = first.next_token().await.unwrap();
    assert_eq!(first.token(), minted);
    until("b sees it", async || observer.leader().is_some_and(|leader| leader.token == minted))
        .await;
    let seen = observer.leader().unwrap();
    assert_eq!((seen.identity.as_str(), seen.is_us, seen.same_servers), ("a", false, true));

    first.release().await.unwrap();
    let second = lead(&b).await;
    assert!(second.token() > minted && observer.leader().unwrap().is_us);
    let token = second.token();
    drop(second);
    assert!(lead(&a).await.token() > token);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_campaign_that_is_called_off_keeps_a_term_that_it_won_in_that_moment() {
    let servers = Redis::start_many(3).await;
    let (a, b) = (client("a", &servers), client("b", &servers));
    let election = a.election("job").unwrap();
    let observer = election.observe();
    // In one poll, so that the campaign has no look in between.
    let once_won = async {
        let won = until("a leads", async || observer.leader().is_some());
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(won));
    };
    let leadership = campaign_until(&election, once_won).await.expect("it keeps the term");
    leadership.next_token().await.unwrap();

    let rival = b.election("job").unwrap();
    assert!(soon("b has withdrawn", campaign_until(&rival, async {})).await.is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn contending_tasks_of_several_clients_never_lead_together() {
    let servers = Redis::start_many(3).await;
    let tokens = std::sync::Arc::new(tokio::sync::Mutex::new(Vec::new()));
    let mut tasks = tokio::task::JoinSet::new();
    for client in ["a", "b", "c"].map(|identity| client(identity, &servers)) {
        for _ in 0..2 {
            let (client, tokens) = (client.clone(), tokens.clone());
            tasks.spawn(async move {
                for _ in 0..25 {
                    let leadership = lead(&client).await;
                    let mut tokens = tokens.try_lock().expect("nobody else leads");
                    tokens.push(leadership.next_token().await.unwrap());
                    drop(tokens);
                    leadership.release().await.unwrap();
                }
            });
        }
    }
    tasks.join_all().await;
    let tokens = tokens.lock().await;
    assert_eq!(tokens.len(), 150);
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later));
}

#[tokio::test]
async fn a_leader_that_loses_its_majority_ends_and_mints_nothing() {
    let mut servers = Redis::start_many(3).await;
    let client = client("a", &servers);
    let observer = client.election("job").unwrap().observe();
    let leadership = lead(&client).await;
    assert!(leadership.remaining() < LEASE);

    servers[0].kill();
    servers[1].freeze();
    assert_eq!(soon("the mint fails", leadership.next_token()).await, Err(Error::Lost));
    soon("the term ends", leadership.ending()).await;
    assert_eq!((leadership.remaining(), observer.leader()), (Duration::ZERO, None));
    assert_eq!(soon("the release returns", leadership.release()).await, Err(Error::Lost));
}

#[tokio::test]
async fn reads_follow_the_clock_while_the_driver_cannot_run() {
    let servers = Redis::start_many(1).await;
    let client = client("a", &servers);
    let observer = client.election("job").unwrap().observe();
    let leadership = lead(&client).await;

    // This runtime has one thread, so the driver is frozen until the next await.
    while !leadership.remaining().is_zero() {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(observer.leader(), None);
    soon("the term ends", leadership.ending()).await;
    assert_eq!(leadership.remaining(), Duration::ZERO);
}

#[tokio::test]
async fn a_shutdown_during_an_attempt_leaves_no_vote_behind() {
    let servers = Redis::start_many(3).await;
    let endpoints = servers.iter().map(|server| server.url().parse().unwrap());
    let client = builder("a", endpoints).lease(LEASE * 2).unwrap().build().unwrap();
    until("all have settled", async || {
        client.status().await.unwrap().servers.iter().all(|server| server.settled)
    })
    .await;

    servers[1].freeze();
    servers[2].freeze();
    let election = client.election("job").unwrap();
    let campaign = tokio::spawn(async move { election.campaign().await.map(drop) });
    until("one vote is cast", async || servers[0].record("job").is_some()).await;
    client.shutdown().await;

    assert_eq!(campaign.await.unwrap(), Err(Error::Closed));
    assert_eq!((servers[0].record("job"), servers[0].lock_key("job")), (None, None));
    assert_eq!(client.status().await, Err(Error::Closed));
}

#[tokio::test]
async fn a_shutdown_does_not_release_a_term_whose_work_may_still_run() {
    let servers = Redis::start_many(1).await;
    let client = client("a", &servers);
    let leadership = lead(&client).await;
    client.shutdown().await;
    soon("the term is ending", leadership.ending()).await;
    assert!(servers[0].record("job").is_some());
}

#[tokio::test]
async fn a_panic_in_the_driver_closes_the_client_and_ends_its_terms() {
    let servers = Redis::start_many(1).await;
    let client = builder("a", [servers[0].url().parse().unwrap()])
        .on_renewal(|_| panic!("on purpose"))
        .build()
        .unwrap();
    let leadership = lead(&client).await;
    soon("the client is closed", client.closed()).await;
    soon("the term is ending", leadership.ending()).await;
}

#[tokio::test]
async fn names_stay_text_and_those_past_the_limits_are_refused() {
    let servers = Redis::start_many(1).await;
    let odd = "naïve \"name\" {x} %s ]] \\ *";
    let (leader, other) = (client(odd, &servers), client("b", &servers));
    let _leadership = leader.election(odd).unwrap().at_site(odd).unwrap().campaign().await.unwrap();
    let observer = other.election(odd).unwrap().observe();
    until("it is seen", async || observer.leader().is_some()).await;
    let seen = observer.leader().unwrap();
    assert_eq!((seen.identity.as_str(), seen.site.as_deref()), (odd, Some(odd)));

    assert!(other.election(&"x".repeat(253)).is_ok());
    for (name, cause) in
        [("", "is empty"), ("a\tb", "control character"), (&"x".repeat(254), "limit is 253")]
    {
        assert!(other.election(name).unwrap_err().to_string().contains(cause));
    }
}

#[tokio::test]
async fn a_renewal_is_reported_once_the_time_left_shows_it() {
    let server = Redis::start().await;
    let observer = Arc::new(OnceLock::<Observer>::new());
    let (shared, (sender, mut left)) = (observer.clone(), watch::channel(Duration::ZERO));
    let report = move |_| {
        if let Some(leader) = shared.get().and_then(Observer::leader) {
            sender.send_replace(leader.remaining);
        }
    };
    let client = builder("a", [server.url().parse().unwrap()]).on_renewal(report).build().unwrap();
    observer.set(client.election("job").unwrap().observe()).unwrap();
    let _leadership = lead(&client).await;
    // Until a renewal counts, under three quarters are left.
    soon("a report sees more", left.wait_for(|left| *left > LEASE * 3 / 4)).await.unwrap();
}

#[tokio::test]
async fn a_term_ends_on_time_for_another_runtime_while_the_client_s_is_blocked() {
    let servers = Redis::start_many(3).await;
    let leadership = lead(&client("a", &servers)).await;
    let (ended, has_ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        // With no timers, as on an executor that is not tokio's.
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let ((), minted) = tokio::join!(leadership.ending(), leadership.next_token());
            ended.send((leadership.remaining(), minted)).unwrap();
        });
    });
    // This blocks the only thread of the client's runtime.
    assert_eq!(has_ended.recv_timeout(WAIT_TIMEOUT), Ok((Duration::ZERO, Err(Error::Lost))));
}

#[tokio::test]
async fn a_transfer_that_has_ended_says_so_each_time_that_it_is_asked() {
    let servers = Redis::start_many(3).await;
    let client = client("a", &servers);
    let _leadership = lead(&client).await;
    let mut done = client.election("job").unwrap().transfer(Some("a")).unwrap();
    while !matches!(soon("it goes on", done.progress()).await.unwrap(), Progress::Done { .. }) {}
    assert!(matches!(soon("it answers", done.progress()).await, Err(Error::Invalid(_))));
    soon("it answers", done.finish()).await.unwrap();

    let mut failed = client.election("nobody's").unwrap().transfer(None).unwrap();
    let error = soon("it fails", failed.progress()).await.unwrap_err();
    assert_eq!(soon("it fails again", failed.progress()).await, Err(error));
}

#[tokio::test]
async fn a_server_that_was_a_replica_for_a_moment_starts_a_new_epoch() {
    let servers = Redis::start_many(1).await;
    let client = client("a", &servers);
    lead(&client).await.release().await.unwrap();
    let field = |name| servers[0].query::<String>(&["HGET", "redleader:state", name]);
    let (epoch, run_id) = (field("epoch"), field("run_id"));
    servers[0].run(&["REPLICAOF", "127.0.0.1", "0"]);
    servers[0].run(&["REPLICAOF", "NO", "ONE"]);

    let _leadership = lead(&client).await;
    assert!(field("epoch") != epoch && field("run_id") == run_id);
    assert_eq!(servers[0].query::<i64>(&["PTTL", "redleader:state"]), -1);
}
