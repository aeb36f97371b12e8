//! Keeps one election's gate. It runs on every replica, beside the campaign, so that neither a Redis
//! outage nor a change of leader keeps a pod from being replaced.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use redleader_election::internal::status::{Fault, Problem};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::k8s::error::ApiError;
use crate::k8s::events::{REVIEW_INTERVAL, Reason};
use crate::k8s::limiter::Limiter;
use crate::objects::gate::{GateStatus, GateView, WebhookState};
use crate::objects::hold::Hold;
use crate::objects::id::Text;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;
use crate::plan::gate::lift::{self, LiftStep};
use crate::plan::gate::stamp::{self, Change};
use crate::plan::gate::{guard, site, status, undo};
use crate::reconcile::gate::GateWriter;
use crate::reconcile::retry::Retry;
use crate::status::double_run::DoubleRun;
use crate::status::election::ElectionHandle;

/// While a pod waits for what no watch reports to this election, such as a site's hold.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_LIFT_RETRY: Duration = Duration::from_secs(5);
const LONGEST_UPKEEP_RETRY: Duration = Duration::from_secs(60);

pub struct Gatekeeper<'a> {
    handle: &'a ElectionHandle,
    writer: GateWriter<'a>,
    limiter: &'a Limiter,
    webhook: &'a watch::Receiver<WebhookState>,
    can_guard: bool,
    lease: Duration,
    started: Instant,
    /// Why the last lift did not happen, if only the API server could show that.
    obstacle: Option<Problem>,
    /// By a workload's uid, its last generation that was seen to have a pod past the gate.
    proven: BTreeMap<Text, i64>,
    lift_retry: Retry,
    /// Upkeep is of the stamp and of old ReplicaSets. It has its own pauses, so that it delays no pod.
    upkeep_retry: Retry,
    upkeep_at: Instant,
}

impl<'a> Gatekeeper<'a> {
    pub fn new(
        handle: &'a ElectionHandle,
        writer: GateWriter<'a>,
        limiter: &'a Limiter,
        webhook: &'a watch::Receiver<WebhookState>,
        can_guard: bool,
        lease: Duration,
    ) -> Self {
        Self {
            handle,
            writer,
            limiter,
            webhook,
            can_guard,
            lease,
            started: Instant::now(),
            obstacle: None,
            proven: BTreeMap::new(),
            lift_retry: Retry::new(LONGEST_LIFT_RETRY),
            upkeep_retry: Retry::new(LONGEST_UPKEEP_RETRY),
            upkeep_at: Instant::now(),
        }
    }

    /// It never ends.
    pub async fn run(
        mut self,
        mut double_run: DoubleRun<'_>,
        published: &watch::Sender<GateStatus>,
    ) {
        let mut woken = self.handle.wake.subscribe();
        loop {
            let (snapshot, view) = self.look();
            let mut due = [None; 2];
            if !snapshot.is_stale {
                double_run.review(&snapshot);
                self.note_proven(&snapshot, &view);
                let lifted = self.lift_if_due(&snapshot, &view).await;
                let status;
                (status, due[0]) = self.report(&snapshot, &view);
                let status = GateStatus { double_runs: double_run.count, ..status };
                published.send_if_modified(|old| std::mem::replace(old, status) != *old);
                if let Err(failure) = lifted {
                    self.lift_retry.after(self.writer.events, &snapshot, failure).await;
                    continue;
                }
                self.lift_retry.reset();
                due[1] = self.keep_up_if_due(&snapshot, &view).await;
            }
            drop((snapshot, view));
            let due =
                due.into_iter().flatten().fold(Instant::now() + REVIEW_INTERVAL, Instant::min);
            let _ = timeout_at(due, woken.changed()).await;
        }
    }

    fn note_proven(&mut self, snapshot: &Snapshot, view: &GateView) {
        self.proven.retain(|uid, _| snapshot.workloads.iter().any(|it| it.uid == *uid));
        let passed = snapshot.workloads.iter().filter(|it| lift::has_passed(snapshot, view, it));
        self.proven.extend(passed.map(|it| (it.uid.clone(), it.generation)));
    }

    async fn lift_if_due(&mut self, snapshot: &Snapshot, view: &GateView) -> Result<(), ApiError> {
        let is_due = lift::unclaimed(view).next().is_some()
            || snapshot.workloads.iter().any(|it| self.step(snapshot, view, it).is_write());
        // In a box, because an idle election should not carry it.
        let result = if is_due { Box::pin(self.limiter.run(self.lift())).await } else { Ok(None) };
        match &result {
            Ok(wait) => self.obstacle.clone_from(wait),
            Err(ApiError::Refused(cause)) => {
                self.obstacle =
                    Some(Problem { fault: Fault::WritesRefused, detail: cause.clone() });
            }
            Err(_) => {}
        }
        result.map(drop)
    }

    /// Returns when to call it again, if nothing changes.
    async fn keep_up_if_due(&mut self, snapshot: &Snapshot, view: &GateView) -> Option<Instant> {
        let (now, hold) = (Instant::now(), Hold::seen_by(&self.handle.observer));
        let mut workloads = snapshot.workloads.iter();
        if !workloads.clone().any(|it| self.needs_upkeep(snapshot, view, it)) {
            self.upkeep_retry.reset();
            self.upkeep_at = now;
            return None;
        }
        if workloads.any(|it| site::is_stopping(snapshot, it, hold.as_ref(), self.lease)) {
            return Some(now + self.lease);
        }
        if self.upkeep_at <= now {
            // Even a success gets a pause: the webhook may have stamped nothing.
            let failure =
                Box::pin(self.limiter.run(self.keep_up())).await.err().unwrap_or(ApiError::Stale);
            self.upkeep_at =
                Instant::now() + self.upkeep_retry.note(self.writer.events, snapshot, failure);
        }
        Some(self.upkeep_at)
    }

    fn look(&self) -> (Snapshot, GateView) {
        let cache = self.handle.cache.read();
        let snapshot = cache.snapshot(&self.handle.id);
        let view = cache.gate_view(&snapshot);
        (snapshot, view)
    }

    fn step<'v>(
        &self,
        snapshot: &Snapshot,
        view: &'v GateView,
        workload: &Workload,
    ) -> LiftStep<'v> {
        let hold = Hold::seen_by(&self.handle.observer);
        match site::may_start(snapshot, workload, hold.as_ref(), self.lease, self.started.elapsed())
        {
            true => lift::step(snapshot, view, workload, (Instant::now(), Timestamp::now())),
            false => LiftStep::Idle,
        }
    }

    /// Returns what a pod waits for, if only the API server could show that.
    async fn lift(&self) -> Result<Option<Problem>, ApiError> {
        let ((mut snapshot, view), mut results) = (self.look(), Vec::new());
        for workload in snapshot.workloads.clone() {
            if !snapshot.is_stale && self.step(&snapshot, &view, &workload).is_write() {
                let workload = self.read_again(&workload).await?;
                snapshot = snapshot.with_workload(workload.clone());
                let step = self.step(&snapshot, &view, &workload);
                let is_proven = self.proven.get(&workload.uid) == Some(&workload.generation);
                results.push(self.writer.carry_out(&view, &workload, step, is_proven).await);
            }
        }
        for pod in lift::unclaimed(&view) {
            results.push(self.writer.lift_if_unclaimed(pod).await.map(|()| None));
        }
        // One workload's failure must not hold up the rest of its group.
        results.into_iter().try_fold(None, |first, result| Ok(first.or(result?)))
    }

    fn stamp_change(&self, snapshot: &Snapshot, workload: &Workload) -> Option<Change> {
        let can_add = *self.webhook.borrow() == WebhookState::Registered;
        stamp::change(snapshot, workload).filter(|change| can_add || *change == Change::Remove)
    }

    fn needs_upkeep(&self, snapshot: &Snapshot, view: &GateView, workload: &Workload) -> bool {
        self.stamp_change(snapshot, workload).is_some()
            || undo::outdated(view, workload).next().is_some()
    }

    async fn keep_up(&self) -> Result<(), ApiError> {
        let ((mut snapshot, view), mut results) = (self.look(), Vec::new());
        for workload in snapshot.workloads.clone() {
            if self.needs_upkeep(&snapshot, &view, &workload) {
                let workload = self.read_again(&workload).await?;
                snapshot = snapshot.with_workload(workload.clone());
                results.push(self.writer.copy_settings(&view, &workload).await);
                if let Some(change) = self.stamp_change(&snapshot, &workload) {
                    results.push(self.writer.change_stamp(&workload, change).await);
                }
            }
        }
        results.into_iter().collect()
    }

    /// A write to a pod or a ReplicaSet is not conditional on its workload, whose watch may be behind.
    async fn read_again(&self, cached: &Workload) -> Result<Arc<Workload>, ApiError> {
        let is_same =
            |it: &Arc<Workload>| it.uid == cached.uid && it.opt_in_to(&self.handle.id).is_some();
        self.writer.api.read_again(cached).await?.filter(is_same).ok_or(ApiError::Stale)
    }

    /// Returns the status, and when to look again if nothing changes.
    fn report(&self, snapshot: &Snapshot, view: &GateView) -> (GateStatus, Option<Instant>) {
        let (now, webhook) = (Timestamp::now(), self.webhook.borrow().clone());
        let (mut problem, mut ungated, mut due) = (self.obstacle.clone(), None, Vec::new());
        for workload in &snapshot.workloads {
            let step = self.step(snapshot, view, workload);
            due.extend(step.due());
            if let Some(found) = status::silent_guard(view, workload, now) {
                self.writer.events.lasts(workload, Reason::GuardSilent, &found.detail);
                problem.get_or_insert(found);
            }
            // A wait beside a pod that works is no problem, and would hide one.
            let is_down = !snapshot.live_pods(workload).any(|pod| pod.is_serving());
            if let (LiftStep::Wait { next, cause }, true) = (step, is_down) {
                problem.get_or_insert_with(|| status::waiting(next, cause));
            }
            if let Some(found) = status::ungated(snapshot, view, workload, &webhook) {
                // A stamp that is merely on its way needs no Event.
                if webhook != WebhookState::Registered || workload.stamp.is_some() {
                    self.writer.events.lasts(workload, Reason::Ungated, &found.detail);
                }
                ungated.get_or_insert(found);
            }
            let refusal = guard::refusal(snapshot, workload, self.can_guard);
            if let Some(note) = &refusal {
                self.writer.events.lasts(workload, Reason::Unguarded, note);
            }
            ungated = ungated.or_else(|| status::unguarded(snapshot, view, workload, refusal));
        }
        let lost = status::lost_node(snapshot, view, now);
        let found =
            lost.unwrap_or(GateStatus { problem: problem.or(ungated), ..GateStatus::default() });

        let is_waiting = view.pods.iter().any(|it| it.pod.awaits_lift());
        let overdue = status::next_overdue(snapshot, view, now);
        let overdue = overdue.map(|at| at.duration_since(now).unsigned_abs().min(REVIEW_INTERVAL));
        let pauses = overdue.into_iter().chain(is_waiting.then_some(POLL_INTERVAL));
        (found, pauses.map(|pause| Instant::now() + pause).chain(due).min())
    }
}
