//! Takes our labels and annotations off what has left an election.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::cache::shared::SharedCache;
use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::requests::{ElectionApi, Version, all_written, write_all};
use crate::objects::pod::Pod;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

/// Returns the versions that it replaced.
pub async fn clean_up(
    api: &ElectionApi,
    events: &Events,
    cache: &SharedCache,
    snapshot: &Snapshot,
    pods: &[Arc<Pod>],
    workloads: &[Arc<Workload>],
) -> Result<Vec<Version>, ApiError> {
    // The pods' watch may be ahead of the workloads', and a wrong guess would stop all traffic.
    if !pods.is_empty() {
        let kinds: Vec<_> = {
            let cache = cache.read();
            cache.kinds().filter(|kind| cache.can_see(kind)).cloned().collect()
        };
        let listed = join_all(kinds.into_iter().map(|kind| api.list_workloads(kind))).await;
        let mut listed = listed.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        listed.retain(|workload| !cache.read().is_part_of_another(workload));
        if !same_modes(&listed, &snapshot.workloads) {
            return Err(ApiError::Stale);
        }
    }
    let marked =
        workloads.iter().filter(|it| it.has_our_annotations() || it.removable_stamp().is_some());
    let mut results = join_all(marked.map(|workload| api.unmark_workload(workload))).await;
    // Its pods' marks may be all that leads back to a workload.
    if !results.iter().any(|written| matches!(written, Err(ApiError::Stale))) {
        results.extend(write_all(pods.iter().map(|pod| api.unmark_pod(pod)).collect()).await);
    }
    let replaced = all_written(results)?;
    for workload in workloads {
        let note = format!(
            "It left the election {}. Our labels and annotations are off, and its replicas are as they were.",
            snapshot.election
        );
        events.happened(workload, Reason::OptedOut, &note);
    }
    Ok(replaced)
}

fn same_modes(listed: &[Arc<Workload>], cached: &[Arc<Workload>]) -> bool {
    let mode = |workload: &Workload| workload.opt_in.as_ref().map(|opt_in| opt_in.mode.clone());
    listed.len() == cached.len()
        && listed
            .iter()
            .all(|one| cached.iter().any(|other| one.uid == other.uid && mode(one) == mode(other)))
}
