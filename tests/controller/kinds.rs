//! DaemonSets, and kinds that `--kind` names.

use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use testkit::api_proxy::{ApiProxy, Intercept};
use testkit::cluster::CONTROLLER;
use testkit::custom_kind::{HERD, Herds};
use testkit::fixture::{
    DEPLOYMENT, Fixture, STATEFUL_SET, in_group, when_scaled, with, with_claims, workload,
};
use testkit::kubelet::ON_NODES;

#[tokio::test]
async fn a_kind_whose_crd_or_rights_come_late_or_go_harms_nothing_else() {
    let (fixture, herds) = (Fixture::new().await, Herds::new());
    let controller = fixture.flagged_controller("a", &[&herds.flag()]).await;
    let assert_works = async |name: &str| {
        controller.until_status("/readyz", 200).await;
        fixture.create(workload(DEPLOYMENT, name, "scale", 0)).await;
        fixture.until_replicas(DEPLOYMENT, name, 1).await;
    };
    let failing = format!("redleader_failing_watches{{resource=\"{}/{HERD}\"}}", herds.group);
    controller.process.until_logged("waiting for its CRD").await;
    assert_works("before").await;

    herds.define(&fixture.cluster).await;
    controller.until_metric(&failing, 1.0).await;
    assert_works("forbidden").await;
    fixture.create(in_group(workload(DEPLOYMENT, "part", "scale", 0), "shop", 1)).await;
    fixture.until_event("part", "InvalidConfig", "may not see the whole group").await;

    herds.grant_rights(&fixture.cluster).await;
    fixture.until_replicas(DEPLOYMENT, "part", 1).await;
    let _operator = herds.operate(&fixture);
    fixture.create(herds.like(with(workload(DEPLOYMENT, "job", "scale", 0), "replicas", 2))).await;
    fixture.create(herds.like(workload(DEPLOYMENT, "web", "label", 3))).await;
    herds.until_replicas(&fixture, "job", 2).await;
    let active = fixture.watcher.settled("web", 3).await;
    fixture.set_ready(&active.name, false).await;
    assert!(fixture.watcher.successor("web", &active).await.token > active.token);
    fixture.watcher.assert_never_two_active().await;
    controller
        .until_metric(&fixture.workload_series("redleader_active_pods", HERD, "job"), 2.0)
        .await;

    fixture.kubectl(&["delete", "crd", &format!("herds.{}", herds.group)]).await;
    controller.until_status(&fixture.route("job"), 404).await;
    assert_works("after").await;
}

#[tokio::test]
async fn a_stuck_write_to_a_custom_kind_fails_after_any_change_and_its_volumes_are_kept() {
    let (fixture, herds) = (Fixture::new().await, Herds::new());
    tokio::join!(herds.define(&fixture.cluster), herds.grant_rights(&fixture.cluster));
    let proxy = ApiProxy::start(fixture.cluster.client(CONTROLLER).await).await;
    let start = proxy.intercept(Intercept::Request, |call| call.uri.contains("/herds/job"));
    let _controller = fixture.controller_as("a", proxy.kubeconfig.path(), &[&herds.flag()]).await;
    fixture.create(herds.like(workload(DEPLOYMENT, "job", "scale", 0))).await;
    let start = start.await;
    let pause = Patch::Merge(with(json!({}), "paused", true));
    herds.api(&fixture).patch("job", &PatchParams::default(), &pause).await.unwrap();
    assert_eq!(start.let_through().await, 409);

    // An operator that makes a StatefulSet, and copies its resource's labels to it.
    let herd = fixture.create(herds.like(workload(DEPLOYMENT, "db", "scale", 1))).await;
    let mut part = with_claims(workload(STATEFUL_SET, "db", "scale", 1));
    let api_version = format!("{}/v1", herds.group);
    part["metadata"]["ownerReferences"] = json!([{ "apiVersion": api_version, "kind": HERD, "name": "db", "uid": herd.uid(), "controller": true }]);
    fixture.create(part).await;
    fixture.patch(STATEFUL_SET, "db", when_scaled("Delete")).await;
    fixture.until_event("db", "InvalidConfig", "would delete its volumes").await;
    assert_eq!(fixture.events("db", "InvalidConfig").await.len(), 1);
}

#[tokio::test]
async fn a_daemon_set_has_one_active_pod_and_an_unknown_annotation_gets_an_event() {
    let fixture = Fixture::new().await;
    fixture.add_nodes(&["a", "b"]).await;
    let mut agent = with(workload("DaemonSet", "agent", "scale", 0), "stratgey", "label");
    agent["spec"].as_object_mut().unwrap().remove("replicas");
    let template = &mut agent["spec"]["template"];
    template["metadata"]["annotations"] = json!({ ON_NODES: "" });
    template["spec"]["nodeSelector"] = json!({ ON_NODES: fixture.namespace });
    template["spec"]["tolerations"] = json!([{ "operator": "Exists" }]);
    fixture.create(agent).await;
    let _controller = fixture.controller("a").await;
    fixture.until_event("agent", "InvalidConfig", "cannot be scaled").await;
    fixture.until_event("agent", "SettingIgnored", "redleader.io/stratgey is not").await;

    fixture.patch("DaemonSet", "agent", with(json!({}), "strategy", "label")).await;
    let active = fixture.watcher.settled("agent", 2).await;
    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("agent", &active).await;
    fixture.watcher.assert_never_two_active().await;

    let mut beside = workload(DEPLOYMENT, "web", "scale", 0);
    beside["metadata"]["labels"]["redleader.io/election"] = json!("agent");
    fixture.create(beside).await;
    fixture.until_event("web", "InvalidConfig", "DaemonSet").await;
}
