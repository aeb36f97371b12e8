//! Stops one workload at a site, so that no start that is on its way can land.

use crate::k8s::error::ApiError;
use crate::k8s::requests::{ElectionApi, all_written, write_all};
use crate::k8s::slices::Content;
use crate::objects::service::Route;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

/// Stops one workload. Only a leader has a token to fence it with.
pub async fn stop(
    api: &ElectionApi,
    snapshot: &Snapshot,
    workload: &Workload,
    token: Option<u64>,
) -> Result<(), ApiError> {
    api.stop(workload, token).await?;
    if workload.stops_by.labels_pods() {
        let fence = token.unwrap_or_else(|| fastrand::u64(..));
        let (pods, slices) =
            tokio::join!(demote_all(api, fence), empty_slices(api, snapshot, fence));
        pods.and(slices)?;
    }
    Ok(())
}

/// From a fresh list, which has every pod that a promotion could still reach.
async fn demote_all(api: &ElectionApi, fence: u64) -> Result<(), ApiError> {
    let pods = api.list_marked_pods().await?;
    let writes =
        pods.iter().filter(|pod| pod.needs_fence()).map(|pod| api.make_standby(pod, fence));
    all_written(write_all(writes.collect()).await).map(drop)
}

async fn empty_slices(api: &ElectionApi, snapshot: &Snapshot, fence: u64) -> Result<(), ApiError> {
    // The controller may have no right to slices.
    if snapshot.slices.is_empty() && snapshot.services.is_empty() {
        return Ok(());
    }
    let (slices, route) = (api.list_slices().await?, &Route::default());
    let writes = slices.iter().map(|it| api.update_slice(it, Content { route, pod: None, fence }));
    all_written(write_all(writes.collect()).await).map(drop)
}
