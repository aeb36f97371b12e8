//! The writes to EndpointSlices. Each fails if the slice has changed since it was read.

use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Api;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions};
use kube::core::Expression;
use serde_json::{Value, json};

use super::error::{ApiError, in_time};
use super::requests::{ElectionApi, Version, Written};
use crate::objects::id::Text;
use crate::objects::labels::{
    FENCE, MANAGER, MEMBER_OF, SERVICE_NAME, SERVICE_UID, SLICE_MANAGED_BY, SLICE_MANAGER, TOKEN,
};
use crate::objects::pod::Pod;
use crate::objects::service::{Family, Route, Service, Slice};

/// What goes into a slice.
pub struct Content<'a> {
    pub route: &'a Route,
    pub pod: Option<&'a Pod>,
    pub fence: u64,
}

impl ElectionApi {
    pub async fn create_slice(
        &self,
        service: &Service,
        family: Family,
        content: Content<'_>,
    ) -> Written {
        let name = service.slice_name(family);
        let mut slice = content.json(Some(&[service.name.clone(), service.uid.clone()]));
        slice["addressType"] = json!(family.name());
        let metadata = &mut slice["metadata"];
        metadata["name"] = json!(name);
        metadata["annotations"]
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|_, it| !it.is_null()));
        metadata["labels"] = json!({
            SERVICE_NAME: &*service.name,
            SLICE_MANAGED_BY: SLICE_MANAGER,
            MEMBER_OF: &*self.election.name,
        });
        if service.is_headless {
            metadata["labels"]["service.kubernetes.io/headless"] = json!("");
        }
        let slice = serde_json::from_value(slice).expect("it has the form of a slice");
        let parameters = PostParams { field_manager: Some(MANAGER.to_owned()), dry_run: false };
        match in_time(self.slices().create(&parameters, &slice)).await {
            Err(ApiError::Stale) => Err(self.explain_existing(&name).await?),
            created => created.map(|_| None),
        }
    }

    pub async fn list_slices(&self) -> Result<Vec<Slice>, ApiError> {
        let mut ours = self.named_in(MEMBER_OF);
        ours.extend([Expression::Equal(SLICE_MANAGED_BY.to_owned(), SLICE_MANAGER.to_owned())]);
        Ok(self.list(&ours).await?.iter().filter_map(Slice::read).collect())
    }

    pub async fn update_slice(&self, slice: &Slice, content: Content<'_>) -> Written {
        let patch = content.json(slice.service.as_ref());
        self.patch::<EndpointSlice>(&slice.name, Version::of_slice(slice), patch).await
    }

    pub async fn delete_slice(&self, slice: &Slice) -> Written {
        let (uid, version) = (slice.uid.to_string(), slice.resource_version.to_string());
        let unchanged = Preconditions { uid: Some(uid), resource_version: Some(version) };
        let parameters = DeleteParams::default().preconditions(unchanged);
        in_time(self.slices().delete(&slice.name, &parameters)).await?;
        Ok(Some(Version::of_slice(slice)))
    }

    /// Usually the watch has yet to show it. It never will if someone took our labels off.
    async fn explain_existing(&self, name: &str) -> Result<ApiError, ApiError> {
        let by_name = ListParams::default().fields(&format!("metadata.name={name}"));
        let is_ours = |slice: &EndpointSlice| {
            slice.labels().get(SLICE_MANAGED_BY).is_some_and(|it| it == SLICE_MANAGER)
                && slice.labels().contains_key(MEMBER_OF)
        };
        Ok(match self.list_with(&by_name).await?.iter().all(is_ours) {
            true => ApiError::Stale,
            false => ApiError::Refused(format!("{name} lacks redleader's labels; delete it")),
        })
    }

    fn slices(&self) -> Api<EndpointSlice> {
        Api::namespaced(self.kube.clone(), &self.election.namespace)
    }
}

impl Content<'_> {
    /// Its pod owns it, so that the address goes with the pod even if no controller runs. Its Service
    /// owns an empty one.
    fn json(&self, service: Option<&[Text; 2]>) -> Value {
        let Route { token, addresses, ports, .. } = self.route;
        let pod = self.pod.filter(|_| !addresses.is_empty());
        let owner = pod.map(|pod| ("Pod", &pod.name, &pod.uid));
        let owner = owner.or(service.map(|[name, uid]| ("Service", name, uid))).map(|(kind, name, uid)| {
            json!({ "apiVersion": "v1", "kind": kind, "name": &**name, "uid": &**uid, "controller": true })
        });
        let endpoint = pod.map(|pod| {
            json!({
                "addresses": addresses,
                "conditions": { "ready": true, "serving": true, "terminating": false },
                "nodeName": pod.node.as_deref(),
                "targetRef": { "kind": "Pod", "namespace": &*pod.namespace, "name": &*pod.name, "uid": &*pod.uid },
            })
        });
        let annotations = json!({
            FENCE: self.fence.to_string(),
            TOKEN: token.map(|it| it.to_string()),
            SERVICE_UID: service.map(|[_, uid]| &**uid),
        });
        let metadata = json!({ "annotations": annotations, "ownerReferences": owner.as_slice() });
        json!({ "metadata": metadata, "endpoints": endpoint.as_slice(), "ports": ports })
    }
}
