//! Puts manifests into a view of the cluster, as `kubectl apply` would.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cluster::{View, selector_of};
use super::finding::{Finding, Level};
use crate::cache::objects::Cache;
use crate::cache::store::{Indexed, Store};
use crate::objects::id::{ElectionId, Text};
use crate::objects::kind::{Kind, with_type_of};
use crate::objects::labels::{ELECTION, WRITTEN};
use crate::objects::others::Autoscaler;
use crate::objects::service::Service;
use crate::objects::workload::Workload;

/// The most values in a manifest that is read. An empty container takes 2 KB once it has its type.
const MAX_VALUES: usize = 50_000;
/// Longer than any that Kubernetes takes. Many findings may repeat one name.
const MAX_NAME_BYTES: usize = 512;
const SERVICE: &str = "Service";
const AUTOSCALER: &str = "HorizontalPodAutoscaler";

/// A kind, a namespace and a name.
type Name = (String, Text, Text);

/// What the manifests touch.
#[derive(Default)]
pub struct Applied {
    pub elections: BTreeSet<ElectionId>,
    pub services: BTreeSet<(String, String)>,
    /// The uid of every object that a manifest could replace.
    uids: HashMap<Name, Text>,
}

pub fn apply(view: &mut View, manifests: Vec<(String, Value)>) -> Applied {
    let mut applied = Applied::default();
    for (_, cache) in &view.caches {
        let workloads = cache.workloads.iter().flat_map(|it| it.store.all());
        workloads.for_each(|it| applied.note(&**it));
        cache.services.all().for_each(|it| applied.note(&**it));
        cache.autoscalers.all().for_each(|it| applied.note(&**it));
    }
    for (place, manifest) in manifests {
        if let Err((level, text)) = apply_one(view, manifest, &mut applied) {
            view.findings.push(Finding::general(level, format!("{place}: {text}")));
        }
    }
    applied
}

impl Applied {
    fn note(&mut self, object: &impl Named) {
        self.uids.insert(object.name(), object.uid().clone());
    }
}

trait Named: Indexed {
    fn name(&self) -> Name;
}

impl Named for Workload {
    fn name(&self) -> Name {
        let kind = format!("{}/{}", self.kind.group(), self.kind.name());
        (kind, self.namespace.clone(), self.name.clone())
    }
}

impl Named for Service {
    fn name(&self) -> Name {
        (SERVICE.to_owned(), self.election.namespace.clone(), self.name.clone())
    }
}

impl Named for Autoscaler {
    fn name(&self) -> Name {
        (AUTOSCALER.to_owned(), self.namespace.clone(), self.name.clone())
    }
}

type Objection = (Level, String);

fn apply_one(view: &mut View, mut manifest: Value, applied: &mut Applied) -> Result<(), Objection> {
    let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let (Some(version), Some(kind)) = (text("/apiVersion"), text("/kind")) else {
        return Err((
            Level::Error,
            "it has no apiVersion and kind, so it is no manifest.".to_owned(),
        ));
    };
    let group = version.rsplit_once('/').map_or("", |(group, _)| group);
    let name =
        text("/metadata/name").or_else(|| text("/metadata/generateName")).unwrap_or_default();
    let namespace = text("/metadata/namespace").filter(|it| !it.is_empty());
    let namespace = namespace.unwrap_or_else(|| view.default_namespace.clone());
    let what = format!("{kind} {namespace}/{name}");
    if [&version, &kind, &name, &namespace].iter().any(|it| it.len() > MAX_NAME_BYTES) {
        return Err((
            Level::Error,
            format!("it has a name past the limit of {MAX_NAME_BYTES} bytes."),
        ));
    }
    let is_labelled = !manifest["metadata"]["labels"][ELECTION].is_null();
    let warn_if = |is_so: bool, text: &str| {
        if is_so { Err((Level::Warning, format!("{what} {text}"))) } else { Ok(()) }
    };

    let mut caches = view.caches.iter_mut();
    let Some((_, cache)) = caches.find(|(only, _)| only.as_ref().is_none_or(|it| *it == namespace))
    else {
        return warn_if(is_labelled, "is in a namespace that the controller does not watch.");
    };
    let index = cache
        .workloads
        .iter()
        .position(|it| it.kind.as_ref().is_some_and(|it| it.group() == group && it.name() == kind));
    let is_read =
        index.is_some() || matches!((group, &*kind), ("", SERVICE) | ("autoscaling", AUTOSCALER));
    if !is_read {
        // Tools copy a workload's labels to its ConfigMaps and the like.
        let runs_pods = manifest["spec"]["template"].is_object()
            || !group.ends_with("k8s.io") && group.contains('.');
        return warn_if(
            is_labelled && runs_pods,
            "is of a kind that is not watched, so it is not checked; see --kind.",
        );
    }
    if name.is_empty() {
        return Err((Level::Error, format!("its {kind} has no name.")));
    }
    if normalize(&mut manifest) > MAX_VALUES {
        return Err((Level::Error, format!("{what} is past the limit of {MAX_VALUES} values.")));
    }
    let key = (kind.clone(), Text::from(&*namespace), Text::from(&*name));
    manifest["metadata"]["namespace"] = namespace.clone().into();
    manifest["metadata"]["name"] = name.clone().into();
    manifest["metadata"]["uid"] = format!("00000000 {what}").into();
    let unreadable = |problem: String| (Level::Error, format!("{what} cannot be read: {problem}."));
    match index {
        Some(index) => {
            let slip = put_workload(cache, index, manifest, applied).map_err(unreadable)?;
            slip.map_or(Ok(()), |slip| Err((Level::Warning, format!("{what}: {slip}"))))
        }
        None if kind == SERVICE => {
            let mut service: core::Service = read(&manifest).map_err(unreadable)?;
            let (name, selector) = selector_of(&service);
            applied.services.insert(name.clone());
            view.services.insert(name, selector);
            let live = take(cache, |cache| &mut cache.services, &key, applied);
            service.metadata.uid =
                live.as_ref().map(|it| it.uid.to_string()).or(service.metadata.uid);
            // The API server would give it the cluster's family.
            let families = live.map_or(vec!["IPv4".into()], |it| {
                it.families.iter().map(|it| it.name().into()).collect()
            });
            service.spec.get_or_insert_default().ip_families.get_or_insert(families);
            let new = Service::read(&service).filter(|_| cache.keeps_slices);
            put(cache, |cache| &mut cache.services, new, applied);
            Ok(())
        }
        None => {
            // The target is the same in every version.
            manifest["apiVersion"] = "autoscaling/v2".into();
            let new = Autoscaler::read(&read(&manifest).map_err(unreadable)?);
            take(cache, |cache| &mut cache.autoscalers, &key, applied);
            put(cache, |cache| &mut cache.autoscalers, new, applied);
            Ok(())
        }
    }
}

/// Returns its slip, if it seems to be meant to opt in.
fn put_workload(
    cache: &mut Cache,
    index: usize,
    manifest: Value,
    applied: &mut Applied,
) -> Result<Option<String>, String> {
    let Some(kind) = cache.workloads[index].kind.clone() else { return Ok(None) };
    let new = with_type_of!(&kind, K => Workload::read(&read::<K>(&manifest)?),
        custom => Workload::read_custom(custom, &read::<DynamicObject>(&manifest)?));
    let mut new = new.ok_or("it has no spec")?;
    let slip = new.slip.clone();
    if let Some(live) = take(cache, |cache| &mut cache.workloads[index].store, &new.name(), applied)
    {
        let path = kind.switch_path();
        let is_set = kind != Kind::DaemonSet
            && !path.iter().fold(&manifest, |it, field| &it[field]).is_null();
        if let Some((ours, theirs)) = new.opt_in.as_mut().zip(live.opt_in.as_ref()) {
            ours.update_revision.clone_from(&theirs.update_revision);
            let written = theirs.settings.iter().filter(|(key, _)| WRITTEN.contains(&key.as_str()));
            ours.settings.extend(written.map(|(key, value)| (key.clone(), value.clone())));
        }
        // The rest is what the API server and redleader have written, which an apply leaves alone.
        new = Workload {
            replicas: if is_set { new.replicas } else { live.replicas },
            stops_by: if new.strategy().is_some() { new.stops_by } else { live.stops_by },
            deletes_claims: new.deletes_claims,
            opt_in: new.opt_in,
            ..Workload::clone(&live)
        };
    }
    put(cache, |cache| &mut cache.workloads[index].store, Some(new), applied);
    Ok(slip)
}

/// As on its way to the API server: a null is no field, and 1.0 is 1. Returns how many values it has.
fn normalize(value: &mut Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter_mut().map(normalize).sum(),
        Value::Object(fields) => {
            fields.retain(|_, it| !it.is_null());
            fields.values_mut().map(normalize).sum()
        }
        Value::Number(number) => {
            if let Some(whole) = number.as_f64().filter(|it| number.is_f64() && it.fract() == 0.0) {
                *value = (whole as i64).into();
            }
            0
        }
        _ => 0,
    }
}

fn read<K: DeserializeOwned>(manifest: &Value) -> Result<K, String> {
    serde_path_to_error::deserialize(manifest).map_err(|error| {
        // The rest quotes the value, which may be a password.
        let text = error.inner().to_string();
        match text.rsplit_once(", expected ").map_or("something else", |(_, kind)| kind) {
            "a string" => format!("{} must be a string; put it in quotes", error.path()),
            kind => format!("{} must be {kind}", error.path()),
        }
    })
}

fn take<T: Named>(
    cache: &mut Cache,
    store: impl Fn(&mut Cache) -> &mut Store<T>,
    name: &Name,
    applied: &mut Applied,
) -> Option<Arc<T>> {
    let live = store(cache).get(applied.uids.get(name)?)?.clone();
    applied.elections.extend(cache.elections_near(&*live));
    store(cache).remove(live.uid())
}

fn put<T: Named>(
    cache: &mut Cache,
    store: impl Fn(&mut Cache) -> &mut Store<T>,
    object: Option<T>,
    applied: &mut Applied,
) {
    if let Some(object) = object.map(Arc::new) {
        store(cache).insert(object.clone());
        applied.note(&*object);
        applied.elections.extend(cache.elections_near(&*object));
    }
}
