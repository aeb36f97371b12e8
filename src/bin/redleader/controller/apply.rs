//! Carries out plans during one term, and reports what was done.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use redleader::Leadership;
use tokio::time::Instant;

use super::api::{ApiError, Version, Written, all_written, write_all};
use super::cleanup::unmark;
use super::context::Desk;
use super::events::Reason;
use super::labels;
use super::objects::{Pod, Text};
use super::plan::{Plan, plan, plan_roles};
use super::revert_backoff::RevertBackoff;
use super::site::last_hold::{self, HeldAs};
use super::snapshot::{Member, Snapshot};
use super::workload::{Kind, Mode, OptIn, Workload};

/// How long a pod that refused a write is passed over.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

/// When to look again, if nothing changes first.
pub enum Requeue {
    Now,
    At(Instant),
    OnChange,
}

pub struct Reconciler<'a> {
    desk: &'a Desk,
    leadership: &'a Leadership,
    /// Workloads that were opted in during this term, until they have had their OptedOut Event.
    pub remembered: BTreeSet<Text>,
    /// Versions that our writes replaced. While the cache shows one, it is behind.
    replaced: HashSet<Version>,
    /// Pods that refused a write and need no fence, each with when to try it again.
    refusing: HashMap<Text, Instant>,
    lacked_eligible_pod: bool,
    revert_backoff: RevertBackoff,
}

impl<'a> Reconciler<'a> {
    pub fn new(desk: &'a Desk, leadership: &'a Leadership) -> Self {
        Self {
            desk,
            leadership,
            remembered: BTreeSet::new(),
            replaced: HashSet::new(),
            refusing: HashMap::new(),
            lacked_eligible_pod: false,
            revert_backoff: RevertBackoff::default(),
        }
    }

    pub async fn apply(
        &mut self,
        snapshot: &Snapshot,
        held_as: HeldAs<'_>,
    ) -> Result<Requeue, ApiError> {
        self.remembered.retain(|uid| snapshot.former.iter().any(|workload| workload.uid == *uid));
        self.remembered.extend(snapshot.workloads.iter().map(|workload| workload.uid.clone()));
        let pods = snapshot.members.iter().map(|member| Version::of_pod(&member.pod));
        let mut versions =
            pods.chain(snapshot.all_workloads().map(|workload| Version::of_workload(workload)));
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
        self.refusing.retain(|_, until| Instant::now() < *until);
        let willing =
            Snapshot { members: self.less_refusing(&snapshot.members), ..snapshot.clone() };
        match (plan(&willing), snapshot.managed()) {
            (Plan::Unmark { pods, workloads }, _) => {
                self.replaced.extend(unmark(self.desk, snapshot, &pods, &workloads).await?);
                self.remembered.retain(|uid| !workloads.iter().any(|it| it.uid == *uid));
                return Ok(Requeue::Now);
            }
            (Plan::ScaleToOne, Some((workload, opt_in))) => {
                return self.scale(workload, opt_in, held_as).await;
            }
            (Plan::Promote { .. }, Some((workload, opt_in))) => {
                self.promote(workload, opt_in).await?
            }
            (Plan::StandBy(pods), Some((workload, _))) => {
                self.stand_by(workload, &snapshot.members, &pods, self.leadership.token()).await?;
            }
            _ => {}
        }
        self.report_lack_of_pods(snapshot);
        Ok(self.refusing.values().min().map_or(Requeue::OnChange, |until| Requeue::At(*until)))
    }

    fn less_refusing(&self, members: &[Member]) -> Vec<Member> {
        let counts = |pod: &Pod| pod.needs_fence() || !self.refusing.contains_key(&pod.uid);
        members.iter().filter(|member| counts(&member.pod)).cloned().collect()
    }

    /// Stores on the workload what this term holds the election as.
    pub async fn note_hold(
        &mut self,
        workload: &Workload,
        held_as: HeldAs<'_>,
    ) -> Result<(), ApiError> {
        if !self.replaced.contains(&Version::of_workload(workload)) {
            let hold = last_hold::of(held_as, workload, self.leadership.token());
            self.note(self.desk.api.note_hold(workload, hold).await)?;
        }
        Ok(())
    }

    /// Whether the cache has shown all our writes.
    pub fn has_caught_up(&self) -> bool {
        self.replaced.is_empty()
    }

    /// The fenced promotion of `docs/strategies.md`. The cache only says that one is needed.
    async fn promote(&mut self, workload: &Workload, opt_in: &OptIn) -> Result<(), ApiError> {
        let listed = self.desk.api.list_pods(&opt_in.selector).await?;
        let members =
            self.desk.state.scope.cache().members(&self.desk.state.election, listed.into_iter());
        match plan_roles(&self.desk.state.election, &self.less_refusing(&members)) {
            Plan::Promote { chosen, others } => {
                // A new token each time, or a fence that is already there would change no version.
                let token = self.leadership.next_token().await?;
                self.stand_by(workload, &members, &others, token).await?;
                self.check_term()?;
                let written = self.desk.api.make_active(&chosen, token).await;
                let written = self.explain_refusal(workload, &chosen, written);
                self.note(written)?;
                let note = format!("Pod {} is active, with token {token}.", chosen.name);
                self.desk.events.happened(workload, Reason::Promoted, &note);
                Ok(())
            }
            Plan::StandBy(pods) => {
                self.stand_by(workload, &members, &pods, self.leadership.token()).await?;
                Err(ApiError::Stale)
            }
            // The cache was behind.
            _ => Err(ApiError::Stale),
        }
    }

    async fn stand_by(
        &mut self,
        workload: &Workload,
        members: &[Member],
        pods: &[Arc<Pod>],
        token: u64,
    ) -> Result<(), ApiError> {
        self.check_term()?;
        let several_are_active = members.iter().filter(|member| member.pod.is_active()).count() > 1;
        let results =
            write_all(pods.iter().map(|pod| self.desk.api.make_standby(pod, token)).collect())
                .await;
        for (pod, _) in
            pods.iter().zip(&results).filter(|(pod, result)| pod.is_active() && result.is_ok())
        {
            if several_are_active {
                self.desk.state.conflicts.fetch_add(1, Relaxed);
                let note = format!(
                    "Pod {} was labelled active beside another. Only redleader may set {}.",
                    pod.name,
                    labels::ROLE
                );
                self.desk.events.happened(workload, Reason::Conflict, &note);
            }
            let cause = match pod {
                _ if pod.terminating => "it is terminating",
                _ if !pod.ready => "it is not Ready",
                _ => "it is not the workload's elected pod",
            };
            self.desk.events.happened(
                workload,
                Reason::Demoted,
                &format!("Pod {} is a standby: {cause}.", pod.name),
            );
        }
        let results = pods.iter().zip(results);
        let results = results.map(|(pod, it)| self.explain_refusal(workload, pod, it)).collect();
        self.replaced.extend(all_written(results)?);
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
        self.desk.events.lasts(workload, Reason::WriteRefused, &note);
        self.refusing.insert(pod.uid.clone(), Instant::now() + PAUSE_AFTER_REFUSAL);
        Err(ApiError::Stale)
    }

    async fn scale(
        &mut self,
        workload: &Workload,
        opt_in: &OptIn,
        held_as: HeldAs<'_>,
    ) -> Result<Requeue, ApiError> {
        if let Some(not_before) = self.revert_backoff.next_write_at(Instant::now()) {
            let is_by_others = opt_in.replicas_manager.as_deref() != Some(labels::MANAGER);
            if workload.replicas != 1 && is_by_others && self.revert_backoff.should_report() {
                self.desk.state.conflicts.fetch_add(1, Relaxed);
                self.desk.events.lasts(
                    workload,
                    Reason::Conflict,
                    &workload.revert_note(opt_in, 1),
                );
            }
            if Instant::now() < not_before {
                return Ok(Requeue::At(not_before));
            }
        }
        let token = self.leadership.next_token().await?;
        // A transfer that was waiting is known by the end of a term's first round.
        if self.leadership.asked().is_some() {
            return Ok(Requeue::Now);
        }
        let is_resuming = workload.kind == Kind::CronJob && workload.replicas == 0;
        let mut current = workload.clone();
        if is_resuming {
            // Or it would at once run a tick that it missed, and that another site may have run.
            let now = Timestamp::now().max(opt_in.last_tick.unwrap_or_default());
            current = self.desk.api.set_last_tick(workload, now).await?;
            self.replaced.insert(Version::of_workload(workload));
        }
        let hold = last_hold::of(held_as, workload, token);
        self.note(self.desk.api.scale_up(&current, token, hold).await)?;
        self.revert_backoff.note_write(Instant::now());
        let (reason, note) = match &self.desk.board.site {
            Some(site) if workload.replicas == 0 || workload.fence_token.is_none() => (
                Reason::SiteActivated,
                format!("Site {:?} is active, with token {token}.", site.name),
            ),
            _ if is_resuming => (Reason::Scaled, "Resumed, from its next tick on.".to_owned()),
            _ => (Reason::Scaled, format!("Scaled from {} replicas to 1.", workload.replicas)),
        };
        self.desk.events.happened(workload, reason, &note);
        Ok(Requeue::OnChange)
    }

    fn report_lack_of_pods(&mut self, snapshot: &Snapshot) {
        let lacking = snapshot.managed().filter(|(_, opt_in)| {
            opt_in.mode == Mode::Label && !snapshot.members.iter().any(Member::may_stay_active)
        });
        if let Some((workload, _)) = lacking {
            let note = "No pod is active, because none is Ready.";
            if self.lacked_eligible_pod {
                self.desk.events.lasts(workload, Reason::NoEligiblePod, note);
            } else {
                self.desk.events.began(workload, Reason::NoEligiblePod, note);
            }
        }
        self.lacked_eligible_pod = lacking.is_some();
    }

    /// Safety rests on the fences. This only spares a write that would lose.
    fn check_term(&self) -> Result<(), ApiError> {
        if self.leadership.remaining().is_zero() { Err(ApiError::Deposed) } else { Ok(()) }
    }

    fn note(&mut self, written: Written) -> Result<(), ApiError> {
        self.replaced.extend(written?);
        Ok(())
    }
}
