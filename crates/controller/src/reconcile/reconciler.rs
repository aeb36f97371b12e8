//! Carries out plans during one term, and waits for the cache to show each write before the next.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::AtomicU64;

use redleader_election::Leadership;

use super::cleanup::clean_up;
use super::label::Labeller;
use super::retry::Requeue;
use super::scale::Scaler;
use super::slices::Slicer;
use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::Events;
use crate::k8s::requests::{ElectionApi, Version};
use crate::objects::hold::{HeldAs, HoldCheck, LastHold};
use crate::objects::id::Text;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;
use crate::plan::active_period::Demotion;
use crate::plan::succession::Cause;
use crate::plan::workload::plan;
use crate::plan::writes::Plan;

pub struct Reconciler<'a> {
    api: &'a ElectionApi,
    events: &'a Events,
    cache: &'a SharedCache,
    leadership: &'a Leadership,
    labeller: Labeller<'a>,
    scaler: Scaler<'a>,
    pub slicer: Slicer<'a>,
    /// Workloads that were opted in during this term, until they have had their OptedOut Event.
    pub remembered: BTreeSet<Text>,
    /// Versions that our writes replaced. While the cache shows one, it is behind.
    replaced: HashSet<Version>,
}

impl<'a> Reconciler<'a> {
    pub fn new(
        api: &'a ElectionApi,
        events: &'a Events,
        cache: &'a SharedCache,
        conflicts: &'a AtomicU64,
        leadership: &'a Leadership,
    ) -> Self {
        Self {
            api,
            events,
            cache,
            leadership,
            labeller: Labeller::new(api, events, cache, conflicts, leadership),
            scaler: Scaler::new(api, events, conflicts, leadership),
            slicer: Slicer::new(api, events, leadership),
            remembered: BTreeSet::new(),
            replaced: HashSet::new(),
        }
    }

    pub async fn reconcile(
        &mut self,
        snapshot: &Snapshot,
        held_as: HeldAs<'_>,
    ) -> Result<Requeue, ApiError> {
        self.remembered.retain(|uid| snapshot.former.iter().any(|workload| workload.uid == *uid));
        self.remembered.extend(snapshot.workloads.iter().map(|workload| workload.uid.clone()));
        let pods = snapshot.members.iter().map(|member| Version::of_pod(&member.pod));
        let workloads = snapshot.all_workloads().map(|workload| Version::of_workload(workload));
        let mut versions =
            pods.chain(workloads).chain(snapshot.slices.iter().map(|it| Version::of_slice(it)));
        if versions.any(|version| self.replaced.contains(&version)) {
            return Ok(Requeue::OnChange);
        }
        self.replaced.clear();

        let result = self.carry_out(snapshot, held_as).await;
        if result.is_err() {
            // Half-done work must not wait for a watch, which may be dead.
            self.replaced.clear();
        }
        result
    }

    async fn carry_out(
        &mut self,
        snapshot: &Snapshot,
        held_as: HeldAs<'_>,
    ) -> Result<Requeue, ApiError> {
        let Self { api, events, cache, leadership, labeller, scaler, slicer, remembered, replaced } =
            self;
        match (plan(&labeller.pass_over_refusing(snapshot)), snapshot.labelling()) {
            (Plan::CleanUp { pods, workloads }, _) => {
                replaced.extend(clean_up(api, events, cache, snapshot, &pods, &workloads).await?);
                remembered.retain(|uid| !workloads.iter().any(|it| it.uid == *uid));
                return Ok(Requeue::Now);
            }
            (Plan::Start(workload, replicas), _) => {
                return scaler.start(&workload, replicas, held_as, replaced).await;
            }
            (Plan::Promote { chosen, .. }, Some((workload, opt_in))) => {
                match labeller.promote(snapshot, workload, opt_in, &chosen, replaced).await {
                    Ok((pod, token)) => {
                        slicer.point_at(snapshot, Some(&pod), token, replaced).await?
                    }
                    // No successor is coming, and the old pod's address may go to another pod.
                    Err(refusal @ ApiError::Refused(_)) => {
                        return slicer.catch_up(snapshot, replaced).await.and(Err(refusal));
                    }
                    Err(failure) => return Err(failure),
                }
            }
            (Plan::StandBy(pods), Some((workload, _))) => {
                let token = leadership.token();
                labeller
                    .stand_by(workload, &snapshot.members, &pods, token, Cause::Vacancy, replaced)
                    .await?;
            }
            (Plan::Idle, _) | (_, None) => slicer.catch_up(snapshot, replaced).await?,
        }
        labeller.report_trouble(snapshot);
        let next_try = labeller.next_try().into_iter().chain(slicer.next_try()).min();
        Ok(next_try.map_or(Requeue::OnChange, Requeue::At))
    }

    /// Stores on the workload what this term holds the election as.
    pub async fn record_hold(
        &mut self,
        workload: &Workload,
        held_as: HeldAs<'_>,
    ) -> Result<(), ApiError> {
        if !self.replaced.contains(&Version::of_workload(workload)) {
            let hold =
                LastHold::of(held_as, &workload.uid, workload.stops_by, self.leadership.token());
            self.replaced.extend(self.api.record_hold(workload, hold).await?);
        }
        Ok(())
    }

    pub async fn record_overruled(
        &mut self,
        workload: &Workload,
        site: Option<&str>,
    ) -> Result<(), ApiError> {
        if !self.replaced.contains(&Version::of_workload(workload)) {
            self.replaced.extend(self.api.record_overruled(workload, site).await?);
        }
        Ok(())
    }

    /// Answers a replica that cannot see Redis.
    pub async fn confirm_hold(&self, workload: &Workload, nonce: u64) -> Result<(), ApiError> {
        // A round that began after the question.
        self.leadership.next_token().await?;
        self.api.write_hold_check(workload, HoldCheck::Confirmed(nonce)).await.map(drop)
    }

    pub fn last_demotion(&self) -> Option<&Demotion> {
        self.labeller.last_demotion.as_ref()
    }

    /// A refusal that it works around, and will try again.
    pub fn passed_refusal(&self) -> Option<&str> {
        self.labeller.refusal().or(self.slicer.refusal())
    }

    /// Whether the cache has shown all our writes.
    pub fn has_caught_up(&self) -> bool {
        self.replaced.is_empty()
    }
}
