//! Candidates whose lists of servers differ.

use redleader::Error;

use super::{client, client_at, lead, outlast_a_lease, until_up};
use testkit::redis_server::Redis;
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::{soon, until};

#[tokio::test]
async fn a_longer_list_waits_for_a_leader_that_has_only_one_of_its_servers() {
    let servers = Redis::start_many(3).await;
    let (short, long) = (client("short", &servers[..1]), client("long", &servers));
    let first = lead(&short).await;
    // Its other servers have settled, so nothing else holds a new process back.
    drop(soon("it locks", long.lock("other").unwrap().lock()).await);
    let fresh = client("fresh", &servers);
    assert!(fresh.lock("job").unwrap().try_lock().await.unwrap().is_none());
    let second = tokio::spawn(async move { lead(&fresh).await.token() });
    outlast_a_lease(&short, &first).await;
    assert!(!second.is_finished());

    let token = first.token();
    first.release().await.unwrap();
    assert!(second.await.unwrap() > token);
    // Another election may have another list.
    drop(soon("it locks", short.lock("own").unwrap().lock()).await);
}

#[tokio::test]
async fn a_candidate_whose_file_is_late_does_not_lead_beside_a_list_that_has_grown() {
    let servers = Redis::start_many(3).await;
    let link = TcpProxy::start(servers[0].address()).await;
    let urls = [format!("redis://{}", link.address), servers[1].url(), servers[2].url()];
    let (grown, late) = (client_at("grown", urls[..1].to_vec()), client("late", &servers[..1]));
    let leadership = lead(&grown).await;
    for count in [2, 3] {
        let list = || urls[..count].iter().map(|url| url.parse().unwrap());
        until("the list grows", async || grown.set_servers(list()).await.is_ok()).await;
        until_up(&grown, count - 1).await;
    }
    leadership.next_token().await.unwrap();
    link.cut();
    let lock = late.lock("job").unwrap();
    assert_eq!(lock.try_lock().await.unwrap_err(), Error::NoQuorum);
    let second = tokio::spawn(async move { lock.lock().await.map(drop) });
    for _ in 0..2 {
        outlast_a_lease(&grown, &leadership).await;
    }
    assert!(!second.is_finished());

    for count in [2, 3] {
        let list = || servers[..count].iter().map(|it| it.url().parse().unwrap());
        until("the file arrives", async || late.set_servers(list()).await.is_ok()).await;
    }
    link.mend();
    until_up(&grown, 0).await;
    leadership.release().await.unwrap();
    soon("it leads", second).await.unwrap().unwrap();
}
