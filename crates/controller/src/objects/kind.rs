//! Every kind of workload, and all that tells them apart.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ApiResource;
use serde_json::{Value, json};

use super::custom_kind::CustomKind;
use super::pod::Pod;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Deployment,
    StatefulSet,
    CronJob,
    DaemonSet,
    /// One that `--kind` names.
    Custom(Arc<CustomKind>),
}

/// Evaluates `$body` with `$K` as the Kubernetes type of `$kind`, or else `$other`.
macro_rules! with_type_of {
    ($kind:expr, $K:ident => $body:expr, $custom:pat => $other:expr) => {{
        use k8s_openapi::api::{apps::v1 as apps, batch::v1 as batch};
        use $crate::objects::kind::Kind;
        match $kind {
            Kind::Deployment => {
                type $K = apps::Deployment;
                $body
            }
            Kind::StatefulSet => {
                type $K = apps::StatefulSet;
                $body
            }
            Kind::CronJob => {
                type $K = batch::CronJob;
                $body
            }
            Kind::DaemonSet => {
                type $K = apps::DaemonSet;
                $body
            }
            Kind::Custom($custom) => $other,
        }
    }};
}
pub(crate) use with_type_of;

impl Kind {
    pub const BUILT_IN: [Self; 4] =
        [Self::Deployment, Self::StatefulSet, Self::CronJob, Self::DaemonSet];

    pub fn name(&self) -> &str {
        with_type_of!(self, K => <K as k8s_openapi::Resource>::KIND, it => &it.resource.kind)
    }

    pub fn group(&self) -> &str {
        with_type_of!(self, K => <K as k8s_openapi::Resource>::GROUP, it => &it.resource.group)
    }

    pub fn resource(&self) -> ApiResource {
        with_type_of!(self, K => ApiResource::erase::<K>(&()), it => it.resource.clone())
    }

    /// Whether a controller that cannot watch it is not ready. An install may lack the right to others.
    pub fn is_required(&self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::CronJob)
    }

    pub fn may_have_replica_sets(&self) -> bool {
        matches!(self, Self::Deployment | Self::Custom(_))
    }

    /// Whether we know its rollouts well enough to run its pods one at a time.
    pub fn can_be_singleton(&self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet)
    }

    pub fn template_path(&self) -> &'static [&'static str] {
        match self {
            Self::CronJob => &["spec", "jobTemplate", "spec", "template"],
            _ => &["spec", "template"],
        }
    }

    /// Whether it starts pods at ticks. It then has no replicas, and any number of pods is right.
    pub fn is_scheduled(&self) -> bool {
        *self == Self::CronJob
    }

    /// Whether its status shows when its own controller has seen a stop.
    pub fn confirms_stops(&self) -> bool {
        !matches!(self, Self::CronJob | Self::Custom(_))
    }

    /// The path to the field that starts and stops it. It is empty if there is none.
    pub fn switch_path(&self) -> Vec<&str> {
        match self {
            Self::Deployment | Self::StatefulSet => vec!["spec", "replicas"],
            Self::CronJob => vec!["spec", "suspend"],
            Self::DaemonSet => Vec::new(),
            Self::Custom(it) => it.scale.iter().flat_map(|scale| scale.replicas.fields()).collect(),
        }
    }

    pub fn switch_value(&self, replicas: i32) -> Value {
        if self.is_scheduled() { (replicas == 0).into() } else { replicas.into() }
    }

    /// The patch that sets that field.
    pub fn switch(&self, replicas: i32) -> Value {
        let nest = |value, field: &str| json!({ field: value });
        self.switch_path().into_iter().rfold(self.switch_value(replicas), nest)
    }

    /// Whether the workload `name` will take over a pod that it selects, and that no known workload
    /// owns.
    pub fn may_adopt(&self, name: &str, pod: &Pod) -> bool {
        match self {
            // It adopts ReplicaSets, and never a bare pod.
            Self::Deployment => pod.owner.is_some(),
            Self::StatefulSet => {
                suffix(&pod.name, name).is_some_and(|it| it.parse::<u32>().is_ok())
            }
            Self::CronJob => false,
            Self::DaemonSet | Self::Custom(_) => true,
        }
    }

    /// Whether a pod that the workload `name` selects may be its own, when its owner is not cached.
    pub fn may_own(&self, name: &str, owner: Option<&OwnerReference>) -> bool {
        match self {
            Self::Deployment => owner.is_none_or(|owner| owner.kind == "ReplicaSet"),
            Self::StatefulSet | Self::DaemonSet => owner.is_none_or(|it| it.kind == self.name()),
            Self::CronJob => {
                let tick = owner.and_then(|owner| suffix(&owner.name, name));
                tick.is_some_and(|tick| tick.parse::<u64>().is_ok())
            }
            Self::Custom(_) => true,
        }
    }
}

fn suffix<'a>(name: &'a str, stem: &str) -> Option<&'a str> {
    name.strip_prefix(stem)?.strip_prefix('-')
}
