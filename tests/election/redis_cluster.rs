//! A real Redis Cluster as three voters.

use std::time::Duration;

use redleader::{Client, Endpoint};
use serde_json::{Value, json};

use super::check::check;
use super::{builder, client_at, lead, outlast_a_lease, until_up};
use testkit::controller::redleader;
use testkit::pki::Pki;
use testkit::process::{Outcome, Port};
use testkit::redis_cluster::{Layout, ONE_BUSY_SHARD, SLOTS, THREE_SHARDS};
use testkit::redis_server::{Redis, documented_rules, set_user};
use testkit::wait::until;

fn at_the_default_lease(identity: &str, url: &str) -> Client {
    let builder = builder(identity, [url.parse().unwrap()]);
    builder.lease(Client::DEFAULT_LEASE).unwrap().build().unwrap()
}

#[tokio::test]
async fn one_cluster_is_enough_whatever_its_shards_and_a_release_is_heard() {
    for first_slots in [&[0], &[0, 8192][..], THREE_SHARDS, &[0, 3277, 6554, 9830, 13107]] {
        let cluster = Layout { has_replicas: false, ..Layout::of(first_slots) }.start().await;
        let [a, b] = ["a", "b"].map(|identity| client_at(identity, [cluster.url("")]));
        let first = lead(&a).await;
        let token = first.token();
        for (index, (tag, slot)) in ["{b}", "{c}", "{a}"].into_iter().zip(SLOTS).enumerate() {
            until_up(&b, index).await;
            let node = &cluster.nodes[cluster.owner(slot, 0).unwrap()];
            let key = format!("redleader:{tag}:state");
            assert_eq!(node.query::<u16>(&["CLUSTER", "KEYSLOT", &key]), slot);
            assert!(node.query::<bool>(&["EXISTS", &key]));
            let channel = format!("redleader:{tag}:events");
            let listeners =
                async || node.query::<(String, u8)>(&["PUBSUB", "SHARDNUMSUB", &channel]).1;
            until("both listen", async || listeners().await == 2).await;
        }
        first.release().await.unwrap();
        assert!(lead(&b).await.token() > token);
        assert!(
            cluster.nodes[cluster.owner(SLOTS[1], 0).unwrap()]
                .info("cmdstat_spublish")
                .starts_with("calls=")
        );
    }
}

#[tokio::test]
async fn with_three_shards_the_death_of_a_primary_costs_no_term() {
    let mut cluster = Layout::of(THREE_SHARDS).start().await;
    let client = at_the_default_lease("a", &cluster.url(""));
    let leadership = lead(&client).await;
    // The first in the URL.
    let (primary, replica) = cluster.shard(SLOTS[0]).await;
    cluster.nodes[primary].kill();
    cluster.until_owner(SLOTS[0], replica).await;
    until_up(&client, 0).await;
    outlast_a_lease(&client, &leadership).await;
    let witnesses = client.status().await.unwrap().servers[0].witnesses.unwrap();
    assert_eq!((witnesses.up, witnesses.total), (5, 6));
}

#[tokio::test]
async fn a_planned_failover_of_all_three_votes_and_resharding_cost_no_term() {
    let cluster = Layout::of(ONE_BUSY_SHARD).start().await;
    let [a, b] = ["a", "b"].map(|identity| at_the_default_lease(identity, &cluster.url("")));
    let leadership = lead(&a).await;
    let second = tokio::spawn(async move { lead(&b).await.token() });
    cluster.fail_over(SLOTS[0]).await;
    leadership.next_token().await.unwrap();
    for (slot, like) in SLOTS.into_iter().zip([16382, 16383, 16382]) {
        cluster.move_slot(slot, cluster.owner(like, 0).unwrap()).await;
    }
    outlast_a_lease(&a, &leadership).await;
    assert!(!second.is_finished());
    let token = leadership.token();
    leadership.release().await.unwrap();
    assert!(second.await.unwrap() > token);
}

#[tokio::test]
async fn check_and_status_show_three_votes_and_a_plain_url_gets_the_right_one() {
    let cluster = Layout::of(THREE_SHARDS).start().await;
    let knows_its_replica = async || check(json!(cluster.url("")), &[]).await.levels() == ["ok"; 5];
    until("each primary has its replica", knows_its_replica).await;
    let report = check(json!(cluster.url("")), &[]).await;
    report.assert_line(1, &["/{c}: ", &format!(" at {};", cluster.nodes[1].address())]);
    report.assert_line(
        3,
        &["6 of 6 nodes answer, and it can lose 2", "one shard's primary costs no term"],
    );
    report.assert_line(4, &["3 of 3 can vote, and an election needs 2, so it can lose 1"]);

    for prefix in ["--prefix=redleader", "--prefix={b}"] {
        let plain = check(json!(cluster.nodes[0].url()), &[prefix]).await;
        let (_, url) = plain.lines[0].split_once("it is a Cluster node; use ").unwrap();
        assert!(url.starts_with("redis+cluster://") && check(json!(url), &[]).await.passed);
    }
    let braces = builder("a", [cluster.url("").parse().unwrap()]).prefix("{b}");
    assert!(braces.unwrap_err().to_string().contains("hash tags"));

    let client = client_at("a", [cluster.url("")]);
    let _leadership = lead(&client).await;
    let mut status = redleader();
    status.args(["status", "--output=json", "--redis", &cluster.url("")]);
    let status: Value = serde_json::from_str(&Outcome::of(status).await.success()).unwrap();
    assert_eq!(status["servers"][2]["witnesses"], json!({ "up": 6, "total": 6 }));
    assert_eq!(status["elections"][0]["holder"], "a");

    let standby = client_at("b", [cluster.url("")]).election("job").unwrap();
    let _standing = tokio::spawn(async move { standby.campaign().await });
    until("the roll call and the history work there too", async || {
        let mut status = redleader();
        status.args(["status", "--output=json", "--redis", &cluster.url("")]);
        let status: Value = serde_json::from_str(&Outcome::of(status).await.success()).unwrap();
        let job = &status["elections"][0];
        job["candidates"][0]["identity"] == "b" && job["since"].is_string()
    })
    .await;
}

#[tokio::test]
async fn each_rule_of_the_documented_cluster_acl_is_needed_and_together_they_are_enough() {
    let cluster = Layout { has_replicas: false, ..Layout::of(&[0]) }.start().await;
    let (node, url) = (&cluster.nodes[0], cluster.url("redleader:PASSWORD@"));
    let rules = documented_rules("On a Cluster");
    let set_rules_but = |missing: &str| {
        node.run(&set_user(rules.iter().copied().filter(|rule| *rule != missing)));
    };
    // That one is used only where nodes announce hostnames.
    for rule in rules.iter().filter(|rule| rule.starts_with('+') && **rule != "+cluster|slots") {
        set_rules_but(rule);
        let report = check(json!(url), &[]).await;
        assert!(
            report.lines.iter().any(|it| it.contains(&format!("{rule} to"))),
            "{rule}: {report:#?}"
        );
    }
    set_rules_but("");
    node.run(&["ACL", "LOG", "RESET"]);
    let report = check(json!(url), &[]).await.lines.join("\n");
    assert!(report.contains("no replica") && report.ends_with("it can lose 0"), "{report}");
    lead(&client_at("a", [url])).await.release().await.unwrap();
    assert_eq!(node.query::<Vec<redis::Value>>(&["ACL", "LOG"]), []);
}

#[tokio::test]
async fn a_cluster_can_speak_tls() {
    let (pki, port) = (Pki::new(), Port::claim());
    let ([ca, certificate, key], port) = (pki.paths(), port.number.to_string());
    let options = [
        ["--tls-port", &port],
        ["--tls-cluster", "yes"],
        ["--tls-ca-cert-file", &ca],
        ["--tls-cert-file", &certificate],
        ["--tls-key-file", &key],
    ];
    let (options, node_timeout) = (options.as_flattened(), Duration::from_secs(15));
    let _cluster =
        Layout { has_replicas: false, options, node_timeout, ..Layout::of(&[0]) }.start().await;
    let endpoint: Endpoint = format!("rediss+cluster://127.0.0.1:{port}").parse().unwrap();
    let endpoint = endpoint.ca_file(&ca).unwrap().client_certificate_files(&certificate, &key);
    drop(lead(&builder("a", [endpoint.unwrap()]).build().unwrap()).await);
}

#[tokio::test]
async fn a_node_is_dialled_by_its_hostname_only_if_the_cluster_prefers_that() {
    // A label of over 63 bytes fails in the resolver, so no query leaves the machine.
    let unknown = "x".repeat(64);
    let cluster = Layout { has_replicas: false, ..Layout::of(&[0, 8192]) }.start().await;
    let rules = documented_rules("On a Cluster");
    for (hostname, preferred, missing, dialled) in [
        (&*unknown, "ip", "", "127.0.0.1"),
        (&*unknown, "ip", "+cluster|slots", "127.0.0.1"),
        ("localhost", "ip", "", "127.0.0.1"),
        ("localhost", "hostname", "", "localhost"),
        ("localhost", "hostname", "+cluster|slots", "localhost"),
    ] {
        for node in &cluster.nodes {
            node.run(&["CONFIG", "SET", "cluster-announce-hostname", hostname]);
            node.run(&["CONFIG", "SET", "cluster-preferred-endpoint-type", preferred]);
            node.run(&set_user(rules.iter().copied().filter(|rule| *rule != missing)));
        }
        let knows_both = |node: &Redis| {
            node.query::<String>(&["CLUSTER", "NODES"]).matches(hostname).count() == 2
        };
        until("each knows the other's name", async || cluster.nodes.iter().all(knows_both)).await;
        let report = check(json!(cluster.url("redleader:PASSWORD@")), &[]).await;
        assert!(report.passed, "{report:#?}");
        report.assert_line(0, &[&format!(" at {dialled}:")]);
    }
}
