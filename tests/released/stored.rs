//! What users have stored. The files in `format-1/` never change.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{BOTH, assert_kept, sidecar};
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, has_our_marks, labels, workload};
use testkit::operator;
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::released::Version;

/// As if they had just restarted from a snapshot.
async fn servers_with_format_1() -> (Vec<Redis>, BTreeMap<String, String>) {
    let state: BTreeMap<String, String> =
        serde_json::from_str(include_str!("format-1/redis.json")).unwrap();
    let servers = Redis::start_many(3).await;
    for (server, (field, text)) in
        servers.iter().flat_map(|it| state.iter().map(move |field| (it, field)))
    {
        server.run(&["HSET", "redleader:state", field, text]);
    }
    (servers, state)
}

#[tokio::test]
async fn both_programs_read_every_record_alike() {
    let (servers, _) = servers_with_format_1().await;
    let read = join_all(BOTH.map(async |version| {
        let status = version.of(operator::command(&servers, &["status", "--output=json"]));
        serde_json::from_str::<Value>(&Outcome::of(status).await.success()).unwrap()["elections"]
            .take()
    }));
    let read: [Value; 2] = read.await.try_into().unwrap();
    let billing = &read[1][0];
    assert_eq!((&billing["site"], &billing["failover"]), (&json!("east"), &json!("manual")));
    assert_eq!(billing["transfer"], json!({ "to": "west", "accepted_by": "west" }));
    assert_eq!(read[1][1]["delay_ms"], 50_000);
    let facts = read.map(|elections| {
        let elections = elections.as_array().unwrap().iter();
        let fields =
            elections.flat_map(|it| it.as_object().unwrap().iter().map(move |field| (it, field)));
        fields.map(|(it, (key, value))| format!("{} {key} {value}", it["election"])).collect()
    });
    assert_kept("facts", facts);
}

#[tokio::test]
async fn a_new_term_has_a_higher_token_and_leaves_the_sites_holds_as_they_were() {
    let (servers, stored) = servers_with_format_1().await;
    let sidecar = sidecar(Version::Present, &servers).await;
    sidecar.until_status("/leader", 200).await;
    assert_eq!(sidecar.json("/leader").await["token"], 7_000_000_000_000_004_u64);
    let state: BTreeMap<String, String> = servers[0].query(&["HGETALL", "redleader:state"]);
    for field in
        ["format", "election:apps/billing", "transfer:apps/billing", "election:apps/reports"]
    {
        assert_eq!(state[field], stored[field]);
    }
}

mod cluster {
    use super::*;

    #[tokio::test]
    async fn stored_roles_are_kept_with_no_write_and_stored_marks_come_off() {
        let stored: Value = serde_json::from_str(include_str!("format-1/kubernetes.json")).unwrap();
        let fixture = Fixture::new().await;
        fixture.create(workload(STATEFUL_SET, "web", "label", 2)).await;
        fixture.create(workload(DEPLOYMENT, "job", "scale", 0)).await;
        fixture.until_running("web", 2).await;
        fixture.patch_pod("web-0", json!({ "metadata": stored["standby pod"] })).await;
        fixture.patch_pod("web-1", json!({ "metadata": stored["active pod"] })).await;
        fixture.patch(DEPLOYMENT, "job", json!({ "metadata": stored["scaled workload"] })).await;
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
    }
}
