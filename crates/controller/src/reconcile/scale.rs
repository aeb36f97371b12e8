//! The `scale` strategy's writes during one term.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use k8s_openapi::jiff::Timestamp;
use redleader_election::Leadership;
use tokio::time::Instant;

use super::retry::Requeue;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::requests::{ElectionApi, Version};
use crate::model::hold::{HeldAs, LastHold};
use crate::model::labels;
use crate::model::workload::{OptIn, Workload};
use crate::plan::revert_backoff::RevertBackoff;

pub struct Scaler<'a> {
    api: &'a ElectionApi,
    events: &'a Events,
    conflicts: &'a AtomicU64,
    leadership: &'a Leadership,
    revert_backoff: RevertBackoff,
}

impl<'a> Scaler<'a> {
    pub fn new(
        api: &'a ElectionApi,
        events: &'a Events,
        conflicts: &'a AtomicU64,
        leadership: &'a Leadership,
    ) -> Self {
        Self { api, events, conflicts, leadership, revert_backoff: RevertBackoff::default() }
    }

    /// It adds the versions that it replaces to `replaced`.
    pub async fn scale_to_one(
        &mut self,
        workload: &Workload,
        opt_in: &OptIn,
        held_as: HeldAs<'_>,
        replaced: &mut HashSet<Version>,
    ) -> Result<Requeue, ApiError> {
        if let Some(not_before) = self.revert_backoff.next_write_at(Instant::now()) {
            let is_by_others = opt_in.replicas_manager.as_deref() != Some(labels::MANAGER);
            if workload.replicas != 1 && is_by_others && self.revert_backoff.should_report() {
                self.conflicts.fetch_add(1, Relaxed);
                self.events.lasts(workload, Reason::Conflict, &workload.revert_note(opt_in, 1));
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
        let is_resuming = workload.kind.is_scheduled() && workload.replicas == 0;
        let mut current = workload.clone();
        if is_resuming {
            // Or it would at once run a tick that it missed, and that another site may have run.
            let now = Timestamp::now().max(opt_in.last_tick.unwrap_or_default());
            current = self.api.set_last_tick(workload, now).await?;
            replaced.insert(Version::of_workload(workload));
        }
        let hold = LastHold::of(held_as, &workload.uid, token);
        replaced.extend(self.api.scale_up(&current, token, hold).await?);
        self.revert_backoff.note_write(Instant::now());
        let (reason, note) = match held_as {
            Some((site, _)) if workload.replicas == 0 || workload.fence_token.is_none() => {
                (Reason::SiteActivated, format!("Site {site:?} is active, with token {token}."))
            }
            _ if is_resuming => (Reason::Scaled, "Resumed, from its next tick on.".to_owned()),
            _ => (Reason::Scaled, format!("Scaled from {} replicas to 1.", workload.replicas)),
        };
        self.events.happened(workload, reason, &note);
        Ok(Requeue::OnChange)
    }
}
