//! A workload changes while its site cannot reach Redis.

use futures_util::future::join_all;
use serde_json::json;

use super::canary;
use testkit::fixture::{
    DEPLOYMENT, STATEFUL_SET, annotations, autoscaler, has_our_marks, labels, when_scaled,
    with_claims,
};
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;

const PAUSED: &str = "redleader.io/paused";
const FAILOVER: &str = "redleader.io/failover";
const CHANGED: [&str; 5] = ["paused", "autoscaled", "opted-out", "made-manual", "twinned"];

async fn stops_whatever_changes(restarts: bool) {
    let mut sites = Sites::start("auto").await;
    join_all(CHANGED.map(|name| sites.run_in_the_east(stopped(DEPLOYMENT, name)))).await;

    sites[EAST].cut_off_from_redis();
    let east = &sites[EAST].fixture;
    east.patch(DEPLOYMENT, "paused", annotations(PAUSED, Some("true"))).await;
    east.create(autoscaler("autoscaled")).await;
    east.patch(DEPLOYMENT, "opted-out", labels("redleader.io/election", None)).await;
    east.patch(DEPLOYMENT, "made-manual", annotations(FAILOVER, Some("manual"))).await;
    east.create(stopped(STATEFUL_SET, "twinned")).await;
    if restarts {
        // Late in the time to notice, which a new controller must not get afresh.
        until("a controller has asked about the hold", async || {
            let workload = east.get(DEPLOYMENT, "paused").await;
            workload["metadata"]["annotations"]["redleader.io/hold"].is_string()
                || workload["spec"]["replicas"] == 0
        })
        .await;
        sites[EAST].restart_unready().await;
    }

    for name in CHANGED {
        sites[WEST].until_pod_runs(name).await;
        assert_eq!(sites.runs(name), ["east", "west"], "{name}");
    }
    let east = &sites[EAST].fixture;
    until("our marks are off", async || {
        !has_our_marks(&east.get(DEPLOYMENT, "opted-out").await["metadata"])
    })
    .await;
    // A controller that is killed loses the Events that it had yet to send.
    if !restarts {
        for name in CHANGED {
            east.until_event(name, "SiteFenced", "could not be confirmed").await;
        }
        east.until_event("opted-out", "OptedOut", "left the election").await;
    }
}

#[tokio::test]
async fn a_site_obeys_the_auto_that_redis_last_confirmed() {
    stops_whatever_changes(false).await;
}

#[tokio::test]
async fn it_does_so_across_a_restart_of_its_controllers() {
    stops_whatever_changes(true).await;
}

#[tokio::test]
async fn a_site_obeys_the_manual_that_redis_last_confirmed_across_a_restart() {
    let mut sites = Sites::start("manual").await;
    let mut paused = stopped(DEPLOYMENT, "paused");
    paused["metadata"]["annotations"][FAILOVER] = json!("auto");
    join_all([stopped(DEPLOYMENT, "web"), paused, canary()].map(|it| sites.run_in_the_east(it)))
        .await;
    let east = &sites[EAST].fixture;
    east.patch(DEPLOYMENT, "paused", annotations(PAUSED, Some("true"))).await;
    until("the pause is confirmed", async || {
        let workload = east.get(DEPLOYMENT, "paused").await;
        workload["metadata"]["annotations"]["redleader.io/last-hold"].to_string().contains("manual")
    })
    .await;

    sites[EAST].cut_off_from_redis();
    // A leader would try to tell Redis of the change, and must then assume that Redis has it.
    for controller in &sites[EAST].controllers {
        controller.until_status(&east.route("web"), 503).await;
    }
    east.patch(DEPLOYMENT, "web", annotations(FAILOVER, Some("auto"))).await;
    sites[EAST].restart_unready().await;
    sites[WEST].until_pod_runs("canary").await;
    sites.assert_undisturbed("web").await;
    sites.assert_undisturbed("paused").await;

    // Once a site has stopped it, a pause lets a person run it by hand.
    let east = &sites[EAST].fixture;
    let by_hand =
        json!({ "metadata": { "annotations": { PAUSED: "true" } }, "spec": { "replicas": 1 } });
    east.patch(DEPLOYMENT, "canary", by_hand).await;
    sites[EAST].reconnect();
    east.until_event("canary", "SiteOverlap", "site \"west\" holds the election").await;
    assert_eq!(east.get(DEPLOYMENT, "canary").await["spec"]["replicas"], 1);
    sites.until_status_has("web", "failover", json!("auto")).await;
}

#[tokio::test]
async fn a_stop_that_would_delete_a_volume_is_not_made_and_the_overlap_is_reported() {
    let sites = Sites::start("auto").await;
    sites.run_in_the_east(with_claims(stopped(STATEFUL_SET, "db"))).await;
    let (east, overlap) =
        (&sites[EAST], sites[EAST].fixture.series("redleader_site_overlap", "db"));
    assert_eq!(east.controllers[0].metric(&overlap).await, Some(0.0));

    east.cut_off_from_redis();
    east.fixture.patch(STATEFUL_SET, "db", when_scaled("Delete")).await;
    sites[WEST].until_pod_runs("db").await;
    east.reconnect();
    east.fixture.until_event("db", "SiteOverlap", "may be running twice").await;
    east.controllers[0].until_metric(&overlap, 1.0).await;
    assert_eq!(east.fixture.get(STATEFUL_SET, "db").await["spec"]["replicas"], 1);

    east.fixture.patch(STATEFUL_SET, "db", when_scaled("Retain")).await;
    east.controllers[0].until_metric(&overlap, 0.0).await;
    east.until_no_pod_runs("db").await;
    assert_eq!(east.fixture.claims().await, ["data-db-0"]);
}
