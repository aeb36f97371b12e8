//! `status`, the route, the metrics and the Events give one cause.

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::runbook::assert_not_silent;
use testkit::fixture::{DEPLOYMENT, Fixture, workload};
use testkit::kubelet::IS_SCHEDULED;
use testkit::operator::status;
use testkit::runbook::Runbook;
use testkit::wait::until;

#[tokio::test]
async fn each_names_the_pod_its_node_and_the_reason_and_then_a_lost_quorum() {
    let mut fixture = Fixture::new().await;
    let condition = |name, status| json!({ "type": name, "status": status });
    let crashing = json!({
        "conditions": [condition("Ready", "False")],
        "containerStatuses": [{
            "name": "app", "image": "app:1", "imageID": "", "ready": false, "restartCount": 3,
            "state": { "waiting": { "reason": "CrashLoopBackOff", "message": "hunter2" } },
            "lastState": { "terminated": { "exitCode": 137, "reason": "OOMKilled", "message": "hunter2" } },
        }],
    });
    let lost = json!({ "conditions": [condition("Ready", "False"), condition("ContainersReady", "True")] });
    let message = "0/3 nodes are available:\n3 Insufficient cpu.";
    let unscheduled = json!({ "conditions": [
        { "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message },
    ] });
    let cases: [(_, Value, _); 3] = [
        (
            "crashing",
            crashing,
            "on node stand-in (CrashLoopBackOff in container app, which exited with status 137 (OOMKilled))",
        ),
        ("web", lost, "on node stand-in (NodeNotReady: its node has stopped reporting)"),
        (
            "large",
            unscheduled,
            "on no node (Unschedulable: 0/3 nodes are available: 3 Insufficient cpu)",
        ),
    ];
    let mut notes = Vec::new();
    for (name, status, place) in cases {
        let mut manifest = workload(DEPLOYMENT, name, "label", 1);
        let is_large = name == "large";
        if is_large {
            manifest["spec"]["template"]["metadata"]["annotations"] = json!({ IS_SCHEDULED: "" });
        }
        fixture.create(manifest).await;
        fixture.until_running(name, usize::from(!is_large)).await;
        let pod = fixture
            .watcher
            .until("it has a pod", |seen| seen.pods(name).first()?.metadata.name.clone())
            .await;
        let patch = Patch::Merge(json!({ "status": status }));
        fixture.pods.patch_status(&pod, &PatchParams::default(), &patch).await.unwrap();
        notes.push((name, format!("Pod {pod} is unready {place}.")));
    }
    let controller = fixture.controller("a").await;
    for (name, note) in &notes {
        let event = fixture.until_event(name, "NothingActive", "(no_ready_pod)").await;
        fixture.until_event(name, "NoEligiblePod", note).await;
        let runbook = Runbook::in_cluster(&fixture.redis, &fixture, name);
        let shown = runbook.until_problems(&["no_ready_pod"]).await["problems"][0]["detail"].take();
        assert_eq!(controller.json(&fixture.route(name)).await["detail"], shown);
        assert!(event.ends_with(note) && event.ends_with(shown.as_str().unwrap()), "{event}");
    }

    fixture.redis[..2].iter_mut().for_each(|server| server.kill());
    let route = fixture.route("web");
    until("it knows", async || controller.json(&route).await["problem"] == "no_quorum").await;
    assert_not_silent(&fixture, &controller, "no_quorum").await;
    let shown = status(&fixture.redis, &fixture.election("web")).await["problems"][0].take();
    assert_eq!(shown["problem"], "no_quorum");
    let event =
        fixture.until_event("web", "NothingActive", shown["detail"].as_str().unwrap()).await;
    assert!(event.ends_with(&notes[1].1), "{event}");
}
