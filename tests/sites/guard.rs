//! A guarded pod at a site.

use std::time::Duration;

use serde_json::json;

use testkit::controller::redleader;
use testkit::fixture::DEPLOYMENT;
use testkit::guard::{Record, guarded};
use testkit::process::Outcome;
use testkit::runtime::Runtime;
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::until;

/// Longer than the delay would be without it.
const PERMIT: Duration = Duration::from_secs(20);

async fn running_in_the_east(
    failover: &'static str,
    permit: Duration,
) -> (Sites, Record, [Runtime; 2]) {
    let mut sites = Sites::start(failover).await;
    sites.sites.iter_mut().for_each(|site| site.has_guard = true);
    let (sites, record) = (sites.with_webhooks().await, Record::new());
    let runtimes = [EAST, WEST].map(|it| {
        Runtime::start(sites[it].fixture.pods.clone(), redleader().get_program().as_ref())
    });
    let manifest = record.hear(guarded(stopped(DEPLOYMENT, "web"), permit));
    sites[EAST].fixture.create(manifest.clone()).await;
    sites.transfer("web", &["--to=east", "--wait-ready"]).await.success();
    sites[WEST].fixture.create(manifest).await;
    sites.until_movable(EAST, 0).await;
    record.until_written(&sites[EAST].fixture.covered_pod("web", None).await, Duration::ZERO).await;
    (sites, record, runtimes)
}

#[tokio::test]
async fn in_auto_it_is_dead_before_another_site_starts_although_nothing_can_scale_it_down() {
    let (sites, record, _runtimes) = running_in_the_east("auto", PERMIT).await;
    let old = sites[EAST].fixture.covered_pod("web", None).await;
    // Its controllers go on renewing its permit on the pod, and cannot stop the workload.
    let policy = json!({
        "matchConstraints": {
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": sites[EAST].fixture.namespace } },
            "resourceRules": [{ "apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["deployments"] }],
        },
        "validations": [{ "expression": "false" }],
    });
    let (east, name) = (&sites[EAST].fixture, &sites[EAST].fixture.namespace);
    let binding = json!({ "policyName": name, "validationActions": ["Deny"] });
    for (kind, spec) in
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
    {
        let version = "admissionregistration.k8s.io/v1";
        east.cluster.apply(&json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name }, "spec": spec })).await;
    }
    let trial = ["--namespace", name, "label", "deployment/web", "a=b", "--dry-run=server"];
    until("writes are refused", async || {
        Outcome::of(east.cluster.kubectl_command(&trial)).await.code != Some(0)
    })
    .await;
    sites[EAST].cut_off_from_redis();

    let new = sites[WEST].fixture.covered_pod("web", None).await;
    record.until_written(&new, Duration::from_secs(1)).await;
    record.assert_in_turn(&[&old, &new]);
    assert_eq!(sites[EAST].fixture.get(DEPLOYMENT, "web").await["spec"]["replicas"], 1);
}

#[tokio::test]
async fn in_auto_it_is_dead_before_another_site_starts_although_its_controllers_are_gone() {
    let (mut sites, record, _runtimes) = running_in_the_east("auto", PERMIT).await;
    let old = sites[EAST].fixture.covered_pod("web", None).await;
    sites[EAST].controllers.clear();
    let new = sites[WEST].fixture.covered_pod("web", None).await;
    record.until_written(&new, Duration::from_secs(1)).await;
    record.assert_in_turn(&[&old, &new]);
}

#[tokio::test]
async fn in_manual_it_runs_on_with_no_redis_and_then_moves_as_planned() {
    let permit = Duration::from_secs(8);
    let (mut sites, record, _runtimes) = running_in_the_east("manual", permit).await;
    let old = sites[EAST].fixture.covered_pod("web", None).await;
    sites[EAST].cut_off_from_redis();
    sites[EAST].restart_unready().await;
    record.until_written(&old, permit * 5 / 4).await;
    sites[EAST].reconnect();
    sites.until_state("web", "led").await;
    sites.transfer("web", &["--to=west", "--wait-ready"]).await.success();
    let new = sites[WEST].fixture.covered_pod("web", None).await;
    record.until_written(&new, Duration::from_secs(1)).await;
    record.assert_in_turn(&[&old, &new]);
}
