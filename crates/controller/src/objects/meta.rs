//! Reads the fields that every kind of object has.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;

use super::id::Text;
use super::labels::outlasts_undo;

pub fn text(field: &Option<String>) -> Text {
    field.as_deref().unwrap_or_default().into()
}

/// Kubernetes' default is 30 s.
pub fn grace(spec: Option<&core::PodSpec>) -> Duration {
    seconds(spec.and_then(|spec| spec.termination_grace_period_seconds).unwrap_or(30))
}

/// The cap, 68 years, keeps sums from overflowing.
pub fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.clamp(0, i32::MAX.into()).unsigned_abs())
}

pub fn controller_of(meta: &ObjectMeta) -> Option<&OwnerReference> {
    meta.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
}

pub fn owner(meta: &ObjectMeta) -> Option<Text> {
    Some(controller_of(meta)?.uid.as_str().into())
}

pub fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(String::as_str)
}

pub fn label<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.labels.as_ref()?.get(key).map(String::as_str)
}

/// Our annotations that an undo must not change.
pub type Settings = BTreeMap<String, String>;

pub fn settings(meta: &ObjectMeta) -> Settings {
    let ours = meta.annotations.iter().flatten().filter(|(key, _)| outlasts_undo(key));
    ours.map(|(key, value)| (key.clone(), value.clone())).collect()
}
