//! The manifests and patches that tests start from.

use serde_json::{Value, json};

use crate::app::APP_PORT;
use crate::kubelet::SERVES;

pub const DEPLOYMENT: &str = "Deployment";
pub const STATEFUL_SET: &str = "StatefulSet";
pub const CRON_JOB: &str = "CronJob";

/// A workload's manifest. Its election, and its pods' label `app`, are its name.
pub fn workload(kind: &str, name: &str, strategy: &str, replicas: u32) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {
            "name": name,
            "labels": { "redleader.io/election": name },
            "annotations": { "redleader.io/strategy": strategy },
        },
        "spec": {
            "replicas": replicas,
            "selector": { "matchLabels": { "app": name } },
            "template": {
                "metadata": { "labels": { "app": name } },
                "spec": { "containers": [{ "name": "app", "image": "app:1" }] },
            },
        },
    })
}

/// A suspended CronJob whose ticks are a year apart.
pub fn cron_job(name: &str) -> Value {
    let mut manifest = workload(CRON_JOB, name, "scale", 0);
    let mut template = manifest["spec"]["template"].take();
    template["spec"]["restartPolicy"] = json!("Never");
    manifest["apiVersion"] = json!("batch/v1");
    manifest["spec"] = json!({
        "schedule": "17 3 1 7 *",
        "suspend": true,
        "jobTemplate": { "spec": { "template": template } },
    });
    manifest
}

/// An autoscaler of the Deployment with this name.
pub fn autoscaler(target: &str) -> Value {
    let target_ref = json!({ "apiVersion": "apps/v1", "kind": DEPLOYMENT, "name": target });
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": { "name": format!("{target}-scaler") },
        "spec": { "maxReplicas": 5, "scaleTargetRef": target_ref },
    })
}

/// Gives each pod of a StatefulSet a volume claim.
pub fn with_claims(mut manifest: Value) -> Value {
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    manifest["spec"]["volumeClaimTemplates"] =
        json!([{ "metadata": { "name": "data" }, "spec": spec }]);
    manifest
}

pub fn when_scaled(policy: &str) -> Value {
    json!({ "spec": { "persistentVolumeClaimRetentionPolicy": { "whenScaled": policy } } })
}

pub fn labels(key: &str, value: Option<&str>) -> Value {
    json!({ "metadata": { "labels": { key: value } } })
}

pub fn annotations(key: &str, value: Option<&str>) -> Value {
    json!({ "metadata": { "annotations": { key: value } } })
}

/// Its pods have this readiness probe, and an `App` at the port `http`.
pub fn probed(mut manifest: Value, timeout: &str, probe: Value) -> Value {
    manifest["metadata"]["annotations"]["redleader.io/probe-timeout"] = json!(timeout);
    let template = &mut manifest["spec"]["template"];
    template["metadata"]["annotations"][SERVES] = json!("");
    let container = &mut template["spec"]["containers"][0];
    container["ports"] = json!([{ "name": "http", "containerPort": APP_PORT }]);
    container["readinessProbe"] = probe;
    manifest
}

/// It has no selector, and the name of its election.
pub fn service(election: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": { "name": election, "labels": { "redleader.io/election": election } },
        "spec": { "ports": [{ "port": 80 }] },
    })
}

/// With this annotation of ours, such as `replicas`.
pub fn with(mut manifest: Value, setting: &str, value: impl ToString) -> Value {
    manifest["metadata"]["annotations"][format!("redleader.io/{setting}")] =
        json!(value.to_string());
    manifest
}

pub fn in_group(mut manifest: Value, election: &str, order: i32) -> Value {
    manifest["metadata"]["labels"]["redleader.io/election"] = json!(election);
    with(manifest, "order", order)
}
