//! Every kind of workload, and all that tells them apart. A new kind is added here, and to the RBAC.

use std::borrow::Cow;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet, StatefulSetSpec};
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    LabelSelector, LabelSelectorRequirement, OwnerReference,
};
use k8s_openapi::jiff::Timestamp;

use super::pod::Pod;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Deployment,
    StatefulSet,
    CronJob,
}

/// Evaluates `$body` with `$K` as the Kubernetes type of `$kind`.
macro_rules! with_type_of {
    ($kind:expr, $K:ident => $body:expr) => {{
        use k8s_openapi::api::{apps::v1 as apps, batch::v1 as batch};
        use $crate::model::kind::Kind;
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
        }
    }};
}
pub(crate) use with_type_of;

/// What a workload's pods name as their controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodOwner {
    ReplicaSet,
    Job,
    Workload,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::CronJob];

    pub fn name(self) -> &'static str {
        with_type_of!(self, K => <K as k8s_openapi::Resource>::KIND)
    }

    pub fn api_version(self) -> &'static str {
        with_type_of!(self, K => <K as k8s_openapi::Resource>::API_VERSION)
    }

    /// Such as `deployments`.
    pub fn resource(self) -> &'static str {
        with_type_of!(self, K => <K as k8s_openapi::Resource>::URL_PATH_SEGMENT)
    }

    pub fn pod_owner(self) -> PodOwner {
        match self {
            Self::Deployment => PodOwner::ReplicaSet,
            Self::StatefulSet => PodOwner::Workload,
            Self::CronJob => PodOwner::Job,
        }
    }

    pub fn pod_owner_name(self) -> &'static str {
        match self.pod_owner() {
            PodOwner::ReplicaSet => "ReplicaSet",
            PodOwner::Job => "Job",
            PodOwner::Workload => self.name(),
        }
    }

    /// Whether it starts pods at ticks. It then has no replicas, and any number of pods is right.
    pub fn is_scheduled(self) -> bool {
        self == Self::CronJob
    }

    /// The field of its spec that starts and stops it, and its value for this many replicas.
    pub fn switch(self, replicas: i32) -> (&'static str, serde_json::Value) {
        match self {
            Self::Deployment | Self::StatefulSet => ("replicas", replicas.into()),
            Self::CronJob => ("suspend", (replicas == 0).into()),
        }
    }

    /// Whether the workload `name` will take over a pod that it selects, and that no known workload
    /// owns.
    pub fn may_adopt(self, name: &str, pod: &Pod) -> bool {
        match self {
            // It adopts ReplicaSets, and never a bare pod.
            Self::Deployment => pod.owner.is_some(),
            Self::StatefulSet => {
                suffix(&pod.name, name).is_some_and(|it| it.parse::<u32>().is_ok())
            }
            Self::CronJob => false,
        }
    }

    /// Whether a pod that the workload `name` selects may be its own, when its owner is not cached.
    pub fn may_own(self, name: &str, owner: Option<&OwnerReference>) -> bool {
        match self {
            Self::Deployment | Self::StatefulSet => {
                owner.is_none_or(|owner| owner.kind == self.pod_owner_name())
            }
            Self::CronJob => {
                let tick = owner.and_then(|owner| suffix(&owner.name, name));
                tick.is_some_and(|tick| tick.parse::<u64>().is_ok())
            }
        }
    }
}

fn suffix<'a>(name: &'a str, stem: &str) -> Option<&'a str> {
    name.strip_prefix(stem)?.strip_prefix('-')
}

/// Which pods of an older revision Kubernetes is going to replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollout {
    All,
    /// A StatefulSet's partition.
    FromOrdinal(i32),
    /// It is paused, or waits for someone to delete each pod.
    Halted,
}

impl Rollout {
    pub fn replaces(self, pod: &Pod) -> bool {
        let ordinal = || pod.name.rsplit('-').next().and_then(|it| it.parse().ok());
        match self {
            Self::All => true,
            Self::FromOrdinal(first) => ordinal() >= Some(first),
            Self::Halted => false,
        }
    }

    fn of_stateful_set(spec: &StatefulSetSpec) -> Self {
        let strategy = spec.update_strategy.as_ref();
        if strategy.is_some_and(|it| it.type_.as_deref() == Some("OnDelete")) {
            return Self::Halted;
        }
        let start = spec.ordinals.as_ref().and_then(|it| it.start).unwrap_or(0);
        let partition = strategy.and_then(|it| it.rolling_update.as_ref()?.partition).unwrap_or(0);
        Self::FromOrdinal(start.saturating_add(partition))
    }
}

/// The fields that are read of each kind.
pub struct Spec<'a> {
    pub kind: Kind,
    pub replicas: Option<i32>,
    pub selector: Cow<'a, LabelSelector>,
    pub template: &'a PodTemplateSpec,
    pub update_revision: Option<&'a str>,
    pub rollout: Rollout,
    pub observed_generation: Option<i64>,
    pub deletes_claims: bool,
    pub last_tick: Option<Timestamp>,
}

pub trait WorkloadResource: kube::Resource {
    fn read_spec(&self) -> Option<Spec<'_>>;
}

impl WorkloadResource for Deployment {
    fn read_spec(&self) -> Option<Spec<'_>> {
        let spec = self.spec.as_ref()?;
        Some(Spec {
            kind: Kind::Deployment,
            replicas: spec.replicas,
            selector: Cow::Borrowed(&spec.selector),
            template: &spec.template,
            update_revision: None,
            rollout: if spec.paused == Some(true) { Rollout::Halted } else { Rollout::All },
            deletes_claims: false,
            observed_generation: self.status.as_ref().and_then(|it| it.observed_generation),
            last_tick: None,
        })
    }
}

impl WorkloadResource for StatefulSet {
    fn read_spec(&self) -> Option<Spec<'_>> {
        let spec = self.spec.as_ref()?;
        let retention = spec.persistent_volume_claim_retention_policy.as_ref();
        Some(Spec {
            kind: Kind::StatefulSet,
            replicas: spec.replicas,
            selector: Cow::Borrowed(&spec.selector),
            template: &spec.template,
            update_revision: self.status.as_ref().and_then(|it| it.update_revision.as_deref()),
            rollout: Rollout::of_stateful_set(spec),
            deletes_claims: spec.volume_claim_templates.iter().flatten().next().is_some()
                && retention.is_some_and(|it| it.when_scaled.as_deref() == Some("Delete")),
            observed_generation: self.status.as_ref().and_then(|it| it.observed_generation),
            last_tick: None,
        })
    }
}

impl WorkloadResource for CronJob {
    fn read_spec(&self) -> Option<Spec<'_>> {
        let of_jobs = LabelSelectorRequirement {
            key: "job-name".to_owned(),
            operator: "Exists".to_owned(),
            values: None,
        };
        let selector = LabelSelector { match_expressions: Some(vec![of_jobs]), match_labels: None };
        let spec = self.spec.as_ref()?;
        Some(Spec {
            kind: Kind::CronJob,
            replicas: Some((spec.suspend != Some(true)).into()),
            selector: Cow::Owned(selector),
            template: &spec.job_template.spec.as_ref()?.template,
            update_revision: None,
            rollout: Rollout::Halted,
            deletes_claims: false,
            observed_generation: self.metadata.generation,
            last_tick: self.status.as_ref().and_then(|it| Some(it.last_schedule_time.as_ref()?.0)),
        })
    }
}
