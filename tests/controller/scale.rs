//! The `scale` strategy.

use kube::api::{Patch, PatchParams};
use serde_json::json;

use testkit::api_proxy::Intercept;
use testkit::fixture::{
    DEPLOYMENT, Fixture, STATEFUL_SET, annotations, has_our_marks, labels, workload,
};

#[tokio::test]
async fn scale_is_the_default_and_asks_for_one_replica() {
    let fixture = Fixture::new().await;
    let workloads = [(DEPLOYMENT, "none", 0), (DEPLOYMENT, "many", 3), (STATEFUL_SET, "set", 2)];
    for (kind, name, replicas) in workloads {
        let mut manifest = workload(kind, name, "", replicas);
        manifest["metadata"]["annotations"] = json!({});
        fixture.create(manifest).await;
    }
    let _controllers = [fixture.controller("a").await, fixture.controller("b").await];

    for (kind, name, replicas) in workloads {
        let scaled = fixture.until_replicas(kind, name, 1).await;
        assert!(scaled["metadata"]["annotations"]["redleader.io/fence"].is_string());
        fixture.until_event(name, "Scaled", &format!("from {replicas} replicas to 1")).await;
        fixture
            .watcher
            .until("one pod is left", |seen| (seen.pods(name).len() == 1).then_some(()))
            .await;
    }
}

#[tokio::test]
async fn opting_out_takes_our_marks_off_and_starts_nothing() {
    let fixture = Fixture::new().await;
    fixture.create(workload(DEPLOYMENT, "scaled", "scale", 3)).await;
    fixture.create(workload(STATEFUL_SET, "untouched", "scale", 1)).await;
    let controller = fixture.controller("a").await;
    fixture.until_replicas(DEPLOYMENT, "scaled", 1).await;
    controller.until_status(&fixture.route("untouched"), 200).await;
    controller.outlast_renewals(2).await;
    assert_eq!(fixture.get(STATEFUL_SET, "untouched").await["metadata"]["generation"], 1);

    for (kind, name) in [(DEPLOYMENT, "scaled"), (STATEFUL_SET, "untouched")] {
        fixture.patch(kind, name, labels("redleader.io/election", None)).await;
        fixture.until_event(name, "OptedOut", "left the election").await;
        let left = fixture.get(kind, name).await;
        assert!(!has_our_marks(&left["metadata"]));
        assert_eq!(left["spec"]["replicas"], 1);
    }
}

#[tokio::test]
async fn a_scale_that_arrives_after_a_pause_fails_and_the_pause_holds() {
    let fixture = Fixture::new().await;
    let (controller, proxy) = fixture.proxied_controller("a").await;
    let held = proxy.intercept(Intercept::Request, |call| call.body.contains(r#""replicas":1"#));
    fixture.create(workload(DEPLOYMENT, "job", "scale", 0)).await;
    let held = held.await;

    fixture.patch(DEPLOYMENT, "job", annotations("redleader.io/paused", Some("true"))).await;
    assert_eq!(held.let_through().await, 409);
    controller.outlast_renewals(3).await;
    assert_eq!(fixture.get(DEPLOYMENT, "job").await["spec"]["replicas"], 0);
}

#[tokio::test]
async fn replicas_that_are_put_back_get_a_conflict_event_and_growing_pauses() {
    let fixture = Fixture::new().await;
    fixture.create(workload(STATEFUL_SET, "job", "scale", 2)).await;
    let (controller, proxy) = fixture.proxied_controller("a").await;
    fixture.until_replicas(STATEFUL_SET, "job", 1).await;

    let argo = PatchParams {
        field_manager: Some("argocd-controller".to_owned()),
        ..PatchParams::default()
    };
    for _ in 0..2 {
        let put_back = Patch::Merge(json!({ "spec": { "replicas": 2 } }));
        fixture.workloads(STATEFUL_SET).patch("job", &argo, &put_back).await.unwrap();
        fixture.until_replicas(STATEFUL_SET, "job", 1).await;
    }
    fixture.until_event("job", "Conflict", "\"argocd-controller\" set replicas to 2").await;
    assert_eq!(
        controller.metric(&fixture.series("redleader_conflicts_total", "job")).await,
        Some(2.0)
    );

    // A token is the wall clock in microseconds, so the fences show how long it held back.
    let fences: Vec<u64> = (proxy.writes().iter())
        .filter_map(|call| {
            let patch: serde_json::Value = serde_json::from_str(&call.body).ok()?;
            patch["metadata"]["annotations"]["redleader.io/fence"].as_str()?.parse().ok()
        })
        .collect();
    assert!(
        fences[fences.len() - 1] - fences[0] >= 3_000_000,
        "it paused for 1 s, then 2 s: {fences:?}"
    );
}
