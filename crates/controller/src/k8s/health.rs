//! Notices that this replica is cut off from the API server.
//!
//! Redis would let it lead its elections for ever, while a replica that can act stands by.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::client::Cluster;
use super::error::in_time;

const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// Longer than an API server usually takes to restart.
pub const OUTAGE_TOLERANCE: Duration = Duration::from_secs(20);
/// Longer than the probe's, because a login may run a credential plugin.
const NEW_LOGIN_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct ApiHealth {
    cut_off: AtomicBool,
    outdated_login: AtomicBool,
}

impl ApiHealth {
    pub fn is_cut_off(&self) -> bool {
        self.cut_off.load(Relaxed)
    }

    pub fn has_outdated_login(&self) -> bool {
        self.outdated_login.load(Relaxed)
    }
}

pub async fn probe(kube: kube::Client, health: Arc<ApiHealth>, on_change: impl Fn()) {
    let mut last_answer = Instant::now();
    loop {
        sleep(PROBE_INTERVAL).await;
        match in_time(kube.apiserver_version()).await {
            Ok(_) => {
                last_answer = Instant::now();
                if !health.is_cut_off() {
                    continue;
                }
                info!("the API server answers again");
                health.cut_off.store(false, Relaxed);
            }
            Err(failure) if !health.is_cut_off() && last_answer.elapsed() > OUTAGE_TOLERANCE => {
                warn!(
                    cause = failure.to_string(),
                    "cut off from the API server; leaving every election"
                );
                health.cut_off.store(true, Relaxed);
            }
            Err(_) => continue,
        }
        on_change();
    }
}

/// The kubeconfig, with its token and CA, is read once. This notices when a restart would read one
/// that works.
pub async fn probe_login(kube: kube::Client, health: Arc<ApiHealth>) {
    let answers = async |kube: &kube::Client| in_time(kube.apiserver_version()).await.is_ok();
    let mut was_outdated = false;
    loop {
        sleep(NEW_LOGIN_INTERVAL).await;
        let mut is_outdated = false;
        if health.is_cut_off() {
            // A credential plugin blocks its thread.
            let runtime = tokio::runtime::Handle::current();
            let found =
                tokio::task::spawn_blocking(move || runtime.block_on(Cluster::find())).await;
            if let Ok(Ok(Cluster(new))) = found {
                is_outdated = answers(&new).await && !answers(&kube).await;
            }
        }
        if is_outdated && !was_outdated {
            warn!(
                "the kubeconfig has changed, and only the new one works; restart this controller"
            );
        }
        health.outdated_login.store(is_outdated, Relaxed);
        was_outdated = is_outdated;
    }
}
