//! What users have stored. Each folder has what the commit of its name wrote, and never changes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, LEASE, STATEFUL_SET, has_our_marks, labels, workload};
use testkit::operator::{self, command};
use testkit::process::{Outcome, at_time};
use testkit::redis_server::Redis;

type Hash = BTreeMap<String, String>;

fn state_of_0ef2445() -> Hash {
    serde_json::from_str(include_str!("0ef2445/redis.json")).unwrap()
}

fn keys_of_c03d906() -> BTreeMap<String, Hash> {
    serde_json::from_str(include_str!("c03d906/redis.json")).unwrap()
}

/// As if they had just restarted from a snapshot.
async fn servers_with(keys: impl IntoIterator<Item = (String, Hash)>) -> Vec<Redis> {
    let servers = Redis::start_many(3).await;
    for (key, hash) in keys {
        for (field, text) in &hash {
            servers.iter().for_each(|server| server.run(&["HSET", &key, field, text]));
        }
    }
    servers
}

async fn servers_with_state(state: &Hash) -> Vec<Redis> {
    servers_with([("redleader:state".to_owned(), state.clone())]).await
}

/// The holder, site, failover mode, delay and token of an election, as `status` reads them.
async fn record(servers: &[Redis], election: &str) -> Value {
    let status = operator::status(servers, election).await;
    ["holder", "site", "failover", "delay_ms", "token"].map(|key| status[key].clone()).into()
}

#[tokio::test]
async fn every_record_is_read() {
    let old = servers_with_state(&state_of_0ef2445()).await;
    let new = servers_with(keys_of_c03d906()).await;
    for (servers, election, expected) in [
        (&old, "job", json!(["worker-0", null, null, null, 7_000_000_000_000_000_u64])),
        (
            &old,
            "apps/billing",
            json!(["east-0", "east", "manual", null, 7_000_000_000_000_002_u64]),
        ),
        (
            &old,
            "apps/reports",
            json!(["west-1", "west", "auto", 50_000, 7_000_000_000_000_003_u64]),
        ),
        (&new, "job#1", json!(["worker-1", null, null, null, 1_798_719_688_935_386_u64])),
        (
            &new,
            "apps/billing",
            json!(["west-0", "west", "manual", null, 1_798_719_686_216_861_u64]),
        ),
    ] {
        assert_eq!(record(servers, election).await, expected, "{election}");
    }
    let transfer = operator::status(&old, "apps/billing").await["transfer"].take();
    assert_eq!(transfer, json!({ "to": "west", "accepted_by": "west" }));
}

#[tokio::test]
async fn the_history_the_marks_and_the_sites_reports_are_read() {
    let servers = servers_with(keys_of_c03d906()).await;
    let moved = operator::until_changes(&servers, "apps/web", "pod", 2).await.remove(1);
    assert_eq!((&moved["from"], &moved["to"]), (&json!("web-0"), &json!("web-1")));

    let again = ["exec", "--election=yearly", LEASE, "--once-per=366d", "--", "/bin/true"];
    let in_the_same_tick = at_time("2027-01-02 00:00:00", &command(&servers, &again));
    assert_eq!(Outcome::of(in_the_same_tick).await.code, Some(73));

    let reports = keys_of_c03d906().into_iter().filter(|(key, _)| key == "redleader:sites");
    let servers = servers_with(reports).await;
    let typo = Outcome::of(command(&servers, &["transfer", "--from=eats", "--to=west"])).await;
    assert!(typo.stderr.contains("the sites are east, west"), "{typo:?}");
}

#[tokio::test]
async fn a_new_term_has_a_higher_token_and_leaves_the_sites_holds_as_they_were() {
    for stored in [state_of_0ef2445(), keys_of_c03d906()["redleader:state"].clone()] {
        let servers = servers_with_state(&stored).await;
        let flags =
            ["sidecar", "--election=job", LEASE, "--listen=127.0.0.1:0", "--log-format=json"];
        let sidecar = Controller::start(&mut command(&servers, &flags)).await;
        sidecar.until_status("/leader", 200).await;
        let token = sidecar.json("/leader").await["token"].as_u64().unwrap();
        assert!(token > stored["token"].parse().unwrap());
        let state: Hash = servers[0].query(&["HGETALL", "redleader:state"]);
        for field in
            ["format", "election:apps/billing", "transfer:apps/billing", "election:apps/reports"]
        {
            assert_eq!(state.get(field), stored.get(field), "{field}");
        }
    }
}

mod cluster {
    use super::*;

    const STORED: [&str; 2] =
        [include_str!("0ef2445/kubernetes.json"), include_str!("c03d906/kubernetes.json")];

    #[tokio::test]
    async fn stored_roles_are_kept_with_no_write_and_stored_marks_come_off() {
        futures_util::future::join_all(STORED.map(async |stored| {
            let stored: Value = serde_json::from_str(stored).unwrap();
            let fixture = Fixture::new().await;
            fixture.create(workload(STATEFUL_SET, "web", "label", 2)).await;
            fixture.create(workload(DEPLOYMENT, "job", "scale", 0)).await;
            fixture.until_running("web", 2).await;
            fixture.patch_pod("web-0", json!({ "metadata": stored["standby pod"] })).await;
            fixture.patch_pod("web-1", json!({ "metadata": stored["active pod"] })).await;
            fixture
                .patch(DEPLOYMENT, "job", json!({ "metadata": stored["scaled workload"] }))
                .await;
            fixture.patch(DEPLOYMENT, "job", labels("redleader.io/election", None)).await;
            let pods = fixture.watcher.versions().await;

            let controller = fixture.controller("a").await;
            fixture.until_event("job", "OptedOut", "left the election").await;
            assert!(!has_our_marks(&fixture.get(DEPLOYMENT, "job").await["metadata"]));
            controller.until_status(&fixture.route("web"), 200).await;
            controller.outlast_renewals(2).await;
            assert_eq!(fixture.watcher.versions().await, pods);

            fixture.patch(STATEFUL_SET, "web", labels("redleader.io/election", None)).await;
            fixture.until_unmarked("web").await;
        }))
        .await;
    }

    /// Without its `last-hold`, a workload under `label` would not count as running here.
    #[tokio::test]
    async fn a_site_takes_its_stored_hold_up_again() {
        let stored: Value = serde_json::from_str(STORED[1]).unwrap();
        let fixture = Fixture::new().await;
        let web = fixture.create(workload(STATEFUL_SET, "web", "label", 2)).await;
        let metadata = stored["labelled workload"].to_string();
        let metadata =
            metadata.replace("48e500ce-f4c7-4325-8675-416fa733a81c", &web.metadata.uid.unwrap());
        let metadata: Value = serde_json::from_str(&metadata).unwrap();
        fixture.patch(STATEFUL_SET, "web", json!({ "metadata": metadata })).await;
        let _controller =
            fixture.flagged_controller("a", &["--site=east", "--failover=manual"]).await;
        assert!(fixture.watcher.settled("web", 2).await.token > 0);
    }
}
