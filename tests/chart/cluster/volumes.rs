//! What a kubelet would put into a pod's projected volumes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, KeyToPath, Pod, Secret, ServiceAccount, Volume};
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

pub type Files = BTreeMap<String, Vec<u8>>;

/// By their paths in the volume. `None` while a source is missing.
pub async fn project(kube: &kube::Client, pod: &Pod, volume: &Volume) -> Option<Files> {
    let namespace = pod.namespace().unwrap();
    let mut files = Files::new();
    for source in volume.projected.as_ref().expect("a projected volume").sources.iter().flatten() {
        if let Some(source) = &source.config_map {
            let api = Api::<ConfigMap>::namespaced(kube.clone(), &namespace);
            let data = api.get(&source.name).await.ok()?.data?.into_iter();
            files.extend(pick(data.map(|(key, text)| (key, text.into())).collect(), &source.items));
        }
        if let Some(source) = &source.secret {
            let api = Api::<Secret>::namespaced(kube.clone(), &namespace);
            let data = api.get(&source.name).await.ok()?.data?.into_iter();
            files.extend(pick(data.map(|(key, bytes)| (key, bytes.0)).collect(), &source.items));
        }
        if let Some(source) = &source.service_account_token {
            files.insert(source.path.clone(), token(kube, pod).await?.into());
        }
        for item in source.downward_api.iter().flat_map(|source| &source.items).flatten() {
            assert_eq!(item.field_ref.as_ref().unwrap().field_path, "metadata.namespace");
            files.insert(item.path.clone(), namespace.clone().into());
        }
    }
    Some(files)
}

fn pick(data: Files, items: &Option<Vec<KeyToPath>>) -> Files {
    match items {
        None => data,
        Some(items) => {
            items.iter().map(|item| (item.path.clone(), data[&item.key].clone())).collect()
        }
    }
}

async fn token(kube: &kube::Client, pod: &Pod) -> Option<String> {
    let account = pod.spec.as_ref()?.service_account_name.as_ref()?;
    let bound =
        json!({ "apiVersion": "v1", "kind": "Pod", "name": pod.name_any(), "uid": pod.uid() });
    let request = json!({ "spec": { "boundObjectRef": bound } });
    let api = Api::<ServiceAccount>::namespaced(kube.clone(), &pod.namespace()?);
    let answer: Value =
        api.create_subresource("token", account, &PostParams::default(), &request).await.ok()?;
    answer["status"]["token"].as_str().map(str::to_owned)
}
