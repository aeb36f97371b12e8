//! The gate, with the real scheduler.

mod lost_node;
mod never_two;
mod outages;
mod reports;
mod slips;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, EvictParams};
use serde_json::{Value, json};

use testkit::fixture::{Fixture, annotations};
use testkit::kubelet::IS_STUCK;
use testkit::pod_watcher::STAMP;
use testkit::process::Outcome;

fn image(tag: impl std::fmt::Display) -> Value {
    let containers = json!([{ "name": "app", "image": format!("app:{tag}") }]);
    json!({ "spec": { "template": { "spec": { "containers": containers } } } })
}

async fn evict(fixture: &Fixture, pod: &Pod) {
    fixture.pods.evict(&pod.name_any(), &EvictParams::default()).await.unwrap();
}

async fn delete_by_force(fixture: &Fixture, pod: &Pod) {
    fixture.pods.delete(&pod.name_any(), &DeleteParams::default().grace_period(0)).await.unwrap();
}

/// From now on, its kubelet does not end it.
async fn make_stuck(fixture: &Fixture, pod: &Pod) {
    fixture.patch_pod(&pod.name_any(), annotations(IS_STUCK, Some(""))).await;
}

async fn is_stamped(fixture: &Fixture, kind: &str, name: &str) -> bool {
    fixture.get(kind, name).await["spec"]["template"]["metadata"]["labels"][STAMP].is_string()
}

/// Runs kubectl in the namespace, on this manifest if there is one.
pub async fn kubectl(fixture: &Fixture, words: &str, manifest: Option<&Value>) -> Outcome {
    let mut command = fixture.cluster.kubectl_command(&["--namespace", &fixture.namespace]);
    let file = tempfile::NamedTempFile::new().unwrap();
    command.args(words.split(' '));
    if let Some(manifest) = manifest {
        std::fs::write(&file, manifest.to_string()).unwrap();
        command.arg("--filename").arg(file.path());
    }
    Outcome::of(command).await
}
