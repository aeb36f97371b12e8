//! Redis servers fail under running controllers.

use serde_json::Value;

use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, workload};
use testkit::redis_server::Redis;
use testkit::wait::until;

async fn until_up(controller: &Controller, server: &Redis, up: bool) {
    let series = format!("redleader_redis_up{{server=\"{}\"}}", server.address());
    controller.until_metric(&series, f64::from(u8::from(up))).await;
}

/// Waits longer than a lease first, so that a lost term would show.
async fn assert_still_leads(
    fixture: &Fixture,
    [leader, standby]: &[Controller; 2],
    before: &Value,
) {
    leader.outlast_renewals(5).await;
    assert_eq!(leader.term(&fixture.route("web")).await, *before);
    assert_eq!((leader.count_logged("elected"), standby.count_logged("elected")), (1, 0));
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn one_server_is_killed_or_frozen_and_the_leader_and_its_token_stay() {
    let (mut fixture, controllers, active) = Fixture::with_web().await;
    let leader = &controllers[0];
    let before = leader.term(&fixture.route("web")).await;

    fixture.redis[0].kill();
    until_up(leader, &fixture.redis[0], false).await;
    assert_still_leads(&fixture, &controllers, &before).await;
    fixture.redis[0].restart().await;
    until_up(leader, &fixture.redis[0], true).await;

    fixture.redis[1].freeze();
    until_up(leader, &fixture.redis[1], false).await;
    assert_still_leads(&fixture, &controllers, &before).await;
    assert_eq!(leader.status("/readyz").await, 200);

    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("web", &active).await;
    fixture.redis[1].thaw();
    until_up(leader, &fixture.redis[1], true).await;
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn all_servers_restart_in_turn_or_are_flushed_at_once_and_the_leader_and_its_token_stay() {
    let (mut fixture, controllers, _) = Fixture::with_web().await;
    let before = controllers[0].term(&fixture.route("web")).await;
    for server in &mut fixture.redis {
        server.restart().await;
    }
    assert_still_leads(&fixture, &controllers, &before).await;
    fixture.redis.iter().for_each(|server| server.run(&["FLUSHALL"]));
    assert_still_leads(&fixture, &controllers, &before).await;
}

#[tokio::test]
async fn with_two_servers_down_nobody_leads_and_the_workload_is_untouched_until_they_return() {
    let (mut fixture, controllers, active) = Fixture::with_web().await;
    let route = fixture.route("web");

    fixture.redis[0].kill();
    fixture.redis[1].kill();
    for controller in &controllers {
        until("it names no leader", async || controller.json(&route).await["leader"].is_null())
            .await;
        assert_eq!(controller.status(&route).await, 503);
        assert_eq!(controller.status("/leader").await, 503);
        assert_eq!(controller.status("/readyz").await, 503);
        assert_eq!(controller.status("/healthz").await, 200);
        assert_eq!(
            controller.metric(&fixture.series("redleader_is_leader", "web")).await,
            Some(0.0)
        );
    }
    assert!(controllers[0].metric("redleader_renewal_failures_total").await.unwrap() > 0.0);

    // Now there is work to do. A controller with servers of its own shows how long it would take.
    fixture.set_ready(&active.name, false).await;
    let versions = fixture.watcher.versions().await;
    let (control, [working, _], old) = Fixture::with_web().await;
    control.set_ready(&old.name, false).await;
    control.watcher.successor("web", &old).await;
    working.outlast_renewals(4).await;
    assert_eq!(fixture.watcher.versions().await, versions);
    for controller in &controllers {
        // For each server: that it closed the connection, that it closed one more as it died, and that
        // it refuses new ones.
        assert!(controller.count_logged("Redis server is down") <= 6);
    }

    fixture.redis[0].restart().await;
    fixture.redis[1].restart().await;
    assert!(fixture.watcher.successor("web", &active).await.token > active.token);
    for controller in &controllers {
        controller.until_status("/readyz", 200).await;
    }
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_controller_starts_with_every_server_down_and_works_once_they_are_up() {
    let mut fixture = Fixture::new().await;
    fixture.redis.iter_mut().for_each(Redis::kill);
    fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    let controller = fixture.controller("a").await;

    controller.until_status(&fixture.route("web"), 503).await;
    assert_eq!(
        (controller.status("/healthz").await, controller.status("/readyz").await),
        (200, 503)
    );
    until("it says why", async || {
        controller.json("/readyz").await["servers"][2]["problem"].to_string().contains("refused")
    })
    .await;

    for server in &mut fixture.redis {
        server.restart().await;
    }
    fixture.watcher.settled("web", 2).await;
}
