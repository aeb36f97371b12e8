//! Redis servers fail under running controllers.

use serde_json::Value;

use crate::support::controller::Controller;
use crate::support::redis_server::Redis;
use crate::support::stage::{DEPLOYMENT, Stage, workload};
use crate::support::wait::until;

async fn until_up(controller: &Controller, server: &Redis, up: bool) {
    let series = format!("redleader_redis_up{{server=\"{}\"}}", server.address());
    until(&format!("{series} is {up}"), async || {
        controller.metric(&series).await == Some(f64::from(u8::from(up)))
    })
    .await;
}

/// Waits longer than a lease first, so that a lost term would show.
async fn assert_still_leads(stage: &Stage, [leader, standby]: &[Controller; 2], before: &Value) {
    leader.outlast_renewals(5).await;
    assert_eq!(leader.term(&stage.route("web")).await, *before);
    assert_eq!((leader.count_logged("elected"), standby.count_logged("elected")), (1, 0));
    stage.witness.assert_never_two_active().await;
}

#[tokio::test]
async fn one_server_is_killed_or_frozen_and_the_leader_and_its_token_stay() {
    let (mut stage, controllers, active) = Stage::with_web().await;
    let leader = &controllers[0];
    let before = leader.term(&stage.route("web")).await;

    stage.redis[0].kill();
    until_up(leader, &stage.redis[0], false).await;
    assert_still_leads(&stage, &controllers, &before).await;
    stage.redis[0].restart().await;
    until_up(leader, &stage.redis[0], true).await;

    stage.redis[1].freeze();
    until_up(leader, &stage.redis[1], false).await;
    assert_still_leads(&stage, &controllers, &before).await;
    assert_eq!(leader.status("/readyz").await, 200);

    stage.set_ready(&active.name, false).await;
    stage.witness.successor("web", &active).await;
    stage.redis[1].thaw();
    until_up(leader, &stage.redis[1], true).await;
    stage.witness.assert_never_two_active().await;
}

#[tokio::test]
async fn all_servers_restart_in_turn_and_the_leader_and_its_token_stay() {
    let (mut stage, controllers, _) = Stage::with_web().await;
    let before = controllers[0].term(&stage.route("web")).await;
    for server in &mut stage.redis {
        server.restart().await;
    }
    assert_still_leads(&stage, &controllers, &before).await;
}

#[tokio::test]
async fn all_servers_are_flushed_at_once_and_the_leader_and_its_token_stay() {
    let (stage, controllers, _) = Stage::with_web().await;
    let before = controllers[0].term(&stage.route("web")).await;
    for server in &stage.redis {
        server.run(&["FLUSHALL"]);
    }
    assert_still_leads(&stage, &controllers, &before).await;
}

#[tokio::test]
async fn with_two_servers_down_nobody_leads_and_the_workload_is_untouched_until_they_return() {
    let (mut stage, controllers, active) = Stage::with_web().await;
    let route = stage.route("web");
    let versions = stage.witness.versions().await;

    stage.redis[0].kill();
    stage.redis[1].kill();
    for controller in &controllers {
        until("it names no leader", async || controller.json(&route).await["leader"].is_null())
            .await;
        assert_eq!(controller.status(&route).await, 503);
        assert_eq!(controller.status("/leader").await, 503);
        assert_eq!(controller.status("/readyz").await, 503);
        assert_eq!(controller.status("/healthz").await, 200);
        assert_eq!(controller.metric(&stage.series("redleader_is_leader", "web")).await, Some(0.0));
    }
    assert!(controllers[0].metric("redleader_renewal_failures_total").await.unwrap() > 0.0);
    assert_eq!(stage.witness.versions().await, versions);
    for controller in &controllers {
        // For each server: that it closed the connection, and that it refuses new ones.
        assert!(controller.count_logged("Redis server is down") <= 4);
    }

    stage.set_ready(&active.name, false).await;
    stage.redis[0].restart().await;
    stage.redis[1].restart().await;
    assert!(stage.witness.successor("web", &active).await.token > active.token);
    for controller in &controllers {
        controller.until_status("/readyz", 200).await;
    }
    stage.witness.assert_never_two_active().await;
}

#[tokio::test]
async fn a_controller_starts_with_every_server_down_and_works_once_they_are_up() {
    let mut stage = Stage::new().await;
    stage.redis.iter_mut().for_each(Redis::kill);
    stage.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    let controller = stage.controller("a").await;

    controller.until_status(&stage.route("web"), 503).await;
    assert_eq!(
        (controller.status("/healthz").await, controller.status("/readyz").await),
        (200, 503)
    );
    until("it says why", async || {
        controller.json("/readyz").await["servers"][2]["problem"].to_string().contains("refused")
    })
    .await;

    for server in &mut stage.redis {
        server.restart().await;
    }
    stage.witness.settled("web", 2).await;
}
