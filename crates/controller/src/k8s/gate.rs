//! The gate's calls on pods, ReplicaSets and pod templates.

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::core::v1 as core;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ListParams, ObjectMeta, PartialObjectMeta, Patch,
    PatchParams, Preconditions,
};
use kube::{Api, Resource};
use serde_json::{Value, json};

use super::error::{ApiError, in_time};
use super::json::require_node;
use super::lenient::Lenient;
use super::requests::{ElectionApi, Version, Written, as_us, conditional, list_now};
use crate::objects::id::Text;
use crate::objects::kind::Kind;
use crate::objects::labels::{AVOIDS, FENCE, GATE, GATED, GUARDED, PERMIT};
use crate::objects::meta::Settings;
use crate::objects::others::ReplicaSet;
use crate::objects::pod::Pod;
use crate::objects::workload::Workload;
use crate::permit::{OFF, State};

/// The webhook is not asked about writes by our usual manager, so that it can never hold up a stop.
const STAMPING_MANAGER: &str = "redleader-stamp";

/// Lets the pod's app start. A guarded pod gets its permit by the same write.
pub async fn lift(kube: &kube::Client, pod: &Pod) -> Written {
    let granted = pod.guard.as_ref().map(|it| it.record.in_state(State::Granted).text());
    let patch = granted.map(|it| json!({ "metadata": { "annotations": { PERMIT: it } } }));
    remove_gate(kube, pod, patch.unwrap_or_default()).await
}

/// Lets the pod's app start, or run on, with no controller.
pub async fn release(kube: &kube::Client, pod: &Pod) -> Written {
    let patch =
        pod.guard.as_ref().map(|_| json!({ "metadata": { "annotations": { PERMIT: OFF } } }));
    remove_gate(kube, pod, patch.unwrap_or_default()).await
}

/// It leaves any other gate on.
async fn remove_gate(kube: &kube::Client, pod: &Pod, mut patch: Value) -> Written {
    if pod.guard.as_ref().is_none_or(|it| it.is_unscheduled) {
        patch["spec"]["schedulingGates"] = json!([{ "$patch": "delete", "name": GATE }]);
    }
    let patch = Patch::Strategic(conditional(patch, &Version::of_pod(pod)));
    let api =
        Api::<Lenient<PartialObjectMeta<core::Pod>>>::namespaced(kube.clone(), &pod.namespace);
    in_time(api.patch(&pod.name, &as_us(), &patch)).await.map(|_| Some(Version::of_pod(pod)))
}

/// The patch that takes the stamps off.
pub(super) fn without_stamp(kind: &Kind) -> Value {
    let template =
        json!({ "metadata": { "labels": { GATED: null }, "annotations": { GUARDED: null } } });
    kind.template_path().iter().rfold(template, |value, field| json!({ *field: value }))
}

impl ElectionApi {
    /// Makes any lift of this pod fail that was planned from its present version.
    pub async fn fence_gated(&self, pod: &Pod) -> Written {
        let patch =
            json!({ "metadata": { "annotations": { FENCE: fastrand::u64(..).to_string() } } });
        self.patch::<core::Pod>(&pod.name, Version::of_pod(pod), patch).await
    }

    /// Lets a guarded pod have any node but these. Its guards hold its app.
    pub async fn schedule(&self, pod: &Pod, lost_nodes: &[Text]) -> Written {
        let avoids = (!lost_nodes.is_empty()).then(|| lost_nodes.join(","));
        let mut patch = json!({ "metadata": { "annotations": { PERMIT: null, AVOIDS: avoids } } });
        if !lost_nodes.is_empty() {
            // The cache has no affinity, and a patch replaces all its terms.
            let by_name = ListParams::default().fields(&format!("metadata.name={}", pod.name));
            let read = self.list_with::<core::Pod>(&by_name).await?.pop().and_then(|it| it.spec);
            patch["spec"]["affinity"]["nodeAffinity"] =
                json!(read.ok_or(ApiError::Stale)?.affinity.and_then(|it| it.node_affinity));
            lost_nodes
                .iter()
                .for_each(|it| require_node(&mut patch["spec"], "NotIn", &json!(&**it)));
        }
        remove_gate(&self.kube, pod, patch).await
    }

    pub async fn delete_pod(&self, pod: &Pod) -> Result<(), ApiError> {
        let uid = Preconditions { uid: Some(pod.uid.to_string()), resource_version: None };
        let parameters = DeleteParams::default().preconditions(uid);
        in_time(self.api::<core::Pod>().delete(&pod.name, &parameters)).await.map(drop)
    }

    pub async fn scale_to_zero(&self, set: &ReplicaSet) -> Written {
        self.patch_replica_set(set, json!({ "spec": { "replicas": 0 } })).await
    }

    pub async fn copy_settings(&self, set: &ReplicaSet, settings: &Settings) -> Written {
        let removed = set.settings.keys().map(|key| (key.clone(), Value::Null));
        let kept = settings.iter().map(|(key, value)| (key.clone(), json!(value)));
        let annotations = Value::from_iter(removed.chain(kept));
        self.patch_replica_set(set, json!({ "metadata": { "annotations": annotations } })).await
    }

    /// An empty write, which the webhook turns into a stamp. A stamp of our own would look like
    /// protection even if the API server could not reach the webhook.
    pub async fn ask_for_stamp(&self, workload: &Workload) -> Result<(), ApiError> {
        let api = self.api_of_kind::<Lenient<PartialObjectMeta<DynamicObject>>>(&workload.kind);
        let manager = PatchParams { field_manager: Some(STAMPING_MANAGER.to_owned()), ..as_us() };
        let patch = Patch::Merge(conditional(json!({}), &Version::of_workload(workload)));
        in_time(api.patch(&workload.name, &manager, &patch)).await.map(drop)
    }

    pub async fn remove_stamp(&self, workload: &Workload) -> Written {
        self.patch_workload(workload, without_stamp(&workload.kind)).await
    }

    /// By a list, because `get` would need one more right.
    pub async fn read_meta(
        &self,
        resource: &ApiResource,
        name: &str,
    ) -> Result<Option<ObjectMeta>, ApiError> {
        let api = Api::namespaced_with(self.kube.clone(), &self.election.namespace, resource);
        let by_name = ListParams::default().fields(&format!("metadata.name={name}"));
        let mut listed = list_now::<PartialObjectMeta<DynamicObject>>(api, &by_name).await?;
        Ok(listed.pop().map(|object| object.meta().clone()))
    }

    async fn patch_replica_set(&self, set: &ReplicaSet, patch: Value) -> Written {
        let version =
            Version { uid: set.uid.clone(), resource_version: set.resource_version.clone() };
        self.patch::<apps::ReplicaSet>(&set.name, version, patch).await
    }
}
