//! The calls on workloads, and on the ReplicaSets and Jobs that they make.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::{self as batch, CronJob};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ListParams, ObjectMeta, PartialObjectMeta, Patch,
    Preconditions,
};
use kube::core::{DynamicResourceScope, Selector};
use kube::{Api, Resource, ResourceExt};
use serde_json::{Value, json};

use super::error::{ApiError, in_time};
use super::gate::without_stamp;
use super::requests::{
    ElectionApi, Version, Written, as_us, conditional, list_now, patch_if_unchanged,
};
use crate::objects::hold::{HoldCheck, LastHold};
use crate::objects::kind::{Kind, with_type_of};
use crate::objects::labels::{
    ELECTION, FENCE, HOLD_CHECK, LAST_HOLD, MEMBER_OF, NO_FAILBACK_TO, STOPPED, WRITTEN,
};
use crate::objects::meta::controller_of;
use crate::objects::others::Job;
use crate::objects::workload::Workload;

impl ElectionApi {
    pub async fn list_workloads(&self, kind: Kind) -> Result<Vec<Arc<Workload>>, ApiError> {
        self.list_of_kind(&kind, &ListParams::default().labels_from(&self.named_in(ELECTION))).await
    }

    /// Lists the workload by name, because it may have lost its label. `get` would need one more right.
    pub async fn read_again(&self, workload: &Workload) -> Result<Option<Arc<Workload>>, ApiError> {
        let by_name = ListParams::default().fields(&format!("metadata.name={}", workload.name));
        Ok(self.list_of_kind(&workload.kind, &by_name).await?.pop())
    }

    /// Its ReplicaSets that may yet make a pod.
    pub async fn list_busy_replica_sets(
        &self,
        workload: &Workload,
        selector: &Selector,
    ) -> Result<Vec<ObjectMeta>, ApiError> {
        if !workload.kind.may_have_replica_sets() {
            return Ok(Vec::new());
        }
        let is_busy = |set: &ReplicaSet| {
            let observed = set.status.as_ref().and_then(|status| status.observed_generation);
            let is_idle = set.spec.as_ref().is_some_and(|spec| spec.replicas == Some(0))
                && observed >= set.metadata.generation;
            let owner = controller_of(&set.metadata);
            !is_idle && owner.map_or(!selector.selects_all(), |owner| owner.uid == *workload.uid)
        };
        let sets = self.list(selector).await?;
        Ok(sets.into_iter().filter(is_busy).map(|set| set.metadata).collect())
    }

    pub async fn list_unfinished_jobs(&self, workload: &Workload) -> Result<Vec<Job>, ApiError> {
        if !workload.kind.is_scheduled() {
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

    pub async fn start(
        &self,
        workload: &Workload,
        replicas: Option<i32>,
        token: u64,
        hold: Option<LastHold>,
    ) -> Written {
        self.switch(workload, replicas, token.to_string(), hold).await
    }

    /// Stops the workload, and fences it: with a leader's token, or else with any new text.
    pub async fn stop(&self, workload: &Workload, token: Option<u64>) -> Written {
        let random = || format!("{STOPPED}{:016x}", fastrand::u64(..));
        let replicas = workload.stops_by.sets_replicas().then_some(0);
        self.switch(workload, replicas, token.map_or_else(random, |it| it.to_string()), None).await
    }

    /// On the object itself: `/scale` takes no annotation, so it would fence nothing.
    async fn switch(
        &self,
        workload: &Workload,
        replicas: Option<i32>,
        fence: String,
        hold: Option<LastHold>,
    ) -> Written {
        // With replicas and our mark, it would pass for started if it opted out.
        let mark = (replicas.is_some() || hold.is_some()).then_some(&*self.election.name);
        let hold = hold.map(|hold| hold.text());
        let mut patch = replicas.map_or_else(|| json!({}), |count| workload.kind.switch(count));
        patch["metadata"]["annotations"] =
            json!({ FENCE: fence, MEMBER_OF: mark, HOLD_CHECK: null, LAST_HOLD: hold });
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
        self.annotate(workload, json!({ LAST_HOLD: hold.map(|hold| hold.text()) })).await
    }

    pub async fn record_overruled(&self, workload: &Workload, site: Option<&str>) -> Written {
        self.annotate(workload, json!({ NO_FAILBACK_TO: site })).await
    }

    pub async fn write_hold_check(&self, workload: &Workload, hold_check: HoldCheck) -> Written {
        let name = &*self.election.name;
        self.annotate(workload, json!({ HOLD_CHECK: hold_check.text(), MEMBER_OF: name })).await
    }

    pub async fn unmark_workload(&self, workload: &Workload) -> Written {
        let stamp = workload.removable_stamp();
        let mut patch = stamp.map_or_else(|| json!({}), |_| without_stamp(&workload.kind));
        patch["metadata"]["annotations"] =
            WRITTEN.into_iter().map(|key| (key, Value::Null)).collect();
        self.patch_workload(workload, patch).await
    }

    async fn annotate(&self, workload: &Workload, annotations: Value) -> Written {
        self.patch_workload(workload, json!({ "metadata": { "annotations": annotations } })).await
    }

    pub(super) async fn patch_workload(&self, workload: &Workload, patch: Value) -> Written {
        let api = self.api_of_kind(&workload.kind);
        let version = Version::of_workload(workload);
        patch_if_unchanged::<PartialObjectMeta<DynamicObject>>(api, &workload.name, version, patch)
            .await
    }

    async fn list_of_kind(
        &self,
        kind: &Kind,
        parameters: &ListParams,
    ) -> Result<Vec<Arc<Workload>>, ApiError> {
        with_type_of!(kind, K => {
            let listed: Vec<K> = self.list_with(parameters).await?;
            Ok(listed.iter().filter_map(Workload::read).map(Arc::new).collect())
        }, custom => {
            let listed = list_now(self.api_of_kind(kind), parameters).await?;
            Ok(listed.iter().filter_map(|it| Workload::read_custom(custom, it)).map(Arc::new).collect())
        })
    }

    pub(super) fn api_of_kind<K>(&self, kind: &Kind) -> Api<K>
    where
        K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
    {
        Api::namespaced_with(self.kube.clone(), &self.election.namespace, &kind.resource())
    }
}
