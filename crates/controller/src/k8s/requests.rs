//! The calls on pods, and what all calls share. Every write is conditional on the version that it
//! was planned from.

use std::fmt::Debug;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1 as core;
use kube::api::{ListParams, PartialObjectMeta, Patch, PatchParams, VersionMatch};
use kube::core::{Expression, Selector};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{ApiError, in_time};
use super::lenient::Lenient;
use crate::objects::by_hand::ByHand;
use crate::objects::id::{ElectionId, Text};
use crate::objects::labels::{
    ACTIVATE, ACTIVE, BY_HAND, DELETION_COST, FENCE, MANAGER, MEMBER_OF, OUR_DELETION_COST, ROLE,
    STANDBY, TOKEN,
};
use crate::objects::meta::text;
use crate::objects::pod::{Pod, Setter};
use crate::objects::service::Slice;
use crate::objects::workload::Workload;

/// The most writes that one election makes at once. A thousand would all time out.
const CONCURRENT_WRITES: usize = 16;
const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// One version of one object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    pub uid: Text,
    pub resource_version: Text,
}

impl Version {
    pub fn of_pod(pod: &Pod) -> Self {
        Self { uid: pod.uid.clone(), resource_version: pod.resource_version.clone() }
    }

    pub fn of_slice(slice: &Slice) -> Self {
        Self { uid: slice.uid.clone(), resource_version: slice.resource_version.clone() }
    }

    pub fn of_workload(workload: &Workload) -> Self {
        Self { uid: workload.uid.clone(), resource_version: workload.resource_version.clone() }
    }
}

/// How old a list of pods may be.
#[derive(Clone, Copy)]
pub enum Age<'a> {
    /// On an older etcd, the API server then reads and decodes every pod of the namespace.
    Present,
    /// It answers from its memory, as of this pod's version or later.
    NotOlderThan(&'a Pod),
}

impl Age<'_> {
    fn parameters(self) -> ListParams {
        match self {
            Self::Present => ListParams::default(),
            Self::NotOlderThan(pod) => {
                ListParams::default().at(&pod.resource_version).matching(VersionMatch::NotOlderThan)
            }
        }
    }
}

/// The version that a write replaced, unless it changed nothing.
pub type Written = Result<Option<Version>, ApiError>;

/// Their results, in order.
pub async fn write_all(writes: Vec<impl Future<Output = Written>>) -> Vec<Written> {
    stream::iter(writes).buffered(CONCURRENT_WRITES).collect().await
}

/// The versions that were replaced, or else the first failure that is not routine, or the first.
pub fn all_written(mut results: Vec<Written>) -> Result<Vec<Version>, ApiError> {
    results.sort_by_key(|written| matches!(written, Err(ApiError::Stale)));
    results.into_iter().filter_map(Result::transpose).collect()
}

pub trait Object: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static {}

impl<K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static> Object for K {}

pub trait Namespaced: Object<DynamicType = (), Scope = NamespaceResourceScope> {}

impl<K: Object<DynamicType = (), Scope = NamespaceResourceScope>> Namespaced for K {}

/// The API, for one election.
pub struct ElectionApi {
    pub kube: kube::Client,
    pub election: ElectionId,
}

impl ElectionApi {
    /// The live pods that `selector` matches, then those with our mark. Those with the mark are all of
    /// one moment, which is what makes a promotion safe.
    pub async fn list_pods(
        &self,
        selector: &Selector,
        age: Age<'_>,
    ) -> Result<Vec<Arc<Pod>>, ApiError> {
        let (mut unmarked, mut marked) = (selector.clone(), self.named_in(MEMBER_OF));
        let name = self.election.name.to_string();
        unmarked.extend([Expression::NotEqual(MEMBER_OF.to_owned(), name)]);
        let (unmarked, live) = tokio::try_join!(
            self.list_live_pods(&unmarked, age),
            self.list_live_pods(&marked, age)
        )?;
        let read = |pod: &core::Pod| Arc::new(Pod::read(pod));
        let mut pods: Vec<_> = unmarked.iter().chain(&live).map(read).collect();
        if !pods.iter().any(|pod| pod.was_promoted_in(&self.election)) {
            // The last pod that was promoted may have finished with the label still on.
            marked.extend([Expression::Equal(ROLE.to_owned(), ACTIVE.to_owned())]);
            let active = self.list_with(&age.parameters().labels_from(&marked)).await?;
            pods.extend(active.iter().map(read).filter(|pod| pod.finished));
        }
        Ok(pods)
    }

    /// Lists the election's marked pods that have not finished.
    pub async fn list_marked_pods(&self) -> Result<Vec<Arc<Pod>>, ApiError> {
        let pods = self.list_live_pods(&self.named_in(MEMBER_OF), Age::Present).await?;
        Ok(pods.iter().map(|pod| Arc::new(Pod::read(pod))).collect())
    }

    pub async fn list_live_pods(
        &self,
        selector: &Selector,
        age: Age<'_>,
    ) -> Result<Vec<core::Pod>, ApiError> {
        self.list_with(&age.parameters().labels_from(selector).fields(UNFINISHED)).await
    }

    pub async fn make_standby(&self, pod: &Pod, token: u64) -> Written {
        let labels = json!({ ROLE: STANDBY, MEMBER_OF: &*self.election.name });
        let annotations = json!({ FENCE: token.to_string(), TOKEN: null, BY_HAND: null });
        self.patch_pod(pod, labels, less_our_cost(pod, annotations)).await
    }

    pub async fn make_active(&self, pod: &Pod, token: u64, by_hand: Option<ByHand>) -> Written {
        self.patch::<core::Pod>(&pod.name, Version::of_pod(pod), promotion(pod, token, by_hand))
            .await
    }

    /// A dry run of `make_active`.
    pub async fn try_make_active(&self, pod: &Pod, token: u64) -> Written {
        let patch = Patch::Merge(conditional(promotion(pod, token, None), &Version::of_pod(pod)));
        let api = self.api::<PartialObjectMeta<core::Pod>>();
        in_time(api.patch(&pod.name, &as_us().dry_run(), &patch)).await.map(|_| None)
    }

    pub async fn unmark_pod(&self, pod: &Pod) -> Written {
        self.patch_pod(
            pod,
            json!({ ROLE: null, MEMBER_OF: null }),
            less_our_cost(pod, json!({ FENCE: null, TOKEN: null, BY_HAND: null })),
        )
        .await
    }

    async fn patch_pod(&self, pod: &Pod, labels: Value, annotations: Value) -> Written {
        let patch = json!({ "metadata": { "labels": labels, "annotations": annotations } });
        self.patch::<core::Pod>(&pod.name, Version::of_pod(pod), patch).await
    }

    pub(super) async fn patch<K: Namespaced>(
        &self,
        name: &str,
        version: Version,
        patch: Value,
    ) -> Written {
        patch_if_unchanged(self.api::<PartialObjectMeta<K>>(), name, version, patch).await
    }

    pub(super) async fn list<K: Namespaced>(
        &self,
        selector: &Selector,
    ) -> Result<Vec<K>, ApiError> {
        self.list_with(&ListParams::default().labels_from(selector)).await
    }

    pub(super) async fn list_with<K: Namespaced>(
        &self,
        parameters: &ListParams,
    ) -> Result<Vec<K>, ApiError> {
        list_now(self.api(), parameters).await
    }

    pub(super) fn named_in(&self, label: &str) -> Selector {
        Expression::Equal(label.to_owned(), self.election.name.to_string()).into()
    }

    pub(super) fn api<K: Namespaced>(&self) -> Api<Lenient<K>> {
        Api::namespaced(self.kube.clone(), &self.election.namespace)
    }
}

/// An object that cannot be read fails it, because a fence or a drain must miss none.
pub(super) async fn list_now<K: Object>(
    api: Api<Lenient<K>>,
    parameters: &ListParams,
) -> Result<Vec<K>, ApiError> {
    let listed = in_time(api.list(parameters)).await?;
    listed.into_iter().map(|item| item.into_object().map_err(ApiError::Refused)).collect()
}

pub(super) async fn patch_if_unchanged<K: Object>(
    api: Api<Lenient<K>>,
    name: &str,
    version: Version,
    patch: Value,
) -> Written {
    let patch = Patch::Merge(conditional(patch, &version));
    let patched = in_time(api.patch(name, &as_us(), &patch)).await?;
    Ok((text(&patched.meta().resource_version) != version.resource_version).then_some(version))
}

pub(super) fn conditional(mut patch: Value, version: &Version) -> Value {
    patch["metadata"]["uid"] = json!(&*version.uid);
    patch["metadata"]["resourceVersion"] = json!(&*version.resource_version);
    patch
}

pub(super) fn as_us() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() }
}

fn promotion(pod: &Pod, token: u64, by_hand: Option<ByHand>) -> Value {
    let (by_hand, token) = (by_hand.map(|it| it.text(token)), token.to_string());
    let mut annotations = json!({ FENCE: token, TOKEN: token, ACTIVATE: null, BY_HAND: by_hand });
    if pod.deletion_cost.is_none() {
        annotations[DELETION_COST] = json!(OUR_DELETION_COST);
    }
    json!({ "metadata": { "labels": { ROLE: ACTIVE }, "annotations": annotations } })
}

fn less_our_cost(pod: &Pod, mut annotations: Value) -> Value {
    if pod.deletion_cost == Some(Setter::Us) {
        annotations[DELETION_COST] = Value::Null;
    }
    annotations
}
