//! The gate's writes. They need no token: of two replicas that lift different pods, each first fences
//! the other's pod, so at most one lift succeeds.

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use kube::api::ApiResource;
use kube::core::Expression;
use redleader_election::internal::status::Problem;

use crate::cache::objects::MOST_OWNERS;
use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::gate::lift;
use crate::k8s::permits::discard;
use crate::k8s::requests::{Age, ElectionApi, all_written, write_all};
use crate::objects::gate::{GatePod, GateView};
use crate::objects::kind::Kind;
use crate::objects::labels::{ELECTION, GATED};
use crate::objects::meta::{controller_of, label};
use crate::objects::others::ReplicaSet;
use crate::objects::pod::Pod;
use crate::objects::workload::Workload;
use crate::plan::gate::lift::{Cause, LiftStep, is_replaced};
use crate::plan::gate::stamp::Change;
use crate::plan::gate::{status, undo};

pub struct GateWriter<'a> {
    pub api: &'a ElectionApi,
    pub events: &'a Events,
    pub cache: &'a SharedCache,
}

impl GateWriter<'_> {
    /// Returns what the next pod waits for, if only the API server could show that.
    /// `is_proven` says that a pod of this generation of the workload has been through the gate.
    pub async fn carry_out(
        &self,
        view: &GateView,
        workload: &Workload,
        step: LiftStep<'_>,
        is_proven: bool,
    ) -> Result<Option<Problem>, ApiError> {
        let Self { api, events, .. } = self;
        match step {
            LiftStep::Idle | LiftStep::Wait { .. } => {}
            LiftStep::LiftAll(pods) => {
                all_written(
                    write_all(pods.iter().map(|pod| lift(&api.kube, pod)).collect()).await,
                )?;
            }
            LiftStep::Schedule(pod) => _ = api.schedule(pod, &view.lost_nodes).await?,
            LiftStep::Discard(pod, why) => {
                discard(&api.kube, pod).await?;
                let note = format!("Deleted Pod {}, which has never run: {why}.", pod.name);
                events.happened(workload, Reason::PodDiscarded, &note);
            }
            LiftStep::ScaleToZero(set) => self.scale_to_zero(workload, set).await?,
            LiftStep::Delete(pod) => {
                api.delete_pod(pod).await?;
                let note =
                    format!("Deleted the surplus Pod {}, so that the first can start.", pod.name);
                events.happened(workload, Reason::OldPodStopped, &note);
            }
            LiftStep::LiftOne { next, others } => {
                if let Some(wait) = self.wait_for_unstamped(view, workload, next, is_proven).await?
                {
                    return Ok(Some(wait));
                }
                all_written(
                    write_all(others.iter().map(|pod| api.fence_gated(pod)).collect()).await,
                )?;
                lift(&api.kube, &next.pod).await?;
                let note = format!("Pod {} may start: no other pod is running.", next.pod.name);
                events.happened(workload, Reason::GateLifted, &note);
            }
        }
        Ok(None)
    }

    /// A pod with no stamp has no gate to fence, so only a fresh list shows that there is none. From
    /// owner to owned, so that no ReplicaSet can still make one after the pods were listed. An
    /// earlier lift of the same generation has shown that already, and a cheaper list checks it.
    async fn wait_for_unstamped(
        &self,
        view: &GateView,
        workload: &Workload,
        next: &GatePod,
        is_proven: bool,
    ) -> Result<Option<Problem>, ApiError> {
        let mut selector = workload.opt_in.as_ref().ok_or(ApiError::Stale)?.selector.clone();
        selector.extend([Expression::DoesNotExist(GATED.to_owned())]);
        let is_unstamped = |set: &ReplicaSet| set.owner == workload.uid && !set.is_stamped;
        if !is_proven && view.replica_sets.iter().any(|set| is_unstamped(set)) {
            let busy = self.api.list_busy_replica_sets(workload, &selector).await?;
            if let Some(set) = busy.iter().find_map(ReplicaSet::of) {
                if is_replaced(workload, &set, next) {
                    self.scale_to_zero(workload, &set).await?;
                }
                return Ok(Some(status::waiting(&next.pod, Cause::UngatedSet(&set))));
            }
        }
        let age = if is_proven { Age::NotOlderThan(&next.pod) } else { Age::Present };
        let pods = self.api.list_live_pods(&selector, age).await?;
        let cache = self.cache.read();
        // A bare pod with the same labels is somebody's own, such as a migration.
        let is_own = |pod: &&core::Pod| {
            controller_of(&pod.metadata).is_some() && cache.may_own(workload, pod)
        };
        Ok(pods
            .iter()
            .find(is_own)
            .map(|pod| status::waiting(&next.pod, Cause::Running(&Pod::read(pod)))))
    }

    async fn scale_to_zero(&self, workload: &Workload, set: &ReplicaSet) -> Result<(), ApiError> {
        if self.api.scale_to_zero(set).await?.is_some() {
            let note = format!(
                "Scaled the old ReplicaSet {} to 0, so that the new pod can start.",
                set.name
            );
            self.events.happened(workload, Reason::OldPodStopped, &note);
        }
        Ok(())
    }

    /// The cache may lack a pod's owner because it is behind, or because that owner is being deleted,
    /// so this asks the API server.
    pub async fn lift_if_unclaimed(&self, pod: &Pod) -> Result<(), ApiError> {
        let mut resources = Vec::from_iter(self.cache.read().kinds().map(Kind::resource));
        resources.extend([
            ApiResource::erase::<apps::ReplicaSet>(&()),
            ApiResource::erase::<batch::Job>(&()),
        ]);
        let pods = ApiResource::erase::<core::Pod>(&());
        let mut meta = self.api.read_meta(&pods, &pod.name).await?.ok_or(ApiError::Stale)?;
        for _ in 0..MOST_OWNERS {
            let Some(owner) = controller_of(&meta) else { break };
            let is_its = |it: &&ApiResource| {
                it.kind == owner.kind && owner.api_version.split('/').next() == Some(&it.group)
            };
            let Some(resource) = resources.iter().find(is_its) else { break };
            let found = self.api.read_meta(resource, &owner.name).await?;
            let is_there = |it: &kube::api::ObjectMeta| {
                it.uid.as_ref() == Some(&owner.uid) && it.deletion_timestamp.is_none()
            };
            // A ReplicaSet or a Job has the labels of its pods, and cannot opt in.
            let can_opt_in = !matches!(&*resource.kind, "ReplicaSet" | "Job");
            match found.filter(is_there) {
                Some(found) if !can_opt_in || label(&found, ELECTION).is_none() => meta = found,
                _ => return Ok(()),
            }
        }
        lift(&self.api.kube, pod).await.map(drop)
    }

    pub async fn change_stamp(&self, workload: &Workload, change: Change) -> Result<(), ApiError> {
        match change {
            Change::Add => self.api.ask_for_stamp(workload).await,
            Change::Remove => self.api.remove_stamp(workload).await.map(drop),
        }
    }

    pub async fn copy_settings(
        &self,
        view: &GateView,
        workload: &Workload,
    ) -> Result<(), ApiError> {
        let Some(opt_in) = &workload.opt_in else { return Ok(()) };
        let writes =
            undo::outdated(view, workload).map(|set| self.api.copy_settings(set, &opt_in.settings));
        all_written(write_all(writes.collect()).await).map(drop)
    }
}
