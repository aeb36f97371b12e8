//! A preferred site.

use serde_json::{Value, json};

use testkit::fixture::{DEPLOYMENT, annotations, with};
use testkit::operator::until_changes;
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;

const OVERRULED: &str = "redleader.io/no-failback-to";

fn preferring_east(name: &str) -> Value {
    with(with(stopped(DEPLOYMENT, name), "prefer-site", "east"), "failback", "3s")
}

/// The west gets it first.
async fn deploy(sites: &Sites, name: &str) {
    let west = &sites[WEST];
    west.fixture.create(preferring_east(name)).await;
    for controller in &west.controllers {
        controller.until_status(&west.fixture.route(name), 503).await;
    }
    sites[EAST].fixture.create(preferring_east(name)).await;
    sites[EAST].until_pod_runs(name).await;
}

#[tokio::test]
async fn it_wins_the_first_election_and_gets_back_what_failed_over_but_not_what_was_transferred() {
    let mut sites = Sites::start("auto").await;
    deploy(&sites, "web").await;
    deploy(&sites, "moved").await;
    sites.transfer("moved", &["--to=west", "--wait-ready"]).await.success();

    // As `kubectl rollout undo` would. After that, only the annotation tells the next leader.
    let west = &sites[WEST].fixture;
    west.patch(DEPLOYMENT, "moved", annotations(OVERRULED, None)).await;
    until("it is noted again", async || {
        west.get(DEPLOYMENT, "moved").await["metadata"]["annotations"][OVERRULED] == json!("east")
    })
    .await;
    sites[WEST].start_controllers().await;

    sites[EAST].cut_off_from_redis();
    sites[WEST].until_pod_runs("web").await;
    sites[WEST].controllers[sites[WEST].leader("web").await].outlast_renewals(8).await;
    assert_eq!(sites[WEST].fixture.events("web", "SiteFailback").await, [""; 0]);

    sites[EAST].reconnect();
    until("it is back", async || sites.runs("web") == ["east", "west", "east"]).await;
    sites[WEST].fixture.until_event("web", "SiteFailback", "\"east\" is preferred").await;
    sites[EAST].fixture.until_event("web", "SiteActivated", "planned: site \"west\" stopped").await;
    sites[EAST].controllers[sites[EAST].leader("web").await].outlast_renewals(8).await;
    assert_eq!(sites.runs("web"), ["east", "west", "east"]);
    assert_eq!(sites.runs("moved"), ["east", "west"]);
    for subject in ["site", "pod"] {
        let changes = until_changes(&sites.redis, &sites.election("web"), subject, 3).await;
        assert_eq!(changes[2]["cause"], "it failed back to the preferred site");
    }
}

#[tokio::test]
async fn another_site_starts_what_the_preferred_one_lacks_and_two_that_disagree_do_not_flap() {
    let sites = Sites::start("auto").await;
    sites[WEST].fixture.create(preferring_east("web")).await;
    sites[WEST].until_pod_runs("web").await;
    sites[EAST].fixture.create(with(preferring_east("web"), "prefer-site", "west")).await;
    sites[EAST].until_pod_runs("web").await;
    sites[EAST].controllers[sites[EAST].leader("web").await].outlast_renewals(12).await;
    assert_eq!(sites.runs("web"), ["west", "east"]);
    assert_eq!(sites[EAST].fixture.events("web", "SiteFailback").await, [""; 0]);
}
