//! The `label` strategy's writes during one term.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use redleader_election::Leadership;
use redleader_election::internal::history;
use tokio::time::Instant;

use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::requests::{Age, ElectionApi, Version, Written, all_written, write_all};
use crate::objects::id::Text;
use crate::objects::labels;
use crate::objects::opt_in::OptIn;
use crate::objects::pod::Pod;
use crate::objects::probe::Health;
use crate::objects::snapshot::{Member, Snapshot};
use crate::objects::workload::Workload;
use crate::plan::active_period::Demotion;
use crate::plan::activity::why_unready;
use crate::plan::label;
use crate::plan::succession::{Cause, Lineup};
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
    /// Pods that refused a write and need no fence, each with when to try it again, and its note.
    refusing: BTreeMap<Text, (Instant, String)>,
    pub last_demotion: Option<Demotion>,
    /// What was last wrong with the pods.
    trouble: Option<Reason>,
}

impl<'a> Labeller<'a> {
    pub fn new(
        api: &'a ElectionApi,
        events: &'a Events,
        cache: &'a SharedCache,
        conflicts: &'a AtomicU64,
        leadership: &'a Leadership,
    ) -> Self {
        let (refusing, last_demotion, trouble) = Default::default();
        Self { api, events, cache, conflicts, leadership, refusing, last_demotion, trouble }
    }

    /// The snapshot to plan from: it lacks the pods that are being passed over.
    pub fn pass_over_refusing(&mut self, snapshot: &Snapshot) -> Snapshot {
        self.refusing.retain(|_, (until, _)| Instant::now() < *until);
        Snapshot { members: self.less_refusing(&snapshot.members), ..snapshot.clone() }
    }

    pub fn next_try(&self) -> Option<Instant> {
        self.refusing.values().map(|(at, _)| *at).min()
    }

    pub fn refusal(&self) -> Option<&str> {
        self.refusing.values().next().map(|(_, note)| &**note)
    }

    fn less_refusing(&self, members: &[Member]) -> Vec<Member> {
        let counts = |pod: &Pod| pod.needs_fence() || !self.refusing.contains_key(&pod.uid);
        members.iter().filter(|member| counts(&member.pod)).cloned().collect()
    }

    /// The fenced promotion of `docs/protocol.md`. The cache only says that one is needed, and
    /// which pod it `expects`. Returns the pod, with its new token.
    pub async fn promote(
        &mut self,
        snapshot: &Snapshot,
        workload: &Workload,
        opt_in: &OptIn,
        expects: &Pod,
        replaced: &mut HashSet<Version>,
    ) -> Result<(Pod, u64), ApiError> {
        let listed = self.api.list_pods(&opt_in.selector, Age::NotOlderThan(expects)).await?;
        let members = self.cache.read().members(&self.api.election, listed.into_iter());
        let fresh = Snapshot { members: self.less_refusing(&members), ..snapshot.clone() };
        let (chosen, mut others, cause) = match label::plan(&fresh) {
            Plan::Promote { chosen, others, cause } => (chosen, others, cause),
            Plan::StandBy(pods) => {
                let token = self.leadership.token();
                self.stand_by(workload, &members, &pods, token, Cause::Vacancy, replaced).await?;
                return Err(ApiError::Stale);
            }
            // The cache was behind.
            _ => return Err(ApiError::Stale),
        };
        // A new token each time, or a fence that is already there would change no version.
        let token = self.leadership.next_token().await?;
        if Lineup::of(&fresh).is_some_and(|it| it.incumbent.is_some()) {
            // A pod that still works keeps the role until nothing else can refuse the move.
            let standbys: Vec<_> = others.extract_if(.., |pod| !pod.is_active()).collect();
            let trial = self.api.try_make_active(&chosen, token);
            let fences = self.stand_by(workload, &members, &standbys, token, cause, replaced);
            let (trial, fenced) = tokio::join!(trial, fences);
            self.explain_refusal(workload, &chosen, trial).and(fenced)?;
        }
        self.stand_by(workload, &members, &others, token, cause, replaced).await?;
        self.check_term()?;
        let by_hand = if let Cause::ByHand(by_hand) = cause { Some(by_hand) } else { None };
        let written = self.api.make_active(&chosen, token, by_hand).await;
        replaced.extend(self.explain_refusal(workload, &chosen, written)?);
        let how = if by_hand.is_some() { " It was requested." } else { "" };
        let note = format!("Pod {} is active, with token {token}.{how}", chosen.name);
        self.events.happened(workload, Reason::Promoted, &note);
        Ok((Pod { token: Some(token), ..Pod::clone(&chosen) }, token))
    }

    pub async fn stand_by(
        &mut self,
        workload: &Workload,
        members: &[Member],
        pods: &[Arc<Pod>],
        token: u64,
        cause: Cause,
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
            let note = format!("Pod {} is a standby: {}.", pod.name, why_demoted(pod, cause));
            self.events.happened(workload, Reason::Demoted, &note);
            // The end of any other pod's active period shows in the cache.
            if pod.is_serving() && cause != Cause::Vacancy {
                let cause = format!("{} stepped down: {}", pod.name, why_demoted(pod, cause));
                self.last_demotion =
                    Some(Demotion { pod: pod.name.to_string(), at: history::now(), cause });
            }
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
        self.refusing.insert(pod.uid.clone(), (Instant::now() + PAUSE_AFTER_REFUSAL, note));
        Err(ApiError::Stale)
    }

    /// Says so if no pod is active, or the active one is silent and has no successor.
    pub fn report_trouble(&mut self, snapshot: &Snapshot) {
        let trouble = Lineup::of(snapshot).and_then(|lineup| trouble(snapshot, lineup));
        if let Some(((workload, _), (reason, note))) = snapshot.labelling().zip(trouble.as_ref()) {
            if self.trouble == Some(*reason) {
                self.events.lasts(workload, *reason, note);
            } else {
                self.events.began(workload, *reason, note);
            }
        }
        self.trouble = trouble.map(|(reason, _)| reason);
    }

    /// Safety rests on the fences. This only spares a write that would lose.
    fn check_term(&self) -> Result<(), ApiError> {
        if self.leadership.remaining().is_zero() { Err(ApiError::Deposed) } else { Ok(()) }
    }
}

fn why_demoted(pod: &Pod, cause: Cause) -> &'static str {
    match cause {
        _ if pod.terminating => "it is terminating",
        _ if !pod.ready => "it is not Ready",
        Cause::Vacancy => "it is not the workload's elected pod",
        Cause::ByHand(_) => "another pod was requested",
        Cause::Silence => "it has stopped answering its readiness probe",
        Cause::Exclusion => "it is no longer eligible",
        Cause::Cordon => "its node is cordoned, or about to be drained",
        Cause::Rollout => "a rollout is about to replace it",
        Cause::Failback => "a preferred pod is healthy",
    }
}

fn trouble(snapshot: &Snapshot, lineup: Lineup<'_>) -> Option<(Reason, String)> {
    let Some(Member { pod, .. }) = lineup.incumbent else {
        let note = match snapshot.members.iter().any(Member::may_stay_active) {
            true => {
                format!("No pod is active, because {} rules out each Ready one.", labels::ELIGIBLE)
            }
            false => {
                let (workload, _) = snapshot.labelling()?;
                format!(
                    "No pod is active, because none is Ready.{}",
                    why_unready(snapshot, workload)
                )
            }
        };
        return lineup.candidates().next().is_none().then_some((Reason::NoEligiblePod, note));
    };
    let Health::Silent(problem) = snapshot.health_of(pod) else { return None };
    let note = format!(
        "Pod {} does not answer its readiness probe: {problem}. It stays active, because no \
         standby answers steadily. If the pods are well, let redleader reach them: see their \
         NetworkPolicy.",
        pod.name
    );
    lineup.successor().is_none().then_some((Reason::ProbeFailing, note))
}
