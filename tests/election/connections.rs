//! Connections that are slow, broken or the same.

use tokio::net::TcpListener;

use super::{client, client_at, lead, until_problem, until_up};
use testkit::cluster::NoCluster;
use testkit::controller::{Controller, controller_command};
use testkit::process::program;
use testkit::redis_server::Redis;
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::until;

#[tokio::test]
async fn a_server_that_never_answers_stops_no_election() {
    let servers = Redis::start_many(2).await;
    let black_hole = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = client_at(
        "a",
        [
            format!("redis://{}", black_hole.local_addr().unwrap()),
            servers[0].url(),
            servers[1].url(),
        ],
    );
    lead(&client).await.next_token().await.unwrap();
    until_problem(&client, 0, "did not answer in time").await;
    assert!(client.status().await.unwrap().has_quorum);
}

#[tokio::test]
async fn a_name_that_does_not_resolve_stops_no_election() {
    let servers = Redis::start_many(2).await;
    // A label of over 63 bytes fails in the resolver, so no query leaves the machine.
    let client = client_at(
        "a",
        [format!("redis://{}.invalid", "x".repeat(64)), servers[0].url(), servers[1].url()],
    );
    lead(&client).await.next_token().await.unwrap();
    until_problem(&client, 0, "lookup").await;
}

#[tokio::test]
async fn a_half_open_connection_is_redialled_before_the_term_ends() {
    let server = Redis::start().await;
    let proxy = TcpProxy::start(server.address()).await;
    let url = format!("redis://{}", proxy.address);
    let leader = super::builder("a", [url.parse().unwrap()])
        .lease(super::LEASE * 2)
        .unwrap()
        .build()
        .unwrap();
    let standby = client_at("b", [url]);
    let observer = standby.election("job").unwrap().observe();
    let leadership = lead(&leader).await;

    proxy.silence_connections();
    let token = leadership.next_token().await.unwrap();
    until("the standby hears of it", async || {
        observer.leader().is_some_and(|seen| seen.token == token)
    })
    .await;
    assert_eq!(server.query::<(String, u32)>(&["PUBSUB", "NUMSUB", "redleader:events"]).1, 4);
}

#[tokio::test]
async fn redials_back_off_while_a_server_stays_down() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let _client = client_at("a", [format!("redis://{}", listener.local_addr().unwrap())]);
    let mut dials = Vec::new();
    for _ in 0..10 {
        drop(listener.accept().await.unwrap());
        dials.push(tokio::time::Instant::now());
    }
    // A lower bound, which a slow machine cannot break.
    assert!(dials[9] - dials[6] >= super::LEASE / 8, "{dials:?}");
}

#[tokio::test]
async fn two_addresses_of_one_server_have_one_vote() {
    let mut servers = Redis::start_many(2).await;
    let alias = TcpProxy::start(servers[0].address()).await;
    servers[1].kill();
    let client = client_at(
        "a",
        [servers[0].url(), format!("redis://{}/1", alias.address), servers[1].url()],
    );
    let election = client.election("job").unwrap();
    let campaign = tokio::spawn(async move { election.campaign().await });

    until_problem(&client, 1, &format!("same server as {}", servers[0].address())).await;
    until("it has settled", async || client.status().await.unwrap().servers[0].settled).await;
    assert!(!client.status().await.unwrap().has_quorum && !campaign.is_finished());
    servers[1].restart().await;
    assert!(campaign.await.unwrap().is_ok());
}

#[tokio::test]
async fn an_ipv6_url_works_and_displays_with_brackets() {
    let server = Redis::start_with(&["--bind", "127.0.0.1", "::1"]).await;
    let client = client_at("a", [format!("redis://[::1]:{}", server.port.number)]);
    until_up(&client, 0).await;
    assert_eq!(
        client.status().await.unwrap().servers[0].address,
        format!("[::1]:{}", server.port.number)
    );
}

#[tokio::test]
async fn a_leader_with_another_list_of_servers_is_shown_as_such() {
    let servers = Redis::start_many(3).await;
    let (leader, other) = (client("a", &servers[..2]), client("b", &servers));
    let _leadership = lead(&leader).await;
    let observer = other.election("job").unwrap().observe();
    until("it is seen", async || observer.leader().is_some()).await;
    assert!(!observer.leader().unwrap().same_servers);
}

/// Through the program, so that only its resolver is replaced.
#[tokio::test]
async fn a_name_that_moves_to_a_new_address_is_followed() {
    let directory = tempfile::TempDir::new().unwrap();
    let [resolver, address_file] =
        ["resolver.so", "address"].map(|name| directory.path().join(name));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/election/moving_name.c");
    let mut compile = program("cc");
    compile.args(["-Wall", "-Werror", "-shared", "-fPIC", source, "-ldl", "-o"]).arg(&resolver);
    assert!(compile.status().unwrap().success());

    let (mut old, no_cluster) = (Redis::start().await, NoCluster::new());
    let port = old.port.number.to_string();
    std::fs::write(&address_file, "127.0.0.1").unwrap();
    let mut command = controller_command("a", no_cluster.kubeconfig.path());
    command.env("LD_PRELOAD", &resolver).env("ADDRESS_FILE", &address_file);
    let controller =
        Controller::start(command.arg(format!("--redis=redis://moving.localhost:{port}"))).await;
    let is_up = async || controller.json("/readyz").await["servers"][0]["up"] == true;
    until("the old server is up", is_up).await;

    // It has no replica, so it cannot have failed over while the resolver is down.
    std::fs::remove_file(&address_file).unwrap();
    let started = tokio::time::Instant::now();
    until("a lease has passed", async || {
        assert!(is_up().await);
        started.elapsed() > std::time::Duration::from_secs(6)
    })
    .await;

    old.kill();
    until("it is down", async || !is_up().await).await;
    let _new = Redis::start_with(&["--bind", "127.0.0.2", "--port", &port]).await;
    std::fs::write(&address_file, "127.0.0.2").unwrap();
    until("the new server is up", is_up).await;
}

#[tokio::test]
async fn a_release_that_loses_its_connection_or_its_script_is_sent_again() {
    let server = Redis::start().await;
    let proxy = TcpProxy::start(server.address()).await;
    let client = client_at("a", [format!("redis://{}", proxy.address)]);
    let faults: [&dyn Fn(); 2] = [&|| server.run(&["SCRIPT", "FLUSH"]), &|| proxy.reset()];
    for fault in faults {
        let leadership = lead(&client).await;
        fault();
        leadership.release().await.unwrap();
        // Nobody else would remove it for two leases, and its key would be gone by then.
        until("the record is gone", async || {
            let (key, record) = (server.lock_key("job"), server.record("job"));
            assert!(key.is_some() || record.is_none(), "the release was lost");
            record.is_none()
        })
        .await;
    }
}
