//! The calls to the API server. Every write is conditional on the version that it was planned from.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::{self as batch, CronJob};
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, PartialObjectMeta, Patch, PatchParams, Preconditions};
use kube::core::{Expression, Selector};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{ApiError, in_time};
use super::lenient::Lenient;
use crate::model::by_hand::ByHand;
use crate::model::hold::{HoldCheck, LastHold};
use crate::model::id::{ElectionId, Text};
use crate::model::kind::{Kind, PodOwner, with_type_of};
use crate::model::labels::{
    ACTIVATE, ACTIVE, BY_HAND, DELETION_COST, ELECTION, FENCE, HOLD_CHECK, LAST_HOLD, MANAGER,
    MEMBER_OF, OUR_DELETION_COST, ROLE, STANDBY, STOPPED, TOKEN,
};
use crate::model::meta::{controller_of, text};
use crate::model::objects::Job;
use crate::model::pod::{Pod, Setter};
use crate::model::service::Slice;
use crate::model::workload::Workload;

/// Of one election. A thousand at once would all time out.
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

pub trait Object:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = ()>
        + Clone
        + DeserializeOwned
        + std::fmt::Debug
        + Send
        + Sync
        + 'static
{
}

pub trait Namespaced: Object<Scope = NamespaceResourceScope> {}

impl<K: Object<Scope = NamespaceResourceScope>> Namespaced for K {}

/// The API, for one election.
pub struct ElectionApi {
    pub kube: kube::Client,
    pub election: ElectionId,
}

impl ElectionApi {
    /// The live pods that `selector` matches, then those with our mark. In that order, a pod's last
    /// copy has the mark only if the list of marked pods showed it so, or it has changed since.
    pub async fn list_pods(&self, selector: &Selector) -> Result<Vec<Arc<Pod>>, ApiError> {
        let read = |pods: Vec<core::Pod>| pods.into_iter().map(|pod| Arc::new(Pod::read(&pod)));
        let mut pods: Vec<_> = read(self.list_live_pods(selector).await?).collect();
        let live = self.list_marked_pods().await?;
        let has_incumbent = live.iter().any(|pod| pod.is_active() && pod.token.is_some());
        pods.extend(live);
        if !has_incumbent {
            // The last pod that was promoted may have finished with the label still on.
            let mut marked = self.named_in(MEMBER_OF);
            marked.extend([Expression::Equal(ROLE.to_owned(), ACTIVE.to_owned())]);
            pods.extend(read(self.list(&marked).await?));
        }
        Ok(pods)
    }

    /// Those that have not finished.
    pub async fn list_marked_pods(&self) -> Result<Vec<Arc<Pod>>, ApiError> {
        let pods = self.list_live_pods(&self.named_in(MEMBER_OF)).await?;
        Ok(pods.iter().map(|pod| Arc::new(Pod::read(pod))).collect())
    }

    pub async fn list_workloads(&self, kind: Kind) -> Result<Vec<Arc<Workload>>, ApiError> {
        self.list_of_kind(kind, &ListParams::default().labels_from(&self.named_in(ELECTION))).await
    }

    /// By name, because it may have lost its label. `get` would need one more right.
    pub async fn read_again(&self, workload: &Workload) -> Result<Arc<Workload>, ApiError> {
        let by_name = ListParams::default().fields(&format!("metadata.name={}", workload.name));
        self.list_of_kind(workload.kind, &by_name).await?.pop().ok_or(ApiError::Stale)
    }

    pub async fn list_live_pods(&self, selector: &Selector) -> Result<Vec<core::Pod>, ApiError> {
        self.list_with(&ListParams::default().labels_from(selector).fields(UNFINISHED)).await
    }

    /// The names of a Deployment's ReplicaSets that may yet make a pod.
    pub async fn list_busy_replica_sets(
        &self,
        workload: &Workload,
        selector: &Selector,
    ) -> Result<Vec<Text>, ApiError> {
        if workload.kind.pod_owner() != PodOwner::ReplicaSet {
            return Ok(Vec::new());
        }
        let is_busy = |set: &&ReplicaSet| {
            let observed = set.status.as_ref().and_then(|status| status.observed_generation);
            let is_idle = set.spec.as_ref().is_some_and(|spec| spec.replicas == Some(0))
                && observed >= set.metadata.generation;
            !is_idle && controller_of(&set.metadata).is_none_or(|owner| owner.uid == *workload.uid)
        };
        let sets = self.list(selector).await?;
        Ok(sets.iter().filter(is_busy).map(|set| text(&set.metadata.name)).collect())
    }

    pub async fn list_unfinished_jobs(&self, workload: &Workload) -> Result<Vec<Job>, ApiError> {
        if workload.kind.pod_owner() != PodOwner::Job {
            return Ok(Vec::new());
        }
        let jobs = self.list(&Selector::default()).await?;
        Ok(jobs.iter().filter_map(Job::read).filter(|job| job.owner == workload.uid).collect())
    }

    /// In the foreground, so that the Job is there for as long as any of its pods.
    pub async fn delete_job(&self, job: &Job) -> Result<(), ApiError> {
        let uid = Preconditions { uid: Some(job.uid.to_string()), resource_version: None };
        let parameters = DeleteParams::foreground().preconditions(uid);
        in_time(self.api::<batch::Job>().delete(&job.name, &parameters)).await.map(drop)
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

    pub async fn scale_up(
        &self,
        workload: &Workload,
        token: u64,
        hold: Option<LastHold>,
    ) -> Written {
        self.switch(workload, 1, token.to_string(), hold).await
    }

    /// Only a leader has a token. Any other new text fences as well.
    pub async fn scale_down(&self, workload: &Workload, token: Option<u64>) -> Written {
        let random = || format!("{STOPPED}{:016x}", fastrand::u64(..));
        self.switch(workload, 0, token.map_or_else(random, |token| token.to_string()), None).await
    }

    /// On the object itself: `/scale` takes no annotation, so it would fence nothing.
    async fn switch(
        &self,
        workload: &Workload,
        replicas: i32,
        fence: String,
        hold: Option<LastHold>,
    ) -> Written {
        let (name, hold) = (&*self.election.name, hold.map(|hold| hold.text()));
        let annotations =
            json!({ FENCE: fence, MEMBER_OF: name, HOLD_CHECK: null, LAST_HOLD: hold });
        let (field, value) = workload.kind.switch(replicas);
        let patch = json!({ "metadata": { "annotations": annotations }, "spec": { field: value } });
        self.patch_workload(workload, patch).await
    }

    /// Makes a CronJob count its ticks from `time`, and returns it with its new version.
    pub async fn set_last_tick(
        &self,
        workload: &Workload,
        time: Timestamp,
    ) -> Result<Workload, ApiError> {
        let patch = json!({ "status": { "lastScheduleTime": Time(time) } });
        let patch = Patch::Merge(conditional(patch, &Version::of_workload(workload)));
        let patched =
            in_time(self.api::<CronJob>().patch_status(&workload.name, &as_us(), &patch)).await?;
        Ok(Workload {
            resource_version: patched.resource_version().unwrap_or_default().into(),
            ..workload.clone()
        })
    }

    pub async fn record_hold(&self, workload: &Workload, hold: Option<LastHold>) -> Written {
        let annotations = json!({ LAST_HOLD: hold.map(|hold| hold.text()) });
        self.patch_workload(workload, json!({ "metadata": { "annotations": annotations } })).await
    }

    pub async fn write_hold_check(&self, workload: &Workload, hold_check: HoldCheck) -> Written {
        let annotations = json!({ HOLD_CHECK: hold_check.text(), MEMBER_OF: &*self.election.name });
        self.patch_workload(workload, json!({ "metadata": { "annotations": annotations } })).await
    }

    pub async fn unmark_workload(&self, workload: &Workload) -> Written {
        self.patch_workload(
            workload,
            json!({ "metadata": { "annotations": { FENCE: null, MEMBER_OF: null, HOLD_CHECK: null, LAST_HOLD: null } } }),
        )
        .await
    }

    async fn patch_pod(&self, pod: &Pod, labels: Value, annotations: Value) -> Written {
        let patch = json!({ "metadata": { "labels": labels, "annotations": annotations } });
        self.patch::<core::Pod>(&pod.name, Version::of_pod(pod), patch).await
    }

    async fn patch_workload(&self, workload: &Workload, patch: Value) -> Written {
        let version = Version::of_workload(workload);
        with_type_of!(workload.kind, K => self.patch::<K>(&workload.name, version, patch).await)
    }

    pub(super) async fn patch<K: Namespaced>(
        &self,
        name: &str,
        version: Version,
        patch: Value,
    ) -> Written {
        let patch = Patch::Merge(conditional(patch, &version));
        let patched =
            in_time(self.api::<PartialObjectMeta<K>>().patch(name, &as_us(), &patch)).await?;
        Ok((text(&patched.meta().resource_version) != version.resource_version).then_some(version))
    }

    async fn list_of_kind(
        &self,
        kind: Kind,
        parameters: &ListParams,
    ) -> Result<Vec<Arc<Workload>>, ApiError> {
        with_type_of!(kind, K => {
            let listed: Vec<K> = self.list_with(parameters).await?;
            Ok(listed.iter().filter_map(Workload::read).map(Arc::new).collect())
        })
    }

    async fn list<K: Namespaced>(&self, selector: &Selector) -> Result<Vec<K>, ApiError> {
        self.list_with(&ListParams::default().labels_from(selector)).await
    }

    /// With no `resourceVersion` given, the API server answers with the present state. An object
    /// that cannot be read fails it, because a fence or a drain must miss none.
    pub(super) async fn list_with<K: Namespaced>(
        &self,
        parameters: &ListParams,
    ) -> Result<Vec<K>, ApiError> {
        let listed = in_time(self.api().list(parameters)).await?;
        listed.into_iter().map(|item| item.into_object().map_err(ApiError::Refused)).collect()
    }

    fn named_in(&self, label: &str) -> Selector {
        Expression::Equal(label.to_owned(), self.election.name.to_string()).into()
    }

    fn api<K: Namespaced>(&self) -> Api<Lenient<K>> {
        Api::namespaced(self.kube.clone(), &self.election.namespace)
    }
}

fn conditional(mut patch: Value, version: &Version) -> Value {
    patch["metadata"]["uid"] = json!(&*version.uid);
    patch["metadata"]["resourceVersion"] = json!(&*version.resource_version);
    patch
}

fn as_us() -> PatchParams {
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
