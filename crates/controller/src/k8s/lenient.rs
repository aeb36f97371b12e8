//! Reads objects one by one, so that one that our types refuse fails no list and no watch.

use std::borrow::Cow;

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Clone, Debug)]
pub struct Lenient<K> {
    /// Or else the part of its metadata that names it.
    object: Result<K, Box<ObjectMeta>>,
    /// What was wrong with it, even if that could be made up for.
    pub problem: Option<String>,
}

impl<K> Lenient<K> {
    pub fn object(&self) -> Option<&K> {
        self.object.as_ref().ok()
    }

    pub fn into_object(self) -> Result<K, String> {
        let problem = self.problem.unwrap_or_default();
        self.object
            .map_err(|meta| format!("cannot read {}: {problem}", meta.name.unwrap_or_default()))
    }
}

#[derive(Deserialize)]
struct Named {
    metadata: Names,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Names {
    namespace: Option<String>,
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Lenient<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let problem = match serde_json::from_str(json.get()) {
            Ok(object) => return Ok(Self { object: Ok(object), problem: None }),
            Err(error) => Some(error.to_string()),
        };
        let mended = serde_json::from_str(json.get()).and_then(|mut value| {
            cap_times(&mut value);
            serde_json::from_value(value)
        });
        if let Ok(object) = mended {
            return Ok(Self { object: Ok(object), problem });
        }
        let named: Named = serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        let Names { namespace, name, uid, resource_version } = named.metadata;
        let meta = ObjectMeta { namespace, name, uid, resource_version, ..ObjectMeta::default() };
        Ok(Self { object: Err(Box::new(meta)), problem })
    }
}

/// Kubernetes takes times that `Timestamp` cannot hold, such as the last day of the year 9999.
/// Dropping such an object would hide a pod from a fence or a drain.
fn cap_times(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(cap_times),
        Value::Object(fields) => fields.values_mut().for_each(cap_times),
        Value::String(text) => {
            let is_time = text.replace(|it: char| it.is_ascii_digit() || it == '.', "") == "--T::Z";
            if is_time && text.parse::<Timestamp>().is_err() {
                "9999-01-01T00:00:00Z".clone_into(text);
            }
        }
        _ => {}
    }
}

impl<K: Resource> Resource for Lenient<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::kind(dynamic)
    }

    fn group(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::group(dynamic)
    }

    fn version(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::version(dynamic)
    }

    fn plural(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::plural(dynamic)
    }

    fn metadata_api() -> bool {
        K::metadata_api()
    }

    fn meta(&self) -> &ObjectMeta {
        self.object.as_ref().map_or_else(|meta| &**meta, K::meta)
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.object.as_mut().map_or_else(|meta| &mut **meta, K::meta_mut)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use kube::ResourceExt;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_keeps_a_pod_with_a_far_time_and_names_one_that_cannot_be_read() {
        let list = json!([
            { "metadata": { "name": "plain" } },
            { "metadata": { "name": "far", "deletionTimestamp": "11000-01-01T00:00:00Z" } },
            { "metadata": { "name": "odd" }, "spec": { "containers": 7 } },
        ]);
        let [plain, far, odd]: [Lenient<Pod>; 3] = serde_json::from_str(&list.to_string()).unwrap();
        assert!(plain.problem.is_none() && far.problem.is_some());
        assert!(far.into_object().unwrap().metadata.deletion_timestamp.is_some());
        assert_eq!(odd.name_any(), "odd");
        assert!(odd.into_object().unwrap_err().starts_with("cannot read odd: invalid type"));
    }
}
