//! Asks the API server about a kind that `--kind` names.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::ApiResource;
use kube::discovery::Scope;
use kube::error::DiscoveryError;

use super::error::{ApiError, in_time};
use crate::objects::custom_kind::{CustomKind, FieldPath, KindName, Scale};

/// `None` if it is not served.
pub async fn discover(
    kube: &kube::Client,
    name: &KindName,
) -> Result<Option<CustomKind>, ApiError> {
    let group = async {
        match kube::discovery::group(kube, &name.group).await {
            Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => Ok(None),
            group => group.map(Some),
        }
    };
    let served = in_time(group).await?.into_iter().flat_map(|it| it.resources_by_stability());
    let Some((resource, abilities)) =
        served.into_iter().find(|(it, _)| name.is(&it.group, &it.kind))
    else {
        return Ok(None);
    };
    if abilities.scope != Scope::Namespaced {
        return Err(ApiError::Refused(
            "it has no namespace, and every election has one".to_owned(),
        ));
    }
    let scale = match abilities.subresources.iter().any(|(it, _)| it.plural == "scale") {
        true => Some(scale_of(definition(kube, &resource).await?, &resource.version)),
        false => None,
    };
    Ok(Some(CustomKind { resource, scale }))
}

/// An API server that is starting serves no CRD yet, but already has their definitions.
pub async fn definition(
    kube: &kube::Client,
    resource: &ApiResource,
) -> Result<Option<CustomResourceDefinition>, ApiError> {
    let name = format!("{}.{}", resource.plural, resource.group);
    in_time(Api::all(kube.clone()).get_opt(&name)).await
}

/// A kind that no CRD defines has the usual fields.
fn scale_of(definition: Option<CustomResourceDefinition>, version: &str) -> Scale {
    let mut versions = definition.into_iter().flat_map(|it| it.spec.versions);
    match versions.find(|it| it.name == version).and_then(|it| it.subresources?.scale) {
        Some(scale) => Scale {
            replicas: FieldPath(scale.spec_replicas_path),
            status_replicas: FieldPath(scale.status_replicas_path),
            selector: scale.label_selector_path.map(FieldPath),
        },
        None => Scale {
            replicas: FieldPath(".spec.replicas".to_owned()),
            status_replicas: FieldPath(".status.replicas".to_owned()),
            selector: None,
        },
    }
}
