//! Evicted pods, which Kubernetes keeps by the thousand.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use testkit::fixture::{DEPLOYMENT, Fixture, labels};
use testkit::pod_watcher::{ROLE, is_running, label};

async fn evict(fixture: &Fixture, pod: &str) {
    let status = json!({ "status": { "phase": "Failed", "reason": "Evicted", "conditions": [] } });
    fixture.pods.patch_status(pod, &PatchParams::default(), &Patch::Merge(status)).await.unwrap();
}

async fn until_standby_other_than(fixture: &Fixture, old: &[String]) -> String {
    let found = fixture.watcher.until("a new pod is a Ready standby", |seen| {
        let standbys = seen.with_role("web", "standby").into_iter();
        let mut names = standbys.filter(|pod| is_running(pod)).map(Pod::name_any);
        names.find(|name| !old.contains(name))
    });
    found.await
}

#[tokio::test]
async fn a_failover_writes_to_no_finished_standby_and_opting_out_still_cleans_them() {
    let (fixture, _controller, proxy, active) = Fixture::with_proxied_web().await;
    let mut evicted = Vec::new();
    for _ in 0..5 {
        let standby = until_standby_other_than(&fixture, &evicted).await;
        evict(&fixture, &standby).await;
        evicted.push(standby);
    }
    until_standby_other_than(&fixture, &evicted).await;

    let before = proxy.calls().len();
    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("web", &active).await;
    for call in proxy.calls().split_off(before) {
        assert!(!evicted.iter().any(|pod| call.uri.contains(pod)), "{call:?}");
    }

    fixture.patch(DEPLOYMENT, "web", labels("redleader.io/election", None)).await;
    fixture.until_unmarked("web").await;
}

#[tokio::test]
async fn an_active_pod_that_is_evicted_loses_the_label_before_the_next_gets_it() {
    let (fixture, _controller, _proxy, active) = Fixture::with_proxied_web().await;
    evict(&fixture, &active.name).await;
    fixture.watcher.successor("web", &active).await;
    assert_eq!(label(&fixture.pods.get(&active.name).await.unwrap(), ROLE), Some("standby"));
    fixture.watcher.assert_never_two_active().await;
}
