//! Notices that this replica is cut off from the API server.
//!
//! Redis would let it hold its elections for ever, while a replica that can act stands by.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::api::in_time;
use super::cluster::find_cluster;
use super::scope::Change;
use super::state::Board;

const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// Longer than an API server usually takes to restart.
pub const OUTAGE_TOLERANCE: Duration = Duration::from_secs(20);
/// Longer than the probe's, because a login may run a credential plugin.
const NEW_LOGIN_INTERVAL: Duration = Duration::from_secs(10);

pub async fn probe(kube: kube::Client, board: Arc<Board>, changes: mpsc::UnboundedSender<Change>) {
    let mut last_answer = Instant::now();
    loop {
        sleep(PROBE_INTERVAL).await;
        match in_time(kube.apiserver_version()).await {
            Ok(_) => {
                last_answer = Instant::now();
                if !board.is_cut_off() {
                    continue;
                }
                info!("the API server answers again");
                board.set_cut_off(false);
            }
            Err(failure) if !board.is_cut_off() && last_answer.elapsed() > OUTAGE_TOLERANCE => {
                warn!(
                    cause = failure.to_string(),
                    "cut off from the API server; leaving every election"
                );
                board.set_cut_off(true);
            }
            Err(_) => continue,
        }
        let _ = changes.send(Change::Everything);
    }
}

/// The kubeconfig, with its token and CA, is read once. This notices when a restart would read one
/// that works.
pub async fn probe_login(kube: kube::Client, board: Arc<Board>) {
    let answers = async |kube: &kube::Client| in_time(kube.apiserver_version()).await.is_ok();
    let mut was_outdated = false;
    loop {
        sleep(NEW_LOGIN_INTERVAL).await;
        let mut is_outdated = false;
        if board.is_cut_off() {
            // A credential plugin blocks its thread.
            let runtime = tokio::runtime::Handle::current();
            let found = tokio::task::spawn_blocking(move || runtime.block_on(find_cluster())).await;
            if let Ok(Ok(new)) = found {
                is_outdated = answers(&new).await && !answers(&kube).await;
            }
        }
        if is_outdated && !was_outdated {
            warn!(
                "the kubeconfig has changed, and only the new one works; restart this controller"
            );
        }
        board.set_outdated_login(is_outdated);
        was_outdated = is_outdated;
    }
}
