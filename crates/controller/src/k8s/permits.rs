//! The calls on guarded pods. They belong to no election, because a guard outlives its workload's.

use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::{DeleteParams, PartialObjectMeta, Preconditions};
use serde_json::json;

use super::error::{ApiError, in_time};
use super::lenient::Lenient;
use super::requests::{Version, Written, patch_if_unchanged};
use crate::objects::labels::{CONTROLLERS, PERMIT};
use crate::objects::pod::Pod;
use crate::permit::{Record, Roster};

pub async fn write_record(kube: &kube::Client, pod: &Pod, record: &Record) -> Written {
    annotate(kube, pod, PERMIT, &record.text()).await
}

pub async fn write_roster(kube: &kube::Client, pod: &Pod, roster: &Roster) -> Written {
    annotate(kube, pod, CONTROLLERS, &roster.text()).await
}

/// With no grace period, so only for a pod whose app cannot be running: a revoked one, or one that
/// waits. The latter must be unchanged, because it may just have got its permit.
pub async fn discard(kube: &kube::Client, pod: &Pod) -> Result<(), ApiError> {
    let uid = Some(pod.uid.to_string());
    let resource_version = pod.is_gated.then(|| pod.resource_version.to_string());
    let parameters = DeleteParams::default()
        .grace_period(0)
        .preconditions(Preconditions { uid, resource_version });
    in_time(api(kube, pod).delete(&pod.name, &parameters)).await.map(drop)
}

async fn annotate(kube: &kube::Client, pod: &Pod, key: &str, text: &str) -> Written {
    let patch = json!({ "metadata": { "annotations": { key: text } } });
    patch_if_unchanged(api(kube, pod), &pod.name, Version::of_pod(pod), patch).await
}

fn api(kube: &kube::Client, pod: &Pod) -> Api<Lenient<PartialObjectMeta<core::Pod>>> {
    Api::namespaced(kube.clone(), &pod.namespace)
}
