//! `redleader.io/prefer`, `failback` and `eligible`.

use serde_json::json;

use testkit::fixture::{Fixture, STATEFUL_SET, annotations, labels, workload};
use testkit::kubelet::ON_NODES;

/// `web-0` to `web-2` are in the zones a to c.
async fn create(wishes: &[(&str, &str)]) -> Fixture {
    let fixture = Fixture::new().await;
    fixture.add_nodes(&["a", "b", "c"]).await;
    let mut manifest = workload(STATEFUL_SET, "web", "label", 3);
    manifest["spec"]["template"]["metadata"]["annotations"] = json!({ ON_NODES: "" });
    for (key, value) in wishes {
        manifest["metadata"]["annotations"][format!("redleader.io/{key}")] = json!(value);
    }
    fixture.create(manifest).await;
    fixture.until_running("web", 3).await;
    fixture
}

#[tokio::test]
async fn a_preferred_zone_is_chosen_first_and_without_failback_nothing_returns() {
    let fixture = create(&[("prefer", "topology.kubernetes.io/zone in (c, d)")]).await;
    let controller = fixture.flagged_controller("a", &["--watch-nodes"]).await;
    let first = fixture.watcher.settled("web", 3).await;
    assert_eq!(first.name, "web-2");
    fixture.set_ready("web-2", false).await;
    let second = fixture.watcher.successor("web", &first).await;
    fixture.set_ready("web-2", true).await;
    controller.outlast_renewals(3).await;
    assert_eq!(fixture.watcher.settled("web", 3).await, second);
}

#[tokio::test]
async fn the_role_returns_but_no_leader_undoes_a_move_by_hand() {
    let fixture = create(&[("prefer", "apps.kubernetes.io/pod-index=1"), ("failback", "1s")]).await;
    let mut controller = fixture.controller("a").await;
    let first = fixture.watcher.settled("web", 3).await;
    fixture.set_ready("web-1", false).await;
    let second = fixture.watcher.successor("web", &first).await;
    fixture.set_ready("web-1", true).await;
    let third = fixture.watcher.successor("web", &second).await;
    assert_eq!([&first.name, &second.name, &third.name], ["web-1", "web-0", "web-1"]);
    fixture.until_event("web", "Demoted", "a preferred pod is healthy").await;

    fixture.patch_pod("web-2", annotations("redleader.io/activate", Some("true"))).await;
    let by_hand = fixture.watcher.successor("web", &third).await;
    controller.process.kill();
    let controller = fixture.controller("b").await;
    controller.until_status("/leader", 200).await;
    controller.outlast_renewals(4).await;
    assert_eq!(fixture.watcher.settled("web", 3).await, by_hand);

    fixture.patch_pod("web-2", annotations("redleader.io/by-hand", None)).await;
    assert_eq!(fixture.watcher.successor("web", &by_hand).await.name, "web-1");
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_pod_that_is_not_eligible_is_never_chosen() {
    let fixture = create(&[]).await;
    fixture.patch_pod("web-0", annotations("redleader.io/eligible", Some("false"))).await;
    fixture.patch_pod("web-1", labels("redleader.io/eligible", Some("False"))).await;
    fixture.patch_pod("web-1", annotations("redleader.io/activate", Some("true"))).await;
    let _controller = fixture.controller("a").await;
    assert_eq!(fixture.watcher.settled("web", 3).await.name, "web-2");
    fixture.until_event("web", "SettingIgnored", "Pod web-1 has redleader.io/activate").await;

    fixture.set_ready("web-2", false).await;
    fixture.until_event("web", "NoEligiblePod", "redleader.io/eligible rules out").await;
    fixture.until_standbys("web", 3).await;
}
