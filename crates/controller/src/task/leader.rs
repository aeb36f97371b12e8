//! What every leader does during its term: it keeps the workload as planned.

use std::time::Duration;

use redleader_election::internal::term::Transitions;
use redleader_election::{Leadership, TransferRequest};
use tokio::time::Instant;

use crate::k8s::error::ApiError;
use crate::k8s::events::Events;
use crate::k8s::limiter::{Limiter, Permit};
use crate::objects::hold::HeldAs;
use crate::objects::snapshot::Snapshot;
use crate::plan::activity::why_unready;
use crate::plan::leader::{Duty, duty};
use crate::plan::order::{first_wait, patience};
use crate::reconcile::reconciler::Reconciler;
use crate::reconcile::retry::Requeue;
use crate::reconcile::stuck::StepTimer;

pub struct Leader<'a> {
    pub leadership: &'a Leadership,
    pub reconciler: Reconciler<'a>,
    limiter: &'a Limiter,
    transitions: &'a Transitions,
    step_timer: StepTimer,
    /// Whether it has waited too long for a step of a group to be Ready.
    pub is_stuck: bool,
    is_asked: bool,
    /// What the API server says to a write that it keeps refusing.
    pub refusal: Option<String>,
    /// Taken for the next step, which either spends it or gives it back before it waits.
    pub next_permit: Option<Permit>,
}

impl<'a> Leader<'a> {
    pub fn new(
        leadership: &'a Leadership,
        reconciler: Reconciler<'a>,
        limiter: &'a Limiter,
        transitions: &'a Transitions,
    ) -> Self {
        Self {
            leadership,
            reconciler,
            limiter,
            transitions,
            step_timer: StepTimer::default(),
            is_stuck: false,
            is_asked: false,
            refusal: None,
            next_permit: None,
        }
    }

    /// The transfer that asks it to step down. Each is logged once.
    pub fn transfer(&mut self) -> Option<TransferRequest> {
        let request = self.leadership.asked();
        if let Some(request) = request.as_ref().filter(|_| !self.is_asked) {
            self.transitions.note_asked(request);
        }
        self.is_asked = request.is_some();
        request
    }

    /// Takes note of how a step ended.
    pub fn note_outcome(&mut self, failure: Option<&ApiError>) {
        let refusal = match failure {
            Some(ApiError::Refused(cause)) => Some(cause.as_str()),
            // It says nothing of whether a write would be allowed.
            Some(_) => self.reconciler.passed_refusal().or(self.refusal.as_deref()),
            None => self.reconciler.passed_refusal(),
        };
        self.refusal = refusal.map(str::to_owned);
    }

    /// Reports a group that waits for one step. Returns when that will be overdue.
    pub fn review_steps(
        &mut self,
        events: &Events,
        snapshot: &Snapshot,
        lease: Duration,
    ) -> Option<Instant> {
        let Some([waiting, awaited]) = first_wait(snapshot).filter(|_| !self.is_asked) else {
            (self.step_timer, self.is_stuck) = Default::default();
            return None;
        };
        let note = format!(
            "{awaited} is not Ready, so {waiting} cannot start.{}",
            why_unready(snapshot, awaited)
        );
        let due = self.step_timer.wait_for(events, &[awaited, waiting], patience(lease), &note);
        self.is_stuck = due.is_none();
        due
    }

    pub async fn maintain(
        &mut self,
        snapshot: &Snapshot,
        held_as: HeldAs<'_>,
        permit: Option<Permit>,
    ) -> Result<Requeue, ApiError> {
        let reconciler = &mut self.reconciler;
        let duty = match duty(snapshot, held_as) {
            Duty::Idle if reconciler.slicer.has_work(snapshot) => Duty::Write,
            duty => duty,
        };
        match (duty, permit) {
            (Duty::ConfirmHold(workload, nonce), _) => {
                reconciler.confirm_hold(workload, nonce).await?
            }
            (Duty::Idle, _) => return reconciler.reconcile(snapshot, held_as).await,
            (Duty::Write | Duty::RecordHold(_), None) => {
                // The snapshot is taken again afterwards: the workload may be paused by then.
                self.next_permit = Some(self.limiter.take().await);
                return Ok(Requeue::Now);
            }
            (Duty::Write, Some(permit)) => {
                return permit.run(reconciler.reconcile(snapshot, held_as)).await;
            }
            (Duty::RecordHold(workload), Some(permit)) => {
                permit.run(reconciler.record_hold(workload, held_as)).await?;
            }
        }
        Ok(Requeue::OnChange)
    }
}
