//! The `label` strategy's writes during one term.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::Leadership;
use tokio::time::Instant;

use super::retry::Requeue;
use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::requests::{ElectionApi, Version, Written, all_written, write_all};
use crate::model::id::Text;
use crate::model::labels;
use crate::model::pod::Pod;
use crate::model::snapshot::{Member, Snapshot};
use crate::model::strategy::Strategy;
use crate::model::workload::{OptIn, Workload};
use crate::plan::label;
use crate::plan::writes::Plan;

/// How long a pod that refused a write is passed over.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

/// Its writes add the versions that they replace to `replaced`.
pub struct Labeller<'a> {
    api: &'a ElectionApi,
    events: &'a Events,
    cache: &'a SharedCache,
    conflicts: &'a AtomicU64,
    leadership: &'a Leadership,
    /// Pods that refused a write and need no fence, each with when to try it again.
    refusing: HashMap<Text, Instant>,
    lacked_eligible_pod: bool,
}

impl<'a> Labeller<'a> {
    pub fn new(
        api: &'a ElectionApi,
        events: &'a Events,
        cache: &'a SharedCache,
        conflicts: &'a AtomicU64,
        leadership: &'a Leadership,
    ) -> Self {
        let (refusing, lacked_eligible_pod) = Default::default();
        Self { api, events, cache, conflicts, leadership, refusing, lacked_eligible_pod }
    }

    /// The snapshot to plan from: it lacks the pods that are being passed over.
    pub fn pass_over_refusing(&mut self, snapshot: &Snapshot) -> Snapshot {
        self.refusing.retain(|_, until| Instant::now() < *until);
        Snapshot { members: self.less_refusing(&snapshot.members), ..snapshot.clone() }
    }

    pub fn next_try(&self) -> Requeue {
        self.refusing.values().min().map_or(Requeue::OnChange, |until| Requeue::At(*until))
    }

    fn less_refusing(&self, members: &[Member]) -> Vec<Member> {
        let counts = |pod: &Pod| pod.needs_fence() || !self.refusing.contains_key(&pod.uid);
        members.iter().filter(|member| counts(&member.pod)).cloned().collect()
    }

    /// The fenced promotion of `docs/strategies.md`. The cache only says that one is needed.
    pub async fn promote(
        &mut self,
        workload: &Workload,
        opt_in: &OptIn,
        replaced: &mut HashSet<Version>,
    ) -> Result<(), ApiError> {
        let listed = self.api.list_pods(&opt_in.selector).await?;
        let members = self.cache.read().members(&self.api.election, listed.into_iter());
        match label::plan(&self.api.election, &self.less_refusing(&members)) {
            Plan::Promote { chosen, others } => {
                // A new token each time, or a fence that is already there would change no version.
                let token = self.leadership.next_token().await?;
                self.stand_by(workload, &members, &others, token, replaced).await?;
                self.check_term()?;
                let written = self.api.make_active(&chosen, token).await;
                let written = self.explain_refusal(workload, &chosen, written);
                replaced.extend(written?);
                let note = format!("Pod {} is active, with token {token}.", chosen.name);
                self.events.happened(workload, Reason::Promoted, &note);
                Ok(())
            }
            Plan::StandBy(pods) => {
                self.stand_by(workload, &members, &pods, self.leadership.token(), replaced).await?;
                Err(ApiError::Stale)
            }
            // The cache was behind.
            _ => Err(ApiError::Stale),
        }
    }

    pub async fn stand_by(
        &mut self,
        workload: &Workload,
        members: &[Member],
        pods: &[Arc<Pod>],
        token: u64,
        replaced: &mut HashSet<Version>,
    ) -> Result<(), ApiError> {
        self.check_term()?;
        let several_are_active = members.iter().filter(|member| member.pod.is_active()).count() > 1;
        let results =
            write_all(pods.iter().map(|pod| self.api.make_standby(pod, token)).collect()).await;
        for (pod, _) in
            pods.iter().zip(&results).filter(|(pod, result)| pod.is_active() && result.is_ok())
        {
            if several_are_active {
                self.conflicts.fetch_add(1, Relaxed);
                let note = format!(
                    "Pod {} was labelled active beside another. Only redleader may set {}.",
                    pod.name,
                    labels::ROLE
                );
                self.events.happened(workload, Reason::Conflict, &note);
            }
            let cause = match pod {
                _ if pod.terminating => "it is terminating",
                _ if !pod.ready => "it is not Ready",
                _ => "it is not the workload's elected pod",
            };
            self.events.happened(
                workload,
                Reason::Demoted,
                &format!("Pod {} is a standby: {cause}.", pod.name),
            );
        }
        let results = pods.iter().zip(results);
        let results = results.map(|(pod, it)| self.explain_refusal(workload, pod, it)).collect();
        replaced.extend(all_written(results)?);
        Ok(())
    }

    /// A pod that needs no fence is passed over. Any other holds up every promotion.
    fn explain_refusal(&mut self, workload: &Workload, pod: &Pod, written: Written) -> Written {
        let Err(ApiError::Refused(cause)) = written else { return written };
        let name = &pod.name;
        if pod.needs_fence() {
            return Err(ApiError::Refused(format!(
                "Pod {name} cannot be patched, and no pod can be promoted until it can. \
                 Allow the patch, or delete that pod. The API server said: {cause}"
            )));
        }
        let note = format!("Pod {name} cannot be patched, so it is passed over: {cause}");
        self.events.lasts(workload, Reason::WriteRefused, &note);
        self.refusing.insert(pod.uid.clone(), Instant::now() + PAUSE_AFTER_REFUSAL);
        Err(ApiError::Stale)
    }

    pub fn report_lack_of_pods(&mut self, snapshot: &Snapshot) {
        let lacking = snapshot.managed().filter(|(_, opt_in)| {
            opt_in.strategy().is_some_and(Strategy::labels_pods)
                && !snapshot.members.iter().any(Member::may_stay_active)
        });
        if let Some((workload, _)) = lacking {
            let note = "No pod is active, because none is Ready.";
            if self.lacked_eligible_pod {
                self.events.lasts(workload, Reason::NoEligiblePod, note);
            } else {
                self.events.began(workload, Reason::NoEligiblePod, note);
            }
        }
        self.lacked_eligible_pod = lacking.is_some();
    }

    /// Safety rests on the fences. This only spares a write that would lose.
    fn check_term(&self) -> Result<(), ApiError> {
        if self.leadership.remaining().is_zero() { Err(ApiError::Deposed) } else { Ok(()) }
    }
}
