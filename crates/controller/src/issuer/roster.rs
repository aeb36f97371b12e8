//! Keeps the roster on each guarded pod current. That is how a guard learns of controllers when none
//! that it knows is left.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;
use tracing::warn;

use crate::k8s::error::ApiError;
use crate::k8s::permits::write_roster;
use crate::k8s::requests::{all_written, write_all};
use crate::permit::Roster;
use crate::status::monitor::Monitor;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// It then looks again, because another replica works on the same pods.
const PODS_AT_ONCE: usize = 32;

pub async fn keep_current(
    kube: kube::Client,
    monitor: Arc<Monitor>,
    roster: watch::Receiver<Roster>,
) {
    loop {
        let (roster, mut pods) = (roster.borrow().clone(), monitor.guarded_pods());
        pods.retain(|pod| pod.guard.as_ref().is_some_and(|it| it.roster < roster.version));
        let chosen = fastrand::choose_multiple(&pods, PODS_AT_ONCE);
        let writes = chosen.iter().map(|pod| write_roster(&kube, pod, &roster));
        match all_written(write_all(writes.collect()).await) {
            Ok(_) | Err(ApiError::Stale) if pods.len() > PODS_AT_ONCE => {
                sleep(POLL_INTERVAL / 10).await
            }
            Ok(_) | Err(ApiError::Stale) => sleep(POLL_INTERVAL).await,
            Err(cause) => {
                warn!(%cause, "cannot tell a guarded pod of the present controllers");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
