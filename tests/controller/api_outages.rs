//! The API server, or the way to it, fails under running controllers.

use std::sync::Arc;

use kube::api::DeleteParams;

use crate::support::api_proxy::{Call, HoldUp, Watches};
use crate::support::cluster::Cluster;
use crate::support::stage::{DEPLOYMENT, Stage, workload};
use crate::support::wait::until;

#[tokio::test]
async fn the_controllers_carry_on_after_the_api_server_restarts() {
    let mut stage = Stage::on(Arc::new(Cluster::start().await), "test").await;
    let (controllers, active) = stage.start_web(DEPLOYMENT).await;

    let cluster = Arc::get_mut(&mut stage.cluster).unwrap();
    cluster.stop_api_server();
    for controller in &controllers {
        until("it has noticed", async || controller.count_logged("cannot watch") > 0).await;
        assert_eq!(controller.status("/healthz").await, 200);
    }
    cluster.start_api_server().await;

    assert_eq!(stage.witness.settled("web", 3).await, active);
    stage.pods.delete(&active.name, &DeleteParams::default().grace_period(0)).await.unwrap();
    assert!(stage.witness.successor("web", &active).await.token > active.token);
    stage.witness.assert_never_two_active().await;
}

#[tokio::test]
async fn deletes_during_an_expired_watch_are_not_missed() {
    let stage = Stage::new().await;
    stage.create(workload(DEPLOYMENT, "web", "label", 3)).await;
    stage.create(workload(DEPLOYMENT, "doomed", "scale", 1)).await;
    let (controller, proxy) = stage.proxied_controller("a").await;
    let active = stage.witness.settled("web", 3).await;
    controller.until_status(&stage.route("doomed"), 200).await;

    proxy.set_watches(Watches::Expired);
    until("each relist has failed", async || controller.count_logged("cannot watch") == 7).await;
    stage.pods.delete(&active.name, &DeleteParams::default().grace_period(0)).await.unwrap();
    stage.workloads(DEPLOYMENT).delete("doomed", &DeleteParams::default()).await.unwrap();
    proxy.set_watches(Watches::Flow);

    stage.witness.successor("web", &active).await;
    controller.until_status(&stage.route("doomed"), 404).await;
    assert_eq!(
        controller.count_logged("cannot watch"),
        7,
        "one line for each watch, however often it failed"
    );
    stage.witness.assert_never_two_active().await;
}

#[tokio::test]
async fn a_leader_that_is_cut_off_from_the_api_server_hands_over() {
    let (stage, leader, proxy, active) = Stage::with_proxied_web().await;
    let standby = stage.controller("b").await;

    proxy.set_cut(true);
    stage.set_ready(&active.name, false).await;
    stage.witness.successor("web", &active).await;
    stage.until_leads(&standby, &leader).await;
    assert_eq!((leader.status("/healthz").await, leader.status("/readyz").await), (200, 503));
    assert_eq!(leader.metric("redleader_ready").await, Some(0.0));
    assert!(!leader.get("/metrics").await.1.contains("_pods{"), "its counts are stale");

    proxy.set_cut(false);
    drop(standby);
    leader.until_status(&stage.route("web"), 200).await;
    stage.witness.assert_never_two_active().await;
}

#[tokio::test]
async fn a_watch_that_goes_silent_is_replaced() {
    let (stage, _controller, proxy, active) = Stage::with_proxied_web().await;

    proxy.silence_watches();
    stage.set_ready(&active.name, false).await;
    stage.witness.successor("web", &active).await;
    stage.witness.assert_never_two_active().await;
}

#[tokio::test]
async fn workloads_whose_writes_hang_do_not_stop_another_from_failing_over() {
    let (stage, controller, proxy, active) = Stage::with_proxied_web().await;

    // More workloads than the controller works on at once, and enough traps for all their retries.
    let stuck = (0..10).map(|index| format!("stuck-{index}"));
    let hangs = |call: &Call| call.uri.contains("/deployments/stuck-");
    let _traps: Vec<_> = (0..1000).map(|_| proxy.hold(HoldUp::Request, hangs)).collect();
    for name in stuck.clone() {
        stage.create(workload(DEPLOYMENT, &name, "scale", 0)).await;
    }
    until("each has timed out", async || {
        controller.count_logged("cannot update the workload; retrying") >= stuck.len()
    })
    .await;

    stage.set_ready(&active.name, false).await;
    stage.witness.successor("web", &active).await;
    for name in stuck {
        assert_eq!(stage.get(DEPLOYMENT, &name).await["spec"]["replicas"], 0);
    }
    stage.witness.assert_never_two_active().await;
}
