//! `status`, `history` and `plan` across sites, and the runbook's entries for sites.

use serde_json::{Value, json};

use crate::controller::runbook::assert_not_silent;
use testkit::cluster::ADMIN;
use testkit::fixture::{DEPLOYMENT, STATEFUL_SET, annotations};
use testkit::kubelet::IS_STUCK;
use testkit::operator::{command, until_changes};
use testkit::process::Outcome;
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;

async fn plan(sites: &Sites, index: usize) -> String {
    let site = &sites[index];
    let flags = [
        "plan",
        "--site",
        site.name,
        "--failover",
        site.failover,
        "--namespace",
        &site.fixture.namespace,
    ];
    let mut command = command(&sites.redis, &flags);
    command.env("KUBECONFIG", site.fixture.cluster.kubeconfig(ADMIN));
    Outcome::of(command).await.success()
}

fn told(changes: &[Value]) -> Value {
    changes.iter().map(|it| json!([it["from_site"], it["to_site"], it["cause"]])).collect()
}

#[tokio::test]
async fn in_manual_it_is_never_transferred_then_stuck_in_a_move_and_then_lost() {
    let mut sites = Sites::start("manual").await.with_webhooks().await;
    let (east, west) = (sites.runbook(EAST, "web"), sites.runbook(WEST, "web"));
    for site in &sites.sites {
        site.fixture.create(stopped(DEPLOYMENT, "web")).await;
    }
    east.until_it_shows("RedleaderNoLeader", "never_transferred").await;
    assert_not_silent(&sites[EAST].fixture, &sites[EAST].controllers[0], "never_transferred").await;
    assert_eq!(
        east.until_problems(&["never_transferred"]).await["candidates"].as_array().unwrap().len(),
        4
    );
    assert!(!east.passes_the_check().await);
    assert!(plan(&sites, EAST).await.contains("no site runs it; run `redleader transfer"));
    east.follow("never_transferred").await;
    let (status, pod) = (east.until_problems(&[]).await, sites[EAST].until_pod_runs("web").await);
    assert_eq!(
        json!([status["active"], status["site"], status["why"]]),
        json!([[pod], "east", "a transfer was requested"])
    );
    assert!(plan(&sites, WEST).await.contains("Nothing to write. Site east holds it."));

    sites[EAST].fixture.patch_pod(&pod, annotations(IS_STUCK, Some(""))).await;
    let call_it_off = async {
        east.until_it_shows(
            "RedleaderDrainStuck",
            &format!("A move was requested. Pod {pod} has not ended"),
        )
        .await;
        sites[EAST].fixture.until_event("web", "NothingActive", "(waiting)").await;
        Outcome::of(east.step("RedleaderDrainStuck", 1)).await.success();
        sites[EAST].fixture.patch_pod(&pod, annotations(IS_STUCK, None)).await;
    };
    assert_eq!(tokio::join!(sites.transfer("web", &["--to=west"]), call_it_off).0.code, Some(1));
    east.until_problems(&[]).await;
    until_changes(&sites.redis, &sites.election("web"), "pod", 2).await;

    sites[EAST].controllers.clear();
    sites[EAST].fixture.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": 0 } })).await;
    sites[EAST].until_no_pod_runs("web").await;
    let status = west.until_problems(&["site_silent"]).await;
    assert!(
        status["active"].is_null() && status["takeover_ms"].is_null() && status["is_down"] == true,
        "{status}"
    );
    assert_not_silent(&sites[WEST].fixture, &sites[WEST].controllers[0], "site_silent").await;
    west.follow("site_silent").await;
    assert_eq!(west.until_problems(&[]).await["site"], "west");
    let expected = json!([
        [null, "east", "a transfer was requested"],
        ["east", "west", "a transfer was requested, and site east did not answer"]
    ]);
    assert_eq!(
        told(&until_changes(&sites.redis, &sites.election("web"), "site", 2).await),
        expected
    );

    // The east comes back with its workload running, where a controller may not stop it.
    sites[EAST].fixture.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": 1 } })).await;
    assert!(plan(&sites, EAST).await.contains("web from 1 replicas to 0."));
    sites[EAST]
        .fixture
        .patch(DEPLOYMENT, "web", annotations("redleader.io/paused", Some("true")))
        .await;
    sites[EAST].start_controllers().await;
    east.until_it_shows("RedleaderSiteOverlap", "At site east: It runs here, and site west holds")
        .await;
    east.follow("overlap").await;
    assert_eq!(east.until_problems(&["paused"]).await["problems"][0]["site"], "east");
    assert!(east.passes_the_check().await);
}

#[tokio::test]
async fn in_auto_a_planned_move_and_a_failover_each_have_their_cause_and_their_whole_gap() {
    let sites = Sites::start("auto").await;
    let (election, runbook) = (sites.election("db"), sites.runbook(EAST, "db"));
    sites.run_in_the_east(stopped(STATEFUL_SET, "db")).await;
    until_changes(&sites.redis, &election, "pod", 1).await;
    sites.transfer("db", &["--to=west", "--wait-ready"]).await.success();
    sites[WEST].fixture.until_event("db", "SiteActivated", "It was requested.").await;
    let moved = until_changes(&sites.redis, &election, "pod", 2).await.remove(1);
    assert!(moved["inactive_ms"].as_u64() >= Some(2000), "the old pod took 3 s to end: {moved}");
    let leader = &sites[WEST].controllers[sites[WEST].leader("db").await];
    until("the histogram has the east's part too", async || {
        leader.metric("redleader_inactive_duration_seconds_sum").await >= Some(2.0)
    })
    .await;
    until("a standby site's route tells of it", async || {
        let answer = sites[EAST].controllers[0].json(&sites[EAST].fixture.route("db")).await;
        answer["site"] == "west"
            && answer["why"] == "a transfer was requested"
            && answer["is_down"] == false
    })
    .await;

    sites[WEST].cut_off_from_redis();
    assert!(runbook.until_problems(&["site_silent"]).await["takeover_ms"].as_u64() > Some(0));
    until("the east's route counts down", async || {
        sites[EAST].controllers[0].json(&sites[EAST].fixture.route("db")).await["takeover_ms"]
            .is_u64()
    })
    .await;
    let estimated = until_changes(&sites.redis, &election, "pod", 3).await.remove(2);
    assert_eq!(
        told(std::slice::from_ref(&estimated)),
        json!([["west", "east", "site west went silent"]])
    );

    // The west's pod ran on after its last renewal, and only the west knows for how long.
    sites[WEST].reconnect();
    until("the west has told its part", async || {
        let exact = until_changes(&sites.redis, &election, "pod", 3).await.remove(2);
        exact["inactive_ms"].as_u64().unwrap() < estimated["inactive_ms"].as_u64().unwrap()
            && exact["cause"] == "its site lost the election, or could not confirm its hold"
    })
    .await;
}
