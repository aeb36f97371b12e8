//! Which pods get a guard, and what is said of the rest.

use serde_json::{Value, json};

use super::Trial;
use crate::controller::gate::kubectl;
use testkit::fixture::{DEPLOYMENT, Fixture, annotations};
use testkit::guard::{FIRST_GUARD, GUARD, PERMIT};
use testkit::runbook::Runbook;

#[tokio::test]
async fn a_guarded_pod_passes_the_restricted_level_and_a_quota_and_keeps_its_class() {
    let trial = Trial::new().await;
    let (fixture, amounts) = (&trial.fixture, json!({ "cpu": "200m", "memory": "100Mi" }));
    let level = "pod-security.kubernetes.io/enforce=restricted";
    fixture.kubectl(&["label", "namespace", &fixture.namespace, level]).await;
    // No quota controller runs here.
    let hard = json!({ "requests.cpu": "1", "limits.cpu": "1", "requests.memory": "1Gi", "limits.memory": "1Gi" });
    let used = Value::from_iter(hard.as_object().unwrap().keys().map(|key| (key.clone(), "0")));
    fixture.create(json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "all" }, "spec": { "hard": hard } })).await;
    let status = json!({ "status": { "hard": hard, "used": used } }).to_string();
    fixture.kubectl(&["patch", "quota", "all", "--subresource=status", "--patch", &status]).await;

    let mut manifest = trial.manifest(DEPLOYMENT);
    let app = &mut manifest["spec"]["template"]["spec"]["containers"][0];
    app["resources"] = json!({ "limits": amounts });
    app["securityContext"] = json!({
        "runAsNonRoot": true, "runAsUser": 1234, "allowPrivilegeEscalation": false,
        "capabilities": { "drop": ["ALL"] }, "seccompProfile": { "type": "RuntimeDefault" },
    });
    let applied = kubectl(fixture, "apply", Some(&manifest)).await;
    assert_eq!((applied.code, &*applied.stderr), (Some(0), ""));
    let pod = json!(trial.next_pod(None).await);
    assert_eq!(pod["status"]["qosClass"], "Guaranteed");
    let guard = &pod["spec"]["initContainers"][1];
    assert_eq!(
        [&guard["name"], &guard["image"]],
        [&json!(FIRST_GUARD), &pod["spec"]["containers"][0]["image"]]
    );
    assert_eq!(guard["securityContext"]["runAsUser"], 1234);
    let used = fixture
        .kubectl(&["get", "quota", "all", "-o", r"jsonpath={.status.used.limits\.cpu}"])
        .await;
    assert_eq!(used, "300m");
    assert_eq!(kubectl(fixture, "diff", Some(&manifest)).await.success(), "");

    let runbook = Runbook::in_cluster(&fixture.redis, fixture, "web");
    runbook.until_problems(&[]).await;
    fixture
        .patch_pod(pod["metadata"]["name"].as_str().unwrap(), annotations(PERMIT, Some("off")))
        .await;
    runbook.until_it_shows("unguarded", "has its guard switched off").await;
}

#[tokio::test]
async fn a_pod_that_cannot_be_guarded_keeps_the_gate_and_is_told_why_at_apply_and_in_status() {
    let trial = Trial::new().await;
    let refuse = async |fixture: &Fixture, name: &str, change: fn(&mut Value), why: &str| {
        let mut manifest = fixture.singleton(DEPLOYMENT, name);
        manifest["metadata"]["annotations"] = json!({ GUARD: "15s" });
        change(&mut manifest);
        let applied = kubectl(fixture, "apply", Some(&manifest)).await;
        assert!(
            applied.stderr.contains("gets no guard") && applied.stderr.contains(why),
            "{applied:?}"
        );
        let pod = fixture.only_pod(name, None).await;
        assert_eq!(pod.spec.unwrap().init_containers, None);
        fixture.until_event(name, "GateLifted", "may start").await;
        fixture.until_event(name, "Unguarded", why).await;
        let runbook = Runbook::in_cluster(&fixture.redis, fixture, name);
        runbook.until_problems(&["unguarded"]).await;
        runbook.until_it_shows("RedleaderUnguarded", why).await;
    };
    let own = &trial.fixture;
    let in_template = |it: &mut Value| {
        it["spec"]["template"]["metadata"]["annotations"][GUARD] =
            it["metadata"]["annotations"][GUARD].take();
        it["metadata"]["annotations"] = json!({});
    };
    let other = Fixture::with_scheduler().await;
    let _controller = other.gating_controller("a").await;
    tokio::join!(
        refuse(
            own,
            "host",
            |it| it["spec"]["template"]["spec"]["hostPID"] = json!(true),
            "hostPID"
        ),
        refuse(
            own,
            "unit",
            |it| it["metadata"]["annotations"][GUARD] = json!("15"),
            "from 2s to 5m"
        ),
        refuse(own, "place", in_template, "is in its pod template"),
        refuse(&other, "image", |_| {}, "no --guard-image"),
    );

    let mut many = trial.manifest(DEPLOYMENT);
    many["metadata"]["annotations"]["redleader.io/replicas"] = json!("2");
    let applied = kubectl(own, "apply --dry-run=server", Some(&many)).await;
    assert!(applied.stderr.contains("Only a singleton can have one"), "{applied:?}");
}
