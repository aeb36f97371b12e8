//! A successor waits for a lost node, and everything says so.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::{evict, is_stamped, make_stuck};
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, annotations};
use testkit::process::Outcome;
use testkit::runbook::Runbook;

/// Its pod has been evicted, and runs on. Returns that pod, and a shell that knows it and its node.
async fn with_a_lost_node(kind: &str) -> (Fixture, Controller, Pod, Runbook) {
    let fixture = Fixture::with_scheduler().await;
    let controller = fixture.gating_controller("a").await;
    fixture.create(fixture.singleton(kind, "web")).await;
    let pod = fixture.only_pod("web", None).await;
    let (name, node) = (pod.name_any(), fixture.node_of(&pod.name_any()).await);
    make_stuck(&fixture, &pod).await;

    // What the node controller writes.
    let status = |conditions| Patch::Merge(json!({ "status": { "conditions": conditions } }));
    let unknown = status(json!([{ "type": "Ready", "status": "Unknown" }]));
    Api::<Node>::all(fixture.kube.clone())
        .patch_status(&node, &PatchParams::default(), &unknown)
        .await
        .unwrap();
    let unready = status(
        json!([{ "type": "Ready", "status": "False" }, { "type": "ContainersReady", "status": "True" }]),
    );
    fixture.pods.patch_status(&name, &PatchParams::default(), &unready).await.unwrap();
    let runbook =
        Runbook::in_cluster(&fixture.redis, &fixture, "web").with("POD", &name).with("NODE", &node);
    runbook.until_problems(&["node_lost"]).await;
    fixture.kubectl(&["cordon", &node]).await;
    evict(&fixture, &pod).await;
    (fixture, controller, pod, runbook)
}

async fn assert_is_replaced_after_step(kind: &str, step: usize) {
    let (fixture, controller, pod, runbook) = with_a_lost_node(kind).await;
    let command =
        format!("kubectl --namespace {} delete pod {} --force", fixture.namespace, pod.name_any());
    runbook.until_it_shows("RedleaderNodeLost", &command).await;
    fixture.until_event("web", "NothingActive", &command).await;
    assert!(controller.get("/metrics").await.1.contains(&format!("lost_pod={:?}", pod.name_any())));
    assert!(!runbook.passes_the_check().await);
    assert_eq!(fixture.kubelet.lifetimes("web").len(), 1);

    fixture.kubelet.cut_power(&pod.name_any()).await;
    Outcome::of(runbook.step("node_lost", step)).await.success();
    fixture.only_pod("web", Some(&pod)).await;
    runbook.until_problems(&[]).await;
    fixture.assert_never_two_ran("web").await;
}

#[tokio::test]
async fn the_successor_starts_after_a_forced_delete_a_taint_or_the_node_s_deletion() {
    tokio::join!(
        assert_is_replaced_after_step(DEPLOYMENT, 0),
        assert_is_replaced_after_step(STATEFUL_SET, 0),
        assert_is_replaced_after_step(DEPLOYMENT, 1),
        assert_is_replaced_after_step(DEPLOYMENT, 2),
    );
}

#[tokio::test]
async fn a_workload_that_allows_overlap_does_not_wait() {
    let (fixture, _controller, _, runbook) = with_a_lost_node(DEPLOYMENT).await;
    fixture.gated_pod("web").await;
    fixture.patch(DEPLOYMENT, "web", annotations("redleader.io/overlap", Some("allow"))).await;
    fixture.until_rolled_out(DEPLOYMENT, "web").await;
    assert!(!is_stamped(&fixture, DEPLOYMENT, "web").await);
    runbook.until_problems(&[]).await;
    assert!(!fixture.kubelet.overlaps("web").is_empty());
}
