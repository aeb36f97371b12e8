//! What sites' controllers report of themselves.

use redleader::{Client, Error};
use redleader_election::internal::sites::{post_report, read_reports};

use super::{client_at, until_up};
use testkit::redis_cluster::{Layout, THREE_SHARDS};
use testkit::redis_server::Redis;
use testkit::wait::{until, until_some};

/// Each as its site, its writer, whether it is live, and its text.
async fn lines(client: &Client) -> Vec<String> {
    let reports = until_some("a majority answers", async || read_reports(client).await.ok()).await;
    reports
        .iter()
        .map(|it| format!("{} {} {} {}", it.site, it.identity, it.is_live, it.text))
        .collect()
}

#[tokio::test]
async fn a_silent_site_keeps_its_last_report_until_another_of_its_controllers_writes() {
    let cluster = Layout { has_replicas: false, ..Layout::of(THREE_SHARDS) }.start().await;
    let server = Redis::start().await;
    server.add_documented_user(|_| true);
    server.run(&["HSET", "redleader:sites", "east\tjunk", "junk"]);
    let on = async |url: String| {
        let [old, new, west] = ["old", "new", "far"].map(|name| client_at(name, [url.clone()]));
        let write = async |client, site| {
            until("it is stored", async || post_report(client, site, "a\tb\n").await.is_ok()).await
        };
        write(&old, "east").await;
        until("it is silent", async || lines(&west).await == ["east old false a\tb\n"]).await;
        write(&west, "west").await;
        assert_eq!(lines(&west).await.len(), 2);
        until("it is replaced", async || {
            write(&new, "east").await;
            let lines = lines(&west).await;
            lines.len() == 2 && lines[0] == "east new true a\tb\n"
        })
        .await;
    };
    tokio::join!(on(cluster.url("")), on(server.documented_user_url()));
    assert_eq!(server.query::<String>(&["HGET", "redleader:sites", "east\tjunk"]), "junk");
}

#[tokio::test]
async fn a_key_of_another_type_is_named_and_kept_and_costs_no_vote() {
    let server = Redis::start().await;
    server.run(&["SET", "redleader:sites", "theirs"]);
    let client = client_at("a", [server.url()]);
    until_up(&client, 0).await;
    let refused = post_report(&client, "east", "").await;
    assert!(
        matches!(&refused, Err(Error::Invalid(why)) if why.contains("redleader:sites")),
        "{refused:?}"
    );
    assert!(client.status().await.unwrap().has_quorum);
    assert_eq!(server.query::<String>(&["GET", "redleader:sites"]), "theirs");
}
