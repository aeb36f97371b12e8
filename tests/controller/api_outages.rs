//! The API server, or the way to it, fails under running controllers.

use std::sync::Arc;

use kube::api::DeleteParams;

use testkit::api_proxy::{Call, Intercept, Watches};
use testkit::cluster::Cluster;
use testkit::fixture::{DEPLOYMENT, Fixture, workload};
use testkit::wait::until;

#[tokio::test]
async fn the_controllers_carry_on_after_the_api_server_restarts() {
    let mut fixture = Fixture::on(Arc::new(Cluster::start().await), "test").await;
    let (controllers, active) = fixture.start_web(DEPLOYMENT).await;

    let cluster = Arc::get_mut(&mut fixture.cluster).unwrap();
    cluster.stop_api_server();
    for controller in &controllers {
        until("it has noticed", async || controller.count_logged("cannot watch") > 0).await;
        assert_eq!(controller.status("/healthz").await, 200);
    }
    cluster.start_api_server().await;

    assert_eq!(fixture.watcher.settled("web", 3).await, active);
    fixture.pods.delete(&active.name, &DeleteParams::default().grace_period(0)).await.unwrap();
    assert!(fixture.watcher.successor("web", &active).await.token > active.token);
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn deletes_during_an_expired_watch_are_not_missed() {
    let fixture = Fixture::new().await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 3)).await;
    fixture.create(workload(DEPLOYMENT, "doomed", "scale", 1)).await;
    let (controller, proxy) = fixture.proxied_controller("a").await;
    let active = fixture.watcher.settled("web", 3).await;
    controller.until_status(&fixture.route("doomed"), 200).await;

    proxy.set_watches(Watches::Expired);
    until("each relist has failed", async || controller.count_logged("cannot watch") == 8).await;
    fixture.pods.delete(&active.name, &DeleteParams::default().grace_period(0)).await.unwrap();
    fixture.workloads(DEPLOYMENT).delete("doomed", &DeleteParams::default()).await.unwrap();
    proxy.set_watches(Watches::Flow);

    fixture.watcher.successor("web", &active).await;
    controller.until_status(&fixture.route("doomed"), 404).await;
    assert_eq!(
        controller.count_logged("cannot watch"),
        8,
        "one line for each watch, however often it failed"
    );
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_leader_that_is_cut_off_from_the_api_server_hands_over() {
    let (fixture, leader, proxy, active) = Fixture::with_proxied_web().await;
    let standby = fixture.controller("b").await;

    proxy.set_cut(true);
    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("web", &active).await;
    fixture.until_leads(&standby, &leader).await;
    assert_eq!((leader.status("/healthz").await, leader.status("/readyz").await), (200, 503));
    assert_eq!(leader.metric("redleader_ready").await, Some(0.0));
    assert!(!leader.get("/metrics").await.1.contains("_pods{"), "its counts are stale");

    proxy.set_cut(false);
    drop(standby);
    leader.until_status(&fixture.route("web"), 200).await;
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_watch_that_goes_silent_is_replaced() {
    let (fixture, _controller, proxy, active) = Fixture::with_proxied_web().await;

    proxy.silence_watches();
    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("web", &active).await;
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn workloads_whose_writes_hang_do_not_stop_another_from_failing_over() {
    let (fixture, controller, proxy, active) = Fixture::with_proxied_web().await;

    // More workloads than the controller works on at once, and enough traps for all their retries.
    let stuck = (0..10).map(|index| format!("stuck-{index}"));
    let hangs = |call: &Call| call.uri.contains("/deployments/stuck-");
    let _traps: Vec<_> = (0..1000).map(|_| proxy.intercept(Intercept::Request, hangs)).collect();
    for name in stuck.clone() {
        fixture.create(workload(DEPLOYMENT, &name, "scale", 0)).await;
    }
    until("each has timed out", async || {
        controller.count_logged("cannot update the workload; retrying") >= stuck.len()
    })
    .await;

    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("web", &active).await;
    for name in stuck {
        assert_eq!(fixture.get(DEPLOYMENT, &name).await["spec"]["replicas"], 0);
    }
    fixture.watcher.assert_never_two_active().await;
}
