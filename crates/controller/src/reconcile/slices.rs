//! Keeps the EndpointSlices on the pod with the active label, during one term.
//!
//! A slice's version is read first, then a new token shows that the term goes on, and the write
//! needs that version. So it fails once a later term has written.

use std::collections::HashSet;
use std::time::Duration;

use redleader_election::Leadership;
use tokio::time::Instant;

use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::requests::{ElectionApi, Version, all_written, write_all};
use crate::k8s::slices::Content;
use crate::objects::pod::{Pod, labelled};
use crate::objects::snapshot::Snapshot;
use crate::plan::slices::{Change, changes};

const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

pub struct Slicer<'a> {
    api: &'a ElectionApi,
    events: &'a Events,
    leadership: &'a Leadership,
    /// Whether a write may be on its way: an earlier term's, or one of ours that failed.
    must_fence: bool,
    /// When to try again after a refusal, and its note. The labels do not wait for it.
    refused: Option<(Instant, String)>,
}

impl<'a> Slicer<'a> {
    pub fn new(api: &'a ElectionApi, events: &'a Events, leadership: &'a Leadership) -> Self {
        Self { api, events, leadership, must_fence: true, refused: None }
    }

    pub fn next_try(&self) -> Option<Instant> {
        self.refused.as_ref().map(|(at, _)| *at)
    }

    pub fn refusal(&self) -> Option<&str> {
        self.refused.as_ref().map(|(_, note)| &**note)
    }

    pub fn has_work(&self, snapshot: &Snapshot) -> bool {
        self.next_try().is_none_or(|at| at <= Instant::now())
            && !changes(snapshot, snapshot.labelled.as_deref(), self.must_fence).is_empty()
    }

    /// Writes the slices when the labels need no change. The cache only says that a write is needed.
    pub async fn catch_up(
        &mut self,
        snapshot: &Snapshot,
        replaced: &mut HashSet<Version>,
    ) -> Result<(), ApiError> {
        self.refused.take_if(|(at, _)| *at <= Instant::now());
        if !self.has_work(snapshot) {
            return Ok(());
        }
        let listed = self.api.list_marked_pods().await?;
        let active = labelled(&self.api.election, listed.iter());
        // A successor may be due, and the slice must go straight to it.
        if active.is_none() && snapshot.labelled.is_some() {
            return Err(ApiError::Stale);
        }
        let token = self.leadership.next_token().await?;
        self.point_at(snapshot, active.map(|pod| &**pod), token, replaced).await
    }

    /// The snapshot must be older than the token.
    pub async fn point_at(
        &mut self,
        snapshot: &Snapshot,
        pod: Option<&Pod>,
        fence: u64,
        replaced: &mut HashSet<Version>,
    ) -> Result<(), ApiError> {
        let (api, changes) = (self.api, changes(snapshot, pod, self.must_fence));
        let write = async |change: &Change<'_>| match change {
            Change::Create(service, family, route) => {
                api.create_slice(service, *family, Content { route, pod, fence }).await
            }
            Change::Update(slice, route) => {
                api.update_slice(slice, Content { route, pod, fence }).await
            }
            Change::Delete(slice) => api.delete_slice(slice).await,
        };
        let mut writes = Vec::new();
        for change in &changes {
            writes.push(write(change));
        }
        let written = all_written(write_all(writes).await);
        self.must_fence = written.is_err();
        match (written, snapshot.all_workloads().next()) {
            (Err(ApiError::Refused(cause)), Some(workload)) => {
                let note = format!(
                    "An EndpointSlice cannot be written, so its Service does not follow the active pod: {cause}"
                );
                self.events.lasts(workload, Reason::WriteRefused, &note);
                self.refused = Some((Instant::now() + PAUSE_AFTER_REFUSAL, note));
            }
            (written, _) => replaced.extend(written?),
        }
        Ok(())
    }
}
