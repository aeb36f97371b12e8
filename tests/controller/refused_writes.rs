//! An admission policy refuses our patches of some pods.

use kube::api::{Patch, PatchParams};
use serde_json::json;

use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, annotations, labels, workload};
use testkit::runbook::Runbook;
use testkit::wait::until;

/// Its status can still change, and it can be deleted.
async fn lock(fixture: &Fixture, pod: &str) {
    let policy = tempfile::NamedTempFile::new().unwrap();
    let (name, group) = (&fixture.namespace, "admissionregistration.k8s.io/v1");
    let rule = json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"] });
    let constraints = json!({ "resourceRules": [rule], "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": name } } });
    let validation = json!({ "expression": "!('locked' in oldObject.metadata.labels)", "message": "locked pods are locked" });
    let items = json!([
        { "apiVersion": group, "kind": "ValidatingAdmissionPolicy", "metadata": { "name": name },
          "spec": { "matchConstraints": constraints, "validations": [validation] } },
        { "apiVersion": group, "kind": "ValidatingAdmissionPolicyBinding", "metadata": { "name": name },
          "spec": { "policyName": name, "validationActions": ["Deny"] } },
    ]);
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": items });
    std::fs::write(&policy, list.to_string()).unwrap();
    fixture.patch_pod(pod, labels("locked", Some(""))).await;
    fixture.kubectl(&["create", "-f", policy.path().to_str().unwrap()]).await;
    let (probe, dry_run) =
        (Patch::Merge(labels("probe", Some("1"))), PatchParams::default().dry_run());
    until("the policy is in force", async || {
        fixture.pods.patch(pod, &dry_run, &probe).await.is_err()
    })
    .await;
}

#[tokio::test]
async fn a_pod_that_was_never_marked_is_passed_over_and_holds_up_nothing() {
    let fixture = Fixture::new().await;
    fixture.create(workload(STATEFUL_SET, "web", "label", 3)).await;
    fixture.until_running("web", 3).await;
    lock(&fixture, "web-0").await;

    fixture.create(workload(DEPLOYMENT, "good", "label", 2)).await;
    let _controller = fixture.controller("a").await;
    let note = fixture.until_event("web", "WriteRefused", "locked pods are locked").await;
    assert!(note.contains("Pod web-0 cannot be patched, so it is passed over"), "{note}");
    fixture.watcher.settled("good", 2).await;
    let active = fixture.watcher.until("a pod is active", |seen| seen.active("web")).await;
    fixture.set_ready(&active.name, false).await;
    assert_eq!(fixture.watcher.successor("web", &active).await.name, "web-2");
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_ready_standby_that_cannot_be_fenced_is_named_and_deleting_it_helps() {
    let (fixture, _controllers, active) = Fixture::with_web().await;
    let locked = fixture.standbys("web").await.remove(0);
    lock(&fixture, &locked).await;

    fixture.set_ready(&active.name, false).await;
    let note = fixture.until_event("web", "WriteRefused", "or delete that pod").await;
    assert!(note.starts_with(&format!("Pod {locked} ")), "{note}");
    let runbook = Runbook::in_cluster(&fixture.redis, &fixture, "web").with("POD", &locked);
    let status = runbook.until_problems(&["writes_refused"]).await;
    assert_eq!(
        (&status["problems"][0]["detail"], &status["is_down"]),
        (&json!(note), &json!(true))
    );
    runbook.follow("writes_refused").await;
    fixture.watcher.successor("web", &active).await;
    runbook.until_problems(&[]).await;
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_planned_move_that_cannot_finish_leaves_the_working_pod_active() {
    for locked in 0..2 {
        let (fixture, _controllers, active) = Fixture::with_web().await;
        let standbys = fixture.standbys("web").await;
        fixture.set_ready(&standbys[0], false).await;
        fixture.patch_pod(&standbys[0], annotations("redleader.io/activate", Some("true"))).await;
        lock(&fixture, &standbys[locked]).await;

        fixture.set_ready(&standbys[0], true).await;
        fixture.until_event("web", "WriteRefused", &standbys[locked]).await;
        assert_eq!(fixture.watcher.settled("web", 3).await, active);
        assert_eq!(fixture.events("web", "Demoted").await, [""; 0]);
    }
}
