//! The fields that are read of each kind of workload.

use std::borrow::Cow;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet, StatefulSetSpec};
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::Value;

use super::custom_kind::CustomKind;
use super::kind::Kind;
use super::pod::Pod;
use super::{meta, selector};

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
        match self {
            Self::All => true,
            Self::FromOrdinal(first) => pod.ordinal() >= Some(first),
            Self::Halted => false,
        }
    }

    fn of_stateful_set(spec: &StatefulSetSpec) -> Self {
        let strategy = spec.update_strategy.as_ref();
        if strategy.is_some_and(|it| it.type_.as_deref() == Some("OnDelete")) {
            return Self::Halted;
        }
        let partition = strategy.and_then(|it| it.rolling_update.as_ref()?.partition).unwrap_or(0);
        Self::FromOrdinal(first_ordinal(spec).saturating_add(partition))
    }
}

fn first_ordinal(spec: &StatefulSetSpec) -> i32 {
    spec.ordinals.as_ref().and_then(|it| it.start).unwrap_or(0)
}

pub struct Spec<'a> {
    pub kind: Kind,
    pub replicas: Option<i32>,
    /// It is empty for a custom kind that shows none.
    pub selector: Cow<'a, LabelSelector>,
    pub template: Cow<'a, PodTemplateSpec>,
    pub update_revision: Option<&'a str>,
    pub rollout: Rollout,
    /// Whether its own controller has acted on this spec.
    pub is_observed: bool,
    pub deletes_claims: bool,
    pub ends_pods_in_turn: bool,
    pub first_ordinal: Option<i32>,
    pub last_tick: Option<Timestamp>,
}

impl<'a> Spec<'a> {
    fn new(
        kind: Kind,
        selector: Cow<'a, LabelSelector>,
        template: Cow<'a, PodTemplateSpec>,
    ) -> Self {
        Self {
            kind,
            replicas: None,
            selector,
            template,
            update_revision: None,
            rollout: Rollout::Halted,
            is_observed: true,
            deletes_claims: false,
            ends_pods_in_turn: false,
            first_ordinal: None,
            last_tick: None,
        }
    }

    fn borrowing(kind: Kind, selector: &'a LabelSelector, template: &'a PodTemplateSpec) -> Self {
        Self::new(kind, Cow::Borrowed(selector), Cow::Borrowed(template))
    }

    pub fn selects_by(&self, label: &str) -> bool {
        let LabelSelector { match_labels, match_expressions } = &*self.selector;
        match_labels.as_ref().is_some_and(|labels| labels.contains_key(label))
            || match_expressions.iter().flatten().any(|expression| expression.key == label)
    }

    pub fn template_label(&self, key: &str) -> Option<&str> {
        meta::label(self.template.metadata.as_ref()?, key)
    }

    /// Beside what its `/scale` names, it reads the fields that the built-in kinds have, if it finds them.
    pub fn of_custom(kind: &Arc<CustomKind>, object: &DynamicObject) -> Self {
        let (data, scale) = (&object.data, kind.scale.as_ref());
        let (spec, status) = (&data["spec"], &data["status"]);
        let shown =
            scale.and_then(|it| selector::parse(it.selector.as_ref()?.find(data).as_str()?));
        // Its spec's comes first: a Rollout's status selects only one revision.
        let selector = LabelSelector::deserialize(&spec["selector"]).ok();
        let selector = selector.filter(|it| *it != LabelSelector::default());
        let selector = selector.or(shown.map(LabelSelector::from)).unwrap_or_default();
        let template = PodTemplateSpec::deserialize(&spec["template"]).unwrap_or_default();
        let number = |value: &Value| value.as_i64().or_else(|| value.as_str()?.parse().ok());
        let replicas = scale.and_then(|it| number(it.replicas.find(data)));
        let has_pods = scale.and_then(|it| number(it.status_replicas.find(data))) > Some(0);
        let observed = number(&status["observedGeneration"]);
        Self {
            replicas: replicas.map(|count| count.try_into().unwrap_or(i32::MAX)),
            is_observed: observed.is_none_or(|it| Some(it) >= object.metadata.generation)
                && !(replicas == Some(0) && has_pods),
            deletes_claims: spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete",
            ends_pods_in_turn: spec["podManagementPolicy"] == "OrderedReady",
            ..Self::new(Kind::Custom(kind.clone()), Cow::Owned(selector), Cow::Owned(template))
        }
    }
}

pub trait WorkloadResource: kube::Resource {
    fn read_spec(&self) -> Option<Spec<'_>>;
}

impl WorkloadResource for Deployment {
    fn read_spec(&self) -> Option<Spec<'_>> {
        let (spec, status) = (self.spec.as_ref()?, self.status.as_ref());
        Some(Spec {
            replicas: spec.replicas,
            rollout: if spec.paused == Some(true) { Rollout::Halted } else { Rollout::All },
            is_observed: status.and_then(|it| it.observed_generation) >= self.metadata.generation,
            ..Spec::borrowing(Kind::Deployment, &spec.selector, &spec.template)
        })
    }
}

impl WorkloadResource for StatefulSet {
    fn read_spec(&self) -> Option<Spec<'_>> {
        let (spec, status) = (self.spec.as_ref()?, self.status.as_ref());
        let retention = spec.persistent_volume_claim_retention_policy.as_ref();
        Some(Spec {
            replicas: spec.replicas,
            update_revision: status.and_then(|it| it.update_revision.as_deref()),
            rollout: Rollout::of_stateful_set(spec),
            first_ordinal: Some(first_ordinal(spec)),
            deletes_claims: spec.volume_claim_templates.iter().flatten().next().is_some()
                && retention.is_some_and(|it| it.when_scaled.as_deref() == Some("Delete")),
            ends_pods_in_turn: spec.pod_management_policy.as_deref() != Some("Parallel"),
            is_observed: status.and_then(|it| it.observed_generation) >= self.metadata.generation,
            ..Spec::borrowing(Kind::StatefulSet, &spec.selector, &spec.template)
        })
    }
}

impl WorkloadResource for DaemonSet {
    fn read_spec(&self) -> Option<Spec<'_>> {
        let spec = self.spec.as_ref()?;
        let strategy = spec.update_strategy.as_ref().and_then(|it| it.type_.as_deref());
        Some(Spec {
            replicas: self.status.as_ref().map(|status| status.desired_number_scheduled),
            rollout: if strategy == Some("OnDelete") { Rollout::Halted } else { Rollout::All },
            ..Spec::borrowing(Kind::DaemonSet, &spec.selector, &spec.template)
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
        let template = &spec.job_template.spec.as_ref()?.template;
        Some(Spec {
            replicas: Some((spec.suspend != Some(true)).into()),
            last_tick: self.status.as_ref().and_then(|it| Some(it.last_schedule_time.as_ref()?.0)),
            ..Spec::new(Kind::CronJob, Cow::Owned(selector), Cow::Borrowed(template))
        })
    }
}
