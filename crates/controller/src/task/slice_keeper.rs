//! While nobody leads, takes an address out of a slice once its pod has gone. Another pod may get it.

use std::sync::Arc;
use std::time::Duration;

use crate::k8s::error::ApiError;
use crate::k8s::events::Events;
use crate::k8s::limiter::Limiter;
use crate::k8s::requests::{ElectionApi, all_written, write_all};
use crate::k8s::slices::Content;
use crate::objects::service::{Route, Slice};
use crate::plan::slices::is_orphaned;
use crate::reconcile::retry::Retry;
use crate::status::election::ElectionHandle;

const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// It never ends.
pub async fn keep_slices(
    handle: &ElectionHandle,
    api: &ElectionApi,
    events: &Events,
    limiter: &Limiter,
) {
    if !handle.cache.read().keeps_slices {
        return std::future::pending().await;
    }
    let (mut observer, mut retry) = (handle.observer.clone(), Retry::new(LONGEST_RETRY));
    let mut woken = handle.wake.subscribe();
    loop {
        if observer.leader().is_none() {
            let snapshot = handle.cache.read().snapshot(&handle.id);
            let pods = || snapshot.members.iter().map(|it| &it.pod).chain(&snapshot.labelled);
            let slices = snapshot.slices.iter().filter(|slice| is_orphaned(slice, pods()));
            let slices: Vec<_> = slices.filter(|_| !snapshot.is_stale).collect();
            // In a box, because an idle election should not carry it.
            if !slices.is_empty()
                && let Err(failure) = Box::pin(limiter.run(empty(api, &slices))).await
            {
                retry.after(events, &snapshot, failure).await;
                continue;
            }
        }
        retry.reset();
        tokio::select! {
            _ = woken.changed() => {}
            () = observer.changed() => {}
        }
    }
}

/// It needs no token: it adds no address, and fails if a leader has written meanwhile.
async fn empty(api: &ElectionApi, slices: &[&Arc<Slice>]) -> Result<(), ApiError> {
    // The pods' watch may be behind the slices'.
    let (pods, route) = (api.list_marked_pods().await?, &Route::default());
    let mut writes = Vec::new();
    for slice in slices.iter().filter(|slice| is_orphaned(slice, pods.iter())) {
        writes
            .push(api.update_slice(slice, Content { route, pod: None, fence: fastrand::u64(..) }));
    }
    all_written(write_all(writes).await).map(drop)
}
