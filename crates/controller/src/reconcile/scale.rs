//! Starts and scales workloads during one term.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use k8s_openapi::jiff::Timestamp;
use redleader_election::Leadership;
use redleader_election::internal::sites::Takeover;
use tokio::time::Instant;

use super::retry::Requeue;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::requests::{ElectionApi, Version};
use crate::objects::hold::{HeldAs, LastHold};
use crate::objects::id::Text;
use crate::objects::labels;
use crate::objects::workload::Workload;
use crate::plan::revert_backoff::RevertBackoff;
use crate::plan::site::activation;

pub struct Scaler<'a> {
    api: &'a ElectionApi,
    events: &'a Events,
    conflicts: &'a AtomicU64,
    leadership: &'a Leadership,
    /// The backoff of each workload, by its uid.
    revert_backoffs: HashMap<Text, RevertBackoff>,
}

impl<'a> Scaler<'a> {
    pub fn new(
        api: &'a ElectionApi,
        events: &'a Events,
        conflicts: &'a AtomicU64,
        leadership: &'a Leadership,
    ) -> Self {
        Self { api, events, conflicts, leadership, revert_backoffs: HashMap::new() }
    }

    /// It adds the versions that it replaces to `replaced`.
    pub async fn start(
        &mut self,
        workload: &Workload,
        replicas: Option<i32>,
        held_as: HeldAs<'_>,
        replaced: &mut HashSet<Version>,
    ) -> Result<Requeue, ApiError> {
        let Some(opt_in) = &workload.opt_in else { return Ok(Requeue::OnChange) };
        let revert_backoff = self.revert_backoffs.entry(workload.uid.clone()).or_default();
        if let Some(not_before) = revert_backoff.next_write_at(Instant::now()) {
            let is_by_others = opt_in.replicas_manager.as_deref() != Some(labels::MANAGER);
            if let Some(ours) = replicas.filter(|ours| *ours != workload.replicas)
                && is_by_others
                && revert_backoff.should_report()
            {
                self.conflicts.fetch_add(1, Relaxed);
                self.events.lasts(workload, Reason::Conflict, &workload.revert_note(opt_in, ours));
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
        let hold = LastHold::of(held_as, &workload.uid, workload.stops_by, token);
        replaced.extend(self.api.start(&current, replicas, token, hold).await?);
        revert_backoff.note_write(Instant::now());
        let (reason, note) = match held_as {
            Some((site, _)) if !workload.is_started() || workload.fence_token.is_none() => {
                let takeover = Takeover::of(self.leadership, site);
                (Reason::SiteActivated, activation::note(site, token, &takeover))
            }
            _ if is_resuming => (Reason::Scaled, "Resumed, from its next tick on.".to_owned()),
            _ => {
                let (from, to) = (workload.replicas, replicas.unwrap_or(workload.replicas));
                (Reason::Scaled, format!("Scaled from {from} replicas to {to}."))
            }
        };
        self.events.happened(workload, reason, &note);
        Ok(Requeue::OnChange)
    }
}
