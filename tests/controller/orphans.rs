//! `kubectl delete --cascade=orphan` and a re-create, which is how an immutable field is changed.

use std::sync::Arc;

use testkit::cluster::Cluster;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, workload};
use testkit::wait::until;

async fn keeps_its_active_pod(kind: &str) {
    let fixture = Fixture::new().await;
    let (controllers, first) = fixture.start_web(kind).await;
    // Not the first pod, which a StatefulSet adopts first.
    fixture.set_ready(&first.name, false).await;
    let active = fixture.watcher.successor("web", &first).await;
    fixture.set_ready(&first.name, true).await;

    fixture.kubectl(&["delete", kind, "web", "--cascade=orphan"]).await;
    for controller in &controllers {
        controller.until_status(&fixture.route("web"), 404).await;
    }
    fixture.create(workload(kind, "web", "label", 3)).await;
    until("it has adopted its pods", async || {
        fixture.get(kind, "web").await["status"]["readyReplicas"] == 3
    })
    .await;
    assert_eq!(fixture.watcher.settled("web", 3).await, active);
    assert_eq!(fixture.events("web", "Demoted").await.len(), 1);

    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("web", &active).await;
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn the_active_pod_keeps_its_role_and_its_token() {
    tokio::join!(keeps_its_active_pod(DEPLOYMENT), keeps_its_active_pod(STATEFUL_SET));
}

#[tokio::test]
async fn a_re_created_workload_that_is_slow_to_adopt_demotes_nothing() {
    let mut fixture = Fixture::on(Arc::new(Cluster::start().await), "test").await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    let controller = fixture.controller("a").await;
    let active = fixture.watcher.settled("web", 2).await;
    fixture.kubectl(&["delete", DEPLOYMENT, "web", "--cascade=orphan"]).await;
    controller.until_status(&fixture.route("web"), 404).await;

    Arc::get_mut(&mut fixture.cluster).unwrap().stop_manager();
    fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    controller.until_status(&fixture.route("web"), 200).await;
    controller.outlast_renewals(2).await;
    assert_eq!(fixture.watcher.settled("web", 2).await, active);
}
