//! `redleader.io/handover: early`, with the sample that users copy.

use serde_json::json;

use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, annotations, workload};
use testkit::pod_watcher::Active;
use testkit::slice_watcher::SliceWatcher;

async fn start(replicas: u32) -> (Fixture, Controller, SliceWatcher, Active) {
    let fixture = Fixture::new().await;
    fixture.add_nodes(&["a", "b", "c"]).await;
    fixture.create_shop(replicas).await;
    let controller = fixture.flagged_controller("a", &["--watch-nodes", "--endpoint-slices"]).await;
    let slices = SliceWatcher::start(&fixture.kube, &fixture.namespace, "shop");
    let active = fixture.watcher.settled("shop", replicas as usize).await;
    slices.until_only(&active.name).await;
    (fixture, controller, slices, active)
}

async fn assert_none_was_stopped_while_active(fixture: &Fixture) {
    fixture.watcher.assert_never_two_active().await;
    let stopped =
        fixture.watcher.until("it is asked", |seen| Some(seen.stopped_while_active.clone()));
    assert_eq!(stopped.await, [""; 0]);
}

async fn assert_moved_early(fixture: &Fixture, slices: &SliceWatcher, moves: usize) {
    assert_none_was_stopped_while_active(fixture).await;
    slices.assert_always_one();
    assert_eq!(slices.states().len(), moves + 1);
}

#[tokio::test]
async fn a_rollout_moves_the_role_once_before_the_old_pod_is_stopped() {
    for replicas in [1, 3] {
        let (fixture, _controller, slices, first) = start(replicas).await;
        fixture.kubectl(&["rollout", "restart", "deployment/shop"]).await;
        fixture.kubectl(&["rollout", "status", "deployment/shop", "--timeout=90s"]).await;
        let second = fixture.watcher.settled("shop", replicas as usize).await;
        assert_ne!(second.uid, first.uid);
        slices.until_only(&second.name).await;
        assert_moved_early(&fixture, &slices, 1).await;
        fixture.until_event("shop", "Demoted", "a rollout is about to replace it").await;
    }
}

#[tokio::test]
async fn a_stateful_set_that_prefers_ordinal_0_hands_over_early_in_every_rollout() {
    let fixture = Fixture::new().await;
    let mut manifest = workload(STATEFUL_SET, "web", "label", 2);
    let wishes =
        [("handover", "early"), ("prefer", "apps.kubernetes.io/pod-index=0"), ("failback", "1s")];
    for (key, value) in wishes {
        manifest["metadata"]["annotations"][format!("redleader.io/{key}")] = json!(value);
    }
    manifest["spec"]["minReadySeconds"] = json!(2);
    fixture.create(manifest).await;
    let _controller = fixture.controller("a").await;
    let mut old = fixture.watcher.settled("web", 2).await;
    for round in ["1", "2"] {
        let template = annotations("round", Some(round));
        fixture.patch(STATEFUL_SET, "web", json!({ "spec": { "template": template } })).await;
        let is_back = |new: &Active| new.name == "web-0" && new.uid != old.uid;
        old = fixture
            .watcher
            .until("the role is back", |seen| seen.active("web").filter(is_back))
            .await;
    }
    assert_none_was_stopped_while_active(&fixture).await;
}

#[tokio::test]
async fn a_paused_rollout_moves_nothing_until_it_is_resumed() {
    let (fixture, controller, slices, first) = start(2).await;
    // No old pod is stopped while the test lasts.
    fixture.patch(DEPLOYMENT, "shop", json!({ "spec": { "minReadySeconds": 500 } })).await;
    let new = fixture.start_unready_rollout("shop").await;
    fixture.kubectl(&["rollout", "pause", "deployment/shop"]).await;
    controller.outlast_renewals(1).await;
    fixture.set_ready(&new, true).await;
    controller.outlast_renewals(4).await;
    assert_eq!(fixture.watcher.settled("shop", 3).await, first);

    fixture.kubectl(&["rollout", "resume", "deployment/shop"]).await;
    slices.until_only(&new).await;

    // Back by hand, as from a bad release.
    fixture.patch_pod(&first.name, annotations("redleader.io/activate", Some("true"))).await;
    slices.until_only(&first.name).await;
    controller.outlast_renewals(4).await;
    assert_moved_early(&fixture, &slices, 2).await;
}

#[tokio::test]
async fn with_the_budget_a_drain_finishes_even_if_every_pod_is_on_that_node() {
    for replicas in [1, 3] {
        let fixture = Fixture::new().await;
        let full = fixture.add_nodes(&["a"]).await.remove(0);
        fixture.create_shop(replicas + 1).await;
        let _controller =
            fixture.flagged_controller("a", &["--watch-nodes", "--endpoint-slices"]).await;
        let slices = SliceWatcher::start(&fixture.kube, &fixture.namespace, "shop");
        let first = fixture.watcher.settled("shop", replicas as usize + 1).await;
        slices.until_only(&first.name).await;
        fixture.add_nodes(&["b"]).await;

        fixture.kubectl(&["drain", &full, "--timeout=90s"]).await;
        let second = fixture.watcher.settled("shop", replicas as usize + 1).await;
        assert_ne!(fixture.node_of(&second.name).await, full);
        assert_moved_early(&fixture, &slices, 1).await;
        fixture.until_event("shop", "Demoted", "its node is cordoned").await;
    }
}

#[tokio::test]
async fn karpenter_s_taint_moves_the_role_so_that_the_budget_lets_the_pod_go() {
    let fixture = Fixture::new().await;
    fixture.add_nodes(&["a", "b"]).await;
    fixture.create_shop(2).await;
    let _controller = fixture.flagged_controller("a", &["--watch-nodes"]).await;
    let first = fixture.watcher.settled("shop", 2).await;
    let node = fixture.node_of(&first.name).await;
    fixture.kubectl(&["taint", "node", &node, "karpenter.sh/disrupted:NoSchedule"]).await;
    fixture.watcher.successor("shop", &first).await;
    let eviction = kube::api::EvictParams::default();
    fixture.pods.evict(&first.name, &eviction).await.unwrap();
}
