//! Workloads that the controller cannot manage.

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::support::stage::{
    DEPLOYMENT, STATEFUL_SET, Stage, annotations, cron_job, labels, workload,
};
use crate::support::wait::until;
use crate::support::witness::ROLE;

fn edited(name: &str, strategy: &str, edit: impl FnOnce(&mut Value)) -> Value {
    let mut manifest = workload(DEPLOYMENT, name, strategy, 2);
    edit(&mut manifest);
    manifest
}

fn autoscaler(target: &str) -> Value {
    let target_ref = json!({ "apiVersion": "apps/v1", "kind": DEPLOYMENT, "name": target });
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": { "name": format!("{target}-scaler") },
        "spec": { "maxReplicas": 5, "scaleTargetRef": target_ref },
    })
}

#[tokio::test]
async fn invalid_workloads_get_one_event_and_no_write_and_hold_up_no_other() {
    let stage = Stage::new().await;
    let not_standby = json!([{ "key": ROLE, "operator": "NotIn", "values": ["standby"] }]);
    let mut labelled_cron_job = cron_job("report");
    labelled_cron_job["metadata"]["annotations"]["redleader.io/strategy"] = json!("label");
    let cases = [
        (
            workload(DEPLOYMENT, "typo", "lable\n\"x", 2),
            r#"is "lable\n\"x"; set it to "scale" or "label""#,
        ),
        (workload(DEPLOYMENT, "twin", "scale", 2), "StatefulSet"),
        (
            edited("other-twin", "label", |it| {
                (it["kind"], it["metadata"]["labels"]["redleader.io/election"]) =
                    (json!(STATEFUL_SET), json!("twin"))
            }),
            "Deployment",
        ),
        (
            edited("in-selector", "label", |it| {
                it["spec"]["selector"]["matchExpressions"] = not_standby
            }),
            "Its selector has the label redleader.io/role",
        ),
        (
            edited("in-template", "label", |it| {
                it["spec"]["template"]["metadata"]["labels"][ROLE] = json!("active")
            }),
            "Its pod template has the label",
        ),
        (
            workload(DEPLOYMENT, "autoscaled", "scale", 2),
            "HorizontalPodAutoscaler autoscaled-scaler targets it",
        ),
        (
            edited("nameless", "scale", |it| {
                it["metadata"]["labels"]["redleader.io/election"] = json!("")
            }),
            "is empty",
        ),
        (
            edited("half-paused", "scale", |it| {
                it["metadata"]["annotations"]["redleader.io/paused"] = json!("yes")
            }),
            "redleader.io/paused is \"yes\"",
        ),
        (
            edited("undecided", "scale", |it| {
                it["metadata"]["annotations"]["redleader.io/failover"] = json!("maybe")
            }),
            "redleader.io/failover is \"maybe\"",
        ),
        (
            edited("all-asked-for", "label", |it| {
                it["spec"]["template"]["metadata"]["annotations"] =
                    json!({ "redleader.io/activate": "true" })
            }),
            "which is for one pod",
        ),
        (labelled_cron_job, r#"is "label"; set it to "scale"."#),
    ];
    for manifest in
        [autoscaler("autoscaled"), autoscaler("good"), workload(DEPLOYMENT, "good", " Label ", 2)]
    {
        stage.create(manifest).await;
    }
    for (manifest, _) in &cases {
        stage.create(manifest.clone()).await;
    }
    let controllers = [stage.proxied_controller("a").await, stage.proxied_controller("b").await];

    stage.witness.settled("good", 2).await;
    for (manifest, cause) in &cases {
        let name = manifest["metadata"]["name"].as_str().unwrap();
        stage.until_event(name, "InvalidConfig", cause).await;
        let route =
            stage.route(manifest["metadata"]["labels"]["redleader.io/election"].as_str().unwrap());
        until("someone leads it", async || {
            controllers[0].0.status(&route).await == 200
                || controllers[1].0.status(&route).await == 200
        })
        .await;
    }
    for (controller, proxy) in &controllers {
        assert_eq!(controller.count_logged("InvalidConfig"), cases.len());
        for write in proxy.writes() {
            assert!(
                write.uri.contains("/events") || write.uri.contains("/pods/good-"),
                "{write:?}"
            );
        }
    }
    // Each controller reports a problem once in each half hour, and one may have just begun.
    assert!((1..=2).contains(&stage.events("typo", "InvalidConfig").await.len()));
    assert!(stage.kubectl(&["describe", DEPLOYMENT, "typo"]).await.contains("InvalidConfig"));

    stage.patch(DEPLOYMENT, "typo", annotations("redleader.io/strategy", Some("label"))).await;
    stage.witness.settled("typo", 2).await;
    stage.kubectl(&["delete", "hpa", "autoscaled-scaler"]).await;
    stage.until_replicas(DEPLOYMENT, "autoscaled", 1).await;
}

#[tokio::test]
async fn when_one_of_two_workloads_leaves_an_election_the_other_takes_it_over() {
    let (stage, _controllers, _) = Stage::with_web().await;
    let mut second = workload(DEPLOYMENT, "second", "label", 2);
    second["metadata"]["labels"]["redleader.io/election"] = json!("web");
    stage.create(second).await;
    stage.until_event("web", "InvalidConfig", "second is in the election").await;

    stage.patch(DEPLOYMENT, "web", labels("redleader.io/election", None)).await;
    stage.witness.settled("second", 2).await;
    stage.until_event("web", "OptedOut", "left the election").await;
    stage.until_unmarked("web").await;
}

#[tokio::test]
async fn a_write_that_admission_refuses_gets_an_event_and_holds_up_no_other_workload() {
    let stage = Stage::new().await;
    let policy = tempfile::NamedTempFile::new().unwrap();
    let (name, group) = (&stage.namespace, "admissionregistration.k8s.io/v1");
    let rule = json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"] });
    let constraints = json!({ "resourceRules": [rule], "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": name } } });
    let validation = json!({ "expression": "object.metadata.labels.app != 'locked'", "message": "locked pods are locked" });
    let items = json!([
        { "apiVersion": group, "kind": "ValidatingAdmissionPolicy", "metadata": { "name": name },
          "spec": { "matchConstraints": constraints, "validations": [validation] } },
        { "apiVersion": group, "kind": "ValidatingAdmissionPolicyBinding", "metadata": { "name": name },
          "spec": { "policyName": name, "validationActions": ["Deny"] } },
    ]);
    std::fs::write(
        &policy,
        json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string(),
    )
    .unwrap();
    stage.kubectl(&["create", "-f", policy.path().to_str().unwrap()]).await;
    stage.create(workload(DEPLOYMENT, "locked", "label", 1)).await;
    let pod = stage
        .witness
        .until("it has a pod", |seen| Some(seen.pods("locked").first()?.name_any()))
        .await;
    let probe = kube::api::Patch::Merge(labels("probe", Some("1")));
    let dry_run = kube::api::PatchParams::default().dry_run();
    until("the policy is in force", async || {
        stage.pods.patch(&pod, &dry_run, &probe).await.is_err()
    })
    .await;

    stage.create(workload(DEPLOYMENT, "good", "label", 2)).await;
    let _controller = stage.controller("a").await;
    stage.until_event("locked", "WriteRefused", "locked pods are locked").await;
    stage.witness.settled("good", 2).await;
}
