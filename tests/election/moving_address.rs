//! One address that follows a primary, as a hosted service has.

use futures_util::future::join_all;
use serde_json::json;

use super::check::check;
use super::{LEASE, client_at, lead, outlast_a_lease, succeed, until_problem};
use testkit::redis_server::Redis;
use testkit::tcp_proxy::TcpProxy;

fn url(address: &TcpProxy) -> String {
    format!("redis://{}", address.address)
}

#[tokio::test]
async fn a_leader_whose_connection_stays_on_the_old_primary_stops_before_the_next_starts() {
    // Whether its new connections reach the new primary, or nothing.
    join_all([true, false].map(async |reaches_it| {
        let [old, new] = &Redis::start_many(2).await[..] else { unreachable!() };
        new.follow(old).await;
        let address = TcpProxy::start(old.address()).await;
        let a = client_at("a", [url(&address)]);
        let first = lead(&a).await;

        new.run(&["REPLICAOF", "NO", "ONE"]);
        address.redirect(if reaches_it { new.address() } else { "127.0.0.1:0".to_owned() });
        drop(succeed(&client_at("b", [new.url()]), &first).await);
        assert_eq!(old.info("role"), "master");
        assert_eq!(a.status().await.unwrap().has_quorum, reaches_it);
    }))
    .await;
}

#[tokio::test]
async fn a_leader_follows_its_address_to_an_empty_server_and_keeps_its_term() {
    let [old, new] = &Redis::start_many(2).await[..] else { unreachable!() };
    let address = TcpProxy::start(old.address()).await;
    let [a, b] = ["a", "b"].map(|identity| client_at(identity, [url(&address)]));
    let first = lead(&a).await;
    address.redirect(new.address());
    let second = tokio::spawn(async move { lead(&b).await.token() });
    outlast_a_lease(&a, &first).await;
    let token = first.next_token().await.unwrap();
    assert!(new.record("job").unwrap().contains(&token.to_string()) && !second.is_finished());
}

#[tokio::test]
async fn a_failover_of_one_of_three_costs_no_term() {
    let servers = Redis::start_many(4).await;
    servers[3].follow(&servers[0]).await;
    let address = TcpProxy::start(servers[0].address()).await;
    let urls = [url(&address), servers[1].url(), servers[2].url()];
    check(json!(urls), &[]).await.assert_line(1, &["ok", "a failover costs no term"]);
    let client = client_at("a", urls);
    let leadership = lead(&client).await;
    servers[3].run(&["REPLICAOF", "NO", "ONE"]);
    address.redirect(servers[3].address());
    outlast_a_lease(&client, &leadership).await;
    leadership.next_token().await.unwrap();
}

#[tokio::test]
async fn a_login_that_has_expired_costs_the_vote_only_of_a_server_that_could_fail_over() {
    let [server, replica] = &Redis::start_many(2).await[..] else { unreachable!() };
    server.add_documented_user(|_| true);
    let client = client_at("a", [server.documented_user_url()]);
    let leadership = lead(&client).await;
    server.run(&["ACL", "SETUSER", "redleader", "resetpass", ">another"]);
    outlast_a_lease(&client, &leadership).await;

    replica.follow(server).await;
    until_problem(&client, 0, "WRONGPASS").await;
}

#[tokio::test]
async fn the_number_of_dials_does_not_depend_on_the_number_of_elections() {
    let server = Redis::start().await;
    let (address, started) = (TcpProxy::start(server.address()).await, tokio::time::Instant::now());
    let client = client_at("a", [url(&address)]);
    let stand = async |n| client.election(&format!("e{n}")).unwrap().campaign().await.unwrap();
    let terms = join_all((0..300).map(stand)).await;
    outlast_a_lease(&client, &terms[0]).await;
    let (dials, leases) =
        (address.connections_accepted(), started.elapsed().div_duration_f64(LEASE));
    assert!(dials as f64 <= 1.0 + leases * 8.0, "{dials} in {leases} leases");
    assert_eq!(server.query::<(String, u32)>(&["PUBSUB", "NUMSUB", "redleader:events"]).1, 1);
}

#[tokio::test]
async fn check_says_what_a_failover_behind_one_address_costs() {
    let [primary, replica] = &Redis::start_many(2).await[..] else { unreachable!() };
    assert_eq!(check(json!(primary.url()), &[]).await.levels(), ["ok", "warning", "ok"]);
    replica.follow(primary).await;
    check(json!(primary.url()), &[]).await.assert_line(1, &["ends the term", "two leases later"]);
}
