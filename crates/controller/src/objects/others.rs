//! The little that is kept of ReplicaSets, Jobs, autoscalers and nodes.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use kube::api::{ObjectMeta, PartialObjectMeta, ResourceExt};

use super::id::Text;
use super::labels::GATED;
use super::meta::{Settings, annotation, label, owner, settings, text};

/// A Deployment's, and an Argo Rollout's.
const REVISIONS: [&str; 2] = ["deployment.kubernetes.io/revision", "rollout.argoproj.io/revision"];
/// KEDA itself scales to 0 and back, and leaves the rest to an autoscaler with this label.
const KEDA_LABEL: &str = "scaledobject.keda.sh/name";
/// Karpenter and the cluster autoscaler drain a node with these, and no cordon.
const DRAIN_TAINTS: [&str; 3] =
    ["karpenter.sh/disrupted", "karpenter.sh/disruption", "ToBeDeletedByClusterAutoscaler"];

#[derive(Debug, Default)]
pub struct ReplicaSet {
    pub name: Text,
    pub uid: Text,
    pub resource_version: Text,
    pub owner: Text,
    pub revision: u64,
    pub is_stamped: bool,
    /// What an undo to it would give its Deployment.
    pub settings: Settings,
}

impl ReplicaSet {
    /// `None` for one that nothing owns.
    pub fn read(set: &PartialObjectMeta<apps::ReplicaSet>) -> Option<Self> {
        Self::of(&set.metadata)
    }

    pub fn of(meta: &ObjectMeta) -> Option<Self> {
        let revision = REVISIONS.iter().find_map(|key| annotation(meta, key));
        Some(Self {
            name: text(&meta.name),
            uid: text(&meta.uid),
            resource_version: text(&meta.resource_version),
            owner: owner(meta)?,
            revision: revision.and_then(|number| number.parse().ok()).unwrap_or(0),
            is_stamped: label(meta, GATED).is_some(),
            settings: settings(meta),
        })
    }
}

#[derive(Debug)]
pub struct Job {
    pub name: Text,
    pub uid: Text,
    pub owner: Text,
    pub terminating: bool,
}

impl Job {
    /// `None` for one that has finished, or that nothing owns.
    pub fn read(job: &batch::Job) -> Option<Self> {
        let mut conditions =
            job.status.iter().flat_map(|status| status.conditions.iter().flatten());
        if conditions.any(|it| matches!(&*it.type_, "Complete" | "Failed") && it.status == "True") {
            return None;
        }
        Some(Self {
            name: text(&job.metadata.name),
            uid: text(&job.metadata.uid),
            owner: owner(&job.metadata)?,
            terminating: job.metadata.deletion_timestamp.is_some(),
        })
    }
}

#[derive(Debug, Default)]
pub struct Autoscaler {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub target_group: Text,
    pub target_kind: Text,
    pub target_name: Text,
    pub max_replicas: i32,
    /// Any other leaves a workload at 0 replicas alone.
    pub scales_to_zero: bool,
}

impl Autoscaler {
    pub fn read(autoscaler: &HorizontalPodAutoscaler) -> Option<Self> {
        let (meta, spec) = (&autoscaler.metadata, autoscaler.spec.as_ref()?);
        let target = &spec.scale_target_ref;
        let version = target.api_version.as_deref().unwrap_or("apps/v1");
        Some(Self {
            namespace: text(&meta.namespace),
            name: text(&meta.name),
            uid: text(&meta.uid),
            target_group: version.split('/').next()?.into(),
            target_kind: target.kind.as_str().into(),
            target_name: target.name.as_str().into(),
            max_replicas: spec.max_replicas,
            scales_to_zero: spec.min_replicas == Some(0) || label(meta, KEDA_LABEL).is_some(),
        })
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Text,
    pub uid: Text,
    pub labels: BTreeMap<String, String>,
    /// Or tainted for a drain.
    pub is_cordoned: bool,
}

impl Node {
    pub fn read(node: &core::Node) -> Self {
        Self {
            name: text(&node.metadata.name),
            uid: text(&node.metadata.uid),
            labels: node.labels().clone(),
            is_cordoned: node.spec.as_ref().is_some_and(|spec| {
                let mut taints = spec.taints.iter().flatten();
                spec.unschedulable == Some(true)
                    || taints.any(|it| DRAIN_TAINTS.contains(&&*it.key))
            }),
        }
    }
}
