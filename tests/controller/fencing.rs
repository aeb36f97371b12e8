//! Writes that are late, or planned from a stale cache, must not make a second active pod.
//! Each of these shortcuts would allow two active pods, and fails one of these tests:
//!
//! - demoting only the pods that look active;
//! - writing the fence only once in each term;
//! - listing from the cache, which a silent watch keeps from seeing a pod that someone has labelled;
//! - reading the version again before the promotion.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use testkit::api_proxy::{ApiProxy, Intercept, Watches};
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, annotations, labels, workload};
use testkit::kubelet::STARTS_UNREADY;
use testkit::pod_watcher::{ROLE, is_running, label};

/// `web-0` to `web-2` are unready standbys, so the test decides who is eligible. Of those that
/// are, the controller picks the lowest.
async fn three_unready_standbys() -> (Fixture, Controller, ApiProxy) {
    let fixture = Fixture::new().await;
    let mut manifest = workload(STATEFUL_SET, "web", "label", 0);
    manifest["spec"]["podManagementPolicy"] = json!("Parallel");
    manifest["spec"]["template"]["metadata"]["annotations"] = json!({ STARTS_UNREADY: "" });
    fixture.create(manifest).await;
    for replicas in 1..=3 {
        fixture.patch(STATEFUL_SET, "web", json!({ "spec": { "replicas": replicas } })).await;
        fixture.until_running("web", replicas).await;
    }
    let (controller, proxy) = fixture.proxied_controller("a").await;
    fixture.until_standbys("web", 3).await;
    (fixture, controller, proxy)
}

async fn until_active(fixture: &Fixture, name: &str) {
    fixture
        .watcher
        .until(&format!("{name} is active"), |seen| {
            seen.active("web").filter(|pod| pod.name == name)
        })
        .await;
}

/// Catches demoting only the pods that look active: `web-1` looks like any standby.
#[tokio::test]
async fn a_promotion_from_an_old_term_fails_after_a_newer_one() {
    let (fixture, mut old_leader, proxy) = three_unready_standbys().await;
    let intercepted = proxy.intercept(Intercept::Request, |call| call.sets_role("active"));
    fixture.set_ready("web-1", true).await;
    let intercepted = intercepted.await;
    old_leader.process.kill();

    fixture.set_ready("web-0", true).await;
    let _new_leader = fixture.controller("b").await;
    until_active(&fixture, "web-0").await;

    assert_eq!(intercepted.let_through().await, 409);
    fixture.watcher.assert_never_two_active().await;
}

/// Catches stamping the fence once a term: `web-1` has this term's stamp already.
#[tokio::test]
async fn a_promotion_that_timed_out_fails_after_a_newer_one_of_the_same_term() {
    let (fixture, controller, proxy) = three_unready_standbys().await;
    let intercepted = proxy.intercept(Intercept::Request, |call| call.sets_role("active"));
    fixture.set_ready("web-1", true).await;
    let intercepted = intercepted.await;

    fixture.set_ready("web-0", true).await;
    until_active(&fixture, "web-0").await;

    assert_eq!(intercepted.let_through().await, 409);
    assert_eq!(controller.count_logged("elected"), 1);
    fixture.watcher.assert_never_two_active().await;
}

/// Catches listing from the cache, which here has never heard of the pod that is active.
#[tokio::test]
async fn a_promotion_demotes_an_active_pod_that_the_cache_has_not_seen() {
    let (fixture, controller, proxy) = three_unready_standbys().await;
    let paused =
        fixture.patch(STATEFUL_SET, "web", annotations("redleader.io/paused", Some("true"))).await;
    proxy.until_watched(&paused.resource_version().unwrap()).await;
    controller.outlast_renewals(1).await;
    proxy.until_watched(&fixture.set_ready("web-0", true).await.resource_version().unwrap()).await;
    proxy.set_watches(Watches::Stalled("pods"));

    let labels = json!({ "app": "web", ROLE: "active", "redleader.io/member-of": "web" });
    let spec = json!({ "containers": [{ "name": "app", "image": "app:1" }] });
    fixture.create(json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "unseen", "labels": labels }, "spec": spec })).await;
    fixture.patch(STATEFUL_SET, "web", annotations("redleader.io/paused", None)).await;

    fixture.until_event("web", "Promoted", "web-0").await;
    fixture.watcher.assert_never_two_active().await;
}

/// Catches re-reading the version before the last step, which would undo a rival's fence.
#[tokio::test]
async fn a_promotion_fails_when_its_pod_is_fenced_after_the_others_were() {
    let (fixture, _controller, proxy) = three_unready_standbys().await;
    let fences = ["web-0", "web-2"].map(|pod| {
        proxy.intercept(Intercept::Response, move |call| {
            call.uri.contains(pod) && call.sets_role("standby")
        })
    });
    let promotion = proxy.intercept(Intercept::Response, |call| call.sets_role("active"));
    fixture.set_ready("web-1", true).await;
    let fences = futures_util::future::join_all(fences).await;

    // The test plays a rival leader, whose whole promotion falls between two steps of ours.
    fixture.patch_pod("web-1", annotations("redleader.io/fence", Some("1"))).await;
    fixture.patch_pod("web-2", labels(ROLE, Some("active"))).await;
    for fence in fences {
        assert_eq!(fence.let_through().await, 200);
    }

    assert_eq!(promotion.await.let_through().await, 409);
    until_active(&fixture, "web-1").await;
    fixture.watcher.assert_never_two_active().await;
}

/// A new pod whose ReplicaSet a leader has not seen is not known to be the workload's, so that
/// leader would not fence it unless it had the mark.
#[tokio::test]
async fn a_pod_is_marked_before_it_is_promoted() {
    let fixture = Fixture::new().await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 1)).await;
    fixture.until_running("web", 1).await;
    let (_controller, proxy) = fixture.proxied_controller("a").await;
    let intercepted = proxy.intercept(Intercept::Request, |call| call.sets_role("active")).await;

    let pod = fixture.pods.list(&kube::api::ListParams::default()).await.unwrap().items.remove(0);
    assert_eq!(label(&pod, "redleader.io/member-of"), Some("web"));
    assert_eq!(intercepted.let_through().await, 200);
}

#[tokio::test]
async fn marks_stay_on_while_only_a_stale_cache_says_that_the_workload_has_opted_out() {
    let fixture = Fixture::new().await;
    let mut web = workload(DEPLOYMENT, "web", "label", 2);
    web["metadata"]["labels"] = json!({});
    fixture.create(web).await;
    let (stale, proxy) = fixture.proxied_controller("stale").await;
    stale.until_status("/readyz", 200).await;
    proxy.set_watches(Watches::Stalled("deployments"));
    stale.process.signal(rustix::process::Signal::STOP);
    fixture.patch(DEPLOYMENT, "web", labels("redleader.io/election", Some("web"))).await;
    let first = fixture.controller("first").await;
    let active = fixture.watcher.settled("web", 2).await;

    drop(first);
    stale.process.signal(rustix::process::Signal::CONT);
    stale.until_status(&fixture.route("web"), 200).await;
    stale.outlast_renewals(2).await;
    assert!(
        proxy.calls().iter().any(|call| call.uri.contains("deployments?&labelSelector")),
        "it asked before acting"
    );
    assert_eq!(fixture.watcher.settled("web", 2).await, active);
    assert_eq!(proxy.writes().len(), 0);
}

#[tokio::test]
async fn a_promotion_fails_when_its_pod_was_replaced_under_the_same_name() {
    let (fixture, controller, proxy) = three_unready_standbys().await;
    let intercepted = proxy.intercept(Intercept::Request, |call| call.sets_role("active"));
    let old = fixture.set_ready("web-1", true).await;
    let intercepted = intercepted.await;

    fixture.pods.delete("web-1", &kube::api::DeleteParams::default()).await.unwrap();
    let is_replacement =
        |pod: &Pod| pod.name_any() == "web-1" && pod.uid() != old.uid() && is_running(pod);
    fixture
        .watcher
        .until("it is replaced", |seen| {
            seen.pods("web").into_iter().any(is_replacement).then_some(())
        })
        .await;
    assert!([409, 422].contains(&intercepted.let_through().await));

    fixture.set_ready("web-0", true).await;
    until_active(&fixture, "web-0").await;
    assert_eq!(controller.count_logged("WriteRefused"), 0, "that is routine, and no refusal");
    fixture.watcher.assert_never_two_active().await;
}

/// Any other list makes the API server read the whole namespace from etcd.
#[tokio::test]
async fn a_failover_lists_pods_only_from_the_api_server_s_memory() {
    let (fixture, _controller, proxy, first) = Fixture::with_proxied_web().await;
    fixture.set_ready(&first.name, false).await;
    fixture.watcher.successor("web", &first).await;
    let mut lists = proxy.calls();
    lists.retain(|call| call.uri.contains("/pods?") && call.uri.contains("labelSelector"));
    assert!(
        !lists.is_empty() && lists.iter().all(|it| it.uri.contains("NotOlderThan")),
        "{lists:?}"
    );
}
